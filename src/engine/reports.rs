//! What agents and other threads report, passed on to the scheduler as events.

use super::driver::{Chore, Engine, Halt};
use super::news::News;
use crate::facts::{AttemptId, Exit, Outcome, Task};
use crate::host::clock::unix_now;
use crate::protocol::Report;
use crate::scheduler::Event;
use crate::store::{End, Record, complaint};

/// A step of no more tasks than this may be a build, which makes programs or inputs for the steps after it.
const LARGEST_BUILD: u32 = 64;

/// Among the warnings, once an agent has said why a save failed.
pub(super) const UNSAVED: &str = "unsaved";

impl Engine {
    pub(super) fn take_reports(&mut self, reports: Vec<Report>) {
        let (now, unix_now) = (self.now(), unix_now());
        reports.into_iter().for_each(|report| self.take(report, now, unix_now));
    }

    fn take(&mut self, report: Report, now: f64, unix_now: f64) {
        match report {
            Report::Started { attempt, at, log_start } => {
                let Some(flight) = self.flights.get(&attempt) else { return };
                // The wall clock may have been set in between, so the delay is believed only within reason.
                let longest = flight.launched.map_or(f64::INFINITY, |launched| now - launched);
                let is_far = self.links[flight.start.resource.index()].lease.is_some();
                let delay = (unix_now - at).min(if is_far { longest } else { longest.min(1.0) }).max(0.0);
                self.start(attempt, now - delay, if is_far { unix_now - delay } else { at }, log_start);
            }
            Report::Sampled { attempt, sample } => self.scheduler.handle(now, Event::Sampled { attempt, sample }),
            Report::Ended { attempt, exit, usage, trace, metrics, log, stderr_tail } => {
                let complaint = complaint(&stderr_tail);
                let end = End { outcome: Outcome::Interrupted, exit, complaint, usage, trace, metrics, log };
                self.end(attempt, end, stderr_tail);
            }
            Report::Returned(attempt) => {
                let start = self.flights.get(&attempt).map(|flight| (flight.start.place, flight.start.id));
                self.withdraw(attempt);
                start.into_iter().for_each(|(task, id)| self.clear_checkpoints_of(attempt, task, id));
                self.scheduler.handle(now, Event::Returned(attempt));
            }
            Report::Wrote { attempt, path } => self.catch_impure(attempt, &path),
            Report::Trouble(trouble) => self.warn(trouble),
            Report::Unsaved(why) => {
                self.warned.insert(UNSAVED.into());
                self.warn(format!("{why}; it goes on from its last checkpoint, if it has one"));
            }
            Report::Kept { attempt, bytes, progress } => self.take_own_save(attempt, (bytes, progress)),
            Report::Saving(attempt) => self.tell_of_saving(attempt),
            Report::Saved { attempt, bytes, progress } => {
                self.flights.entry(attempt).and_modify(|flight| flight.saved = Some((bytes, progress)));
            }
        }
    }

    pub(super) fn start(&mut self, attempt: AttemptId, started: f64, unix_started: f64, log_start: u64) {
        let Some(flight) = self.flights.get_mut(&attempt).filter(|flight| flight.started.is_none()) else { return };
        (flight.started, flight.start.at, flight.start.log_start) = (Some(started), unix_started, log_start);
        self.newly_started.push(attempt);
        self.scheduler.handle(self.now(), Event::Started { attempt, at: started });
    }

    pub(super) fn end(&mut self, attempt: AttemptId, mut end: End, stderr_tail: String) {
        let now = self.now();
        if self.flights.get(&attempt).is_some_and(|flight| flight.started.is_none()) {
            self.start(attempt, now, unix_now(), end.log.start);
        }
        if self.flights.get(&attempt).is_some_and(|flight| flight.is_obsolete) {
            end.exit = Exit::LinkLost;
        }
        let Some(flight) = self.flights.get(&attempt) else { return };
        let (has_out, resource) = (flight.start.has_out, flight.start.resource);
        if end.exit.is_success() && has_out && !self.tasks.sweep.folder.has_work_folder(attempt) {
            end.exit = Exit::MissingOutput("folder {{out}}".into());
        }
        let is_void = match end.exit {
            Exit::Stopped | Exit::LinkLost => false,
            Exit::Code(0) => has_out && self.is_disk_unfit(true),
            _ => self.is_disk_unfit(false),
        };
        if is_void {
            end.exit = Exit::Stopped;
        } else if end.exit != Exit::LinkLost {
            self.links[resource.index()].revivals = 0;
        }
        self.take_checkpoint(attempt, &mut end);
        let Some(flight) = self.flights.get_mut(&attempt) else { return };
        let cause = if end.exit.is_success() { 0 } else { end.likeness(flight.start.given()) };
        let event = Event::Ended { attempt, exit: end.exit.clone(), usage: end.usage, trace: end.trace.clone(), cause };
        flight.end = Some((end, stderr_tail));
        self.scheduler.handle(now, event);
    }

    fn catch_impure(&mut self, attempt: AttemptId, path: &str) {
        let Some(step) = self.flights.get(&attempt).map(|flight| flight.start.place.step) else { return };
        let name = &self.tasks.sweep.space.steps()[step.index()].name;
        if self.warned.insert(format!("impure {name}")) {
            self.tell(News::Warning(format!(
                "step `{name}` is marked pure but writes to {path}, which two attempts would share, \
                 so it gets no more replicas; have it write under {{{{out}}}}"
            )));
        }
        self.scheduler.handle(self.now(), Event::Impure(step));
    }

    pub(super) fn accept(&mut self, chore: Chore) {
        match chore {
            Chore::Published(winners) => {
                for (attempt, task) in winners {
                    self.publishing = self.publishing.saturating_sub(1);
                    self.record(Some(task), &Record::Published(attempt));
                    self.release(task);
                }
            }
            Chore::Fitted(fitted, cpu_seconds) => self.scheduler.handle(self.now(), Event::Fitted(fitted, cpu_seconds)),
            Chore::Hashed(pattern, stamps) => self.take_hashes(&pattern, stamps),
            Chore::Synced(length) => self.hear_synced(length),
            Chore::Untidy(error) => self.warn(error.to_string()),
            Chore::Failed(error) => {
                self.publishing = 0;
                self.halt(Halt::Error(error));
            }
        }
    }

    /// The task's result is in place, so what needs it may start.
    pub(super) fn release(&mut self, task: Task) {
        self.drop_checkpoint(task);
        if self.gathered[task.step.index()] {
            self.tasks.sweep.mark_done(task);
        }
        let space = &self.tasks.sweep.space;
        if space.steps()[task.step.index()].tasks <= LARGEST_BUILD && space.waiting_on(task).next().is_some() {
            self.look_at_files();
        }
        self.scheduler.handle(self.now(), Event::Published(task));
    }

    /// Gives each warning once, and only so many in all.
    pub(super) fn warn(&mut self, warning: String) {
        const MOST_WARNINGS: usize = 50;
        if self.warned.len() < MOST_WARNINGS && self.warned.insert(warning.clone()) {
            self.tell(News::Warning(warning));
        }
    }
}
