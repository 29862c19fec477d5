//! The choice of cores, for a step that gives a list of them.
//!
//! The number of cores is the last feature of such a step, so its description learns time and memory for each choice.
//! A task waits at the fewest cores, and is widened as it starts.

use std::sync::Arc;

use super::Scheduler;
use super::state::*;
use crate::behaviour::{Description, Feature};
use crate::facts::*;

/// The share of a program that is taken to be serial until it has run on several numbers of cores.
const USUAL_SERIAL: f64 = 0.1;
/// More cores must shorten the sweep, or the task, by this much.
const WORTHWHILE: f64 = 0.95;
/// Each choice is tried this often ahead of need, if a try that gains nothing costs this share of the work left.
const TRIES: u32 = 2;
const CHEAP: f64 = 0.02;
/// One of the last tasks waits for more cores for up to this share of the time that its fair part of them would save it.
const PATIENCE: f64 = 0.3;

#[derive(Clone, Copy)]
struct Width {
    cores: u32,
    /// Run time over that on the fewest cores.
    scale: f64,
    is_measured: bool,
    tries: u32,
    /// When a task first waited for so many cores to come free.
    awaited_since: Option<f64>,
}

/// A point, and its seconds at slowness 1.
pub type Timed = (Arc<[Feature]>, f64);

/// Ascending, and empty for a step that has no choice.
#[derive(Default)]
pub struct Widths(Vec<Width>);

fn amdahl(serial: f64, cores: u32, fewest: u32) -> f64 {
    serial + (1.0 - serial) * f64::from(fewest) / f64::from(cores)
}

/// Some of its tasks have finished, but too few to predict the others by.
fn has_few_runs(step: &Step) -> bool {
    step.learner.summary.count > 0 && step.learner.is_exploring()
}

/// A point's features on another number of cores.
pub fn on_cores(features: &[Feature], cores: u32) -> Arc<[Feature]> {
    features[..features.len() - 1].iter().cloned().chain([Feature::Number(cores.into())]).collect()
}

impl Widths {
    pub fn new(choices: &[u32], tried: impl Iterator<Item = u32> + Clone) -> Widths {
        let width = |&cores: &u32| Width {
            cores,
            scale: amdahl(USUAL_SERIAL, cores, choices[0]),
            is_measured: false,
            tries: tried.clone().filter(|&other| other == cores).count() as u32,
            awaited_since: None,
        };
        Widths(choices.iter().filter(|_| choices.len() > 1).map(width).collect())
    }

    pub fn fewest(&self) -> Option<u32> {
        self.0.first().map(|width| width.cores)
    }

    pub fn is_untried(&self, cores: u32) -> bool {
        self.0.iter().skip(1).any(|width| width.cores == cores && !width.is_measured)
    }

    pub fn choices(&self) -> Vec<u32> {
        self.0.iter().map(|width| width.cores).collect()
    }

    /// The cores, up to `most`, past which more buy next to nothing, with their scale.
    pub fn fastest(&self, most: u32) -> Option<(u32, f64)> {
        let fitting = self.0.iter().filter(|width| width.cores <= most);
        let best = fitting.reduce(|best, wider| if wider.scale < best.scale * WORTHWHILE { wider } else { best });
        best.or(self.0.first()).map(|width| (width.cores, width.scale))
    }

    /// Each choice's run time over that predicted for the fewest cores, from runs and their seconds; None if it has none.
    pub fn measure(choices: &[u32], description: &Description, runs: &[Timed]) -> Vec<Option<f64>> {
        let ran_on = |cores: u32| {
            runs.iter().rev().filter(move |(point, _)| point.last() == Some(&Feature::Number(cores.into()))).take(8)
        };
        let Some(&base) = choices.iter().find(|&&cores| ran_on(cores).next().is_some()) else { return Vec::new() };
        let ratio = |&cores: &u32| {
            let log =
                |(point, seconds): &Timed| Some((seconds / description.time(&on_cores(point, base))?.median()).ln());
            let logs: Vec<f64> = ran_on(cores).filter(|_| cores > base).filter_map(log).collect();
            (!logs.is_empty())
                .then(|| amdahl(USUAL_SERIAL, base, choices[0]) * (logs.iter().sum::<f64>() / logs.len() as f64).exp())
        };
        choices.iter().map(ratio).collect()
    }

