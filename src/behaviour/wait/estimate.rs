//! How far to believe the batch system's own estimate of a start.
//!
//! It assumes that every job runs to its limit and that none arrives, so it is often far off, by a factor that is
//! typical of the site.

use std::collections::VecDeque;

use super::mixture::{level, seconds};
use crate::behaviour::stats::median;
use crate::facts::Wait;

const MOST_TRIALS: usize = 128;
/// What is assumed at first counts as this many trials.
const PRIOR_TRIALS: f64 = 4.0;
const PRIOR_WEIGHT: f64 = 0.7;

/// Levels of the time that a job had still to wait.
#[derive(Clone, Copy, Debug)]
struct Trial {
    ours: f64,
    theirs: f64,
    real: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Belief {
    trials: VecDeque<Trial>,
}

impl Belief {
    /// All in seconds.
    pub fn learn(&mut self, ours: f64, theirs: f64, real: f64) {
        if self.trials.len() == MOST_TRIALS {
            self.trials.pop_front();
        }
        let [ours, theirs, real] = [ours, theirs, real].map(|seconds| f64::from(level(seconds)));
        self.trials.push_back(Trial { ours, theirs, real });
    }

    /// The median moves toward the estimate by the weight that would have served best. The bound is never lowered by it.
    pub fn blend(&self, ours: Wait, estimate: f64) -> Wait {
        let trials = || self.trials.iter();
        let evidence = self.trials.len() as f64 / (self.trials.len() as f64 + PRIOR_TRIALS);
        let bias = evidence * median(trials().map(|trial| trial.real - trial.theirs)).unwrap_or(0.0);
        let mix = |weight: f64, ours: f64, theirs: f64| ours + weight * (theirs + bias - ours);
        let error = |weight| trials().map(|one| (mix(weight, one.ours, one.theirs) - one.real).abs()).sum::<f64>();
        let errors = (0..=10).map(|tenths| f64::from(tenths) / 10.0).map(|weight| (error(weight), weight));
        let best = errors.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0.0, |(_, weight)| weight);
        let weight = PRIOR_WEIGHT + evidence * (best - PRIOR_WEIGHT);
        let median = seconds(mix(weight, level(ours.median).into(), level(estimate).into()) as f32);
        Wait { median, bound: ours.bound.max(2.0 * median).max(if weight > 0.3 { estimate } else { 0.0 }) }
    }
}
