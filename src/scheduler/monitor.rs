//! Watching running attempts: their progress, their signs of life, and when to look at them again.

use super::odds::{Entrant, Odds};
use super::select::ALIKE;
use super::state::*;
use super::{Scheduler, Workload};
use crate::behaviour::pace::{Levels, Moment, NEVER};
use crate::behaviour::{Lifetime, Progress};
use crate::facts::*;

/// No task is looked at more often than this.
pub const SHORTEST_PAUSE: f64 = 0.025;
/// An attempt is alive while it computes for more than this share of the time.
const BUSY: f64 = 0.02;
/// A silence is never alarming before this many seconds.
const SHORTEST_SILENCE: f64 = 0.25;

/// An attempt that has started and has not been told to stop.
#[derive(Clone, Copy)]
pub struct Live {
    pub id: AttemptId,
    pub resource: ResourceId,
    pub moment: Moment,
    pub elapsed: f64,
}

impl Scheduler {
    /// Sets the first review of a task, for when its new attempt would begin to be late.
    pub(super) fn begin_watch(&mut self, task: Task, resource: ResourceId) {
        let (job, slowness) = (&self.jobs[&task], self.standing(task.step, resource).slowness());
        let usual =
            job.work.as_ref().map_or(0.0, |work| (work.high() * slowness).min(work.high().max(self.backlog() / 2.0)));
        if job.attempts.len() > 1 {
            return self.review_at(task, self.now + SHORTEST_PAUSE);
        }
        self.unwatched.insert(task);
        self.review_at(task, self.now + usual.max(4.0 * SHORTEST_PAUSE));
    }

    /// Follows a new prediction for a running task.
    pub(super) fn rewatch(&mut self, task: Task, old_median: Option<f64>) {
        let (job, live) = (&self.jobs[&task], self.live(task));
        let (Some(work), Some(oldest)) = (job.work.clone(), live.first()) else { return };
        let slowness = self.standing(task.step, oldest.resource).slowness();
        let chasing = old_median.filter(|_| work.median() * slowness < oldest.elapsed * 0.8);
        let rise = chasing.map_or(0.0, |old| job.rise_at(oldest.elapsed) + (work.median() / old).ln());
        self.job(task).rise = (rise.clamp(0.0, 0.5), oldest.elapsed);
        if self.unwatched.contains(&task) {
            self.expect(task, Some(((work.mean * slowness - oldest.elapsed).max(0.0), oldest.resource)));
        }
        self.review_at(task, (oldest.moment.start + work.high() * slowness).max(self.now + SHORTEST_PAUSE));
    }

    /// Brings a task's next review forward to this time.
    pub(super) fn review_at(&mut self, task: Task, time: f64) {
        if let Some(job) = self.jobs.get_mut(&task)
            && job.phase == Phase::Racing
            && job.review.is_none_or(|planned| time < planned)
        {
            self.reviews.set(task, &mut job.review, Some(time));
        }
    }

    /// Has the tasks that run on a resource looked at again, after its pace was seen to change.
    pub(super) fn review_resource(&mut self, id: ResourceId) {
        for attempt in self.resources[id.index()].attempts.clone() {
            self.review_at(self.attempts[&attempt].task, self.now + SHORTEST_PAUSE / 8.0);
        }
    }

    /// Has every running task looked at that has not been. Returns whether there was one.
    pub(super) fn watch_all(&mut self) -> bool {
        let mut any = false;
        while let Some(task) = self.unwatched.pop_first() {
            if self.may_replicate(task.step) && !self.steps[task.step.index()].learner.is_brief() {
                self.review_at(task, self.now);
                any = true;
            }
        }
        any
    }

    pub(super) fn review_due(&mut self, workload: &mut impl Workload) {
        while let Some(task) = self.reviews.due(self.now) {
            let job = self.jobs.get_mut(&task).expect("a task under review is in hand");
            self.reviews.set(task, &mut job.review, None);
            if job.features.is_none() {
                let (estimate, features) = (job.demand.estimate, self.features(task, workload));
                let work = self.steps[task.step.index()].learner.work(Some(&features), estimate);
                self.job(task).features = Some(features);
                self.job(task).predict(work);
            }
            self.review(task);
        }
    }

