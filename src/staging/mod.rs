//! Moves files between the engine's machine and a host: inputs out, results back.
//!
//! The [`Shipper`] stands on the engine's side of a link and the [`Depot`] on the host's. They exchange messages in
//! order over a link that may break and come back. Each does its file I/O on a thread of its own.

mod away;
mod digest;
mod home;
mod message;
mod paths;
#[cfg(test)]
mod tests;
mod window;

use std::path::PathBuf;
use std::sync::Arc;

use crate::facts::FileSet;
pub use away::{Depot, Premises};
pub use home::{Home, Out, Shipper};
pub use message::{ToEngine, ToHost};
pub use paths::{checkpoint_at_work, mirrored};

/// A smaller file has no say in where a task runs, so it is not reported which hosts hold it.
pub const SMALLEST_WEIGHED: u64 = 64 << 10;

/// The files that an attempt needs, by their paths on the engine's machine.
#[derive(Clone, Debug, Default)]
pub struct Freight {
    pub sources: Arc<FileSet>,
    pub inputs: Vec<Arc<FileSet>>,
    /// Result folders, tables and the checkpoint that it goes on from.
    pub upstream: Vec<PathBuf>,
    /// Those of the inputs that a pure step reads repeatedly or at random.
    pub reread: Vec<String>,
}
