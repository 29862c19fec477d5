//! Refitting the descriptions off the event loop, within a budget of CPU time.
//!
//! A run time mixes the point's work with its resource's slowness, so the two are learned in turns: runs are taught
//! with the slowness divided out, and each resource is judged by what the other runs predict for the runs that it had.

use std::sync::Arc;

use super::learner::RECALLED;
use super::state::*;
use super::widths::{Timed, Widths};
use super::{Order, Scheduler};
use crate::behaviour::pace::Levels;
use crate::behaviour::{Description, Feature, Lifetime, Run};
use crate::facts::*;

/// The runs whose resource and time are judged again after each fit. Once much is known, a fit learns only from them.
const REVISED: usize = 128;
/// The most running attempts that one fit learns from.
const MOST_BOUNDS: usize = 48;
/// Fits may use this share of a core, and this many seconds ahead of it.
const CPU_SHARE: f64 = 0.04;
const CPU_CREDIT: f64 = 0.25;

/// The budget for fits.
#[derive(Default)]
pub struct Tuition {
    busy: bool,
    /// When the CPU time used so far will have been earned.
    paid_at: f64,
    next_at: f64,
    /// Steps take turns.
    last: usize,
}

/// Learning that is too dear for the event loop.
pub struct FitJob {
    step: StepId,
    description: Arc<Description>,
    runs: Vec<Run>,
    finished: u64,
    /// Runs to predict from the others, by key.
    judged: Vec<(u64, Arc<[Feature]>)>,
    /// Tasks in hand to predict anew, and whether each needs its memory predicted.
    ranked: Vec<(Task, Arc<[Feature]>, bool)>,
    /// The choices of cores, and the runs by which to compare them.
    widths: (Vec<u32>, Vec<Timed>),
}

impl FitJob {
    pub fn run(self) -> Fitted {
        let mut description = Arc::unwrap_or_clone(self.description);
        description.learn(&self.runs);
        let time = |key, features: &[Feature]| description.time_without(key).or_else(|| description.time(features));
        let judged = self.judged.iter().filter_map(|(key, features)| Some((*key, time(*key, features)?))).collect();
        let predict = |(task, features, memory): &(Task, Arc<[Feature]>, bool)| {
            let memory = memory.then(|| description.memory(features, None)).flatten();
            (*task, time(task.index.into(), features).map(Work::new), memory)
        };
        let ranked = self.ranked.iter().map(predict).collect();
        let scales = Widths::measure(&self.widths.0, &description, &self.widths.1);
        Fitted { step: self.step, finished: self.finished, judged, ranked, scales, description: Arc::new(description) }
    }

    /// How many runs it learns and how many predictions it makes, from which a simulation reckons its cost.
    pub fn size(&self) -> usize {
        self.runs.len() + self.judged.len() + self.ranked.len()
    }
}

pub struct Fitted {
    step: StepId,
    description: Arc<Description>,
    finished: u64,
    judged: Vec<(u64, Lifetime)>,
    ranked: Vec<(Task, Option<Arc<Work>>, Option<u64>)>,
    scales: Vec<Option<f64>>,
}

impl Scheduler {
    /// Learns at once from all that it has been told, for those who will not run anything.
    pub fn fit_now(&mut self) {
        for step in self.step_ids() {
            for round in 0..3 {
                let learner = &self.steps[step.index()].learner;
                if learner.finished > 0 && (round == 0 || learner.revised) {
                    let fitted = self.fit_job(step).run();
                    self.fitted(fitted, 0.0);
                }
            }
        }
    }

    /// The first tasks are chosen only once what earlier runs taught has been learned.
    pub(super) fn is_recalling_past(&self) -> bool {
        self.step_ids().any(|step| self.steps[step.index()].learner.recalling && self.graph.counts(step).pending > 0)
    }

    /// Orders a fit if one is wanted and affordable, or else returns when it will be.
    pub(super) fn request_fit(&mut self) -> Option<f64> {
        if self.tuition.busy {
            return None;
        }
        let mut turns =
            (1..=self.steps.len()).map(|turn| StepId(((self.tuition.last + turn) % self.steps.len()) as u16));
        let step = turns.find(|&step| {
            let counts = self.graph.counts(step);
            counts.pending + counts.running > 0 && self.steps[step.index()].learner.has_news()
        })?;
        if self.now < self.tuition.next_at && !self.is_recalling_past() {
            return Some(self.tuition.next_at);
        }
        (self.tuition.busy, self.tuition.last) = (true, step.index());
        let job = self.fit_job(step);
        self.orders.push(Order::Fit(job));
        None
    }

    fn fit_job(&mut self, id: StepId) -> FitJob {
        let runs = self.lessons(id);
        let Step { learner, waiting, widths, .. } = &mut self.steps[id.index()];
        let finished = learner.records.iter().filter(|record| record.run.finished && widths.fewest().is_some());
        let widths =
            (widths.choices(), finished.filter_map(|record| Some((record.features.clone(), record.taught?))).collect());
        learner.records.drain(..learner.records.len().saturating_sub(REVISED));
        let placed = learner.records.iter().filter(|record| record.place.is_some());
        let judged = placed.map(|record| (record.run.key, record.features.clone())).collect();
        let fresh = learner.finished - learner.ranked;
        let mut ranked = Vec::new();
        if self.jobs.len() <= 600 || (fresh * 2 >= learner.ranked && fresh * 32 >= *waiting as u64) {
            for (&task, job) in self.jobs.iter().filter(|(task, job)| task.step == id && job.phase != Phase::Won) {
                let memory = job.phase == Phase::Waiting && job.demand.memory.is_none();
                ranked.extend(job.features.clone().map(|features| (task, features, memory)));
            }
        }
        let description = learner.successor.take().unwrap_or_else(|| learner.description.clone());
        FitJob { step: id, description, runs, finished: learner.finished, judged, ranked, widths }
    }

