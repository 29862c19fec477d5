//! Whether one more pilot would be of use, and what it should ask for.
//!
//! A pilot is of use if tasks would still be waiting when it starts. Pilots in other queues are counted on only by the
//! upper bound of their wait, so a doubtful wait has the sweep queue in several places at once.

use super::pilots::{Pilot, Stage};
use super::state::*;
use super::walltime::{AS_NEW, lead};
use super::window::Reach;
use super::{Scheduler, Workload};
use crate::facts::*;

/// What a task of which nothing is known is taken to last, in seconds.
const UNKNOWN_SECONDS: f64 = 600.0;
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

/// Tasks that one pilot could take.
#[derive(Clone, Default)]
struct Need<'a> {
    reaches: Vec<&'a Reach>,
    /// The sum of their cores, and of their cores times their seconds.
    cores: f64,
    load: f64,
    /// The most that one of them takes, and the most for each core.
    widest: Share,
    gpus_per_core: f64,
    memory_per_core: f64,
    /// The wall time that the longest needs; infinite if that is not known.
    term: f64,
    /// They cannot start for this many seconds.
    delay: f64,
}

impl<'a> Need<'a> {
    fn absorb(&mut self, other: &Need<'a>) {
        self.reaches
            .extend(other.reaches.iter().filter(|reach| self.reaches.last() != Some(reach)).collect::<Vec<_>>());
        (self.cores, self.load) = (self.cores + other.cores, self.load + other.load);
        self.widest = self.widest.at_least(other.widest);
        self.gpus_per_core = self.gpus_per_core.max(other.gpus_per_core);
        self.memory_per_core = self.memory_per_core.max(other.memory_per_core);
        self.term = self.term.max(other.term);
    }

    fn seconds(&self) -> f64 {
        self.load / self.cores
    }
}

