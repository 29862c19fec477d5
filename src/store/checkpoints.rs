//! Each task's last good checkpoint, and the chains of attempts that went on from each other.
//!
//! A checkpoint is the folder that an attempt's agent has kept, which is only ever replaced whole. The journal says which
//! folder counts, so a newer one takes its place in a single step.

use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::error::Result;
use super::folder::{Folder, names_in};
use super::history::Attempt;
use super::journal::{Location, Reader, Writer};
use super::recipe::Recipe;
use super::record::{Record, Start};
use super::selection::Selection;
use super::status::Status;
use super::sweep::Sweep;
use crate::facts::{AttemptId, Exit, Task, TaskId, Trace, Usage};

/// Part of the journal's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub id: TaskId,
    pub recipe: Recipe,
    pub work: Earlier,
    pub progress: Option<f32>,
    pub bytes: u64,
    /// The last matches of the step's patterns so far.
    pub metrics: Vec<(String, String)>,
    /// A file of its recipe changed while one of its attempts ran.
    pub is_unsure: bool,
}

/// The work of a chain of attempts. Part of the journal's format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Earlier {
    /// The last of them, whose folder holds the checkpoint.
    pub attempt: AttemptId,
    pub usage: Usage,
    pub core_seconds: f64,
}

impl Earlier {
    /// The chain that ends in an attempt, which may have gone on from `earlier`.
    pub fn through(earlier: Option<Earlier>, start: &Start, own: Usage) -> Earlier {
        let (usage, core_seconds) = earlier.map(|earlier| (earlier.usage, earlier.core_seconds)).unwrap_or_default();
        let core_seconds = core_seconds + own.seconds * f64::from(start.share.cores);
        Earlier { attempt: start.attempt, usage: usage.then(own), core_seconds }
    }

    /// An attempt's usage, trace and cores, as if its chain had run in one go.
    pub fn as_one(earlier: Option<Earlier>, start: &Start, own: Usage, mut trace: Trace) -> (Usage, Trace, u32) {
        let Some(before) = earlier.filter(|earlier| earlier.usage.seconds > 0.0) else {
            return (own, trace, start.share.cores);
        };
        trace.samples.iter_mut().for_each(|sample| sample.usage = before.usage.then(sample.usage));
        let whole = Earlier::through(earlier, start, own);
        (whole.usage, trace, (whole.core_seconds / whole.usage.seconds).round() as u32)
    }
}

/// The ledger's account of checkpoints.
#[derive(Default)]
pub struct Checkpoints {
    latest: FxHashMap<TaskId, (Checkpoint, Location)>,
    /// What each attempt went on from.
    origins: FxHashMap<AttemptId, Earlier>,
    /// The ends of the attempts that saved.
    ends: FxHashMap<AttemptId, Location>,
}

impl Checkpoints {
    pub(super) fn apply(&mut self, location: Location, record: &Record) {
        match record {
            Record::Saved(checkpoint) => _ = self.latest.insert(checkpoint.id, (checkpoint.clone(), location)),
            Record::Dropped(id) => _ = self.latest.remove(id),
            Record::Resumed { attempt, from: Some(earlier) } => _ = self.origins.insert(*attempt, *earlier),
            Record::Resumed { attempt, from: None } => _ = self.origins.remove(attempt),
            Record::Ended(start, end) => {
                let saved_by_itself = || self.latest(start.id).is_some_and(|held| held.work.attempt == start.attempt);
                if end.exit == Exit::Saved || saved_by_itself() {
                    self.ends.insert(start.attempt, location);
                }
            }
            _ => {}
        }
    }

    /// It may be out of date.
    pub fn latest(&self, id: TaskId) -> Option<&Checkpoint> {
        self.latest.get(&id).map(|(checkpoint, _)| checkpoint)
    }

    pub fn origin(&self, attempt: AttemptId) -> Option<Earlier> {
        self.origins.get(&attempt).copied()
    }
}

impl Folder {
    pub fn checkpoint(&self, attempt: AttemptId) -> PathBuf {
        self.root().join(format!("checkpoints/{attempt}"))
    }
}

impl Attempt {
    /// Over its whole chain, once it has ended.
    pub fn total(&self) -> Option<Usage> {
        Some(Earlier::through(self.earlier, &self.start, self.end.as_ref()?.usage).usage)
    }
}

impl Sweep {
    /// The one that the task would go on from. An edit since it was saved costs no work, but makes the result stale.
    pub fn checkpoint(&mut self, task: Task) -> Option<Checkpoint> {
        let mut checkpoint = self.ledger.checkpoints.latest(self.space.bind(task).id())?.clone();
        checkpoint.is_unsure |= !self.is_made_as_now(task, &checkpoint);
        self.is_there(&checkpoint).then_some(checkpoint)
    }

    fn is_made_as_now(&mut self, task: Task, Checkpoint { recipe, .. }: &Checkpoint) -> bool {
        self.survey().1.recipe_now(task).is_ok_and(|now| now.digest() == recipe.digest())
            && self.recipes.differences(recipe.sources, &self.ledger).is_empty()
    }

    fn is_there(&self, checkpoint: &Checkpoint) -> bool {
        self.folder.checkpoint(checkpoint.work.attempt).is_dir()
    }

