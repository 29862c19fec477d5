//! Gets an agent running on a resource.

mod aftermath;
mod child;
mod connection;
mod gpus;
mod pool;
mod remote;
mod slurm;
mod survey;
pub mod wire;

use std::path::PathBuf;

pub use aftermath::clear_up_later;
pub use child::ChildAgent;
pub use connection::{Arrival, Connection, Inbox, Site, Tenure};
pub use pool::{Pool, Purpose, Reach, pools, pools_for};
pub use remote::{Unreachable, survey, take_stock};
pub use slurm::{Cluster, Grant, Listing, Node, Papers, Queue, Slot, Ticket, allocation};
pub use survey::{Sighting, Survey};

pub use crate::staging::Freight;

/// This very program.
pub fn own_program() -> PathBuf {
    // The second path works even after an upgrade has replaced the file, but `ps` shows it as "exe".
    std::env::current_exe().ok().filter(|path| path.exists()).unwrap_or_else(|| "/proc/self/exe".into())
}

/// The word as `sh` must be given it.
fn shell_quoted(word: &str) -> String {
    let mut quoted = String::new();
    crate::expr::push_word(&mut quoted, word);
    quoted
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
    #[error("resource `{resource}` cannot be used: {why}")]
    Slurm { resource: String, why: String },
    #[error("cannot tell what Slurm job {job} has ({why}); name the `resources` to use")]
    Allocation { job: String, why: String },
    #[error("cannot start the agent of resource `{resource}`: {cause}")]
    Agent { resource: String, cause: std::io::Error },
}
