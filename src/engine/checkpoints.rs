//! Hands each attempt its task's checkpoint, takes in the newer ones, and has those removed that nothing needs.

use std::path::PathBuf;

use super::driver::Engine;
use super::flight::Flight;
use super::keeper::Job;
use super::news::News;
use crate::facts::{AttemptId, Exit, Seconds, Task, TaskId, Usage};
use crate::host::folders::Contents;
use crate::protocol::{self, LIVE};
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
        let kept = match link.prefix {
            Some(_) => link.path(&checkpoint_at_work(sweep.folder.root(), start.attempt)),
            None => sweep.folder.checkpoint(start.attempt),
        };
        Some(protocol::Checkpoint {
            folder: kept.with_extension(LIVE),
            kept,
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
        if end.exit == Exit::LinkLost {
            self.salvage(attempt);
        }
        self.carry_over(attempt, &mut end.metrics);
        let saved = self.flights.get(&attempt).and_then(|flight| flight.saved);
        if let Some(saved) = saved.filter(|_| end.exit == Exit::Saved) {
            self.hold(attempt, saved, end.usage, &end.metrics);
        }
    }

    /// Takes in what a running attempt has saved by itself. One in a mirror is fetched only when it is asked to save.
    pub(super) fn take_own_save(&mut self, attempt: AttemptId, saved: (u64, Option<f32>)) {
        let Some(Flight { start, started, is_obsolete: false, .. }) = self.flights.get(&attempt) else { return };
        if self.links[start.resource.index()].prefix.is_none() && self.ordinals.contains_key(&start.place) {
            let usage = Usage { seconds: started.map_or(0.0, |started| self.now() - started), ..Usage::default() };
            let mut metrics = Vec::new();
            self.carry_over(attempt, &mut metrics);
            self.hold(attempt, saved, usage, &metrics);
            self.scheduler.note_own_save(self.now(), attempt);
        }
    }

    /// For an attempt that went down with its host, and may have saved by itself with nobody to tell.
    pub(super) fn salvage(&mut self, attempt: AttemptId) {
        let (folder, book) = (self.tasks.sweep.folder.checkpoint(attempt), &self.tasks.sweep.ledger.checkpoints);
        let held = self.flights.get(&attempt).and_then(|flight| book.latest(flight.start.id));
        if held.is_none_or(|held| held.work.attempt != attempt)
            && folder.with_extension(LIVE).is_dir()
            && folder.is_dir()
        {
            self.take_own_save(attempt, (Contents::of(&folder).bytes, None));
        }
    }

    /// The task's checkpoint, if it is the attempt's own or the one that it went on from.
    fn held_in_line(&self, start: &Start) -> Option<&Checkpoint> {
        let line = [Some(start.attempt), self.origin_of(start.attempt).map(|earlier| earlier.attempt)];
        self.tasks.sweep.ledger.checkpoints.latest(start.id).filter(|held| line.contains(&Some(held.work.attempt)))
    }

    /// Gives an attempt the doubts of its chain, and the metrics that it has not printed itself.
    fn carry_over(&mut self, attempt: AttemptId, metrics: &mut Vec<(String, String)>) {
        let Some(flight) = self.flights.get(&attempt) else { return };
        let Some(origin) = flight.origin.as_deref().or(self.held_in_line(&flight.start)) else { return };
        let is_silent = |(name, _): &&(String, String)| metrics.iter().all(|(found, _)| found != name);
        let (carried, is_unsure): (Vec<_>, _) =
            (origin.metrics.iter().filter(is_silent).cloned().collect(), origin.is_unsure);
        metrics.extend(carried);
        self.flights.entry(attempt).and_modify(|flight| flight.is_unsure |= is_unsure);
    }

    /// Makes the attempt's folder its task's checkpoint, unless a rival's is further on.
    fn hold(
        &mut self,
        attempt: AttemptId,
        (bytes, progress): (u64, Option<f32>),
        usage: Usage,
        metrics: &[(String, String)],
    ) {
        let Flight { start, origin, is_unsure, .. } = &self.flights[&attempt];
        let step = &self.tasks.sweep.space.steps()[start.place.step.index()];
        let is_matched = |(name, _): &&(String, String)| step.metrics.iter().any(|(metric, _)| metric == name);
        let new = Checkpoint {
            id: start.id,
            recipe: start.recipe,
            work: Earlier::through(self.origin_of(attempt), start, usage),
            progress: progress.or(origin.as_ref().and_then(|origin| origin.progress)),
            bytes,
            metrics: metrics.iter().filter(is_matched).cloned().collect(),
            is_unsure: *is_unsure,
        };
        let reach = |it: &Checkpoint| (it.progress, it.work.usage.cpu_seconds, it.work.usage.seconds);
        let held = self.tasks.sweep.ledger.checkpoints.latest(new.id);
        if self.held_in_line(start).is_some() || held.is_none_or(|held| reach(&new) > reach(held)) {
            self.replace_checkpoint(new.id, Record::Saved(new));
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
        let needs_it = |Flight { start, .. }: &Flight| {
            start.id == id && (start.attempt == attempt || is_it(self.origin_of(start.attempt)))
        };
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
