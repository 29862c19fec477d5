//! The life of pilot jobs: queued when `supply` finds them useful, and given back as soon as they are not.

use super::state::*;
use super::{Notice, Order, PilotPlan, Scheduler, Workload};
use crate::facts::*;

/// The seconds between two looks at the pilots: after an event, and when only time has passed.
const SOONEST: f64 = 0.1;
const LATEST: f64 = 30.0;
/// The most pilots that one look submits.
const BURST: usize = 8;
/// An idle pilot waits for tasks that are not ready yet as long as it queued, within these seconds.
const LINGER: (f64, f64) = (10.0, 300.0);
/// After a pilot that was of no use, the next for its queue waits this many seconds, and twice as long each time.
const BACK_OFF: f64 = 5.0;
const MOST_USELESS: i32 = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Vacant,
    /// With the times at which it will have started: as likely as not, and almost surely.
    Queued {
        allocation: Allocation,
        since: f64,
        start: Wait,
    },
    Running {
        waited: f64,
        is_used: bool,
    },
    /// Released, and not yet gone.
    Leaving,
    Barred,
}

pub struct Pilot {
    pub plan: PilotPlan,
    pub limit: Share,
    pub stage: Stage,
    /// Kept by the first pilot of each queue: how many in a row were of no use, and when the next may be submitted.
    useless: i32,
    calm_until: f64,
}

impl Pilot {
    pub fn new(plan: PilotPlan, limit: Share) -> Pilot {
        Pilot { plan, limit, stage: Stage::Vacant, useless: 0, calm_until: 0.0 }
    }
}

/// When the pilots are looked at.
#[derive(Default)]
pub struct Rounds {
    pub places: Vec<ResourceId>,
    pub has_news: bool,
    last: Option<f64>,
    next: f64,
}

impl Scheduler {
    pub(super) fn pilot(&self, id: ResourceId) -> &Pilot {
        self.resources[id.index()].pilot.as_ref().expect("it is among the places for pilots")
    }

    fn pilot_mut(&mut self, id: ResourceId) -> &mut Pilot {
        self.resources[id.index()].pilot.as_mut().expect("it is among the places for pilots")
    }

    pub(super) fn stage(&self, id: ResourceId) -> Option<Stage> {
        self.resources[id.index()].pilot.as_ref().map(|pilot| pilot.stage)
    }

    pub(super) fn pilot_queued(&mut self, id: ResourceId, allocation: Allocation, wait: Wait) {
        let since = match self.stage(id) {
            Some(Stage::Vacant) => self.now,
            Some(Stage::Queued { since, .. }) => since,
            _ => return,
        };
        let start = Wait { median: self.now + wait.median, bound: self.now + wait.bound };
        self.pilot_mut(id).stage = Stage::Queued { allocation, since, start };
    }

    /// Returns whether the resource is to be used.
    pub(super) fn pilot_arrived(&mut self, id: ResourceId) -> bool {
        let waited = match self.stage(id) {
            None | Some(Stage::Running { .. } | Stage::Barred) => return true,
            Some(Stage::Leaving) => return false,
            Some(Stage::Vacant) => 0.0,
            Some(Stage::Queued { since, .. }) => self.now - since,
        };
        self.pilot_mut(id).stage = Stage::Running { waited, is_used: false };
        self.resources[id.index()].active = self.now;
        self.forget_shown(id, self.now);
        // What the last job in this place did wrong says little of a new one, which may be on another node.
        self.step_ids().for_each(|step| self.standing_mut(step, id).health.forgive());
        for task in self.window.tasks().filter(|task| self.jobs[task].reach.avoid.contains(&id)).collect::<Vec<_>>() {
            self.dequeue(task);
            self.job(task).reach.avoid.retain(|&other| other != id);
            self.enqueue(task);
        }
        true
    }

    pub(super) fn pilot_used(&mut self, id: ResourceId) {
        if let Some(Pilot { stage: Stage::Running { is_used, .. }, .. }) = &mut self.resources[id.index()].pilot {
            *is_used = true;
        }
    }

    pub(super) fn pilot_gone(&mut self, id: ResourceId) {
        if self.stage(id).is_some_and(|stage| stage != Stage::Barred) {
            self.judge_pilot(id);
            self.pilot_mut(id).stage = Stage::Vacant;
        }
    }

    pub(super) fn bar(&mut self, id: ResourceId) {
        if self.stage(id).is_some() {
            self.pilot_mut(id).stage = Stage::Barred;
        }
    }

    /// Counts a pilot that is ending for or against its queue.
    fn judge_pilot(&mut self, id: ResourceId) {
        let Pilot { plan, stage, .. } = *self.pilot(id);
        let is_shut = self.step_ids().any(|step| self.standing(step, id).health.is_shut());
        let was_useful = match stage {
            Stage::Running { is_used, .. } => is_used && !is_shut,
            Stage::Queued { .. } => false,
            _ => return,
        };
        let (now, is_wanted) = (self.now, !self.window.is_empty());
        let queue = self.pilot_mut(plan.queue);
        if was_useful {
            (queue.useless, queue.calm_until) = (0, 0.0);
        } else if is_wanted {
            queue.calm_until = now + BACK_OFF * 2f64.powi(queue.useless.min(MOST_USELESS));
            queue.useless += 1;
        }
    }

    /// Whether a pilot is on its way, or one that could take a waiting task may yet be submitted.
    pub(super) fn expects_pilot(&self, id: ResourceId) -> bool {
        let (resource, pilot) = (&self.resources[id.index()], self.pilot(id));
        let could_serve = || self.window.lanes().any(|(reach, _)| reach.could_cover(id, pilot.limit));
        matches!(pilot.stage, Stage::Queued { .. })
            || (pilot.stage != Stage::Barred && resource.presence == Presence::Silent)
            || (resource.is_obtainable() && self.pilot(pilot.plan.queue).useless < MOST_USELESS && could_serve())
    }

