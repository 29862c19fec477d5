//! All that has been learned about one step.

use serde::Serialize;

use super::stats::{EIGHTY, quantile};
use super::surface::{Design, Estimate, Observation, Surface};
use super::{Feature, Lifetime};
use crate::facts::{Sample, Trace, Usage};

/// How a description takes in a run that is unlike those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// One member, widened until it covers every run.
    Single,
    /// A new member whenever a run fits none.
    Multiple,
    /// A few members that move, split, merge and retire.
    #[default]
    Mutating,
}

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

/// How far along a running attempt is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// Of its whole run time, from 0 to 1.
    pub share: f64,
    /// The deviation of `share`.
    pub doubt: f64,
}

/// What a healthy attempt is seen to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Signs {
    pub computes: bool,
    pub reads: bool,
    pub writes: bool,
    pub prints: bool,
    /// The longest that it normally does none of these, in seconds; None until that has been watched.
    pub longest_silence: Option<f64>,
}

/// A description as a person reads it.
#[derive(Clone, Debug, Serialize)]
pub struct Portrait {
    strategy: Strategy,
    parameters: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Description {
    columns: Vec<String>,
    strategy: Strategy,
    time: Surface,
    memory: Surface,
    widening: f64,
}

impl Description {
    pub fn new(columns: Vec<String>, strategy: Strategy) -> Description {
        let time = Surface::new(columns.len(), Design { capacity: 256, staleness: 0.15 });
        let memory = Surface::new(columns.len(), Design { capacity: 64, staleness: 0.02 });
        Description { columns, strategy, time, memory, widening: 1.0 }
    }

    pub fn learn(&mut self, runs: &[Run]) {
        let runs = &runs[runs.len().saturating_sub(256)..];
        for (coming, run) in (0..runs.len()).rev().zip(runs) {
            let Run { key, finished: exact, doubt, remembered, .. } = *run;
            let (point, value) = (run.features.as_slice().into(), run.seconds.max(1e-4).ln());
            let observation = Observation { key, point, value, exact, doubt, remembered };
            if let Some(usage) = run.usage.filter(|usage| exact && usage.peak_memory > 0) {
                let value = (usage.peak_memory as f64).ln();
                self.memory.learn(Observation { value, doubt: 0.0, ..observation.clone() }, coming);
            }
            self.time.learn(observation, coming);
        }
        self.time.settle();
        self.memory.settle();
        let measured = self.time.entries().iter().rev().filter(|entry| entry.observation.exact).take(100);
        let errors = measured.filter_map(|e| e.foreseen.map(|f| (e.observation.value - f.mean).abs() / f.deviation));
        self.widening = quantile(errors.chain([0.5, 1.0, 1.0, 1.5, 2.0]), 0.8).map_or(1.0, |error| error / EIGHTY);
    }

    /// None when nothing is known.
    pub fn time(&self, point: &[Feature]) -> Option<Lifetime> {
        self.time.predict(point).map(|estimate| self.lifetime(estimate))
    }

    /// What the other runs predict for the one with this key, if it is still held.
    pub fn time_without(&self, key: u64) -> Option<Lifetime> {
        let index = self.time.find(key)?;
        let informed = self.time.entries().iter().any(|entry| entry.observation.exact && entry.observation.key != key);
        informed.then(|| self.lifetime(self.time.without(index)))
    }

    /// The whole run time of a running attempt, not conditioned on how long it has run.
    pub fn time_of_running(&self, point: &[Feature], _sample: &Sample) -> Option<Lifetime> {
        self.time(point)
    }

    pub fn progress(&self, _point: &[Feature], sample: &Sample) -> Option<Progress> {
        sample.progress.map(|share| Progress { share: share.into(), doubt: 0.03 })
    }

    pub fn signs(&self) -> Signs {
        Signs::default()
    }

    /// The bytes to reserve; `above` is an amount that has proved too little.
    pub fn memory(&self, point: &[Feature], above: Option<u64>) -> Option<u64> {
        let Estimate { mean, deviation } = self.memory.predict(point)?;
        Some(((mean + EIGHTY * deviation).exp() as u64).max(above.unwrap_or(0).saturating_mul(2)))
    }

    pub fn portrait(&self) -> Portrait {
        Portrait { strategy: self.strategy, parameters: self.columns.clone() }
    }

    fn lifetime(&self, Estimate { mean, deviation }: Estimate) -> Lifetime {
        let deviation = deviation * self.widening;
        Lifetime::new([(0.9, mean, 0.9 * deviation), (0.1, mean, 2.2 * deviation)])
    }
}
