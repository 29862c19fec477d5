//! What can go wrong with a sweep folder.

use std::io;
use std::path::{Path, PathBuf};

use super::folder::FORMAT;
use crate::sources;
use crate::spec::SpecError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {verb} {}: {cause}", path.display())]
    Io { verb: &'static str, path: PathBuf, cause: io::Error },
    #[error("{} is not a sweep folder, and holds other files; choose a new or empty folder", .0.display())]
    Foreign(PathBuf),
    #[error("{} has format {found}, and this release reads format {FORMAT}; upgrade sweepstake", path.display())]
    Newer { path: PathBuf, found: u32 },
    #[error("{} holds a record of a newer release; upgrade sweepstake", .0.display())]
    Unknown(PathBuf),
    #[error("{} is damaged: {why}", path.display())]
    Damaged { path: PathBuf, why: String },
    #[error("this sweep is already running ({0}); `sweepstake status` shows it and `sweepstake stop` ends it")]
    Running(String),
    #[error("another run has taken over this sweep, because this one fell silent")]
    TakenOver,
    #[error(transparent)]
    Spec(#[from] SpecError),
    #[error(transparent)]
    Files(#[from] sources::Error),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Names the action and the path in an I/O error.
pub trait At<T> {
    fn at(self, verb: &'static str, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, verb: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { verb, path: path.to_owned(), cause })
    }
}

/// Turns "not found" into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