    /// The tasks whose checkpoints are from before an edit. It is for the user to say whether those still serve.
    pub fn stale_checkpoints(&mut self, selection: &Selection) -> Vec<Task> {
        let mut all = self.checkpointed();
        all.retain(|(task, checkpoint, location)| {
            let is_wanted = selection.holds(*task) && self.status(*task) != Status::Done && self.is_there(checkpoint);
            is_wanted && !self.is_undermined(*task, *location) && !self.is_made_as_now(*task, checkpoint)
        });
        all.into_iter().map(|(task, ..)| task).collect()
    }

    /// `--stale rerun`.
    pub(super) fn drop_stale_checkpoints(&mut self, selection: &Selection, journal: &mut Writer) {
        for task in self.stale_checkpoints(selection) {
            self.record(&Record::Dropped(self.space.bind(task).id()), journal);
        }
    }

    /// The attempts that this one went on from, oldest first.
    pub fn forerunners(&self, attempt: &Attempt) -> Result<Vec<Attempt>> {
        let (mut chain, mut earlier) = (Vec::new(), attempt.earlier);
        while let Some(&location) = earlier.and_then(|earlier| self.ledger.checkpoints.ends.get(&earlier.attempt)) {
            let before = self.ledger.attempt_by(&mut Reader::new(&self.folder), location)?;
            earlier = before.earlier.filter(|earlier| earlier.attempt < before.start.attempt);
            chain.push(before);
        }
        chain.reverse();
        Ok(chain)
    }

    /// The tasks of the spec that have a checkpoint, with the record of each.
    fn checkpointed(&self) -> Vec<(Task, Checkpoint, Location)> {
        let (latest, entries) = (&self.ledger.checkpoints.latest, self.ledger.entries());
        let placed = if latest.is_empty() { &[] } else { self.survey.placed() };
        let found = placed.iter().filter_map(|placed| {
            let (checkpoint, location) = latest.get(&entries.keys()[placed.entry as usize])?;
            Some((placed.task, checkpoint.clone(), *location))
        });
        found.collect()
    }

    /// The checkpoints of points that the spec no longer has, unless an attempt on another host began from them.
    pub(super) fn stray_checkpoints(&self) -> Vec<(TaskId, PathBuf)> {
        let book = &self.ledger.checkpoints;
        let placed = self.checkpointed().into_iter().map(|(_, checkpoint, _)| checkpoint.work);
        let in_use = self.ledger.sent.keys().filter_map(|&attempt| book.origin(attempt));
        let wanted: FxHashSet<AttemptId> = placed.chain(in_use).map(|work| work.attempt).collect();
        let all = book.latest.iter().map(|(&id, (checkpoint, _))| (id, checkpoint.work.attempt));
        all.filter(|(_, folder)| !wanted.contains(folder)).map(|(id, at)| (id, self.folder.checkpoint(at))).collect()
    }

    /// Whether a result that the task needs is to be made again, or has been since `location`.
    fn is_undermined(&self, task: Task, location: Location) -> bool {
        let is_newer = |needed| {
            let result = self.entry(needed).and_then(|entry| entry.result);
            // A stale one may yet be kept.
            !matches!(self.status(needed), Status::Done | Status::Stale)
                || result.is_some_and(|accepted| accepted.winner > location)
        };
        let mut links = self.space.needs_of(task);
        links.any(|(_, link, group)| link.sources(group).any(|index| is_newer(Task { step: link.from, index })))
    }

    /// Drops the checkpoints that are of no more use, as a run begins. Gives the tasks that lose work by that.
    pub fn sift_checkpoints(&mut self, journal: &mut Writer) -> Vec<Task> {
        let mut undermined = Vec::new();
        for (task, checkpoint, location) in self.checkpointed() {
            let is_spare = self.status(task) == Status::Done || !self.is_there(&checkpoint);
            if is_spare || self.is_undermined(task, location) {
                self.record(&Record::Dropped(checkpoint.id), journal);
                undermined.extend((!is_spare).then_some(task));
            }
        }
        undermined
    }

    /// `--stale keep`: lets checkpoints stand for the spec and the files as they are now.
    pub(super) fn keep_checkpoints(&mut self, is_kept: impl Fn(Task) -> bool, journal: &mut Writer) -> Result<()> {
        for (task, checkpoint, location) in self.checkpointed() {
            if is_kept(task) && !self.is_undermined(task, location) {
                let recipe = self.vouch_for(task, journal)?;
                self.record(&Record::Saved(Checkpoint { recipe, is_unsure: false, ..checkpoint }), journal);
            }
        }
        Ok(())
    }

    /// The folders that neither a task nor an attempt on another host has any use for, before a run's first launch.
    pub fn spare_checkpoints(&self) -> Result<Vec<AttemptId>> {
        let (book, sent) = (&self.ledger.checkpoints, || self.ledger.sent.keys().copied());
        let latest = book.latest.values().map(|(checkpoint, _)| checkpoint.work);
        let held = latest.chain(sent().filter_map(|attempt| book.origin(attempt))).map(|work| work.attempt);
        let wanted: FxHashSet<AttemptId> = held.chain(sent()).collect();
        let names = names_in(&self.folder.root().join("checkpoints"))?;
        let found = names.iter().filter_map(|name| name.to_str()?.split('.').next()?.parse().ok().map(AttemptId));
        // A number that the journal has lost is given out again, and that attempt clears the folder itself.
        Ok(found.filter(|attempt| !wanted.contains(attempt) && *attempt < self.ledger.next_attempt()).collect())
    }
}
