//! Attempts that earlier runs left on other hosts.

use std::time::{Duration, SystemTime};

use super::error::Result;
use super::folder::RunId;
use super::owner::RENEW_EVERY;
use super::record::{Custody, Record, Start};
use super::status::Status;
use super::sweep::Sweep;

pub struct Outstanding {
    /// Its `place` is that in the spec as it stands, if `is_wanted`.
    pub start: Start,
    pub resource: String,
    pub custody: Custody,
    /// The run that had it has not spoken to its host since.
    pub last_contact: SystemTime,
    /// The spec has its task, and that is not done.
    pub is_wanted: bool,
    /// It was launched with the recipe that its task has now.
    pub is_current: bool,
}

impl Sweep {
    pub fn outstanding(&mut self) -> Result<Vec<Outstanding>> {
        if self.ledger.sent.is_empty() {
            return Ok(Vec::new());
        }
        let mut places = vec![None; self.ledger.entries().len()];
        self.survey.placed().iter().for_each(|placed| places[placed.entry as usize] = Some(placed.task));
        let (mut all, now_there) = (Vec::new(), self.folder.now());
        for location in self.ledger.sent.clone().into_values() {
            let Record::Sent { mut start, custody } = self.ledger.reader.record(location)? else { continue };
            let task = self.ledger.entries().get_index_of(&start.id).and_then(|entry| places[entry]);
            let task = task.filter(|&task| self.status(task) != Status::Done);
            let now = task.and_then(|task| self.survey().1.whole_recipe_now(task).ok());
            start.place = task.unwrap_or(start.place);
            all.push(Outstanding {
                resource: self.ledger.opening(location.run()).resource_name(start.resource).into(),
                custody,
                last_contact: SystemTime::now() - self.silence_of(location.run(), now_there) + 2 * RENEW_EVERY,
                is_wanted: task.is_some(),
                is_current: now == Some(start.recipe),
                start,
            });
        }
        Ok(all)
    }

    /// `now` is by the folder's own clock.
    fn silence_of(&self, run: RunId, now: SystemTime) -> Duration {
        let touched =
            [self.folder.segment(run), self.folder.owner(run)].map(|path| path.metadata().ok()?.modified().ok());
        touched.into_iter().flatten().max().and_then(|touched| now.duration_since(touched).ok()).unwrap_or_default()
    }
}

impl Outstanding {
    /// How much longer it may be running, if its task must wait for that.
    pub fn lease_left(&self) -> Option<Duration> {
        let end = self.last_contact + Duration::from_secs_f64(self.custody.lease?);
        end.duration_since(SystemTime::now()).ok()
    }
}