    /// What has not been measured follows Amdahl's law through the nearest that has.
    pub fn revise(&mut self, measured: &[Option<f64>]) {
        let Some(fewest) = self.fewest() else { return };
        for (width, scale) in self.0.iter_mut().zip(measured).skip(1) {
            (width.scale, width.is_measured) = (scale.unwrap_or(width.scale), width.is_measured || scale.is_some());
        }
        let known: Vec<_> =
            self.0.iter().filter(|width| width.is_measured).map(|width| (width.cores, width.scale)).collect();
        for width in self.0.iter_mut().skip(1).filter(|width| !width.is_measured) {
            let nearest = known.iter().rev().find(|(cores, _)| *cores <= width.cores).or(known.first());
            let Some(&(cores, scale)) = nearest else { continue };
            let parallel = f64::from(fewest) / f64::from(cores);
            width.scale = amdahl(((scale - parallel) / (1.0 - parallel)).max(0.0), width.cores, fewest);
        }
    }
}

impl Scheduler {
    /// Sets the cores of a task that is not in the window, None being the fewest, and what follows from them.
    pub(super) fn set_width(&mut self, task: Task, cores: Option<u32>) {
        let Step { widths, .. } = &self.steps[task.step.index()];
        let width = widths.0.iter().find(|width| cores.is_none_or(|cores| cores == width.cores)).copied();
        let share = width.map(|width| self.share_on(&self.jobs[&task], width.cores));
        let job = self.job(task);
        if let Some((width, share)) = width.zip(share) {
            job.demand.memory = job.declared_memory(width.cores).or(job.demand.memory);
            (job.share, job.reach.cores, job.scale) = (share, width.cores, width.scale);
        }
        job.predict(job.whole.clone());
    }

    /// What a task would hold on so many cores.
    pub(super) fn share_on(&self, job: &Job, cores: u32) -> Share {
        let description = &self.steps[job.reach.step.index()].learner.description;
        let learned = || {
            let point = job.features.as_ref().filter(|_| cores > job.share.cores)?;
            Some(description.memory(&on_cores(point, cores), None)?.max(job.share.memory))
        };
        let has_outgrown = job.history.as_ref().is_some_and(|history| history.outgrown.is_some());
        let memory = job.declared_memory(cores).or_else(learned).unwrap_or(job.share.memory);
        Share { cores, memory: if has_outgrown { memory.max(job.share.memory) } else { memory }, ..job.share }
    }

    /// A task's features with the cores that it has now.
    pub(super) fn point_as_run(&self, job: &Job) -> Option<Arc<[Feature]>> {
        let (features, fewest) = (job.features.as_ref()?, self.steps[job.reach.step.index()].widths.fewest());
        Some(if fewest.is_some() { on_cores(features, job.share.cores) } else { features.clone() })
    }

    /// Until when one of the last tasks should leave a resource's free cores alone, since more are about to come free.
    /// Like tasks end one just after another, so it would otherwise start on the first free core with the rest soon idle.
    pub(super) fn awaits_cores(&mut self, task: Task, id: ResourceId) -> Option<f64> {
        let (job, step, resource) = (&self.jobs[&task], &self.steps[task.step.index()], &self.resources[id.index()]);
        let left = self.window.len().max(self.counts(task.step).pending as usize).max(1);
        if step.widths.fewest() != Some(job.share.cores) || left >= self.cores {
            return None;
        }
        let all: usize =
            self.usable(&job.reach).map(|(id, _)| self.resources[id.index()].capacity.cores as usize).sum();
        let (cores, scale) = step.widths.fastest(resource.capacity.cores.min((all / left) as u32))?;
        let summary = &step.learner.summary;
        let is_early = has_few_runs(step);
        let slowness = self.standing(task.step, id).slowness();
        let seconds = if is_early { summary.mean } else { job.work.as_ref()?.mean * slowness };
        let place = step.widths.0.iter().position(|width| width.cores == cores)?;
        let since = step.widths.0[place].awaited_since.unwrap_or(self.now);
        let until = since + PATIENCE * seconds * (1.0 - scale);
        let due = |attempt: &Attempt| match self.jobs.get(&attempt.task) {
            // The first predictions are so wide that they expect nothing to end soon.
            Some(other) if is_early && attempt.task.step == task.step => {
                attempt.started.unwrap_or(self.now) + seconds * other.scale
            }
            Some(other) if other.work.is_none() => f64::INFINITY,
            other => other.and_then(|other| other.due).unwrap_or(self.now),
        };
        let attempts = || resource.attempts.iter().map(|attempt| &self.attempts[attempt]);
        let soon = attempts().filter(|attempt| due(attempt) < until);
        let room = soon.fold(resource.free(), |room, attempt| room.plus(attempt.share));
        let wide = self.share_on(job, step.widths.fastest(cores.min(room.cores))?.0);
        let is_last = attempts().all(|attempt| due(attempt) < self.now + seconds * WORTHWHILE);
        let is_worth_it = self.now < until && !resource.free().holds(wide) && room.holds(wide) && is_last;
        is_worth_it.then(|| {
            self.steps[task.step.index()].widths.0[place].awaited_since = Some(since);
            until
        })
    }

