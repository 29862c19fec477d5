//! Hands each attempt its task's checkpoint, takes in the newer ones, and has those removed that nothing needs.

use std::path::PathBuf;

use super::driver::Engine;
use super::flight::Flight;
use super::keeper::Job;
use super::news::News;
use crate::facts::{AttemptId, Exit, Seconds, Task, TaskId};
use crate::protocol;
use crate::staging::checkpoint_at_work;
use crate::store::{Checkpoint, Earlier, End, Record, Start};

impl Engine {
    /// To be called before the first launch.
    pub(super) fn review_checkpoints(&mut self) {
        let undermined = self.tasks.sweep.sift_checkpoints(&mut self.journal);
        if let Some(&first) = undermined.first() {
            let others =
                if undermined.len() > 1 { format!(" and {} more", undermined.len() - 1) } else { String::new() };
            self.warn(format!(
                "the checkpoint of {}{others} falls with a result that it was made from; the work starts afresh",
                self.tasks.sweep.space.label(first)
            ));
        }
        match self.tasks.sweep.spare_checkpoints() {
            Ok(spare) => self.folder_jobs.extend(spare.into_iter().map(Job::Forget)),
            Err(error) => self.warn(error.to_string()),
        }
    }

    /// The checkpoint that a launch goes on from, which is put on record.
    pub(super) fn resume(&mut self, start: &Start) -> Option<Checkpoint> {
        self.tasks.sweep.space.steps()[start.place.step.index()].checkpoint?;
        let checkpoint = self.tasks.sweep.checkpoint(start.place);
        if checkpoint.is_none() && self.tasks.sweep.ledger.checkpoints.latest(start.id).is_some() {
            self.replace_checkpoint(start.id, Record::Dropped(start.id));
        }
        let from = checkpoint.as_ref().map(|checkpoint| checkpoint.work);
        self.record_checkpoint(&Record::Resumed { attempt: start.attempt, from });
        checkpoint
    }

    /// What its agent is told. The folder that it goes on from is added to the `freight`.
    pub(super) fn checkpoint_for(&self, start: &Start, freight: &mut Vec<PathBuf>) -> Option<protocol::Checkpoint> {
        let (sweep, link) = (&self.tasks.sweep, &self.links[start.resource.index()]);
        let asked = sweep.space.steps()[start.place.step.index()].checkpoint?;
        let origin = self.origin_of(start.attempt).map(|earlier| sweep.folder.checkpoint(earlier.attempt));
        freight.extend(origin.clone());
        Some(protocol::Checkpoint {
            folder: match link.prefix {
                Some(_) => link.path(&checkpoint_at_work(sweep.folder.root(), start.attempt)),
                None => sweep.folder.checkpoint(start.attempt),
            },
            origin: origin.map(|origin| link.path(&origin)),
            is_named: asked.has_folder,
            signal: asked.signal,
            grace: asked.grace,
        })
    }

    pub(super) fn origin_of(&self, attempt: AttemptId) -> Option<Earlier> {
        self.tasks.sweep.ledger.checkpoints.origin(attempt)
    }

    pub(super) fn tell_of_saving(&mut self, attempt: AttemptId) {
        let steps = self.tasks.sweep.space.steps();
        let asked = self.flights.get(&attempt).and_then(|flight| steps[flight.start.place.step.index()].checkpoint);
        if let Some(asked) = asked.filter(|_| self.halt.is_some() && self.warned.insert("saving".into())) {
            self.tell(News::Note(format!(
                "waiting for tasks to save their checkpoints, which they have {} for; a second Ctrl-C ends them at once",
                Seconds(asked.grace)
            )));
        }
    }

    /// Joins an attempt's end to the chain before it, and takes in what it has saved.
    pub(super) fn take_checkpoint(&mut self, attempt: AttemptId, end: &mut End) {
        let (space, earlier) = (self.tasks.sweep.space.clone(), self.origin_of(attempt));
        let Some(flight) = self.flights.get_mut(&attempt) else { return };
        let (step, id) = (&space.steps()[flight.start.place.step.index()], flight.start.id);
        let held = self.tasks.sweep.ledger.checkpoints.latest(id);
        let is_origin = |held: &&Checkpoint| Some(held.work.attempt) == earlier.map(|earlier| earlier.attempt);
        if let Some(origin) = flight.origin.as_deref().or(held.filter(is_origin)) {
            flight.is_unsure |= origin.is_unsure;
            let is_silent = |(name, _): &&(String, String)| end.metrics.iter().all(|(found, _)| found != name);
            let carried: Vec<_> = origin.metrics.iter().filter(is_silent).cloned().collect();
            end.metrics.extend(carried);
        }
        let (Exit::Saved, Some((bytes, progress))) = (&end.exit, flight.saved) else { return };
        let is_matched = |(name, _): &&(String, String)| step.metrics.iter().any(|(metric, _)| metric == name);
        let new = Checkpoint {
            id,
            recipe: flight.start.recipe,
            work: Earlier::through(earlier, &flight.start, end.usage),
            progress: progress.or(flight.origin.as_ref().and_then(|origin| origin.progress)),
            bytes,
            metrics: end.metrics.iter().filter(is_matched).cloned().collect(),
            is_unsure: flight.is_unsure,
        };
        // A replica and its rival may both save.
        let reach = |checkpoint: &Checkpoint| (checkpoint.progress, checkpoint.work.usage.cpu_seconds);
        if held.is_none_or(|held| is_origin(&held) || reach(&new) > reach(held)) {
            self.replace_checkpoint(id, Record::Saved(new));
        }
    }

    /// For a task whose result is in place.
    pub(super) fn drop_checkpoint(&mut self, task: Task) {
        let space = &self.tasks.sweep.space;
        let id = space.steps()[task.step.index()].checkpoint.map(|_| space.bind(task).id());
        if let Some(id) = id.filter(|&id| self.tasks.sweep.ledger.checkpoints.latest(id).is_some()) {
            self.replace_checkpoint(id, Record::Dropped(id));
        }
    }

    /// For an attempt that is in flight no longer.
    pub(super) fn clear_checkpoints_of(&mut self, attempt: AttemptId, task: Task, id: TaskId) {
        if self.tasks.sweep.space.steps()[task.step.index()].checkpoint.is_some() {
            let origin = self.origin_of(attempt).map(|earlier| earlier.attempt);
            origin.into_iter().chain([attempt]).for_each(|folder| self.forget_if_spare(id, folder));
        }
    }

    fn replace_checkpoint(&mut self, id: TaskId, record: Record) {
        let old = self.tasks.sweep.ledger.checkpoints.latest(id).map(|old| old.work.attempt);
        self.record_checkpoint(&record);
        old.into_iter().for_each(|old| self.forget_if_spare(id, old));
    }

    fn forget_if_spare(&mut self, id: TaskId, attempt: AttemptId) {
        let is_it = |work: Option<Earlier>| work.is_some_and(|work| work.attempt == attempt);
        let needs_it = |flight: &Flight| flight.start.id == id && is_it(self.origin_of(flight.start.attempt));
        let latest = self.tasks.sweep.ledger.checkpoints.latest(id).map(|checkpoint| checkpoint.work);
        if !is_it(latest) && !self.flights.values().any(needs_it) {
            self.folder_jobs.push(Job::Forget(attempt));
        }
    }

    /// The ledger follows these records, whatever the step.
    fn record_checkpoint(&mut self, record: &Record) {
        self.tally.add(record);
        self.tasks.sweep.record(record, &mut self.journal);
    }
}
