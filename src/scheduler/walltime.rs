//! Resources that are ours only until a set time.

use super::state::*;
use super::window::Reach;
use super::{Failure, Saving, Scheduler};
use crate::facts::*;

/// A save begins its `grace` and this share of the allocation before the end, within these seconds.
const MARGIN: f64 = 0.05;
const MARGIN_SECONDS: (f64, f64) = (2.0, 90.0);
/// An allocation of which this share is left is as good as new.
pub const AS_NEW: f64 = 0.85;

impl Scheduler {
    pub(super) fn note_closing(&mut self, id: ResourceId, at: f64) {
        let term = &mut self.resources[id.index()].term;
        *term = Some((term.map_or(self.now, |(from, _)| from), at));
        self.stirred = true;
        self.visit_resource(id);
    }

    /// The seconds until a resource is taken away.
    pub(super) fn time_left(&self, id: ResourceId) -> f64 {
        self.resources[id.index()].term.map_or(f64::INFINITY, |(_, until)| until - self.now)
    }

    pub(super) fn last_moment_to_save(&self, id: ResourceId, saving: Saving) -> f64 {
        self.resources[id.index()].term.map_or(f64::INFINITY, |(from, until)| until - lead(until - from, saving))
    }

    /// Whether a task would probably finish, or else get far enough to save, before a resource is taken away.
    pub(super) fn has_time(&self, job: &Job, id: ResourceId) -> bool {
        let Some((from, until)) = self.resources[id.index()].term else { return true };
        let (left, step) = (until - self.now, job.reach.step);
        if let Some(saving) = self.steps[step.index()].saving.filter(|_| !job.is_deaf()) {
            let (lead, whole) = (lead(until - from, saving), self.seconds_needed(job, id));
            return left > lead + if whole > 0.0 { lead.min(whole) } else { lead } * 0.5;
        }
        let needed = self.seconds_needed(job, id);
        needed < left
            || match self.longest_stay(&job.reach) {
                // A prediction may be wrong, so a task that no allocation seems to hold is tried on the longest.
                Some(longest) => left >= AS_NEW * longest,
                None => job.work.as_ref().is_some_and(|work| needed * work.median() / work.high() < left),
            }
    }

    /// The wall time in which a task will probably finish; 0 if nothing is known.
    pub(super) fn seconds_needed(&self, job: &Job, id: ResourceId) -> f64 {
        let outlasted = job.history.as_ref().map_or(0.0, |history| history.outlasted);
        let work = job.work.as_ref().map_or(0.0, |work| work.high()).max(2.0 * outlasted);
        let seconds = work * self.standing(job.reach.step, id).slowness() + self.staging(job, id);
        seconds.min(job.demand.timeout.unwrap_or(f64::INFINITY))
    }

    /// The most wall time that is still to be had. None where the only resources are running out.
    pub(super) fn longest_stay(&self, reach: &Reach) -> Option<f64> {
        let offer = |id: ResourceId| {
            let resource = &self.resources[id.index()];
            let is_usable = resource.is_obtainable()
                && reach.could_cover(id, resource.most())
                && (resource.pilot.is_some() || !self.standing(reach.step, id).health.is_shut());
            let unlimited = resource.term.is_none().then_some(f64::INFINITY);
            resource.pilot.as_ref().map(|pilot| pilot.plan.longest).or(unlimited).filter(|_| is_usable)
        };
        self.resource_ids().filter_map(offer).reduce(f64::max)
    }

    /// Notes that a task needs more time than an attempt had, if its allocation was ending.
    pub(super) fn note_cut_off(&mut self, task: Task, attempt: &Attempt, seconds: f64) -> bool {
        let Some((from, until)) = self.resources[attempt.resource.index()].term else { return false };
        let slowness = self.standing(task.step, attempt.resource).slowness();
        let lead =
            lead(until - from, self.steps[task.step.index()].saving.unwrap_or(Saving { grace: 0.0, every: None }));
        let has_expired = self.now >= until - lead;
        let history = self.job(task).history();
        if has_expired {
            history.outlasted = history.outlasted.max(seconds / slowness);
            history.longest_refused = history.longest_refused.max(seconds + lead);
        }
        has_expired
    }

    /// The failure of a task that has had the longest allocation that there is, and kept nothing of it.
    pub(super) fn outlasts_everything(&self, task: Task) -> Option<Failure> {
        let job = &self.jobs[&task];
        let had = job.history.as_ref()?.longest_refused;
        let longest = self.longest_stay(&job.reach).filter(|&longest| had >= 0.95 * AS_NEW * longest)?;
        Some(Failure::TooLong { limit: longest as f32 })
    }
}

/// How long before the end of an allocation of this length a save begins.
pub fn lead(length: f64, saving: Saving) -> f64 {
    (saving.grace + (length * MARGIN).clamp(MARGIN_SECONDS.0, MARGIN_SECONDS.1)).min(length / 2.0)
}
