//! What the ledger keeps of one task.

use std::num::NonZeroU64;

use super::folder::RunId;
use super::journal::Location;
use crate::facts::Task;

#[derive(Clone, Debug)]
pub struct Entry {
    /// Where the task stood in the latest run that touched it.
    pub place: Task,
    pub attempts: u32,
    /// The latest attempt that did not lose a race.
    pub latest: Option<Location>,
    pub result: Option<Accepted>,
    /// The latest run to try the task, if it gave up on it.
    pub failed: Option<RunId>,
    /// Also if `clean` has taken it since.
    pub(super) has_had_result: bool,
}

impl Entry {
    /// `clean` took its result, and it has had none since.
    pub fn was_cleaned(&self) -> bool {
        self.has_had_result && self.result.is_none()
    }
}

/// A task's result, and what it is held to.
#[derive(Clone, Copy, Debug)]
pub struct Accepted {
    pub winner: Location,
    /// The record that holds its recipe: the winner, or the latest `--stale keep`.
    pub basis: Location,
    pub digest: u64,
    pub sources: u64,
    pub has_folder: bool,
    /// It took the place of an earlier result, which other tasks may have used.
    pub is_replacement: bool,
    pub is_unsure: bool,
    /// The recipe for which `--stale rerun` was given.
    pub outdated_by: Option<NonZeroU64>,
}
