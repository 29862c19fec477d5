//! What the scheduler expects: when the sweep will end, and how each attempt and resource is doing.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::pilots::Stage;
use super::state::*;
use super::{Gains, MissedGain, ResourceState, Running, Scheduler, Workload};
use crate::behaviour::Description;
use crate::behaviour::pace::PaceSummary;
use crate::facts::*;

/// How many of the tasks outside the window are predicted, to stand for all of them.
const SAMPLE: usize = 96;
/// Up to this many tasks are dealt to slots one by one; more than that pack like a fluid.
const DEALT: usize = 2048;

/// The tasks of a step that are not in hand, as a sample shows them.
#[derive(Clone, Copy)]
pub struct Outlook {
    /// How many runs the description knew.
    runs: u64,
    seconds: f64,
    cores: f64,
    longest: f64,
    deviation: f64,
}

fn deviation(work: &Work) -> f64 {
    f64::from(work.span.high / work.span.low).ln() / 2.563
}

impl Scheduler {
    /// The seconds until the sweep ends. None while nothing is known of any step that has tasks left.
    pub fn forecast(&mut self, now: f64, workload: &mut impl Workload) -> Option<Span> {
        self.now = self.now.max(now);
        self.prepare();
        if !self.closed && !self.is_recalling_past() {
            self.discover(workload);
        }
        let left: Vec<StepId> =
            self.step_ids().filter(|&step| self.counts(step).pending + self.counts(step).running > 0).collect();
        let outlooks: Vec<Option<Outlook>> = left.iter().map(|&step| self.outlook(step, workload)).collect();
        if left.is_empty() {
            let any_done = self.step_ids().any(|step| self.counts(step).done > 0);
            return any_done.then_some(Span { low: 0.0, median: 0.0, high: 0.0 });
        }
        // A step that has never run is taken to be like one that has, with much doubt.
        let stand_in = Outlook { deviation: 1.5, runs: 0, ..*outlooks.iter().flatten().next()? };

        let speed = |step: StepId| self.speed(step);
        let mut fluid = self.running_load() / left.iter().map(|&step| speed(step)).fold(1e-9, f64::max);
        let (mut path, mut variance, mut tasks) = (vec![0.0f64; self.steps.len()], 0.0, 0.0);
        for (&id, outlook) in left.iter().zip(outlooks).rev() {
            let (step, counts, outlook) = (&self.steps[id.index()], self.counts(id), outlook.unwrap_or(stand_in));
            let unseen = f64::from(counts.pending) - step.waiting as f64;
            let known =
                self.window.tasks().find(|task| task.step == id).is_none_or(|task| self.jobs[&task].work.is_some());
            let waiting = if known { step.waiting_load } else { step.waiting as f64 * outlook.seconds * outlook.cores };
            let seconds = (waiting + unseen * outlook.seconds * outlook.cores) / speed(id);
            fluid += seconds;
            // Its tasks' errors average out, but the description's own error is common to them all.
            let count = f64::from(counts.pending + counts.running);
            let doubt = outlook.deviation
                * (1.0 / count.min((count / self.cores as f64).max(1.0) * 4.0)
                    + 1.0 / (outlook.runs as f64 + 1.0).sqrt())
                .sqrt();
            variance += doubt.powi(2) * count * outlook.seconds;
            tasks += count * outlook.seconds;
            let chain =
                self.graph.sample_pending(id, 1).map(|task| self.graph.chained_after(task, DEALT)).sum::<usize>();
            let own = if unseen > 0.0 { outlook.longest.max(outlook.seconds * (chain + 1) as f64) } else { 0.0 };
            let after = self.graph.dependants(id).map(|next| path[next.index()]).fold(0.0, f64::max);
            path[id.index()] = own + after;
        }
        let critical = self.step_ids().map(|step| path[step.index()]).fold(0.0, f64::max);
        let median = fluid.max(critical).max(self.deal(&path));
        let spread = (1.2816 * (variance / tasks.max(1e-9) + 0.06f64.powi(2)).sqrt()).exp();
        let (low, high) = self.range_of_last().map_or((median / spread, median * spread), |(low, high)| {
            let others = (fluid - self.running_load() / self.cores as f64).max(critical).clamp(0.0, median);
            ((others / spread).max(low).min(median / spread), (median * spread).max(high))
        });
        let wait = self.first_wait(workload);
        Some(Span {
            low: low as f32,
            median: (median + wait.median) as f32,
            high: (high + wait.median.midpoint(wait.bound)) as f32,
        })
    }

