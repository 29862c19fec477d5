//! What outlives a sweep: the user's own record of how each program ran on each resource, and of how long
//! jobs waited on each cluster.
//!
//! It is a folder of immutable files with no locks. `docs/knowledge.md` gives the format.

mod base;
mod clusters;
mod exchange;
mod file;
mod jobs;
pub mod logs;
mod privacy;
mod program;
mod recorder;
mod session;
mod shelf;
mod sql;
mod summary;

use std::io;
use std::path::{Path, PathBuf};

pub use base::{Found, Knowledge};
pub use exchange::{Contents, export, import, is_export};
pub use jobs::{Job, Log, MOST_JOBS};
pub use privacy::Pseudonyms;
pub use program::Program;
pub use recorder::{Attempt, Details, Recorder, Subject};
pub use session::{Record, Session, Tally};
pub use sql::Database;
pub use summary::{QueueSummary, Summary, summarise, summarise_queues};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no home folder to keep the knowledge base in; set SWEEPSTAKE_KNOWLEDGE to a folder")]
    Homeless,
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{} is damaged", .0.display())]
    Damaged(PathBuf),
    #[error("{} is in the format of a newer release; upgrade sweepstake", .0.display())]
    Newer(PathBuf),
    #[error("line {line}: {problem}")]
    Import { line: usize, problem: String },
    #[error("{0}")]
    Sql(String),
}

impl Error {
    fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
        move |cause| Error::Io { action, path: path.to_owned(), cause }
    }

    /// Whether another process removed the file or folder first.
    fn is_missing(&self) -> bool {
        matches!(self, Error::Io { cause, .. }
            if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::StaleNetworkFileHandle))
    }
}

#[cfg(test)]
mod tests;
