//! What has been learned of one step: its description, the runs that may yet be revised, and running figures.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::Recollection;
use super::state::Work;
use crate::behaviour::pace::{Moment, Risks};
use crate::behaviour::{Description, Feature, Run, Signs, Strategy};
use crate::facts::*;
use crate::spec::Descriptions;

/// The most runs of the past that a step starts from; fewer if they are brief, since starting then costs more.
pub const RECALLED: usize = 2000;
const RECALLED_BRIEF: usize = 64;
/// Tasks that take less than this many seconds cost about as much to predict as to run.
const BRIEF: f64 = 0.02;
/// The runs that it takes to rank tasks by their predictions.
const EXPLORED: u64 = 6;
/// The chance of a stall, and of a surprise, before any is seen.
const USUAL_RISK: f64 = 0.04;
/// Only so many overdue tasks count against the predictions. On thousands of slots, slow resources alone make hundreds.
const MOST_OVERDUE: usize = 16;

/// An attempt whose lesson may still be revised.
pub struct Record {
    pub run: Run,
    pub features: Arc<[Feature]>,
    /// As measured, on its resource.
    pub seconds: f64,
    pub place: Option<(ResourceId, Moment)>,
    /// Otherwise it only says something of its resource.
    pub teaches: bool,
    /// The seconds that the description was given for it.
    pub taught: Option<f64>,
}

/// What has been learned of one step.
pub struct Learner {
    pub description: Arc<Description>,
    columns: Vec<String>,
    /// An empty description of another strategy, for the next fit to fill.
    pub successor: Option<Arc<Description>>,
    pub signs: Signs,
    pub records: VecDeque<Record>,
    /// Lower bounds from running attempts, by task.
    pub bounds: BTreeMap<u64, Run>,
    /// Finished runs: all, those that the description knows, and those that it knew when the window was last ranked.
    pub finished: u64,
    pub fitted: u64,
    pub ranked: u64,
    /// Runs were taught with a slowness that has since been revised.
    pub revised: bool,
    pub recalling: bool,
    pub summary: Summary,
    /// For a task that has no prediction of its own.
    pub generic: Option<Arc<Work>>,
    /// What running attempts suggest, while too few have finished.
    pub hunch: Option<Arc<Work>>,
    stragglers: u32,
    stalls: u32,
    pub surprises: u32,
    /// The running tasks that are well past what was first predicted.
    pub overdue: BTreeSet<u32>,
}

fn strategy(descriptions: Descriptions) -> Strategy {
    match descriptions {
        Descriptions::Single => Strategy::Single,
        Descriptions::Multiple => Strategy::Multiple,
        Descriptions::Mutating => Strategy::Mutating,
    }
}

impl Learner {
    pub fn new(
        mut columns: Vec<String>,
        has_widths: bool,
        descriptions: Descriptions,
        mut past: Vec<Recollection>,
    ) -> Learner {
        if has_widths {
            columns.push("cores".into());
            past.iter_mut().for_each(|run| run.features.push(Feature::Number(run.cores.into())));
        }
        let mut learner = Learner {
            description: Arc::new(Description::new(columns.clone(), strategy(descriptions))),
            columns,
            successor: None,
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
            hunch: None,
            stragglers: 0,
            stalls: 0,
            surprises: 0,
            overdue: BTreeSet::new(),
        };
        learner.recall(past);
        learner
    }

    /// The new description learns from the runs that are still held.
    pub fn adopt_strategy(&mut self, descriptions: Descriptions) {
        self.successor = Some(Arc::new(Description::new(self.columns.clone(), strategy(descriptions))));
        self.records.iter_mut().for_each(|record| record.taught = None);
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
    pub fn choose(&self, learned: Option<Arc<Work>>, estimate: Option<f64>) -> Option<Arc<Work>> {
        match estimate {
            Some(seconds) if self.is_exploring() => Some(Work::around(seconds, 0.7)),
            None if self.is_exploring() && self.hunch.is_some() => self.hunch.clone(),
            _ => learned.or_else(|| self.generic.clone()),
        }
    }

    pub fn memory(&self, features: Option<&[Feature]>) -> Option<u64> {
        features.and_then(|features| self.description.memory(features, None)).or(Some(self.summary.largest_peak))
    }

    /// Too few runs are known to rank tasks by.
    pub fn is_exploring(&self) -> bool {
        self.ranked < EXPLORED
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
            stall: rate(self.stalls, USUAL_RISK, self.summary.count),
            // Long points are the last to finish, so those that are still running count, and for more.
            surprise: rate(self.surprises + 2 * self.overdue.len().min(MOST_OVERDUE) as u32, USUAL_RISK, self.finished)
                .max(0.015),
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

    pub fn has_news(&self) -> bool {
        let enough = if self.is_brief() { self.fitted } else { (self.fitted / 32).min(2048) };
        let small = self.fitted < 512 && !self.is_brief();
        self.finished > self.fitted + enough
            || (self.finished > 0 && self.successor.is_some())
            || (self.finished > 0 && small && (self.revised || !self.bounds.is_empty()))
    }
}

/// Running figures over every success, of which the description may see only a sample.
#[derive(Default)]
pub struct Summary {
    pub count: u64,
    pub mean: f64,
    pub log_mean: f64,
    log_variance: f64,
    cpu_share: f64,
    /// Fades, so that one stall is forgotten.
    longest: f64,
    pub largest_peak: u64,
}

impl Summary {
    pub fn add(&mut self, seconds: f64, usage: &Usage) {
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

    pub fn work(&self) -> Arc<Work> {
        Work::around(self.log_mean.exp(), (self.log_variance + 1.0 / self.count as f64).sqrt())
    }
}
