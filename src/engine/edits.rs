//! Source files and inputs that change during a run.
//!
//! A recipe holds the hashes of the time of its launch, and the program reads the files some time later. If they change
//! in between and are then changed back, the hashes would vouch for a version that the attempt never saw.

use std::collections::BTreeSet;

use super::driver::Engine;
use super::news::News;
use crate::facts::{AttemptId, Task, TaskId};
use crate::store::{Record, Start};

/// Checking more files than this every second would hold up dispatch. A lasting change shows at the next run anyway.
const MOST_FILES_CHECKED: usize = 1000;
/// More versions of the sources than this are sought again only when the run ends.
const MOST_SOUGHT: usize = 64;
const MOST_NAMED: usize = 20;

pub struct Winner {
    attempt: AttemptId,
    task: Task,
    id: TaskId,
    /// The digests of its sources and inputs.
    files: [u64; 2],
}

#[derive(Default)]
pub struct Edits {
    /// Those that won since the last look.
    recent: Vec<Winner>,
    named: usize,
    arrived: BTreeSet<String>,
}

impl Winner {
    pub fn of(start: &Start) -> Winner {
        Winner {
            attempt: start.attempt,
            task: start.place,
            id: start.id,
            files: [start.recipe.sources, start.recipe.inputs],
        }
    }
}

impl Edits {
    pub fn has_stale(&self) -> bool {
        self.named > 0
    }
}

impl Engine {
    pub(super) fn watch(&mut self, winner: Winner, is_unsure: bool) {
        if is_unsure {
            self.record(Some(winner.task), &Record::Unsure { id: winner.id, attempt: winner.attempt });
        } else if winner.files != [0, 0] {
            self.edits.recent.push(winner);
        }
    }

    pub(super) fn look_at_files(&mut self) {
        let (sweep, recent) = (&mut self.tasks.sweep, std::mem::take(&mut self.edits.recent));
        let mut paths: BTreeSet<String> = sweep.recipes.tracker.refresh().into_iter().collect();
        // A program that a build step has just renewed is no news while no result rests on the old one.
        paths.retain(|path| {
            let mut sets = self.sources_used.iter().flat_map(|&digest| sweep.ledger.file_sets(digest));
            sets.any(|set| set.files.iter().any(|(used, _)| used == path))
        });
        let flying =
            self.flights.values().filter(|flight| !flight.is_unsure).map(|flight| Winner::of(&flight.start).files);
        let mut changed: BTreeSet<u64> = flying.chain(recent.iter().map(|winner| winner.files)).flatten().collect();
        changed.retain(|&digest| {
            let sets = sweep.ledger.file_sets(digest).filter(|set| set.files.len() <= MOST_FILES_CHECKED);
            let differing: Vec<String> = sets.flat_map(|set| sweep.recipes.tracker.changed(set)).collect();
            paths.extend(differing.iter().cloned());
            !differing.is_empty()
        });
        let is_touched = |winner: &Winner| winner.files.iter().any(|digest| changed.contains(digest));
        for flight in self.flights.values_mut() {
            flight.is_unsure |= is_touched(&Winner::of(&flight.start));
        }
        recent.into_iter().filter(is_touched).for_each(|winner| self.watch(winner, true));
        paths.iter().for_each(|path| self.name_edit(path, "changed"));
        if self.tasks.sweep.recipes.tracker.has_moved && self.sources_used.len() <= MOST_SOUGHT {
            self.look_for_arrivals();
        }
    }

    /// A source file that appears during a run is taken for the work of a task, unless there is only one pure step.
    pub(super) fn look_for_arrivals(&mut self) {
        let may_build = !matches!(self.tasks.sweep.space.steps(), [only] if only.pure);
        for sources in self.sources_used.clone() {
            let mut arrivals = self.tasks.sweep.arrivals(sources);
            if may_build {
                self.tasks.sweep.pass(sources, arrivals, &mut self.journal);
            } else {
                arrivals.retain(|path| self.edits.arrived.insert(path.clone()));
                arrivals.iter().for_each(|path| self.name_edit(path, "appeared"));
            }
        }
    }

    fn name_edit(&mut self, path: &str, what: &str) {
        self.edits.named += 1;
        if self.edits.named <= MOST_NAMED {
            self.tell(News::Warning(format!(
                "{path} {what} during the run: tasks that start from now on use the new version, \
                 and results of the old one will be stale"
            )));
        }
    }
}