impl Scheduler {
    /// What a task asks of the pilot for `id`, if one of this size could run it. `times` tasks are like it.
    fn need_of<'a>(&self, job: &'a Job, id: ResourceId, size: Allocation, times: f64) -> Option<Need<'a>> {
        let step = &self.steps[job.reach.step.index()];
        let needed = self.seconds_needed(job, id);
        let least = match step.saving.filter(|_| !job.is_deaf()) {
            Some(_) => 0.0,
            None if needed <= size.seconds => needed,
            None => needed.min(AS_NEW * self.longest_stay(&job.reach)?),
        };
        if least > size.seconds || !size.share.holds(job.share) || !job.reach.could_cover(id, self.pilot(id).limit) {
            return None;
        }
        let is_guess = job.work.is_none() || (step.learner.is_exploring() && job.demand.estimate.is_none());
        let lead = step.saving.map_or(0.0, |saving| lead(size.seconds, saving));
        let cores = step.widths.fastest(size.share.cores).filter(|_| self.is_pressed() || times == 1.0);
        let (cores, scale) = cores.map_or((job.share.cores, 1.0), |(cores, scale)| (cores, scale / job.scale));
        let memory = job.share.memory.max(if job.demand.memory.is_none() { step.learner.largest_peak() } else { 0 });
        let memory = if memory > 1 { memory.min(size.share.memory) } else { 0 };
        let seconds = job.work.as_ref().map_or(UNKNOWN_SECONDS, |work| work.mean) * scale;
        Some(Need {
            reaches: vec![&job.reach],
            cores: f64::from(cores) * times,
            load: f64::from(cores) * times * seconds,
            widest: Share { cores, memory, ..job.share },
            gpus_per_core: f64::from(job.share.gpus) / f64::from(cores),
            memory_per_core: memory as f64 / f64::from(cores),
            term: if is_guess { f64::INFINITY } else { needed + lead },
            delay: 0.0,
        })
    }

    /// Each lane alone, since some resources serve only some; all together; and the tasks that must leave where they are.
    fn needs(&self, id: ResourceId, size: Allocation) -> Vec<Need<'_>> {
        let (mut needs, mut all) = (Vec::new(), Need::default());
        for (reach, lane) in self.window.lanes() {
            let (pending, waiting) = (self.graph.counts(reach.step).pending, self.steps[reach.step.index()].waiting);
            let times = if self.graph.may_have_ready(reach.step) { f64::from(pending) / waiting as f64 } else { 1.0 };
            let (one_in, mut need) = (lane.len().div_ceil(256), Need::default());
            for task in lane.values().step_by(one_in) {
                self.need_of(&self.jobs[task], id, size, times * one_in as f64).inspect(|one| need.absorb(one));
            }
            all.absorb(&need);
            needs.push(need);
        }
        needs.push(all);
        let mut displaced = Need { delay: f64::INFINITY, ..Need::default() };
        for (delay, task) in self.displaced() {
            if let Some(need) = self.need_of(&self.jobs[&task], id, size, 1.0) {
                displaced.absorb(&need);
                displaced.delay = displaced.delay.min(delay);
            }
        }
        needs.push(displaced);
        needs.retain(|need| need.cores > 0.0);
        needs
    }

    /// Running tasks that will want another place, each with the seconds until then.
    fn displaced(&self) -> Vec<(f64, Task)> {
        let outlasts = |(due, task): (f64, Task)| {
            self.jobs[&task].journey.as_ref()?;
            let left = self.time_left(self.live(task).first()?.resource);
            (due - self.now > left).then_some((left, task))
        };
        let is_worth_a_job = |&(gain, _): &(f64, Task)| gain > 10.0 * LEAST_GAIN && self.idle.is_empty();
        let stuck = self.restless.latest_first().chain(self.urgent.latest_first()).filter(is_worth_a_job);
        self.dues.latest_first().take(4096).filter_map(outlasts).chain(stuck.map(|(_, task)| (0.0, task))).collect()
    }

    /// The cores' worth of tasks that would still wait in so many seconds, without the pilot for `id`.
    fn unserved(&self, need: &Need, id: ResourceId, seconds: f64) -> f64 {
        let (queue, step) = (self.pilot(id).plan.queue, need.reaches[0].step);
        let started_on = |other: ResourceId| {
            let resource = &self.resources[other.index()];
            let (share, from, until) = match &resource.pilot {
                Some(Pilot { stage: Stage::Queued { allocation, since, start }, plan, limit, .. }) => {
                    let wait = self.wait_left(*start, *since);
                    let from = if plan.queue == queue { wait.median } else { wait.bound };
                    (Share { memory: limit.memory, ..allocation.share }, from, from + allocation.seconds)
                }
                _ if self.is_counted_on(other) => (resource.capacity, 0.0, self.time_left(other)),
                _ => return 0.0,
            };
            let takes = |reach: &&Reach| {
                reach.covers(other, share)
                    && !(resource.presence == Presence::Up && self.standing(reach.step, other).health.is_shut())
            };
            // One that is idle although these tasks wait has declined them.
            let has_declined = need.delay == 0.0 && resource.presence == Presence::Up && resource.attempts.is_empty();
            let is_later = matches!(self.stage(other), Some(Stage::Queued { .. }))
                && other >= id
                && self.pilot(other).plan.queue == queue
                && self.stage(id) != Some(Stage::Vacant);
            if has_declined || is_later || !need.reaches.iter().any(takes) {
                return 0.0;
            }
            let each = need.seconds() * self.standing(step, other).slowness();
            let by_gpus =
                if need.gpus_per_core > 0.0 { f64::from(share.gpus) / need.gpus_per_core } else { f64::INFINITY };
            let cores =
                f64::from(share.cores / need.widest.cores.min(share.cores).max(1) * need.widest.cores.min(share.cores));
            let cores = cores.min(by_gpus).min(share.memory as f64 / need.memory_per_core.max(1.0));
            let due = |id: &AttemptId| {
                let job = self.jobs.get(&self.attempts[id].task)?;
                Some(if job.work.is_some() { job.due? - self.now } else { UNKNOWN_SECONDS })
            };
            let busy_for = resource
                .attempts
                .iter()
                .take(64)
                .filter_map(due)
                .fold((0.0, 0.0), |(sum, count), due| (sum + due.max(0.0), count + 1.0));
            let last_start = seconds.min(until - each.min(need.term).min((until - from) / 2.0));
            let waves =
                |free_at: f64| if last_start >= free_at { 1.0 + ((last_start - free_at) / each).floor() } else { 0.0 };
            // Cores that are free while tasks wait are of no use to them.
            let busy = if resource.attempts.is_empty() {
                0.0
            } else if need.delay == 0.0 {
                cores
            } else {
                f64::from(resource.booked.cores).min(cores)
            };
            (cores - busy) * waves(from.max(need.delay))
                + busy * waves((busy_for.0 / f64::max(busy_for.1, 1.0)).max(need.delay))
        };
        need.cores - self.resource_ids().map(started_on).sum::<f64>()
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
        let by_gpus = if need.gpus_per_core > 0.0 { f64::from(limit.gpus) / need.gpus_per_core } else { f64::INFINITY };
        let cores = cores.min(by_gpus).min(limit.memory as f64 / need.memory_per_core.max(1.0));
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
