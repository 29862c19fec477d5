//! Gets an agent running on a resource.

mod aftermath;
mod connection;
mod gpus;
mod local;

pub use connection::{Arrival, Connection};
pub use local::{Pool, local_pools};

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
