//! What the engine holds of a resource, on this machine or another.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use tokio::sync::mpsc;

use super::child::ChildAgent;
use super::remote::{Order, Remote};
use super::slurm::Berth;
use super::{Cluster, Error, Freight, Listing, Papers, Pool, Slot, Ticket};
use crate::facts::{Allocation, AttemptId, ResourceId, Share};
use crate::host::process::Pid;
use crate::protocol::{Launch, Report, Request, Settings};

#[derive(Debug)]
pub enum Arrival {
    Reports(Vec<Report>),
    /// Comes before any report, and again after `Silent` or `Down`.
    Up(Site),
    /// In place of `Up`, from an earlier release's steward, which takes no launches. `Up` follows once it is collected from.
    Elder,
    /// Nothing is heard from the host. Its attempts may be running still, and requests are kept for its return.
    Silent(String),
    /// No attempt of a step that is not pure can be running there. All are forgotten, and ended if the host returns.
    Down(String),
    /// The agent has gone, and so have its attempts' processes. Nothing follows. A host says so only on closing.
    Closed(String),
    /// Cores' worth of other people's work.
    Load(f64),
    /// The link's speed, and the files that have entered and left the host's cache.
    Traffic {
        bytes_per_second: Option<f64>,
        held: Vec<[u8; 16]>,
        evicted: Vec<[u8; 16]>,
    },
    /// Its pilot is waiting, with this id once Slurm has shown it in the queue.
    Queued {
        job: Option<String>,
        allocation: Allocation,
    },
    /// When its job will be ended. Comes before `Up`, and again if it changes.
    Closing(Instant),
    /// It has no pilot any more, and none of its attempts is running. With what the user should know of that.
    Vacated(Option<String>),
    /// Its entry gets no more pilots, and why if that is known here.
    Barred(Option<String>),
    /// Everybody's jobs. It concerns no resource in particular.
    Queue(Arc<Listing>),
}

/// What a resource turned out to be.
#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    pub capacity: Share,
    /// Where the host does not see our files: what goes before an absolute path to give its mirror there.
    pub prefix: Option<PathBuf>,
}

/// What earlier runs of the sweep left on a resource.
#[derive(Clone, Debug, Default)]
pub struct Tenure {
    pub sweep_id: u64,
    /// Sent there, with no recorded end.
    pub outstanding: Vec<AttemptId>,
    /// No earlier run can have spoken to the host after this. `None` stands for now.
    pub last_contact: Option<SystemTime>,
    /// The longest, in seconds, that those attempts were given.
    pub lease: f64,
    pub pilot: Option<(Papers, Ticket)>,
}

pub type Inbox = mpsc::Sender<(ResourceId, Arrival)>;

pub struct Connection(Kind);

enum Kind {
    Local(ChildAgent),
    Remote(Remote),
}

impl Connection {
    /// Never waits: the resource announces itself in `inbox`. Must be called within a tokio runtime.
    pub fn open(id: ResourceId, pool: &Pool, settings: Settings, tenure: Tenure, inbox: Inbox) -> Result<Self, Error> {
        let (program, launcher) = (super::own_program(), pool.node.as_ref().map_or(&[][..], |node| &node.launcher));
        Ok(Connection(match &pool.reach {
            None => Kind::Local(ChildAgent::start_through(launcher, &program, id, settings, inbox)?),
            Some(reach) => Kind::Remote(Remote::start(&program, id, reach, settings, tenure, inbox)),
        }))
    }

    /// Like [`Connection::open`], but nothing happens until a pilot is acquired, unless an earlier run left one.
    pub fn berth(
        id: ResourceId,
        slot: &Slot,
        settings: Settings,
        tenure: Tenure,
        cluster: Arc<Cluster>,
        inbox: Inbox,
    ) -> Self {
        let (place, past) = ((id, slot.clone(), settings), (cluster, tenure));
        Connection(Kind::Remote(Remote::spawn(|orders| Berth::keep(place, past, orders, inbox))))
    }

    /// Each is answered in the end by one [`Arrival::Vacated`].
    pub fn acquire(&mut self, allocation: Allocation) {
        if let Kind::Remote(remote) = &mut self.0 {
            remote.order(Order::Acquire(allocation));
        }
    }

    pub fn release(&mut self) {
        if let Kind::Remote(remote) = &mut self.0 {
            remote.order(Order::Release);
        }
    }

    /// The process id of an agent on this machine.
    pub fn pid(&self) -> Option<Pid> {
        match &self.0 {
            Kind::Local(agent) => Some(agent.pid()),
            Kind::Remote(_) => None,
        }
    }

    /// Like all requests, it is buffered until [`Connection::flush`]. Its paths are those of the resource.
    pub fn launch(&mut self, launch: Launch, freight: Freight) {
        match &mut self.0 {
            Kind::Local(agent) => agent.send(&Request::Launch(launch)),
            Kind::Remote(remote) => remote.order(Order::Launch(launch, freight)),
        }
    }

    pub fn send(&mut self, request: &Request) {
        match &mut self.0 {
            Kind::Local(agent) => agent.send(request),
            Kind::Remote(remote) => remote.order(Order::Request(request.clone())),
        }
    }

    /// Sends files ahead of the attempts that will need them.
    pub fn prefetch(&mut self, freight: Freight) {
        if let Kind::Remote(remote) = &mut self.0 {
            remote.order(Order::Prefetch(freight));
        }
    }

    /// The attempt's end is in the journal, so the host may forget it.
    pub fn acknowledge(&mut self, attempt: AttemptId) {
        if let Kind::Remote(remote) = &mut self.0 {
            remote.order(Order::Acknowledge(attempt));
        }
    }

    /// Keeps what a host has not been sent yet, and all that follows, until [`Connection::let_go`] reaches this number.
    pub fn hold(&mut self, until: u64) {
        if let Kind::Remote(remote) = &mut self.0 {
            remote.hold(until);
        }
    }

    pub fn let_go(&mut self, reached: u64) {
        if let Kind::Remote(remote) = &mut self.0 {
            remote.let_go(reached);
        }
    }

    /// Takes back the launches and acknowledgements that have not left for a host, and holds nothing else back.
    pub fn retract(&mut self) -> Vec<AttemptId> {
        match &mut self.0 {
            Kind::Local(_) => Vec::new(),
            Kind::Remote(remote) => remote.retract(),
        }
    }

    /// Whether requests that were flushed are still waiting for room in the pipe to a local agent.
    pub fn has_backlog(&self) -> bool {
        matches!(&self.0, Kind::Local(agent) if agent.has_backlog())
    }

    /// Never blocks. A link that is broken shows as an [`Arrival`], not here.
    pub fn flush(&mut self) {
        match &mut self.0 {
            Kind::Local(agent) => agent.flush(),
            Kind::Remote(remote) => remote.flush(),
        }
    }

    /// Ends all attempts, at once. The future waits until they are gone, though not long for a host that is out of
    /// reach. The last arrivals still go to the inbox, so that must have room, be read meanwhile, or be closed.
    pub fn close(mut self) -> impl Future<Output = ()> {
        self.send(&Request::Shutdown);
        if let Kind::Remote(remote) = &mut self.0 {
            remote.order(Order::Close);
        }
        self.flush();
        async move {
            match self.0 {
                Kind::Local(agent) => agent.close().await,
                Kind::Remote(remote) => remote.finish().await,
            }
        }
    }
}