    /// Submits and releases pilots, if it is time to look at them. Returns when it next is.
    pub(super) fn provision(&mut self, workload: &mut impl Workload) -> Option<f64> {
        if self.rounds.places.is_empty() || self.halted {
            return None;
        }
        if std::mem::take(&mut self.rounds.has_news) {
            // A look costs time for every waiting task.
            let pause = SOONEST + self.window.len() as f64 * 5e-5;
            self.rounds.next = self.rounds.next.min(self.rounds.last.map_or(0.0, |last| last + pause));
        }
        if self.now >= self.rounds.next {
            (self.rounds.last, self.rounds.next) = (Some(self.now), self.now + LATEST);
            self.rounds.places.clone().into_iter().rev().for_each(|id| self.release_if_needless(id));
            if !self.closed && (0..BURST).all(|_| self.acquire_one(workload)) {
                self.rounds.next = self.now + SOONEST;
            }
        }
        Some(self.rounds.next)
    }

    /// The pilots that a run would begin with.
    pub fn expected_pilots(&mut self, workload: &mut impl Workload) -> Vec<(ResourceId, Allocation)> {
        self.prepare();
        self.discover(workload);
        while self.acquire_one(workload) {}
        let queued = |&id: &ResourceId| match self.pilot(id).stage {
            Stage::Queued { allocation, .. } => Some((id, allocation)),
            _ => None,
        };
        self.rounds.places.iter().filter_map(queued).collect()
    }

    fn release_if_needless(&mut self, id: ResourceId) {
        let resource = &self.resources[id.index()];
        let is_needless = match self.pilot(id).stage {
            // An adopted pilot counts as queued until it answers, though its attempts are running.
            Stage::Queued { .. } if !resource.attempts.is_empty() => false,
            Stage::Queued { .. } => self.closed || !resource.is_obtainable() || !self.is_still_useful(id),
            Stage::Running { waited, .. } if resource.presence == Presence::Up && resource.booked.cores == 0 => {
                let more_to_come = self.step_ids().any(|step| self.graph.counts(step).pending > 0)
                    || self.jobs.values().any(Job::is_parting);
                let until = resource.active + waited.clamp(LINGER.0, LINGER.1);
                let lingers = more_to_come && self.window.is_empty() && !self.closed && resource.takes_work();
                if lingers && self.now < until {
                    self.rounds.next = self.rounds.next.min(until);
                }
                !lingers || self.now >= until
            }
            _ => false,
        };
        if is_needless {
            if self.resources[id.index()].presence == Presence::Up {
                self.judge_pilot(id);
                self.set_presence(id, Presence::Down);
            }
            self.pilot_mut(id).stage = Stage::Leaving;
            self.orders.push(Order::Release(id));
        }
    }

    /// Submits the pilot that would finish a task soonest, if any would be of use.
    fn acquire_one(&mut self, workload: &mut impl Workload) -> bool {
        let mut queues = std::collections::BTreeMap::new();
        for &id in &self.rounds.places {
            let (pilot, resource) = (self.pilot(id), &self.resources[id.index()]);
            if pilot.stage == Stage::Vacant && resource.is_obtainable() && resource.attempts.is_empty() {
                queues.entry(pilot.plan.queue).or_insert((id, 0)).1 += 1;
            }
        }
        let mut best: Option<(f64, ResourceId, Allocation, Wait)> = None;
        for (queue, (id, vacancies)) in queues {
            let Pilot { calm_until, useless, .. } = *self.pilot(queue);
            if self.now < calm_until {
                self.rounds.next = self.rounds.next.min(calm_until);
            } else if useless < MOST_USELESS || !self.attempts.is_empty() {
                let bid = self.bid(id, vacancies, workload).filter(|bid| best.is_none_or(|best| bid.0 < best.0));
                best = bid.map(|(finish, allocation, wait)| (finish, id, allocation, wait)).or(best);
            }
        }
        let Some((_, id, allocation, wait)) = best else { return false };
        self.pilot_queued(id, allocation, wait);
        self.orders.push(Order::Acquire(id, allocation));
        if wait.median > LINGER.1 && !std::mem::replace(&mut self.has_told_of_wait, true) {
            self.orders.push(Order::Tell(Notice::LongWait { resource: id, wait }));
        }
        true
    }

    /// How long it will be before anything can run, where everything has to be queued for.
    pub(super) fn first_wait(&self, workload: &mut impl Workload) -> Wait {
        let wait = |id: ResourceId| match &self.resources[id.index()].pilot {
            _ if !self.resources[id.index()].is_obtainable() => None,
            Some(Pilot { stage: Stage::Queued { start, since, .. }, .. }) => Some(self.wait_left(*start, *since)),
            Some(Pilot { stage: Stage::Vacant, plan, limit, .. }) if plan.queue == id => {
                Some(workload.wait(id, Allocation { share: *limit, seconds: plan.longest.min(86_400.0) }))
            }
            Some(Pilot { stage: Stage::Running { .. }, .. }) | None => Some(Wait::default()),
            Some(_) => None,
        };
        self.resource_ids().filter_map(wait).min_by(|a, b| a.median.total_cmp(&b.median)).unwrap_or_default()
    }

    /// A pilot that has outwaited its prediction is taken to have long to go.
    pub(super) fn wait_left(&self, start: Wait, since: f64) -> Wait {
        let waited = self.now - since;
        let left = |at: f64, factor: f64| if at >= self.now { at - self.now } else { waited * factor };
        let median = left(start.median, 0.5);
        Wait { median, bound: left(start.bound, 10.0).max(median) }
    }
}