    /// The range of the seconds left to the task that is due last, if it has outrun its prediction.
    fn range_of_last(&self) -> Option<(f64, f64)> {
        let (due, task) = self.dues.latest_first().next()?;
        let (job, elapsed) = (&self.jobs[&task], self.live(task).first()?.elapsed);
        let limit = job.demand.timeout.map_or(f64::INFINITY, |timeout| (timeout - elapsed).max(0.0));
        (elapsed > 2.0 * job.first_guess?).then(|| ((elapsed / 10.0).min(limit), ((due - self.now) * 8.0).min(limit)))
    }

    pub(super) fn speed(&self, id: StepId) -> f64 {
        let step = &self.steps[id.index()];
        let of = |(resource, standing): (&Resource, &Standing)| {
            let usable = resource.is_obtainable() && !standing.health.is_shut();
            if usable { f64::from(resource.most().cores) / standing.slowness() } else { 0.0 }
        };
        self.resources.iter().zip(&step.standings).map(of).sum::<f64>().max(1e-3)
    }

    /// Whether the time at which a running task is due rests on anything.
    fn is_foreseen(&self, task: Task) -> bool {
        let reports =
            |id: &AttemptId| self.attempts[id].watch.as_ref().is_some_and(|watch| watch.progress.best().is_some());
        self.jobs[&task].work.is_some() || self.jobs[&task].attempts.iter().any(reports)
    }

    fn outlook(&mut self, id: StepId, workload: &mut impl Workload) -> Option<Outlook> {
        let Step { learner, outlook, .. } = &self.steps[id.index()];
        let hunch = (learner.summary.count == 0).then(|| self.hunch(id, false)).flatten();
        if hunch.is_none()
            && learner.hunch.is_none()
            && outlook.is_some_and(|outlook| learner.runs() * 8 <= outlook.runs * 9)
        {
            return *outlook;
        }
        let running = self.dues.latest_first().map(|(_, task)| task).filter(|task| task.step == id).take(4);
        let mut sum = Outlook { runs: learner.runs(), seconds: 0.0, cores: 0.0, longest: 0.0, deviation: 0.0 };
        let mut count = 0.0;
        for task in self.graph.sample_pending(id, SAMPLE).chain(running) {
            let demand = workload.demand(task);
            let work = learner.work(Some(&self.features(task, workload)), demand.estimate).or(hunch.clone())?;
            count += 1.0;
            sum.seconds += work.mean;
            sum.cores += work.mean * f64::from(demand.cores);
            sum.deviation += work.mean * deviation(&work);
            sum.longest = sum.longest.max(work.median());
        }
        let mean = Outlook {
            seconds: sum.seconds / count,
            cores: sum.cores / sum.seconds,
            deviation: sum.deviation / sum.seconds,
            ..sum
        };
        let step = &mut self.steps[id.index()];
        step.outlook = if count > 0.0 { Some(mean) } else { step.outlook };
        step.outlook
    }

