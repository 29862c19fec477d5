//! How a quantity usually develops over a run, as a share of its final or greatest value.

use crate::facts::{Sample, Usage};

/// The curve is held at this many even steps of a run's time, and at its start.
pub const STEPS: usize = 20;
/// Fewer looks than this do not show a shape.
const FEWEST_SAMPLES: usize = 2;
/// Older runs fade once there are this many.
const MEMORY: f64 = 16.0;

#[derive(Clone, Debug, Default)]
pub struct Curve {
    pub runs: usize,
    means: [f64; STEPS + 1],
    variances: [f64; STEPS + 1],
}

impl Curve {
    /// `share` reads a sample; `last` is the share when the run ended.
    pub fn learn(&mut self, usage: &Usage, samples: &[Sample], share: impl Fn(&Sample) -> f64, last: Option<f64>) {
        let looks = samples.iter().map(|sample| (sample.usage.seconds / usage.seconds, share(sample).clamp(0.0, 1.0)));
        let mut looks: Vec<(f64, f64)> =
            looks.filter(|&(at, share)| 0.0 < at && at < 1.0 && share.is_finite()).collect();
        if looks.len() < FEWEST_SAMPLES {
            return;
        }
        looks.push((1.0, last.unwrap_or(looks[looks.len() - 1].1)));
        looks.insert(0, (0.0, 0.0));
        self.runs += 1;
        let rate = 1.0 / (self.runs as f64).min(MEMORY);
        for (step, (mean, variance)) in self.means.iter_mut().zip(&mut self.variances).enumerate() {
            let at = step as f64 / STEPS as f64;
            let next = looks.partition_point(|look| look.0 < at).clamp(1, looks.len() - 1);
            let ((before, low), (after, high)) = (looks[next - 1], looks[next]);
            let error = low + (high - low) * ((at - before) / (after - before).max(1e-9)).clamp(0.0, 1.0) - *mean;
            *mean += rate * error;
            *variance = (1.0 - rate) * (*variance + rate * error * error);
        }
    }

    /// The mean and deviation at a step. Before any run it is a doubtful straight line.
    pub fn at(&self, step: usize) -> (f64, f64) {
        let mean = if self.runs == 0 { step as f64 / STEPS as f64 } else { self.means[step] };
        (mean, self.variances[step].sqrt().hypot(0.1 / (self.runs + 1) as f64).max(0.02))
    }
}
