//! All that has been learned about one step.

use super::activity::Activity;
use super::files::Files;
use super::members::Members;
use super::memory::Memory;
use super::surface::{Design, Observation, Surface};
use super::{Feature, Lifetime, Progress, Signs, Strategy};
use crate::facts::{Sample, Trace, Usage};

const CAPACITY: usize = 256;
/// Every run is learned until there have been this many. Then short ones are skipped more and more often.
const THINNING: u64 = 1024;
const MOST_SKIPPED: u64 = 256;
/// The run time that pays for learning one run.
const WORTHWHILE_SECONDS: f64 = 1.0;
/// Run times outside these are taken to be these.
const SECONDS: (f64, f64) = (1e-12, 1e18);

/// What one attempt showed.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// A run replaces an earlier one with its key.
    pub key: u64,
    pub features: Vec<Feature>,
    /// On a resource of slowness 1.
    pub seconds: f64,
    /// Otherwise `seconds` and the peak memory are lower bounds.
    pub finished: bool,
    /// An extra deviation of log seconds.
    pub doubt: f64,
    /// From an earlier sweep, and so soon dropped if contradicted.
    pub remembered: bool,
    pub usage: Option<Usage>,
    pub trace: Trace,
}

/// Its size, and the time that any call takes, are bounded however many runs it has seen.
#[derive(Clone, Debug)]
pub struct Description {
    pub(super) columns: Vec<String>,
    pub(super) time: Surface,
    pub(super) members: Members,
    pub(super) memory: Memory,
    pub(super) activity: Activity,
    pub(super) files: Files,
    /// Finished runs, learned or skipped.
    pub(super) seen: u64,
    /// A run is learned when this reaches one.
    credit: f64,
}

impl Description {
    pub fn new(columns: Vec<String>, strategy: Strategy) -> Description {
        let follows = strategy == Strategy::Mutating;
        let design = Design { capacity: CAPACITY, growth: 0.3, staleness: 0.15, stalls: true, follows };
        Description {
            time: Surface::new(columns.len(), design),
            members: Members::new(strategy),
            memory: Memory::new(columns.len()),
            activity: Activity::new(columns.len()),
            files: Files::default(),
            columns,
            seen: 0,
            credit: 0.0,
        }
    }

    /// Learns from runs, oldest first. Of a very large batch, an even selection is learned.
    pub fn learn(&mut self, runs: &[Run]) {
        let mut admitted: Vec<&Run> = runs.iter().filter(|run| self.admits(run)).collect();
        if admitted.len() > 2 * CAPACITY {
            admitted = (1..=2 * CAPACITY).map(|nth| admitted[nth * admitted.len() / (2 * CAPACITY) - 1]).collect();
        }
        if admitted.is_empty() {
            return;
        }
        for (coming, run) in (0..admitted.len()).rev().zip(admitted) {
            self.learn_one(run, coming);
        }
        self.time.settle();
        self.memory.settle();
        self.activity.settle();
        self.members.regroup(&self.time);
    }

    /// The run time at a point when nothing goes wrong. None until a run has finished.
    pub fn time(&self, point: &[Feature]) -> Option<Lifetime> {
        Some(self.members.lifetime(point, self.time.predict(point)?, None))
    }

    /// What the other runs predict for the one with this key, if it is still held.
    pub fn time_without(&self, key: u64) -> Option<Lifetime> {
        let (index, entries) = (self.time.find(key)?, self.time.entries());
        let informed = entries.iter().any(|entry| entry.observation.exact && entry.observation.key != key);
        informed.then(|| self.members.lifetime(&entries[index].observation.point, self.time.without(index), None))
    }

    /// The whole run time of a running attempt, by the members that it resembles. How long it has run is not used.
    pub fn time_of_running(&self, point: &[Feature], sample: &Sample) -> Option<Lifetime> {
        Some(self.members.lifetime(point, self.time.predict(point)?, Some(&sample.usage)))
    }

    /// None when nothing that the attempt has done tells how far it is.
    pub fn progress(&self, point: &[Feature], sample: &Sample) -> Option<Progress> {
        self.activity.progress(point, sample, || Some(self.time_of_running(point, sample)?.log_moments()))
    }

    pub fn signs(&self) -> Signs {
        self.activity.signs()
    }

    /// The bytes to reserve; `above` is an amount that has proved too little. None until a peak has been measured.
    pub fn memory(&self, point: &[Feature], above: Option<u64>) -> Option<u64> {
        self.memory.reserve(point, above)
    }

    fn admits(&mut self, run: &Run) -> bool {
        let held = self.time.find(run.key).map(|index| self.time.entries()[index].observation.exact);
        self.seen += u64::from(run.finished && held != Some(true));
        if held.is_some() {
            return true;
        }
        let skipped = (self.seen / THINNING).saturating_pow(2).min(MOST_SKIPPED);
        self.credit += 1.0 / (skipped + 1) as f64 + (run.seconds / WORTHWHILE_SECONDS).max(0.0);
        let admitted = self.credit >= 1.0;
        self.credit = if admitted { 0.0 } else { self.credit };
        admitted
    }

    fn learn_one(&mut self, run: &Run, coming: usize) {
        let Run { key, finished: exact, remembered, .. } = *run;
        let is_news = self.time.find(key).is_none_or(|index| !self.time.entries()[index].observation.exact);
        let base =
            Observation { key, point: run.features.as_slice().into(), value: 0.0, exact, doubt: 0.0, remembered };
        if run.seconds > 0.0 {
            if exact && is_news {
                self.members.admit(key, run.usage.as_ref());
            }
            let (value, doubt) = (run.seconds.clamp(SECONDS.0, SECONDS.1).ln(), run.doubt.abs().min(10.0));
            if let Some(change) = self.time.learn(Observation { value, doubt, ..base.clone() }, coming) {
                self.members.follow(change);
            }
        }
        // A run that comes again has only had its resource's speed revised.
        let Some(usage) = run.usage.as_ref().filter(|_| is_news) else { return };
        if usage.peak_memory > 0 {
            self.memory.learn(Observation { value: (usage.peak_memory as f64).ln(), ..base.clone() }, coming);
        }
        if exact && usage.seconds > 0.0 {
            self.activity.learn(&base, usage, &run.trace.samples, coming);
            self.files.learn(&base, &run.trace.files, &self.columns);
        }
    }
}