    /// When the tasks in hand would end, with what must follow them, if each went to the first free slot.
    fn deal(&self, path: &[f64]) -> f64 {
        let after = |task: Task| self.graph.dependants(task.step).map(|next| path[next.index()]).fold(0.0, f64::max);
        let running = || self.dues.latest_first().take(DEALT).filter(|&(_, task)| self.is_foreseen(task));
        let mut end = running().map(|(due, task)| (due - self.now).max(0.0) + after(task)).fold(0.0, f64::max);
        let Some(first) = self.window.tasks().next().filter(|_| self.jobs.len() <= DEALT) else { return end };
        let obtainable = self.resources.iter().filter(|resource| resource.is_obtainable());
        let (share, cores) =
            (self.jobs[&first].share, obtainable.map(|resource| f64::from(resource.most().cores)).sum::<f64>());
        let within = |resource: &Resource| {
            let by_gpus = resource.most().gpus.checked_div(share.gpus).unwrap_or(u32::MAX);
            let by_memory = resource.most().memory.checked_div(share.memory).unwrap_or(u64::MAX);
            u64::from((resource.most().cores / share.cores).min(by_gpus)).min(by_memory) as usize
        };
        let slots = self
            .resources
            .iter()
            .filter(|resource| resource.is_obtainable())
            .map(within)
            .sum::<usize>()
            .clamp(1, DEALT);
        let slowness = cores / self.speed(first.step);
        // Times are not negative, and such floats sort like their bits.
        let busy = running().map(|(due, _)| (due - self.now).max(0.0)).chain(std::iter::repeat(0.0));
        let mut free: BinaryHeap<_> = busy.take(slots).map(|time| Reverse(time.to_bits())).collect();
        for task in self.window.tasks() {
            let job = &self.jobs[&task];
            let (Some(work), Some(mut slot)) = (&job.work, free.peek_mut()) else { continue };
            let width = f64::from(job.share.cores.min(share.cores)) / f64::from(share.cores);
            let finish = f64::from_bits(slot.0) + work.mean * slowness * width;
            slot.0 = finish.to_bits();
            end = end.max(finish + after(task));
        }
        end
    }

    /// In no particular order.
    pub fn running(&self, now: f64) -> impl Iterator<Item = Running> {
        self.attempts.iter().filter_map(move |(&id, attempt)| {
            let elapsed = now - attempt.started?;
            let work = self.jobs.get(&attempt.task).and_then(|job| job.work.as_ref());
            let predicted = attempt.predicted.or(work.map(|work| work.span));
            let reported = attempt.watch.as_ref().is_some_and(|watch| watch.latest.progress.is_some());
            Some(Running {
                attempt: id,
                predicted,
                // Inferred progress that has stopped moving was only the work of starting up.
                progress: self
                    .progress(id)
                    .filter(|_| reported || self.silence(id) == 0.0)
                    .map(|progress| progress.share as f32),
                overdue: self.liveliness(id) < 0.1
                    || predicted.is_some_and(|span| elapsed > f64::from(span.high) * 1.2 + 0.1),
            })
        })
    }

    pub fn resource_state(&self, id: ResourceId) -> ResourceState {
        let resource = &self.resources[id.index()];
        match resource.presence {
            _ if resource.is_drained => ResourceState::Drained,
            Presence::Down if matches!(self.stage(id), Some(Stage::Queued { .. })) => ResourceState::Queued,
            Presence::Down if self.stage(id).is_some_and(|stage| stage != Stage::Barred) => ResourceState::Vacant,
            Presence::Up if resource.called == Some(false) => ResourceState::Spare,
            Presence::Down => ResourceState::Down,
            Presence::Silent => ResourceState::Silent,
            _ if self.step_ids().any(|step| self.standing(step, id).health.is_shut()) => ResourceState::ShutOut,
            Presence::Awaited => ResourceState::Starting,
            Presence::Up => ResourceState::Up,
        }
    }

    pub fn description(&self, step: StepId) -> &Description {
        &self.steps[step.index()].learner.description
    }

    /// None for a resource that has not been seen to run the step.
    pub fn pace(&self, step: StepId, resource: ResourceId) -> Option<PaceSummary> {
        self.standing(step, resource).pace.summary()
    }

    pub fn gains(&self) -> Gains {
        let missed = self.step_ids().zip(&self.steps).filter(|(_, step)| step.stragglers > 0);
        let missed =
            missed.map(|(id, step)| MissedGain { step: id, stragglers: step.stragglers, seconds: step.missed_seconds });
        Gains { saved_seconds: self.saved_seconds, missed: missed.collect() }
    }
}
