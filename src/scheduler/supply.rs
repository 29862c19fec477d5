//! Whether one more pilot would be of use, and what it should ask for.
//!
//! A pilot is of use if tasks would still be waiting when it starts. Pilots in other queues are counted on only by the
//! upper bound of their wait, so a doubtful wait has the sweep queue in several places at once.

use super::need::{ASSUMED_SECONDS, Need};
use super::pilots::{Pilot, Stage};
use super::state::*;
use super::{Scheduler, Workload};
use crate::facts::*;

/// A job is not worth Slurm's trouble for gaining fewer seconds than this, unless the deadline is at risk.
const LEAST_GAIN: f64 = 30.0;
const STARTUP_SECONDS: f64 = 1.0;
/// The wall time asked for is this many times the predicted, and at least this many seconds.
const SAFETY: f64 = 1.5;
const SHORTEST_TERM: f64 = 900.0;
/// For a queue with no limit, when nothing is known.
const USUAL_TERM: f64 = 4.0 * 3600.0;
/// The bytes that the agent and its neighbours take.
const OVERHEAD: u64 = 512 << 20;

impl Scheduler {
    /// The cores' worth of tasks that would still wait in so many seconds, without the pilot for `id`.
    fn unserved(&self, need: &Need, id: ResourceId, seconds: f64) -> f64 {
        let served = |other| Some(self.served(need, other, self.term_beside(other, id)?, seconds));
        need.cores - self.resource_ids().filter_map(served).sum::<f64>()
    }

    /// What `other` can be counted on for by the pilot for `id`: a share, from and until so many seconds from now.
    fn term_beside(&self, other: ResourceId, id: ResourceId) -> Option<(Share, f64, f64)> {
        let resource = &self.resources[other.index()];
        let Some(Pilot { stage: Stage::Queued { allocation, since, start }, plan, limit, .. }) = &resource.pilot else {
            return self.is_counted_on(other).then(|| (resource.capacity, 0.0, self.time_left(other)));
        };
        let (is_sibling, wait) = (plan.queue == self.pilot(id).plan.queue, self.wait_left(*start, *since));
        // Of the pilots in one queue, each answers for what those before it leave.
        let is_behind = is_sibling && other >= id && self.pilot(id).stage != Stage::Vacant;
        let from = if is_sibling { wait.median } else { wait.bound };
        (!is_behind).then_some((Share { memory: limit.memory, ..allocation.share }, from, from + allocation.seconds))
    }

    /// The cores' worth of these tasks that a resource will have started in so many seconds.
    fn served(&self, need: &Need, id: ResourceId, (share, from, until): (Share, f64, f64), seconds: f64) -> f64 {
        let resource = &self.resources[id.index()];
        let (is_up, are_waiting) = (resource.presence == Presence::Up, need.delay == 0.0);
        let is_shut = |step| is_up && self.standing(step, id).health.is_shut();
        if !need.reaches.iter().any(|reach| reach.covers(id, share) && !is_shut(reach.step)) {
            return 0.0;
        }
        let each = need.seconds() * self.standing(need.reaches[0].step, id).slowness();
        let last_start = seconds.min(until - each.min(need.term).min((until - from) / 2.0));
        let waves = |free_at: f64| (((last_start - free_at.max(need.delay)) / each).floor() + 1.0).max(0.0);
        let due = |id: &AttemptId| {
            let job = self.jobs.get(&self.attempts[id].task)?;
            Some(if job.work.is_some() { (job.due? - self.now).max(0.0) } else { ASSUMED_SECONDS })
        };
        let dues: Vec<f64> = resource.attempts.iter().take(64).filter_map(due).collect();
        let (cores, busy_for) = (need.fits(share), dues.iter().sum::<f64>() / dues.len().max(1) as f64);
        match (is_up && are_waiting, resource.attempts.is_empty()) {
            // What is free while these tasks wait is of no use to them.
            (true, true) => 0.0,
            (true, false) => cores * waves(busy_for),
            (false, _) => {
                let busy = f64::from(resource.booked.cores).min(cores);
                (cores - busy) * waves(from) + busy * waves(busy_for)
            }
        }
    }

