//! Schopf's second phase: pairing free slots with tasks, by when each would finish there.

use super::state::*;
use super::window::{Lane, Priority, Reach};
use super::{Order, Scheduler};
use crate::behaviour::pace::slowness_of;
use crate::facts::*;
use crate::spec::TaskOrder;

/// Resources within this ratio of each other count as equally fast.
pub const ALIKE: f64 = 1.3;
/// A slow resource takes what it should finish within this share of the time that is left.
const FILLER_MARGIN: f64 = 0.6;
/// How far down a lane a resource looks for a task that fits.
const SIGHT: usize = 32;
/// A slot holds this many seconds of brief tasks ahead, which covers many round trips to its agent.
const AHEAD_SECONDS: f64 = 0.04;
const MOST_AHEAD: u32 = 64;

/// What a resource does with its free share.
#[derive(Default)]
struct Pick {
    start: Option<(Task, Choice)>,
    /// A task ahead of that one, for which it makes room.
    claim: Option<Task>,
}

impl Scheduler {
    /// Offers work to every resource that may take some: the fastest first, and one task at a time.
    pub(super) fn select(&mut self) {
        while let Some(id) = self.alarms.due(self.now) {
            self.alarms.set(id, &mut self.resources[id.index()].alarm, None);
            self.write_off(id);
            self.forget_shown(id, 0.0);
            self.reseat(id);
        }
        if std::mem::take(&mut self.stirred) && self.has_offers() {
            self.open.extend(std::mem::take(&mut self.idle));
        }
        while let Some(seat @ (_, _, id)) = self.open.pop_first() {
            if !(self.has_offers() && self.fill(id)) {
                self.open.remove(&seat);
                self.idle.extend(self.resources[id.index()].seat);
            }
        }
        while let Some(id) = self.hungry.pop_first() {
            while self.hold_ahead(id) {}
            self.prefetch(id);
        }
    }

    fn has_offers(&self) -> bool {
        !self.window.is_empty() || self.hopeful.first().is_some() || self.restless.first().is_some()
    }

    /// Starts one attempt on a resource, if it should.
    fn fill(&mut self, id: ResourceId) -> bool {
        if let Some(task) = self.resources[id.index()].claim.take() {
            self.claims.remove(&task);
        }
        let Pick { start, claim } = self.pick(id);
        let (resource, displacing) = (&self.resources[id.index()], start.is_some() || claim.is_some());
        // Time on a reserve, or on a pilot that would else be given back, is paid for.
        let is_paid = resource.is_reserve() || (resource.pilot.is_some() && resource.attempts.is_empty());
        if self.move_to(id, claim.or(start.map(|(task, _)| task))) || self.replicate_on(id, displacing || is_paid) {
            return true;
        }
        if let Some(task) = claim {
            self.resources[id.index()].claim = Some(task);
            self.claims.insert(task, id);
        }
        let Some((task, choice)) = start.or_else(|| claim.is_none().then(|| self.probe(id)).flatten()) else {
            return false;
        };
        if let Some(until) = self.awaits_cores(task, id) {
            self.alarms.set(id, &mut self.resources[id.index()].alarm, Some(until));
            return false;
        }
        self.start(task, id, choice);
        true
    }

    fn pick(&self, id: ResourceId) -> Pick {
        let resource = &self.resources[id.index()];
        let mut offers = smallvec::SmallVec::<[(Priority, Task, Option<f64>); 4]>::new();
        let free = resource.free();
        for (reach, lane) in self.window.lanes() {
            if !reach.covers(id, resource.capacity) || !self.standing(reach.step, id).health.is_open() {
                continue;
            }
            let (tasks, slower) = self.suitable(reach, lane, id);
            // The first that fits may start, and the first unclaimed one before it may be waited for.
            let mut blocked = false;
            for (&priority, &task) in tasks {
                let fits = free.holds(self.jobs[&task].share);
                if fits || (!blocked && !self.claims.contains_key(&task)) {
                    offers.push((priority, task, slower));
                    blocked = true;
                }
                if fits {
                    break;
                }
            }
        }
        offers.sort_unstable_by_key(|&(priority, ..)| priority);
        let mut pick = Pick::default();
        for (_, task, slower) in offers {
            let job = &self.jobs[&task];
            if !free.holds(job.share) {
                pick.claim = pick.claim.or(Some(task));
            } else if pick.claim.is_none_or(|claim| self.may_backfill(job, &self.jobs[&claim], id)) {
                let Some(local) = self.localise(task, id).filter(|&local| local == task || pick.claim.is_none()) else {
                    continue;
                };
                pick.start = Some((local, if local == task { self.choice(job, slower) } else { Choice::NearItsFiles }));
                break;
            }
        }
        pick
    }

