//! The engine's end of a host: a task that makes the host look like a local agent. `docs/remote.md` describes it.

mod carrier;
mod dial;
mod flights;
mod line;
mod link;
mod listening;

use std::path::Path;

use tokio::sync::mpsc;
use tokio::task::JoinHandle;

pub use dial::{Unreachable, survey};

use super::{Inbox, Reach, Tenure};
use crate::facts::{AttemptId, ResourceId};
use crate::protocol::{Launch, Request, Settings};
use crate::staging::Freight;

pub enum Order {
    Launch(Launch, Freight),
    Request(Request),
    Prefetch(Freight),
    Acknowledge(AttemptId),
    Close,
}

/// Dropping it cuts the link, and the host's attempts go on.
pub struct Remote {
    unsent: Vec<Order>,
    orders: mpsc::UnboundedSender<Vec<Order>>,
    task: JoinHandle<()>,
}

impl Remote {
    pub fn start(
        program: &Path,
        id: ResourceId,
        reach: &Reach,
        settings: Settings,
        tenure: Tenure,
        inbox: Inbox,
    ) -> Self {
        let (orders, received) = mpsc::unbounded_channel();
        let link = link::Link::new(program, reach, settings, &tenure);
        Remote { unsent: Vec::new(), orders, task: tokio::spawn(link.keep(id, received, inbox)) }
    }

    pub fn order(&mut self, order: Order) {
        self.unsent.push(order);
    }

    pub fn flush(&mut self) {
        if !self.unsent.is_empty() {
            let _ = self.orders.send(std::mem::take(&mut self.unsent));
        }
    }

    /// Waits for an [`Order::Close`] to be carried out.
    pub async fn finish(mut self) {
        let _ = (&mut self.task).await;
    }
}
