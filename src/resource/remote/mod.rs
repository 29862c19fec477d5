//! The engine's end of a host: a task that makes the host look like a local agent. `docs/remote.md` describes it.

mod carrier;
mod dial;
mod flights;
mod line;
mod link;
mod listening;
mod piloting;

use std::collections::VecDeque;
use std::mem::take;
use std::path::Path;

use tokio::sync::mpsc;
use tokio::task::JoinHandle;

pub use dial::{Unreachable, survey, take_stock};
pub use link::Link;

use super::{Inbox, Reach, Tenure};
use crate::facts::{Allocation, AttemptId, ResourceId};
use crate::protocol::{Launch, Request, Settings};
use crate::staging::Freight;

pub enum Order {
    Launch(Launch, Freight),
    Request(Request),
    Prefetch(Freight),
    Acknowledge(AttemptId),
    /// This and the next are only for a place that pilots fill.
    Acquire(Allocation),
    Release,
    Close,
}

/// Dropping it cuts the link, and the host's attempts go on.
pub struct Remote {
    unsent: Vec<Order>,
    /// Orders that wait for a number to be reached, and hold up all later ones.
    held: VecDeque<(u64, Vec<Order>)>,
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
        let link = Link::new(program, reach, settings, &tenure);
        Remote::spawn(|orders| link.keep(id, orders, inbox))
    }

    pub fn spawn<Task: Future<Output = ()> + Send + 'static>(
        serve: impl FnOnce(mpsc::UnboundedReceiver<Vec<Order>>) -> Task,
    ) -> Self {
        let (orders, received) = mpsc::unbounded_channel();
        Remote { unsent: Vec::new(), held: VecDeque::new(), orders, task: tokio::spawn(serve(received)) }
    }

    pub fn order(&mut self, order: Order) {
        self.unsent.push(order);
    }

    pub fn flush(&mut self) {
        match self.held.back_mut() {
            Some((_, last)) => last.append(&mut self.unsent),
            None if self.unsent.is_empty() => {}
            None => drop(self.orders.send(take(&mut self.unsent))),
        }
    }

    pub fn hold(&mut self, until: u64) {
        self.held.push_back((until, take(&mut self.unsent)));
    }

    pub fn let_go(&mut self, reached: u64) {
        while let Some((_, orders)) = self.held.pop_front_if(|(until, _)| *until <= reached) {
            let _ = self.orders.send(orders);
        }
    }

    pub fn retract(&mut self) -> Vec<AttemptId> {
        let mut launches = Vec::new();
        for order in take(&mut self.held).into_iter().flat_map(|(_, orders)| orders).chain(take(&mut self.unsent)) {
            match order {
                Order::Launch(launch, _) => launches.push(launch.attempt),
                Order::Acknowledge(_) => {}
                other => self.unsent.push(other),
            }
        }
        launches
    }

    /// Waits for an [`Order::Close`] to be carried out.
    pub async fn finish(mut self) {
        let _ = (&mut self.task).await;
    }
}
