//! Reading attempts back: how they went, what they printed, and where their files are.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use super::checkpoints::Earlier;
use super::folder::{Folder, RunId};
use super::record::{End, Opening, Start};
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
        let step = self.opening.step(self.start.place);
        let parameters = step.iter().flat_map(|step| step.columns.iter().take(step.parameters)).zip(&self.start.values);
        let parameters = parameters.filter_map(|(name, value)| Some((name.as_str(), value.as_deref()?)));
        ResultName::new(step.map_or("", |step| &step.name), parameters, self.start.id)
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
