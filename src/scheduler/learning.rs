//! Feeding the descriptions and paces, and refitting them off the event loop within a budget of CPU time.
//!
//! A run time mixes the point's work with its resource's slowness, so the two are learned in turns: runs are taught
//! with the slowness divided out, and each resource is judged by what the other runs predict for the runs that it had.

use std::collections::VecDeque;
use std::sync::Arc;

use super::monitor::Live;
use super::odds::Odds;
use super::state::*;
use super::{Order, Recollection, Scheduler, tune};
use crate::behaviour::pace::{Levels, Moment, Risks, slowness_of};
use crate::behaviour::{Description, Feature, Lifetime, Run, Signs, Strategy};
use crate::facts::*;
use crate::spec::Descriptions;

/// The runs whose resource and time are judged again after each fit.
const REVISED: usize = 128;
/// The most runs of the past that a step starts from; fewer if they are brief, since starting then costs more.
const RECALLED: usize = 2000;
const RECALLED_BRIEF: usize = 64;
/// Tasks that take less than this many seconds cost about as much to predict as to run.
const BRIEF: f64 = 0.02;
/// Fits may use this share of a core, and this many seconds ahead of it.
const CPU_SHARE: f64 = 0.04;
const CPU_CREDIT: f64 = 0.25;

/// An attempt whose lesson may still be revised.
struct Record {
    run: Run,
    features: Arc<[Feature]>,
    /// As measured, on its resource.
    seconds: f64,
    place: Option<(ResourceId, Moment)>,
    /// Otherwise it only says something of its resource.
    teaches: bool,
    /// The seconds that the description was given for it.
    taught: Option<f64>,
}

/// What has been learned of one step.
pub struct Learner {
    pub description: Arc<Description>,
    pub signs: Signs,
    records: VecDeque<Record>,
    /// Lower bounds from running attempts, by task.
    bounds: std::collections::BTreeMap<u64, Run>,
    /// Finished runs: all, those that the description knows, and those that it knew when the window was last ranked.
    finished: u64,
    fitted: u64,
    ranked: u64,
    /// Runs were taught with a slowness that has since been revised.
    revised: bool,
    recalling: bool,
    summary: Summary,
    /// For a task that has no prediction of its own.
    generic: Option<Arc<Work>>,
    stragglers: u32,
    stalls: u32,
    surprises: u32,
}

/// Running figures over every success, of which the description may see only a sample.
#[derive(Default)]
struct Summary {
    count: u64,
    mean: f64,
    log_mean: f64,
    log_variance: f64,
    cpu_share: f64,
    /// Fades, so that one stall is forgotten.
    longest: f64,
    largest_peak: u64,
}

impl Summary {
    fn add(&mut self, seconds: f64, usage: &Usage) {
        self.count += 1;
        let (rate, seconds) = (1.0 / self.count.min(256) as f64, seconds.max(1e-6));
        let error = seconds.ln() - self.log_mean;
        self.log_mean += rate * error;
        self.log_variance = (1.0 - rate) * (self.log_variance + rate * error * error);
        self.mean += rate * (seconds - self.mean);
        self.cpu_share += rate * (usage.cpu_seconds / usage.seconds.max(1e-6) - self.cpu_share);
        self.longest = seconds.max(self.longest * 0.9995);
        self.largest_peak = self.largest_peak.max(usage.peak_memory);
    }

    fn work(&self) -> Arc<Work> {
        Work::around(self.log_mean.exp(), (self.log_variance + 1.0 / self.count as f64).sqrt())
    }
}

impl Learner {
    pub fn new(columns: Vec<String>, descriptions: Descriptions, past: Vec<Recollection>) -> Learner {
        let strategy = match descriptions {
            Descriptions::Single => Strategy::Single,
            Descriptions::Multiple => Strategy::Multiple,
            Descriptions::Mutating => Strategy::Mutating,
        };
        let mut learner = Learner {
            description: Arc::new(Description::new(columns, strategy)),
            signs: Signs::default(),
            records: VecDeque::new(),
            bounds: Default::default(),
            finished: 0,
            fitted: 0,
            ranked: 0,
            revised: false,
            recalling: false,
            summary: Summary::default(),
            generic: None,
            stragglers: 0,
            stalls: 0,
            surprises: 0,
        };
        learner.recall(past);
        learner
    }

