//! What a result was made from, as hashes, so that a later run can tell what has changed.

use std::fmt;
use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// A part that the task does not have is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub command: u64,
    pub setup: u64,
    pub env: u64,
    pub templates: u64,
    /// The digest of a set of files in the journal.
    pub inputs: u64,
    /// Of the identities of the tasks that this one needs, and of what shapes a table of them that it reads.
    pub needs: u64,
    /// The digest of a set of files in the journal.
    pub sources: u64,
}

/// Why a result is stale.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Command,
    Setup,
    Env,
    Templates,
    Source(String),
    NewSource(String),
    Output(String),
    Input(String),
    InputList,
    Needs,
    NeedList,
    Unsure,
    FolderGone,
}

impl Recipe {
    /// Of every part but the sources.
    pub fn digest(&self) -> u64 {
        let parts = [self.command, self.setup, self.env, self.templates, self.inputs, self.needs];
        xxh3_64(parts.map(u64::to_le_bytes).as_flattened())
    }

    pub fn digest_with_sources(&self) -> NonZeroU64 {
        NonZeroU64::MIN | self.digest().wrapping_add(self.sources)
    }

    /// The differences that can be named without looking at files.
    pub fn changes_to(&self, now: &Recipe) -> impl Iterator<Item = Change> {
        [
            (self.command != now.command, Change::Command),
            (self.setup != now.setup, Change::Setup),
            (self.env != now.env, Change::Env),
            (self.templates != now.templates, Change::Templates),
            (self.needs != now.needs, Change::NeedList),
        ]
        .into_iter()
        .filter_map(|(differs, change)| differs.then_some(change))
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Change::Command => write!(f, "the command changed"),
            Change::Setup => write!(f, "`setup` or `shell` changed"),
            Change::Env => write!(f, "`env` changed"),
            Change::Templates => write!(f, "a template changed"),
            Change::Source(path) => write!(f, "the source file {path} changed"),
            Change::NewSource(path) => write!(f, "the source file {path} is new"),
            Change::Output(name) => write!(f, "`outputs` now asks for {name}, which is not there"),
            Change::Input(path) => write!(f, "the input {path} changed"),
            Change::InputList => write!(f, "the list of input files changed"),
            Change::Needs => write!(f, "the results that it needs changed"),
            Change::NeedList => write!(f, "it now needs other tasks, or another table of them"),
            Change::Unsure => write!(f, "a source file or input changed while it ran"),
            Change::FolderGone => write!(f, "the result's folder is gone"),
        }
    }
}
