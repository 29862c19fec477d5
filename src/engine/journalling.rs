//! Writes the journal, and keeps what follows from a record behind that record.

use super::driver::{Chore, Engine, Halt};
use crate::facts::Task;
use crate::protocol::Report;
use crate::store::{Error, Record, Result};

/// Lengths of the journal. One sync at a time is under way, and it serves all that was written before it.
#[derive(Default)]
pub struct Syncing {
    wanted: u64,
    done: u64,
    is_under_way: bool,
}

impl Engine {
    pub fn record(&mut self, about: Option<Task>, record: &Record) {
        super::trace::record(record, &self.tasks);
        self.tally.add(record);
        if about.is_some_and(|task| self.gathered[task.step.index()]) {
            self.tasks.sweep.record(record, &mut self.journal);
        } else {
            self.journal.append(record);
        }
    }

    /// A result is in the journal before the launches that it set off leave for the agents.
    pub(super) fn flush(&mut self) {
        for attempt in std::mem::take(&mut self.newly_started) {
            if let Some(flight) = self.flights.get(&attempt) {
                self.record(Some(flight.start.place), &Record::Started(flight.start.clone()));
            }
        }
        match self.journal.flush() {
            Ok(()) => {
                self.folder_jobs.drain(..).for_each(|job| self.keeper.give(job));
                for (resource, attempt) in self.unacknowledged.drain(..) {
                    self.links[resource.index()].connection.acknowledge(attempt);
                }
                for link in self.links.iter_mut().filter(|link| link.needs_sync) {
                    (link.needs_sync, self.syncing.wanted) = (false, self.journal.length());
                    link.connection.hold(self.syncing.wanted);
                }
                self.sync_if_wanted();
            }
            Err(error) => {
                self.publishing = 0;
                self.lose_journal(error);
            }
        }
        self.links.iter_mut().for_each(|link| link.connection.flush());
    }

    fn sync_if_wanted(&mut self) {
        if self.syncing.wanted > self.syncing.done && !std::mem::replace(&mut self.syncing.is_under_way, true) {
            let (sync, chores) = (self.journal.syncer(), self.chores.clone());
            tokio::task::spawn_blocking(move || drop(chores.send(Chore::Synced(sync()))));
        }
    }

    pub(super) fn hear_synced(&mut self, length: Result<u64>) {
        self.syncing.is_under_way = false;
        match length {
            Ok(length) => {
                self.syncing.done = length;
                self.links.iter_mut().for_each(|link| link.connection.let_go(length));
            }
            Err(error) => self.lose_journal(error),
        }
    }

    /// Leaves no order held back.
    pub(super) fn finish_syncing(&mut self) {
        if self.syncing.wanted > self.syncing.done {
            let length = self.journal.syncer()();
            self.hear_synced(length);
        }
    }

    /// No later run would know of a launch that left now.
    fn lose_journal(&mut self, error: Error) {
        self.halt(Halt::Error(error));
        self.syncing.wanted = 0;
        let unsent = self.links.iter_mut().flat_map(|link| link.connection.retract());
        let unsent = unsent.map(Report::Returned).collect();
        self.take_reports(unsent);
    }
}