    fn recall(&mut self, mut past: Vec<Recollection>) {
        past.retain(|run| matches!(run.outcome, Outcome::Won | Outcome::Lost | Outcome::Failed(Fault::Memory)));
        past.drain(..past.len().saturating_sub(RECALLED));
        for run in past.iter().filter(|run| run.outcome == Outcome::Won) {
            self.summary.add(run.usage.seconds, &run.usage);
        }
        if self.is_brief() {
            past.drain(..past.len().saturating_sub(RECALLED_BRIEF));
        }
        let count = past.len();
        for (place, run) in past.into_iter().enumerate() {
            // Laid out just before this run, with a gap after which a resource may well have changed.
            let gap = if run.this_sweep { 2.0 } else { 8.0 };
            let start = -self.summary.mean * (gap + (count - place) as f64 / 16.0);
            let (key, finished) = (u64::MAX - place as u64, run.outcome == Outcome::Won);
            self.finished += u64::from(finished);
            self.records.push_back(Record {
                features: run.features.into(),
                seconds: run.usage.seconds,
                place: run.resource.map(|resource| (resource, Moment { start, ticket: key })),
                teaches: run.outcome != Outcome::Lost,
                taught: None,
                run: Run {
                    key,
                    finished,
                    remembered: !run.this_sweep,
                    usage: Some(run.usage),
                    trace: run.trace,
                    ..Run::default()
                },
            });
        }
        self.recalling = self.finished > 0;
        self.generic = self.recalling.then(|| self.summary.work());
    }

    pub fn work(&self, features: Option<&[Feature]>, estimate: Option<f64>) -> Option<Arc<Work>> {
        self.choose(features.and_then(|features| self.description.time(features)).map(Work::new), estimate)
    }

    /// The user's estimate stands until there are enough runs to do better.
    fn choose(&self, learned: Option<Arc<Work>>, estimate: Option<f64>) -> Option<Arc<Work>> {
        match estimate {
            Some(seconds) if self.is_exploring() => Some(Work::around(seconds, 0.7)),
            _ => learned.or_else(|| self.generic.clone()),
        }
    }

    pub fn memory(&self, features: Option<&[Feature]>) -> Option<u64> {
        features.and_then(|features| self.description.memory(features, None)).or(Some(self.summary.largest_peak))
    }

    /// Too few runs are known to rank tasks by.
    pub fn is_exploring(&self) -> bool {
        self.ranked < tune("EXPLORE", 6.0) as u64
    }

    pub fn is_brief(&self) -> bool {
        self.summary.count >= 8 && self.summary.mean < BRIEF
    }

    /// The longest of the recent runs, once there are enough for that to mean something.
    pub fn longest(&self) -> Option<f64> {
        (self.summary.count >= if self.is_brief() { 8 } else { 256 }).then_some(self.summary.longest)
    }

    pub fn largest_peak(&self) -> u64 {
        self.summary.largest_peak
    }

    pub fn cpu_share(&self) -> f64 {
        self.summary.cpu_share
    }

    pub fn runs(&self) -> u64 {
        self.fitted
    }

    pub fn risks(&self) -> Risks {
        let rate = |count: u32, prior: f64, runs: u64| {
            ((f64::from(count) + prior * 40.0) / (runs as f64 + 40.0)).clamp(0.004, 0.3) as f32
        };
        Risks {
            stall: rate(self.stalls, tune("STALL", 0.04), self.summary.count),
            surprise: rate(self.surprises, tune("SURPRISE", 0.04), self.finished),
        }
    }

    /// Counts an attempt that a replica beat soundly; it `stalled` if its resource's pace does not explain that.
    pub fn count_straggler(&mut self, stalled: bool) {
        self.stragglers += 1;
        self.stalls += u32::from(stalled);
    }

    pub fn has_seen_stragglers(&self) -> bool {
        u64::from(self.stragglers) * 200 > self.summary.count
    }

    fn has_news(&self) -> bool {
        let enough = if self.is_brief() { self.fitted } else { (self.fitted / 32).min(512) };
        let small = self.fitted < 512 && !self.is_brief();
        self.finished > self.fitted + enough
            || (self.finished > 0 && small && (self.revised || !self.bounds.is_empty()))
    }
}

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
}