    /// Widens a task that is about to start, as far as that brings the end of the sweep nearer.
    pub(super) fn widen(&mut self, task: Task, id: ResourceId) {
        let (job, step, resource) = (&self.jobs[&task], &self.steps[task.step.index()], &self.resources[id.index()]);
        if step.widths.fewest() != Some(job.share.cores) {
            return;
        }
        let (Share { cores, gpus, memory }, free) = (resource.capacity, resource.free());
        // Cores that its memory or its GPUs would leave idle cost nothing.
        let part =
            (job.share.memory as f64 / memory.max(1) as f64).max(f64::from(job.share.gpus) / f64::from(gpus.max(1)));
        let (blocked, slowness) = (part * f64::from(cores), self.standing(task.step, id).slowness());
        let own = self.pending_load(task.step).min(job.mean() * f64::from(job.share.cores)) / step.speed.max(1e-9);
        let crowding = (blocked / f64::from(job.share.cores)).max(1.0);
        // What the first predictions say of running tasks is too vague to keep this one narrow.
        let (vague, latest) = match has_few_runs(step) {
            true => (self.running_load() / step.speed.max(1e-9), 0.0),
            false => (0.0, self.latest_due(None)),
        };
        let others = (self.backlog() - vague - own).max(0.0) * crowding;
        let finish = |width: &Width| {
            let seconds = job.mean() * width.scale;
            let packed = others + seconds * f64::from(width.cores).max(blocked) / step.speed.max(1e-9);
            let is_free = f64::from(width.cores) <= blocked;
            (seconds * slowness + job.downstream).max(packed).max(latest) * if is_free { width.scale } else { 1.0 }
        };
        let worthwhile = if self.is_pressed() { 0.99 } else { WORTHWHILE };
        let fitting = step.widths.0.iter().filter(|width| width.cores <= free.cores);
        let is_better = |wider: &Width, best: &Width| {
            finish(wider) < finish(best) * worthwhile && free.holds(self.share_on(job, wider.cores))
        };
        if let Some(&Width { cores, .. }) =
            fitting.reduce(|best, wider| if is_better(wider, best) { wider } else { best })
        {
            self.set_width(task, Some(cores));
        }
    }

    /// Has a waiting task run on a number of cores of which too little is known, while that costs next to nothing.
    pub(super) fn try_a_width(&mut self, id: StepId) {
        let step = &self.steps[id.index()];
        let Some(place) = step.widths.0.iter().skip(1).position(|width| width.tries < TRIES) else { return };
        let Width { cores, .. } = step.widths.0[place + 1];
        let narrow =
            self.window.lanes().find(|(reach, _)| reach.step == id && Some(reach.cores) == step.widths.fewest());
        // The long tasks at the head of the lane are the ones that will be widened.
        let Some(&task) = narrow.and_then(|(_, lane)| lane.values().find(|task| self.jobs[task].features.is_some()))
        else {
            return;
        };
        let job = &self.jobs[&task];
        let is_wide_enough = |(resource, _): (ResourceId, f64)| {
            let Resource { capacity, pilot, .. } = &self.resources[resource.index()];
            capacity.holds(self.share_on(job, cores)) && (pilot.is_none() || self.has_time(job, resource))
        };
        if job.mean() * f64::from(cores) <= CHEAP * self.pending_load(id) && self.usable(&job.reach).any(is_wide_enough)
        {
            self.steps[id.index()].widths.0[place + 1].tries += 1;
            self.dequeue(task);
            self.set_width(task, Some(cores));
            self.refile(task, Some(self.jobs[&task].share.memory));
        }
    }

    /// Takes back the extra cores of the waiting tasks, since the resource that had them may be gone.
    pub(super) fn narrow_waiting(&mut self) {
        let is_wide = |reach: &super::window::Reach| {
            self.steps[reach.step.index()].widths.fewest().is_some_and(|fewest| reach.cores > fewest)
        };
        let wide = self.window.lanes().filter(|(reach, _)| is_wide(reach)).flat_map(|(_, lane)| lane.values().copied());
        for task in wide.collect::<Vec<_>>() {
            self.dequeue(task);
            self.set_width(task, None);
            self.refile(task, Some(self.jobs[&task].share.memory));
        }
    }
}
