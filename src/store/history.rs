//! Reading attempts back: how they went, what they printed, and where their files are.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use super::checkpoints::Earlier;
use super::entry::Accepted;
use super::error::Result;
use super::folder::{Folder, RunId};
use super::journal::{Location, Reader};
use super::ledger::Ledger;
use super::recipe::Recipe;
use super::record::{End, Opening, Record, Start};
use super::results::ResultName;
use super::sweep::Sweep;
use crate::facts::{Outcome, Task};
use crate::host::clock::unix_seconds;
use crate::protocol::pack::{self, Stream};

/// An attempt as the journal has it. One with no end is running, or was cut off with its run.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub run: RunId,
    pub opening: Arc<Opening>,
    /// The work that it went on from.
    pub earlier: Option<Earlier>,
    pub start: Start,
    pub end: Option<End>,
}

impl Attempt {
    pub fn result_name(&self) -> ResultName {
        let step = self.opening.step(self.start.place).map_or("", |step| &step.name);
        ResultName::new(step, self.opening.parameters(&self.start), self.start.id)
    }

    /// Copies what it printed past offset `from` of its pack, and gives the offset to go on from.
    pub fn copy_log(&self, folder: &Folder, stream: Stream, from: u64, to: &mut impl Write) -> std::io::Result<u64> {
        let log = self.end.as_ref().map_or(self.start.log_start..u64::MAX, |end| end.log.clone());
        let log = log.start.max(from)..log.end;
        if log.is_empty() {
            return Ok(from);
        }
        pack::read(&folder.pack(self.run, self.start.resource), self.start.attempt, stream, log, to)
    }
}

impl Ledger {
    /// The attempt at a location that this ledger gave as one.
    pub fn attempt(&mut self, location: Location) -> Result<Attempt> {
        let record = self.reader.record(location)?;
        Ok(self.attempt_in(location, record))
    }

    /// The same through another reader, so that several threads can read at once.
    pub(super) fn attempt_by(&self, reader: &mut Reader, location: Location) -> Result<Attempt> {
        Ok(self.attempt_in(location, reader.record(location)?))
    }

    fn attempt_in(&self, location: Location, record: Record) -> Attempt {
        let (start, end) = match record {
            Record::Started(start) => (start, None),
            Record::Ended(start, end) => (start, Some(end)),
            other => unreachable!("{other:?} was taken for an attempt"),
        };
        self.attempt_of(location.run(), start, end)
    }

    /// With the last word on whose failure it was.
    pub fn attempt_of(&self, run: RunId, start: Start, mut end: Option<End>) -> Attempt {
        if let (Some(end), Some(&fault)) = (&mut end, self.verdicts.get(&start.attempt)) {
            end.outcome = Outcome::Failed(fault);
        }
        Attempt { run, opening: self.opening(run), earlier: self.checkpoints.origin(start.attempt), start, end }
    }

    pub fn recipe(&mut self, accepted: &Accepted) -> Result<Recipe> {
        match self.reader.record(accepted.basis)? {
            Record::Ended(Start { recipe, .. }, _) | Record::Kept { recipe, .. } => Ok(recipe),
            other => unreachable!("{other:?} was taken for a result's basis"),
        }
    }
}

impl Sweep {
    /// `None` while it runs.
    pub fn outcome(&self, attempt: &Attempt) -> Option<Outcome> {
        let is_cut_off = self.ledger.live() != Some(attempt.run);
        attempt.end.as_ref().map(|end| end.outcome).or(is_cut_off.then_some(Outcome::Interrupted))
    }

    /// For an attempt cut off with its run, this counts until that run's last record.
    pub fn seconds(&self, attempt: &Attempt) -> f64 {
        let until = match &attempt.end {
            Some(end) => return end.usage.seconds,
            None if self.outcome(attempt).is_none() => Ok(SystemTime::now()),
            None => self.folder.segment(attempt.run).metadata().and_then(|segment| segment.modified()),
        };
        until.map_or(0.0, |until| (unix_seconds(until) - attempt.start.at).max(0.0))
    }

    /// Where an attempt's `{{out}}` lies now, if it has one.
    pub fn out(&self, task: Task, attempt: &Attempt) -> Option<PathBuf> {
        let Start { attempt: id, has_out: true, .. } = attempt.start else { return None };
        let work = || Some(self.folder.work(id)).filter(|work| work.exists());
        if self.outcome(attempt) == Some(Outcome::Won) {
            let unpublished = self.ledger.unpublished().get(&id).and_then(|_| work());
            return Some(unpublished.unwrap_or_else(|| self.folder.result(&self.result_name(task))));
        }
        Some(self.folder.unfinished(&self.result_name(task), id)).filter(|kept| kept.exists()).or_else(work)
    }
}
