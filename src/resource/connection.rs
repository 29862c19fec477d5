//! What the engine holds of a resource, on this machine or another.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use tokio::sync::mpsc;

use super::child::ChildAgent;
use super::{Error, Pool};
use crate::facts::{AttemptId, FileSet, ResourceId, Share};
use crate::host::process::Pid;
use crate::protocol::{Launch, Report, Request, Settings};

#[derive(Debug)]
pub enum Arrival {
    Reports(Vec<Report>),
    /// Comes before any report, and again after `Silent` or `Down`.
    Up(Site),
    /// Nothing is heard from the host. Its attempts may be running still, and requests are kept for its return.
    Silent(String),
    /// No attempt of a step that is not pure can be running there. All are forgotten, and ended if the host returns.
    Down(String),
    /// The agent has gone, and so have its attempts' processes. Always the last arrival, also after a `Shutdown`.
    Closed(String),
    /// Cores' worth of other people's work.
    Load(f64),
    /// The link's speed, and the files that have entered and left the host's cache.
    Traffic {
        bytes_per_second: Option<f64>,
        held: Vec<[u8; 16]>,
        evicted: Vec<[u8; 16]>,
    },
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
    pub last_contact: Option<SystemTime>,
}

/// The files that an attempt needs and leaves, by their paths on this machine.
#[derive(Clone, Debug, Default)]
pub struct Freight {
    pub sources: Arc<FileSet>,
    pub inputs: Option<Arc<FileSet>>,
    /// Result folders and tables.
    pub upstream: Vec<PathBuf>,
    /// Inputs that are read repeatedly or at random.
    pub reread: Vec<String>,
}

pub type Inbox = mpsc::Sender<(ResourceId, Arrival)>;

pub struct Connection(ChildAgent);

impl Connection {
    /// Never waits: the resource announces itself in `inbox`. Must be called within a tokio runtime.
    pub fn open(id: ResourceId, pool: &Pool, settings: Settings, tenure: Tenure, inbox: Inbox) -> Result<Self, Error> {
        Connection::open_program(&super::own_program(), id, pool, settings, tenure, inbox)
    }

    /// Like [`Connection::open`], for a caller that is not the `sweepstake` binary.
    pub fn open_program(
        program: &Path,
        id: ResourceId,
        _pool: &Pool,
        settings: Settings,
        _tenure: Tenure,
        inbox: Inbox,
    ) -> Result<Connection, Error> {
        ChildAgent::start(program, id, settings, inbox).map(Connection)
    }

    /// The process id of an agent on this machine.
    pub fn pid(&self) -> Option<Pid> {
        Some(self.0.pid())
    }

    /// Like all requests, it is buffered until [`Connection::flush`]. Its paths are those of the resource.
    pub fn launch(&mut self, launch: Launch, _freight: Freight) {
        self.0.send(&Request::Launch(launch));
    }

    pub fn send(&mut self, request: &Request) {
        self.0.send(request);
    }

    /// Sends files ahead of the attempts that will need them.
    pub fn prefetch(&mut self, _freight: Freight) {}

    /// The attempt's end is in the journal, so the host may forget it.
    pub fn acknowledge(&mut self, _attempt: AttemptId) {}

    /// Never blocks. A link that is broken shows as an [`Arrival`], not here.
    pub fn flush(&mut self) {
        self.0.flush();
    }

    /// Ends all attempts and waits until they are gone, though not long for a host that is out of reach. The last
    /// arrivals still go to the inbox, so that must have room, be read meanwhile, or be closed.
    pub async fn close(self) {
        self.0.close().await;
    }
}