    /// The first tasks of a lane that would not hold up the end on this resource, and its slowness if it is slow.
    fn suitable<'a>(
        &'a self,
        reach: &Reach,
        lane: &'a Lane,
        id: ResourceId,
    ) -> (impl Iterator<Item = (&'a Priority, &'a Task)>, Option<f64>) {
        let step = &self.steps[reach.step.index()];
        let slowness = self.standing(reach.step, id).slowness();
        let best = self.usable(reach).next().map_or(slowness, |(_, best)| best);
        let (slow, worst) = (slowness > best * ALIKE, slowness_of(self.standing(reach.step, id).worst));
        let listed = self.policy.order == TaskOrder::Listed;
        let (mut limit, mut from) = (f64::INFINITY, Priority::new(f64::INFINITY, 0));
        if slow {
            limit = self.time_limit(reach, slowness) * FILLER_MARGIN;
            if !listed && !step.learner.is_exploring() && reach.avoid.is_empty() {
                let downstream = lane.values().next_back().map_or(0.0, |task| self.jobs[task].downstream);
                from = Priority::new((limit - downstream * best) / worst * f64::from(reach.cores) + downstream, 0);
            }
        }
        let in_time = move |(_, task): &(&Priority, &Task)| {
            let job = &self.jobs[task];
            (!slow || job.work.as_ref().is_none_or(|work| work.high() * worst + job.downstream * best <= limit))
                && self.has_time(job, id)
        };
        // Near the end of an allocation, the tasks that still fit may lie anywhere down the lane.
        let left = self.time_left(id);
        let fitting = Priority::new(left / slowness * f64::from(reach.cores) + step.downstream, 0).max(from);
        let further = if left.is_finite() { SIGHT } else { 0 };
        let tasks = lane.range(from..).take(if listed && further == 0 { 1 } else { SIGHT });
        let tasks = tasks.chain(lane.range(fitting..).take(further)).chain(lane.iter().rev().take(further.min(1)));
        (tasks.filter(in_time), slow.then_some(slowness / best))
    }

    /// The seconds that the sweep would still take if the resources that are faster than this did all of it.
    pub(super) fn time_limit(&self, reach: &Reach, slowness: f64) -> f64 {
        let step = &self.steps[reach.step.index()];
        let backlog = self.backlog();
        // Adding up the faster resources is left to when the answer can matter.
        if step.learner.longest().is_some_and(|longest| backlog > 2.0 * longest * slowness) {
            return backlog;
        }
        let faster = self.usable(reach).take_while(|&(_, other)| other * ALIKE < slowness);
        let speed: f64 = faster.map(|(resource, _)| step.standings[resource.index()].speed).sum();
        let own = (self.pending_load(reach.step) + self.running_load()) / speed.max(1e-9);
        own.max(backlog).max(self.latest_due(None))
    }

    /// Whether a task can start now without delaying the one for which the resource makes room.
    fn may_backfill(&self, job: &Job, claim: &Job, id: ResourceId) -> bool {
        let resource = &self.resources[id.index()];
        let mut ends: Vec<(f64, Share)> = Vec::new();
        for attempt in resource.attempts.iter().map(|attempt| &self.attempts[attempt]) {
            ends.push((self.jobs.get(&attempt.task).and_then(|job| job.due).unwrap_or(self.now), attempt.share));
        }
        ends.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut booked, mut room_at) = (resource.booked, self.now);
        for (end, share) in ends {
            if resource.capacity.minus(booked).holds(claim.share) {
                break;
            }
            (booked, room_at) = (booked.minus(share), end);
        }
        let slowness = self.standing(job.reach.step, id).slowness();
        resource.capacity.minus(booked).holds(claim.share.plus(job.share))
            || job.work.as_ref().is_some_and(|work| self.now + work.high() * slowness <= room_at)
    }

    fn choice(&self, job: &Job, slower: Option<f64>) -> Choice {
        match slower {
            _ if self.policy.order == TaskOrder::Listed => Choice::Listed,
            Some(slowness) => Choice::Filler { slowness: slowness as f32 },
            None if job.features.is_none() => Choice::Exploring,
            None if self.steps[job.reach.step.index()].learner.is_exploring() && job.demand.estimate.is_none() => {
                Choice::Exploring
            }
            None if job.downstream > 0.0 => Choice::CriticalPath { downstream: job.downstream as f32 },
            None => Choice::Longest,
        }
    }

    /// A short task for a resource that gets no work because it failed or was slow, once it is time to test it.
    fn probe(&mut self, id: ResourceId) -> Option<(Task, Choice)> {
        let resource = &self.resources[id.index()];
        let mut first: Option<(f64, Task)> = None;
        for (reach, lane) in self.window.lanes().filter(|(reach, _)| reach.covers(id, resource.capacity)) {
            let mut tasks = lane.values().copied();
            let task = if self.policy.order == TaskOrder::Listed { tasks.next() } else { tasks.next_back() }?;
            let step = &self.steps[reach.step.index()];
            let health = &step.standings[id.index()].health;
            let time = if health.is_open() {
                // Only a replica could save a task from a resource that is still as slow as it was.
                let pause = step.usual_seconds * 4.0 * 2f64.powi(resource.probes);
                let affordable = self.may_replicate(reach.step) && self.backlog() > 10.0 * step.usual_seconds;
                (affordable && resource.attempts.is_empty()).then_some(resource.active + pause)
            } else {
                health.next_probe()
            };
            if let Some(time) = time.filter(|&time| first.is_none_or(|(earliest, _)| time < earliest))
                && resource.free().holds(self.jobs[&task].share)
                && self.has_time(&self.jobs[&task], id)
                && (!health.is_open() || self.is_affordable(&self.jobs[&task], id))
            {
                first = Some((time, task));
            }
        }
        let (time, task) = first?;
        if time > self.now {
            self.alarms.set(id, &mut self.resources[id.index()].alarm, Some(time));
            return None;
        }
        self.resources[id.index()].probes += 1;
        Some((task, Choice::Probe))
    }

    /// Sends a full resource one more brief task, so that no slot waits for the engine.
    fn hold_ahead(&mut self, id: ResourceId) -> bool {
        let resource = &self.resources[id.index()];
        if !resource.takes_work() || resource.seat.is_some() || self.window.len() <= self.cores {
            return false;
        }
        let lanes = self.window.lanes().filter(|(reach, _)| reach.covers(id, resource.capacity));
        let Some((_, &task)) = lanes.filter_map(|(_, lane)| lane.first_key_value()).min() else { return false };
        let (job, standing) = (&self.jobs[&task], self.standing(task.step, id));
        let is_ready = standing.health.is_open() && self.staging(job, id) == 0.0 && self.has_time(job, id);
        let Some(work) = job.work.as_ref().filter(|_| is_ready) else {
            return false;
        };
        let depth = ((AHEAD_SECONDS / (work.high() * standing.slowness())) as u32).min(MOST_AHEAD);
        // The depth grows with the run of successes, so that a resource which starts failing takes few tasks along.
        let allowed = (depth.saturating_mul(resource.capacity.cores / job.share.cores)).min(standing.health.credit());
        if resource.booked.cores.saturating_sub(resource.capacity.cores) >= allowed.saturating_mul(job.share.cores) {
            return false;
        }
        if !self.replicate_ahead(id) {
            self.start(task, id, self.choice(&self.jobs[&task], None));
        }
        true
    }

    /// With a slot idle, takes back tasks that are held elsewhere and looks at every running task. Returns whether
    /// that leaves something to decide.
    pub(super) fn use_idle_slots(&mut self) -> bool {
        if self.idle.is_empty() {
            return !self.window.is_empty() && self.reconsider_hedges();
        }
        if self.window.is_empty() {
            while let Some(&id) = self.holding.first() {
                self.recall(id);
            }
        } else if self.reconsider_hedges() {
            return true;
        }
        self.window.len() < self.cores && self.watch_all()
    }

    pub(super) fn recall(&mut self, id: ResourceId) {
        self.holding.remove(&id);
        let held = std::mem::take(&mut self.resources[id.index()].held);
        self.orders.extend(held.into_iter().rev().map(Order::Recall));
    }

    /// The predicted core seconds, at slowness 1, of a step's tasks that have not started.
    pub(super) fn pending_load(&self, id: StepId) -> f64 {
        let step = &self.steps[id.index()];
        let unseen = (self.graph.counts(id).pending as usize).saturating_sub(step.waiting);
        step.waiting_load.max(0.0) + unseen as f64 * step.usual_load
    }

    pub(super) fn running_load(&self) -> f64 {
        (self.running_moment - self.now * self.running_rate).max(0.0)
    }

    /// The seconds that the remaining work would take if it could be divided at will.
    pub(super) fn backlog(&self) -> f64 {
        let speed = |step: &Step| if step.ranking.is_empty() { self.cores.max(1) as f64 } else { step.speed };
        let pending: f64 = self.step_ids().map(|id| self.pending_load(id) / speed(&self.steps[id.index()])).sum();
        pending + self.running_load() / self.steps.iter().map(speed).fold(1e-9, f64::max)
    }

    /// The seconds until the last running task, but this one, is expected to end.
    pub(super) fn latest_due(&self, except: Option<Task>) -> f64 {
        self.dues.latest_first().find(|&(_, task)| Some(task) != except).map_or(0.0, |(due, _)| due - self.now)
    }
}
