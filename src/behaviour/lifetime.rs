//! A distribution of run time.

use smallvec::SmallVec;

use super::stats::{density, tail};
use crate::facts::Span;

/// A small mixture of normal distributions over the logarithm of seconds.
#[derive(Clone, Debug, PartialEq)]
pub struct Lifetime {
    components: SmallVec<[(f64, f64, f64); 4]>,
}

impl Lifetime {
    /// From at least one (weight, mean, deviation). The weights are scaled to add up to one.
    pub fn new(components: impl IntoIterator<Item = (f64, f64, f64)>) -> Lifetime {
        let mut components: SmallVec<[_; 4]> = components.into_iter().collect();
        let total: f64 = components.iter().map(|component| component.0.max(f64::MIN_POSITIVE)).sum();
        for (weight, _, deviation) in &mut components {
            *weight = weight.max(f64::MIN_POSITIVE) / total;
            *deviation = deviation.max(1e-6);
        }
        Lifetime { components }
    }

    /// Each is (weight, mean, deviation), over log seconds.
    pub fn components(&self) -> &[(f64, f64, f64)] {
        &self.components
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    /// In seconds. Deviations count up to 1.5 only: past that, a log-normal's mean is set by times that never occur.
    pub fn mean(&self) -> f64 {
        let part =
            |&(weight, mean, deviation): &(f64, f64, f64)| weight * (mean + deviation.min(1.5).powi(2) / 2.0).exp();
        self.components.iter().map(part).sum()
    }

    /// The seconds within which this share of runs end.
    pub fn quantile(&self, share: f64) -> f64 {
        let (mut low, mut high, mut at) = (f64::INFINITY, f64::NEG_INFINITY, 0.0);
        for &(weight, mean, deviation) in &self.components {
            low = low.min(mean - 8.0 * deviation);
            high = high.max(mean + 8.0 * deviation);
            at += weight * mean;
        }
        // Newton's method, bisecting whenever it would leave the bracket.
        for _ in 0..60 {
            let excess = 1.0 - self.beyond(at) - share;
            if excess.abs() < 1e-9 {
                break;
            }
            *(if excess > 0.0 { &mut high } else { &mut low }) = at;
            let slope: f64 = self.components.iter().map(|&(weight, mean, sd)| weight * density(at - mean, sd)).sum();
            let next = at - excess / slope;
            at = if low < next && next < high { next } else { low.midpoint(high) };
        }
        at.exp()
    }

    /// The chance of running for longer than this.
    pub fn survival(&self, seconds: f64) -> f64 {
        if seconds > 0.0 { self.beyond(seconds.ln()) } else { 1.0 }
    }

    /// The same distribution on a resource this many times slower.
    pub fn scaled(&self, factor: f64) -> Lifetime {
        let shift = factor.ln();
        Lifetime { components: self.components.iter().map(|&(weight, mean, sd)| (weight, mean + shift, sd)).collect() }
    }

    /// The median and the 80% interval.
    pub fn span(&self) -> Span {
        Span { low: self.quantile(0.1) as f32, median: self.median() as f32, high: self.quantile(0.9) as f32 }
    }

    /// The mean and deviation of log seconds.
    pub(super) fn log_moments(&self) -> (f64, f64) {
        let centre: f64 = self.components.iter().map(|&(weight, mean, _)| weight * mean).sum();
        let parts = self.components.iter().map(|&(weight, mean, sd)| weight * (sd * sd + (mean - centre).powi(2)));
        (centre, parts.sum::<f64>().sqrt())
    }

    fn beyond(&self, log_seconds: f64) -> f64 {
        self.components.iter().map(|&(weight, mean, deviation)| weight * tail((log_seconds - mean) / deviation)).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_invert_survival_even_between_far_apart_components() {
        let lifetime = Lifetime::new([(3.0, 0.0, 0.01), (1.0, 9.0, 0.5)]);
        for share in [0.01, 0.5, 0.74, 0.76, 0.999] {
            assert!((lifetime.survival(lifetime.quantile(share)) - (1.0 - share)).abs() < 1e-6, "{share}");
        }
    }

    #[test]
    fn scaling_multiplies_every_time() {
        let lifetime = Lifetime::new([(1.0, 2f64.ln(), 0.3)]);
        assert!((lifetime.scaled(5.0).median() - 10.0).abs() < 1e-6);
        assert!((lifetime.scaled(5.0).mean() / lifetime.mean() - 5.0).abs() < 1e-9);
    }
}