    pub(super) fn sampled(&mut self, id: AttemptId, sample: Sample) {
        self.started(id, self.now - sample.usage.seconds);
        let Some(attempt) = self.attempts.get_mut(&id) else { return };
        let watch = attempt.watch.get_or_insert_default();
        let (before, usage) = (watch.latest.usage, sample.usage);
        if usage.seconds <= before.seconds {
            return;
        }
        if usage.cpu_seconds - before.cpu_seconds > BUSY * (usage.seconds - before.seconds)
            || (usage.read, usage.written, usage.output) != (before.read, before.written, before.output)
            || sample.progress != watch.latest.progress
        {
            watch.lively = sample;
        }
        watch.latest = sample;
        let is_crowded = self.resources[attempt.resource.index()].crowding > ALIKE;
        sample.progress.inspect(|&share| watch.progress.note(usage.seconds, share.into(), is_crowded));
        if self.steps[attempt.task.step.index()].saving.is_some() {
            watch.cpu.note(usage.seconds, usage.cpu_seconds, is_crowded);
            watch.memory.note(usage.seconds, usage.peak_memory as f64, false);
        }
        let (task, heeded) = (attempt.task, watch.heeded);
        if usage.seconds > heeded * 1.15 && (self.liveliness(id) < 0.5 || self.is_lagging(id)) {
            self.attempts.entry(id).and_modify(|attempt| attempt.watch.get_or_insert_default().heeded = usage.seconds);
            self.review_at(task, self.now);
        }
    }

    pub(super) fn live(&self, task: Task) -> smallvec::SmallVec<[Live; 3]> {
        let live = |&id: &AttemptId| {
            let attempt = self.attempts.get(&id).filter(|attempt| !attempt.stopping)?;
            let moment = attempt.moment(id)?;
            Some(Live { id, resource: attempt.resource, moment, elapsed: self.now - moment.start })
        };
        self.jobs[&task].attempts.iter().filter_map(live).collect()
    }

    /// The odds of a task's live attempts. A replica on `shared` would be no faster for its resource, so doubt about
    /// that resource's pace is left out.
    pub(super) fn odds(&self, task: Task, live: &[Live], shared: Option<ResourceId>) -> Odds {
        let (job, learner) = (&self.jobs[&task], &self.steps[task.step.index()].learner);
        let risks = learner.risks();
        let starts = || {
            let stopped = job
                .history
                .iter()
                .flat_map(|history| &history.stopped)
                .map(|&(resource, moment, _)| (resource, moment));
            stopped.chain(live.iter().map(|attempt| (attempt.resource, attempt.moment)))
        };
        let factors = |resource, moment, stall| {
            // Where a task has stalled once it may well stall again, so a second time there is weak evidence of its work.
            let repeated =
                self.resources.len() > 1 && starts().any(|(other, earlier)| other == resource && earlier < moment);
            let stall = if repeated { 0.5 } else { stall };
            let levels = self.standing(task.step, resource).pace.at(moment, false);
            if shared == Some(resource) { Levels::only(levels.quantile(0.5)) } else { levels }.with_luck(stall)
        };
        let running = live.iter().map(|attempt| {
            // Whatever holds up an attempt that computes as hard as ever would hold up another too.
            let stall = if self.computes_freely(attempt.id) { risks.stall / 4.0 } else { risks.stall };
            let unheard = self.is_unheard(attempt.resource);
            Entrant {
                elapsed: attempt.elapsed,
                factors: if unheard { Levels::only(NEVER) } else { factors(attempt.resource, attempt.moment, stall) },
                projection: self.projection(attempt.id).filter(|_| !unheard),
                liveliness: self.liveliness(attempt.id),
            }
        });
        let stopped = job.history.iter().flat_map(|history| history.stopped.iter().rev().take(3)).map(
            |&(resource, moment, elapsed)| Entrant {
                elapsed,
                factors: factors(resource, moment, risks.stall),
                projection: None,
                liveliness: 1.0,
            },
        );
        let work = self.work_of_running(task, live);
        let (running, stopped): (Vec<_>, Vec<_>) = (running.collect(), stopped.collect());
        Odds::new(&work.lifetime, work.median(), risks.surprise, &running, &stopped)
    }

