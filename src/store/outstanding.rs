//! Attempts that earlier runs left on other hosts.

use std::time::SystemTime;

use super::error::Result;
use super::owner::RENEW_EVERY;
use super::record::{Record, ResourceLayout, Start};
use super::status::Status;
use super::sweep::Sweep;

pub struct Outstanding {
    /// Its `place` is that in the spec as it stands, if `is_wanted`.
    pub start: Start,
    pub resource: Option<ResourceLayout>,
    /// In seconds.
    pub lease: f64,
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
        let mut all = Vec::new();
        for location in self.ledger.sent.clone().into_values() {
            let Record::Sent { mut start, lease } = self.ledger.reader.record(location)? else { continue };
            let task = self.ledger.entries().get_index_of(&start.id).and_then(|entry| places[entry]);
            let task = task.filter(|&task| self.status(task) != Status::Done);
            let now = task.and_then(|task| self.survey().1.whole_recipe_now(task).ok());
            start.place = task.unwrap_or(start.place);
            all.push(Outstanding {
                resource: self.ledger.opening(location.run()).resources.get(start.resource.index()).cloned(),
                lease,
                is_wanted: task.is_some(),
                is_current: now == Some(start.recipe),
                start,
            });
        }
        Ok(all)
    }

    /// No earlier run has spoken to any host since this time. To be asked before a new run is claimed.
    pub fn last_contact(&self) -> Option<SystemTime> {
        let (run, _) = self.ledger.end();
        let touched =
            [self.folder.segment(run), self.folder.owner(run)].map(|path| path.metadata().ok()?.modified().ok());
        Some(touched.into_iter().flatten().max()? + 2 * RENEW_EVERY)
    }
}
