//! The tasks that a pilot could take, and what they would ask of it.

use super::Scheduler;
use super::state::*;
use super::walltime::{AS_NEW, lead};
use super::window::Reach;
use crate::facts::*;

/// What a task of which nothing is known is taken to last, in seconds.
pub const ASSUMED_SECONDS: f64 = 600.0;
/// A replica or a move has a pilot queued for it only if it gains this many seconds.
const WORTH_A_JOB: f64 = 300.0;

/// Tasks that one pilot could take.
#[derive(Clone, Default)]
pub struct Need<'a> {
    pub reaches: Vec<&'a Reach>,
    /// The sum of their cores, and of their cores times their seconds.
    pub cores: f64,
    pub load: f64,
    /// The most that one of them takes, and the most for each core.
    pub widest: Share,
    pub gpus_per_core: f64,
    pub memory_per_core: f64,
    /// The wall time that the longest needs; infinite if that is not known.
    pub term: f64,
    /// They cannot start for this many seconds.
    pub delay: f64,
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

    pub fn seconds(&self) -> f64 {
        self.load / self.cores
    }

    /// The cores that these tasks could keep busy in a share, going by its GPUs and memory too.
    pub fn fits(&self, share: Share) -> f64 {
        let by_gpus = if self.gpus_per_core > 0.0 { f64::from(share.gpus) / self.gpus_per_core } else { f64::INFINITY };
        let whole_tasks = share.cores - share.cores % self.widest.cores.clamp(1, share.cores.max(1));
        f64::from(whole_tasks).min(by_gpus).min(share.memory as f64 / self.memory_per_core.max(1.0))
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
        let seconds = job.work.as_ref().map_or(ASSUMED_SECONDS, |work| work.mean) * scale;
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
    pub(super) fn needs(&self, id: ResourceId, size: Allocation) -> Vec<Need<'_>> {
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
        let is_worth_a_job = |&(gain, _): &(f64, Task)| gain > WORTH_A_JOB && self.idle.is_empty();
        let stuck = self.restless.latest_first().chain(self.urgent.latest_first()).filter(is_worth_a_job);
        self.dues.latest_first().take(4096).filter_map(outlasts).chain(stuck.map(|(_, task)| (0.0, task))).collect()
    }
}