    /// With nothing known, a task is as likely as not to be half done.
    pub(super) fn work_of_running(&self, task: Task, live: &[Live]) -> std::sync::Arc<Work> {
        let (job, learner) = (&self.jobs[&task], &self.steps[task.step.index()].learner);
        let watch = live.first().and_then(|oldest| self.attempts[&oldest.id].watch.as_ref());
        let matched = job.features.as_ref().zip(watch).and_then(|(features, watch)| {
            let is_whole = job.scale == 1.0 && job.resumed().is_none();
            let known = is_whole && job.work.as_ref()?.lifetime.components().len() > 1;
            known.then(|| learner.description.time_of_running(features, &watch.latest))?
        });
        let blind = || Work::around(live.first().map_or(0.0, |oldest| oldest.elapsed).max(0.1) * 2.0, 2.0);
        let work = matched.map(Work::new).or_else(|| job.work.clone()).unwrap_or_else(blind);
        // A prediction that is rising rests on the lower bounds of like tasks, and may well be too low still.
        let rise = live.first().map_or(0.0, |oldest| job.rise_at(oldest.elapsed) * 2.0).min(0.8);
        let widened = |&(weight, mean, deviation): &(f64, f64, f64)| (weight, mean, deviation.hypot(rise));
        if rise > 0.15 { Work::new(Lifetime::new(work.lifetime.components().iter().map(widened))) } else { work }
    }

    /// Of the whole task.
    pub(super) fn progress(&self, id: AttemptId) -> Option<Progress> {
        let attempt = &self.attempts[&id];
        let (sample, job) = (&attempt.watch.as_ref()?.latest, self.jobs.get(&attempt.task)?);
        if let Some(journey) = job.resumed().filter(|_| sample.progress.is_none()) {
            let (worked, whole) = (self.worked(attempt, sample.usage.seconds), job.whole.as_ref()?);
            let done = journey.done + worked / job.scale;
            return Some(Progress { share: done / (done + whole.after(done).median()), doubt: 0.3 });
        }
        self.steps[attempt.task.step.index()].learner.description.progress(&self.point_as_run(job)?, sample)
    }

    /// The mean and deviation of an attempt's log run time if it goes on as it has.
    fn projection(&self, id: AttemptId) -> Option<(f64, f64)> {
        let Progress { share, doubt } = self.progress(id)?;
        let sample = &self.attempts[&id].watch.as_ref()?.latest;
        let share = match self.jobs[&self.attempts[&id].task].resumed() {
            Some(journey) => journey.own_share(sample.progress?.into()),
            None => share,
        };
        // Progress that is only inferred says nothing once it has used up what was predicted.
        let telling = share > 0.0 && (sample.progress.is_some() || share < 0.8) && self.liveliness(id) > 0.5;
        telling.then(|| ((sample.usage.seconds / share).ln(), (doubt / share).hypot(0.15)))
    }

    fn is_lagging(&self, id: AttemptId) -> bool {
        let expected = || self.jobs.get(&self.attempts[&id].task)?.work.as_ref().map(|work| work.high());
        let projected = self.projection(id).zip(expected());
        projected.is_some_and(|((mean, deviation), expected)| mean - deviation > (expected * 1.3).ln())
    }

    /// The seconds for which an attempt has shown no sign of life.
    pub(super) fn silence(&self, id: AttemptId) -> f64 {
        self.attempts[&id].watch.as_ref().map_or(0.0, |watch| watch.latest.usage.seconds - watch.lively.usage.seconds)
    }

    /// How likely an attempt's silence would be if it were going to end.
    pub(super) fn liveliness(&self, id: AttemptId) -> f32 {
        let silence = self.silence(id);
        if silence < SHORTEST_SILENCE {
            return 1.0;
        }
        let task = self.attempts[&id].task;
        let signs = self.steps[task.step.index()].learner.signs;
        let Some(normal) =
            signs.longest_silence.filter(|_| signs.computes || signs.reads || signs.writes || signs.prints)
        else {
            return 1.0;
        };
        // A long task may pause for longer than the short ones that were watched first.
        let age = self.attempts[&id].watch.as_ref().map_or(0.0, |watch| watch.lively.usage.seconds);
        let tolerated = (2.0 * normal).max(SHORTEST_SILENCE).max(0.05 * age);
        (tolerated / silence).powi(6).clamp(1e-5, 1.0) as f32
    }

    fn computes_freely(&self, id: AttemptId) -> bool {
        let attempt = &self.attempts[&id];
        let usual = self.steps[attempt.task.step.index()].learner.cpu_share();
        let share = |watch: &Watch| watch.latest.usage.cpu_seconds / watch.latest.usage.seconds;
        usual > 0.3
            && self.silence(id) == 0.0
            && attempt.watch.as_deref().is_some_and(|watch| share(watch) > 0.8 * usual)
    }
}