pub struct Fitted {
    step: StepId,
    description: Arc<Description>,
    finished: u64,
    judged: Vec<(u64, Lifetime)>,
    ranked: Vec<(Task, Option<Arc<Work>>, Option<u64>)>,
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
        Fitted { step: self.step, finished: self.finished, judged, ranked, description: Arc::new(description) }
    }

    /// How many runs it learns and how many predictions it makes, from which a simulation reckons its cost.
    pub fn size(&self) -> usize {
        self.runs.len() + self.judged.len() + self.ranked.len()
    }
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
        let Step { learner, waiting, .. } = &mut self.steps[id.index()];
        learner.records.drain(..learner.records.len().saturating_sub(REVISED));
        let placed = learner.records.iter().filter(|record| record.place.is_some());
        let judged = placed.map(|record| (record.run.key, record.features.clone())).collect();
        let fresh = learner.finished - learner.ranked;
        let mut ranked = Vec::new();
        if self.jobs.len() <= 600 || (fresh * 16 >= learner.ranked && fresh * 32 >= *waiting as u64) {
            for (&task, job) in self.jobs.iter().filter(|(task, job)| task.step == id && job.phase != Phase::Won) {
                let memory = job.phase == Phase::Waiting && job.demand.memory.is_none();
                ranked.extend(job.features.clone().map(|features| (task, features, memory)));
            }
        }
        FitJob { step: id, description: learner.description.clone(), runs, finished: learner.finished, judged, ranked }
    }

    /// The runs that are new to the description, or whose resource has turned out faster or slower than was thought.
    fn lessons(&mut self, id: StepId) -> Vec<Run> {
        let scale = self.common_slowness(id);
        let Step { learner, standings, .. } = &mut self.steps[id.index()];
        learner.revised = false;
        let mut runs: Vec<Run> = std::mem::take(&mut learner.bounds).into_values().collect();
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
        self.judge_resources(fitted.step, fitted.judged);
        self.measure_paths();
        if !fitted.ranked.is_empty() {
            self.repredict(fitted.step, fitted.ranked);
        }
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

    fn repredict(&mut self, id: StepId, ranked: Vec<(Task, Option<Arc<Work>>, Option<u64>)>) {
        for (task, work, memory) in ranked {
            let Some(job) = self.jobs.get(&task) else { continue };
            let (phase, work) = (job.phase, self.steps[id.index()].learner.choose(work, job.demand.estimate));
            if phase == Phase::Waiting {
                self.dequeue(task);
                let mut job = self.jobs.remove(&task).expect("it was just seen");
                job.work = work;
                if memory.is_some() && job.history.as_ref().is_none_or(|history| history.outgrown.is_none()) {
                    self.reserve(&mut job, memory).expect("a prediction never shuts a task out");
                }
                self.jobs.insert(task, job);
                self.enqueue(task);
            } else {
                self.job(task).work = work;
                self.rewatch(task);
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

    pub(super) fn observe(&mut self, step: StepId, resource: ResourceId, moment: Moment, evidence: Levels) {
        let usual = self.steps[step.index()].usual_seconds;
        self.standing_mut(step, resource).pace.observe(moment, evidence, usual);
        self.take_pace(step, resource);
    }

    fn take_pace(&mut self, step: StepId, resource: ResourceId) {
        if self.rerank(step, resource) {
            self.steps[step.index()].learner.revised = true;
            self.review_resource(resource);
        }
    }

    pub(super) fn observe_running(&mut self, task: Task, attempt: &Live) {
        let job = &self.jobs[&task];
        // Once a task has been tried twice, its attempts share the blame for running long.
        let alone = job.attempts.len() == 1 && job.history.as_ref().is_none_or(|history| history.stopped.is_empty());
        if let Some(work) = job.work.as_ref().filter(|work| alone && attempt.elapsed > f64::from(work.span.low)) {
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
        let seconds = (attempt.elapsed / slowness).min(odds.work(0.3));
        let told = job.bound;
        if job.work.as_ref().is_none_or(|work| seconds > work.median() || told > 0.0)
            && (seconds / told).ln().abs() > 0.3
        {
            let run = Run { key: task.index.into(), features: features.to_vec(), seconds, ..Run::default() };
            self.steps[task.step.index()].learner.bounds.insert(run.key, run);
            self.job(task).bound = seconds;
        }
    }

    pub(super) fn learn_from_win(&mut self, id: AttemptId, attempt: &Attempt, usage: Usage, trace: Trace) {
        let (task, moment) = (attempt.task, attempt.moment(id).expect("an attempt that ended has started"));
        let job = &self.jobs[&task];
        let Step { learner, standings, .. } = &mut self.steps[task.step.index()];
        let slowness = standings[attempt.resource.index()].slowness();
        learner.summary.add(usage.seconds / slowness, &usage);
        if learner.summary.count < 64 || learner.summary.count.is_multiple_of(64) {
            learner.generic = Some(learner.summary.work());
        }
        let Some(features) = job.features.clone() else { return };
        // Brief tasks that were taken in before they were known to be brief are sampled here instead.
        if learner.is_brief() && learner.finished * 32 > learner.summary.count + 1024 && job.bound == 0.0 {
            return;
        }
        let key = task.index.into();
        learner.finished += 1;
        learner.bounds.remove(&key);
        learner.records.push_back(Record {
            run: Run { key, finished: true, usage: Some(usage), trace, ..Run::default() },
            features,
            seconds: usage.seconds,
            place: Some((attempt.resource, moment)),
            teaches: true,
            taught: None,
        });
        if let Some(work) = &job.work {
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