    /// The runs that are new to the description, or whose resource has turned out faster or slower than was thought.
    fn lessons(&mut self, id: StepId) -> Vec<Run> {
        let scale = self.common_slowness(id);
        let Step { learner, standings, .. } = &mut self.steps[id.index()];
        learner.revised = false;
        let bounds = std::mem::take(&mut learner.bounds);
        let one_in = bounds.len().div_ceil(MOST_BOUNDS).max(1);
        let mut runs: Vec<Run> = bounds.into_values().step_by(one_in).collect();
        if learner.fitted > RECALLED as u64 {
            learner.records.drain(..learner.records.len().saturating_sub(REVISED));
        }
        for record in learner.records.iter_mut().filter(|record| record.teaches) {
            let (mut seconds, mut doubt) = (record.seconds, 0.0);
            if let Some((resource, moment)) = record.place {
                let pace = &standings[resource.index()].pace;
                if record.taught.is_some() && !pace.remembers(moment) {
                    continue;
                }
                let levels = pace.at(moment, true);
                (seconds, doubt) = (seconds * scale / levels.median(), levels.doubt());
            }
            if record.taught.is_none_or(|taught| (seconds / taught).ln().abs() > 0.1) {
                record.taught = Some(seconds);
                runs.push(Run { features: record.features.to_vec(), seconds, doubt, ..record.run.clone() });
            }
        }
        runs
    }

    /// When every resource seems slow, or every one fast, it is the description that is wrong by this factor.
    fn common_slowness(&self, step: StepId) -> f64 {
        let standings = &self.steps[step.index()].standings;
        let known = standings.iter().filter_map(|standing| standing.pace.latest());
        let (least, most) = known.fold((f64::INFINITY, 0.0f64), |(least, most), levels| {
            (least.min(levels.median()), most.max(levels.median()))
        });
        if least <= most { 1f64.clamp(least, most) } else { 1.0 }
    }

    pub(super) fn fitted(&mut self, fitted: Fitted, cpu_seconds: f64) {
        let tuition = &mut self.tuition;
        tuition.busy = false;
        tuition.paid_at = tuition.paid_at.max(self.now) + cpu_seconds / CPU_SHARE;
        // The credit is spent gradually, since a fit is worth most when something has happened since the last.
        let pause = (8.0 * cpu_seconds).max(self.steps[fitted.step.index()].learner.summary.mean / 16.0);
        tuition.next_at = (tuition.paid_at - CPU_CREDIT / CPU_SHARE).max(self.now + pause);

        let step = &mut self.steps[fitted.step.index()];
        let learner = &mut step.learner;
        (learner.signs, learner.description) = (fitted.description.signs(), fitted.description);
        (learner.fitted, learner.recalling) = (fitted.finished, false);
        if !fitted.ranked.is_empty() || step.waiting == 0 {
            learner.ranked = fitted.finished;
        }
        (step.usual_seconds, step.usual_load) =
            (learner.summary.mean, step.usual_load / step.usual_seconds * learner.summary.mean);
        step.widths.revise(&fitted.scales);
        self.judge_resources(fitted.step, fitted.judged);
        self.measure_paths();
        if !fitted.ranked.is_empty() {
            self.repredict(fitted.step, fitted.ranked);
        }
        self.try_a_width(fitted.step);
    }

    fn judge_resources(&mut self, id: StepId, judged: Vec<(u64, Lifetime)>) {
        let Step { learner, standings, .. } = &mut self.steps[id.index()];
        let judged: std::collections::BTreeMap<u64, Lifetime> = judged.into_iter().collect();
        let (risks, mut touched) = (learner.risks(), std::collections::BTreeSet::new());
        for record in &learner.records {
            if let Some(((resource, moment), work)) = record.place.zip(judged.get(&record.run.key)) {
                let evidence = Levels::evidence(work, record.seconds, record.run.finished, risks);
                standings[resource.index()].pace.observe(moment, evidence, learner.summary.mean);
                touched.insert(resource);
            }
        }
        for resource in touched {
            self.take_pace(id, resource);
        }
    }

    pub(super) fn repredict(&mut self, id: StepId, ranked: Vec<(Task, Option<Arc<Work>>, Option<u64>)>) {
        for (task, work, memory) in ranked {
            let Some(job) = self.jobs.get(&task) else { continue };
            let (phase, work) = (job.phase, self.steps[id.index()].learner.choose(work, job.demand.estimate));
            if phase == Phase::Waiting {
                self.dequeue(task);
                let job = self.job(task);
                job.predict(work);
                let keeps = memory.is_none() || job.history.as_ref().is_some_and(|history| history.outgrown.is_some());
                if keeps { self.enqueue(task) } else { self.refile(task, memory) }
            } else {
                let is_rough = self.is_rough(job);
                let job = self.job(task);
                let old = job.work.take();
                job.predict(work);
                job.first_guess = job.first_guess.or(job.work.as_ref().filter(|_| !is_rough).map(|work| work.median()));
                self.rewatch(task, old.map(|work| work.median()));
            }
        }
        let step = &mut self.steps[id.index()];
        // The window is a fair sample of what is to come only until its long tasks have been picked out.
        if step.waiting > 0 && step.learner.summary.count < step.waiting as u64 {
            step.usual_seconds = step.waiting_seconds / step.waiting as f64;
            step.usual_load = step.waiting_load / step.waiting as f64;
        }
        self.stirred = true;
    }
}
