//! What each attempt teaches of its step and its resource, at once and for the next fit.

use super::Scheduler;
use super::learner::Record;
use super::monitor::Live;
use super::odds::Odds;
use super::state::*;
use crate::behaviour::Run;
use crate::behaviour::pace::{JITTER, Levels, Moment, slowness_of};
use crate::facts::*;

impl Scheduler {
    pub(super) fn observe(&mut self, step: StepId, resource: ResourceId, moment: Moment, evidence: Levels) {
        let usual = self.steps[step.index()].usual_seconds;
        self.standing_mut(step, resource).pace.observe(moment, evidence, usual);
        self.take_pace(step, resource);
    }

    pub(super) fn take_pace(&mut self, step: StepId, resource: ResourceId) {
        if self.rerank(step, resource) {
            self.steps[step.index()].learner.revised = true;
            self.review_resource(resource);
        }
    }

    /// Whether a task's prediction is too much of a guess to judge a resource by.
    pub(super) fn is_rough(&self, job: &Job) -> bool {
        let Step { learner, widths, .. } = &self.steps[job.reach.step.index()];
        (learner.is_exploring() && learner.hunch.is_some()) || widths.is_untried(job.share.cores)
    }

    pub(super) fn observe_running(&mut self, task: Task, attempt: &Live) {
        let job = &self.jobs[&task];
        // Once a task has been tried twice, its attempts share the blame for running long.
        let alone = job.attempts.len() == 1 && job.history.as_ref().is_none_or(|history| history.stopped.is_empty());
        // One that has been seen to slow down says nothing of the pace at its start.
        let has_slowed = self.attempts[&attempt.id].has_slowed();
        if alone
            && !has_slowed
            && !self.is_rough(job)
            && job.work.as_ref().is_some_and(|work| attempt.elapsed > f64::from(work.span.low))
        {
            let work = self.work_of_running(task, std::slice::from_ref(attempt));
            let risks = self.steps[task.step.index()].learner.risks();
            let evidence = Levels::evidence(&work.lifetime, attempt.elapsed, false, risks);
            self.observe(task.step, attempt.resource, attempt.moment, evidence);
        }
    }

    /// Passes on how much work a task that is running late has proved to be, so that its like start early.
    pub(super) fn learn_from_overdue(&mut self, task: Task, attempt: &Live, odds: &Odds) {
        let job = &self.jobs[&task];
        let Some(features) = job.features.as_ref() else { return };
        let slowness = slowness_of(self.standing(task.step, attempt.resource).level);
        let worked =
            job.journey.as_ref().map_or(f64::INFINITY, |_| self.worked(&self.attempts[&attempt.id], attempt.elapsed));
        let seconds = (attempt.elapsed / slowness).min(odds.work(0.3)).min(worked);
        if job.first_guess.is_some_and(|first| attempt.elapsed / slowness > 1.5 * first + 4.0 * JITTER) {
            self.steps[task.step.index()].learner.overdue.insert(task.index);
        }
        let told = job.bound;
        if job.work.as_ref().is_none_or(|work| seconds > work.high() || told > 0.0) && (seconds / told).ln().abs() > 0.3
        {
            let run = Run {
                key: task.index.into(),
                features: features.to_vec(),
                seconds: job.in_all(seconds),
                ..Run::default()
            };
            self.steps[task.step.index()].learner.bounds.insert(run.key, run);
            self.job(task).bound = seconds;
        }
    }

    pub(super) fn learn_from_win(&mut self, id: AttemptId, attempt: &Attempt, usage: Usage, trace: Trace) {
        let (task, moment) = (attempt.task, attempt.moment(id).expect("an attempt that ended has started"));
        let job = &self.jobs[&task];
        // Work that was done in stretches, perhaps on several resources and widths, is taught as one plain run.
        let is_pieced = job.resumed().is_some() || attempt.has_slowed();
        let worked = attempt.has_slowed().then(|| self.worked(attempt, usage.seconds));
        let (is_rough, is_untried) =
            (self.is_rough(job), self.steps[task.step.index()].widths.is_untried(job.share.cores));
        let features = if is_pieced { job.features.clone() } else { self.point_as_run(job) };
        let Step { learner, standings, .. } = &mut self.steps[task.step.index()];
        let slowness = standings[attempt.resource.index()].slowness();
        let in_all = job.in_all(worked.unwrap_or(usage.seconds / slowness));
        learner.summary.add(in_all, &usage);
        if learner.summary.count < 64 || learner.summary.count.is_multiple_of(64) {
            learner.generic = Some(learner.summary.work());
        }
        let Some(features) = features else { return };
        // Brief tasks that were taken in before they were known to be brief are sampled here instead.
        if learner.is_brief() && learner.finished * 32 > learner.summary.count + 1024 && job.bound == 0.0 {
            return;
        }
        let key = task.index.into();
        learner.finished += 1;
        learner.bounds.remove(&key);
        learner.records.push_back(Record {
            run: match is_pieced {
                true => Run { key, finished: true, usage: Some(usage.stretched(in_all)), ..Run::default() },
                false => Run { key, finished: true, usage: Some(usage), trace, ..Run::default() },
            },
            features,
            seconds: if is_pieced { in_all } else { usage.seconds / if is_untried { slowness } else { 1.0 } },
            place: (!is_pieced && !is_untried).then_some((attempt.resource, moment)),
            teaches: true,
            taught: None,
        });
        if let Some(work) = job.work.as_ref().filter(|_| worked.is_none() && !is_rough) {
            learner.surprises += u32::from(usage.seconds > 1.8 * work.high() * slowness + 0.05);
            let evidence = Levels::evidence(&work.lifetime, usage.seconds, true, learner.risks());
            self.observe(task.step, attempt.resource, moment, evidence);
        }
    }

    /// Teaches that a task needs more memory than it had reached, and returns what it should reserve next.
    pub(super) fn learn_from_outgrowing(&mut self, task: Task, usage: Usage, outgrown: u64) -> Option<u64> {
        let learner = &mut self.steps[task.step.index()].learner;
        learner.summary.largest_peak = learner.summary.largest_peak.max(usage.peak_memory);
        let features = self.jobs[&task].features.as_ref()?;
        let run = Run {
            key: task.index.into(),
            features: features.to_vec(),
            seconds: usage.seconds,
            usage: Some(usage),
            ..Run::default()
        };
        learner.bounds.insert(run.key, run);
        learner.description.memory(features, Some(outgrown))
    }
}