    /// When a task would finish on a new pilot for `id`, what to ask for, and its wait. None if it would be of no use.
    pub(super) fn bid(
        &self,
        id: ResourceId,
        vacancies: u32,
        workload: &mut impl Workload,
    ) -> Option<(f64, Allocation, Wait)> {
        let pilot = self.pilot(id);
        let largest = Allocation { share: pilot.limit, seconds: pilot.plan.longest };
        let gain = if self.is_pressed() { 0.0 } else { LEAST_GAIN };
        let mut best: Option<(f64, Allocation, Wait)> = None;
        for need in self.needs(id, largest) {
            let slowness = self.standing(need.reaches[0].step, id).slowness();
            let patience = STARTUP_SECONDS + gain.max(need.seconds() * (slowness - 0.9));
            let unserved = self.unserved(&need, id, need.delay + patience);
            // A smaller or shorter job may start so much sooner that the work ends sooner too.
            let mut offers = Vec::new();
            for (part, length) in
                [(1.0, 1.0), (1.0, 0.25), (0.5, 1.0), (0.25, 1.0)].into_iter().filter(|_| unserved > 0.0)
            {
                let allocation =
                    self.allocation(&need, id, unserved.min(largest.share.cores.into()) * part, vacancies, length);
                let wait = workload.wait(id, allocation);
                let speed = (f64::from(allocation.share.cores * vacancies)).min(need.cores) / slowness;
                let terms = (need.load / speed / allocation.seconds).ceil().max(1.0);
                offers.push((wait.median * terms + need.load / speed, allocation, wait));
            }
            let Some((_, allocation, wait)) =
                offers.into_iter().reduce(|best, other| if other.0 < 0.9 * best.0 { other } else { best })
            else {
                continue;
            };
            // A successor that came early would stand idle.
            let is_due = need.delay <= wait.median + LEAST_GAIN;
            if is_due
                && self.unserved(&need, id, wait.median.max(need.delay) + patience) > 0.0
                && best.is_none_or(|(_, other, _)| allocation.share.holds(other.share))
            {
                best = Some((wait.median + need.seconds() * slowness, allocation, wait));
            }
        }
        best
    }

    /// A request for about so many cores, and for this part of the time that the work would take.
    fn allocation(&self, need: &Need, id: ResourceId, cores: f64, vacancies: u32, length: f64) -> Allocation {
        let (limit, longest) = (self.pilot(id).limit, self.pilot(id).plan.longest);
        let cores = cores.min(need.fits(limit));
        let cores = ((cores / f64::from(need.widest.cores)).ceil() as u32)
            .max(1)
            .saturating_mul(need.widest.cores)
            .min(limit.cores);
        let gpus = ((need.gpus_per_core * f64::from(cores)).ceil() as u32).max(need.widest.gpus).min(limit.gpus);
        let memory = ((need.memory_per_core * f64::from(cores) * 1.25) as u64).max(need.widest.memory);
        let memory = if memory == 0 { 0 } else { memory.saturating_add(OVERHEAD).min(limit.memory) };
        // What is left is shared with the places that are still vacant, and what needs these tasks follows them.
        let coming = |&other: &ResourceId| match self.pilot(other) {
            Pilot { stage: Stage::Queued { allocation, .. }, plan, .. } if plan.queue == self.pilot(id).plan.queue => {
                allocation.share.cores
            }
            _ => 0,
        };
        let coming = f64::from(self.rounds.places.iter().map(coming).sum::<u32>());
        let present = coming + self.steps.iter().map(|step| step.speed).fold(0.0, f64::max);
        let left: f64 = self.step_ids().map(|step| self.pending_load(step)).sum();
        let share_of_work = left.max(need.load) / (present + f64::from(cores * vacancies)).min(need.cores);
        let seconds = match need.term.is_finite() {
            true => (SAFETY * (need.term + share_of_work * length)).max(SHORTEST_TERM),
            false if longest.is_finite() => longest,
            false => USUAL_TERM.max(self.longest_outlasted() * 4.0),
        };
        Allocation { share: Share { cores, gpus, memory }, seconds: seconds.min(longest) }
    }

    fn longest_outlasted(&self) -> f64 {
        self.jobs.values().filter_map(|job| Some(job.history.as_ref()?.outlasted)).fold(0.0, f64::max)
    }

    /// Whether a queued pilot would find anything to do.
    pub(super) fn is_still_useful(&self, id: ResourceId) -> bool {
        let pilot = self.pilot(id);
        let Stage::Queued { allocation, since, start } = pilot.stage else { return false };
        let memory = if allocation.share.memory == 0 { pilot.limit.memory } else { allocation.share.memory };
        let size = Allocation { share: Share { memory, ..allocation.share }, ..allocation };
        // A place in the queue is dear and a wait may end early, so the benefit of the doubt is the pilot's.
        let soonest = self.wait_left(start, since).median / 4.0;
        let is_blocked = |step| self.graph.counts(step).pending as usize > self.steps[step.index()].waiting;
        (self.window.is_empty() && self.step_ids().any(is_blocked))
            || self.needs(id, size).iter().any(|need| self.unserved(need, id, soonest.max(need.delay)) > 0.0)
    }
}
