//! What outlives a sweep: the user's own record of how each program ran on each resource.
//!
//! It is a folder of immutable files with no locks. `docs/knowledge.md` gives the format.

mod base;
mod exchange;
mod file;
mod privacy;
mod program;
mod recorder;
mod session;
mod sql;
mod summary;

use std::io;
use std::path::{Path, PathBuf};

pub use base::{Found, Knowledge};
pub use exchange::{export, import};
pub use program::Program;
pub use recorder::{Attempt, Details, Recorder, Subject};
pub use session::{Record, Session, Tally};
pub use sql::Database;
pub use summary::{Summary, summarise};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no home folder to keep the knowledge base in; set SWEEPSTAKE_KNOWLEDGE to a folder")]
    Homeless,
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{} is damaged", .0.display())]
    Damaged(PathBuf),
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
