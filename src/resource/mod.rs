//! Gets an agent running on a resource.

mod aftermath;
mod child;
mod connection;
mod gpus;
mod pool;
mod remote;
mod survey;
pub mod wire;

use std::path::PathBuf;

pub use child::ChildAgent;
pub use connection::{Arrival, Connection, Inbox, Site, Tenure};
pub use pool::{Pool, Reach, pools};
pub use remote::{Unreachable, survey};
pub use survey::{Sighting, Survey};

pub use crate::staging::Freight;

pub fn unix_now() -> f64 {
    std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

/// This very program.
pub fn own_program() -> PathBuf {
    // The second path works even after an upgrade has replaced the file, but `ps` shows it as "exe".
    std::env::current_exe().ok().filter(|path| path.exists()).unwrap_or_else(|| "/proc/self/exe".into())
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("-j must be at least 1")]
    NoSlots,
    #[error("-j is ambiguous with several resources ({}); set `cores` on each instead", .0.join(", "))]
    AmbiguousJobs(Vec<String>),
    #[error("resource `{pool}` asks for {wanted} GPUs, but only {left} are left for it on this machine")]
    TooFewGpus { pool: String, wanted: u32, left: usize },
    #[error("resources `{first}` and `{second}` both list GPU `{id}` in CUDA_VISIBLE_DEVICES; give it to one of them")]
    SharedGpu { first: String, second: String, id: String },
    #[error("cannot start the agent of resource `{resource}`: {cause}")]
    Agent { resource: String, cause: std::io::Error },
}
