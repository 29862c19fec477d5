//! Peak memory, and the reservations that are expected to waste least of it.

use super::Feature;
use super::stats::median;
use super::surface::{Design, Observation, Surface};

const DESIGN: Design = Design { capacity: 96, growth: 0.3, staleness: 0.02, stalls: false, follows: true };
/// Errors, in deviations, that are thought possible before any has been seen, and their weights in runs.
const IMAGINED: [(f64, f64); 9] =
    [(-1.0, 0.5), (0.0, 0.8), (0.5, 0.6), (1.0, 0.45), (1.5, 0.3), (2.0, 0.15), (3.0, 0.12), (4.5, 0.05), (7.0, 0.03)];
/// Running out wastes the reservation, and the cores and the wait besides, which count as this many more.
const SETBACK: f64 = 8.0;
/// Peaks have a ceiling far more often than a tail: errors count only this much beyond the highest one expected.
const BEYOND_CEILING: f64 = 0.12;
/// The same run does not peak at quite the same byte twice.
const HEADROOM: f64 = 1.005;
/// Each reservation is at least this much larger than one that proved too small.
const LEAST_STEP: f64 = 1.15;

#[derive(Clone, Debug)]
pub struct Memory {
    pub surface: Surface,
    /// Errors in deviations with their weights, ascending.
    errors: Vec<(f64, f64)>,
    /// The logarithm of the highest peak held.
    highest: f64,
    /// The deviation of predictions among the points that have been run.
    usual_deviation: f64,
}

impl Memory {
    pub fn new(columns: usize) -> Memory {
        Memory { surface: Surface::new(columns, DESIGN), errors: Vec::new(), highest: 0.0, usual_deviation: 0.0 }
    }

    pub fn learn(&mut self, observation: Observation, coming: usize) {
        self.surface.learn(observation, coming);
    }

    pub fn settle(&mut self) {
        self.surface.settle();
        let errors = self.surface.errors_left_out(|_| true);
        self.usual_deviation = median(errors.iter().map(|error| error.1)).unwrap_or(0.0);
        self.errors = errors.iter().map(|(error, deviation)| (error / deviation, 1.0)).chain(IMAGINED).collect();
        self.errors.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.highest = self.surface.entries().iter().map(|entry| entry.observation.value).fold(0.0, f64::max);
    }

    /// The first of the series of reservations with the least expected cost, given that `above` is too little.
    pub fn reserve(&self, point: &[Feature], above: Option<u64>) -> Option<u64> {
        let estimate = self.surface.predict(point)?;
        // Far from the points that were run, the peaks seen are no ceiling.
        let novelty = (estimate.deviation - 2.0 * self.usual_deviation).max(0.0);
        let ceiling = self.highest.max(estimate.mean + novelty);
        let peak = |&(error, weight): &(f64, f64)| {
            let value = estimate.mean + error * estimate.deviation;
            (value.min(ceiling + BEYOND_CEILING * (value - ceiling)).exp() * HEADROOM, weight)
        };
        let above = above.unwrap_or(0) as f64;
        let peaks: Vec<(f64, f64)> = self.errors.iter().map(peak).filter(|&(peak, _)| peak > above).collect();
        let first = first_rung(&peaks, estimate.mean.exp()).unwrap_or(2.0 * above);
        Some(first.max(LEAST_STEP * above).ceil() as u64)
    }
}

/// Works down from the largest of the possible peaks, finding the cheapest series that serves those from each one up.
/// A setback costs no less for a reservation below the `typical` peak.
fn first_rung(peaks: &[(f64, f64)], typical: f64) -> Option<f64> {
    let mut costs = vec![0.0; peaks.len() + 1];
    let (mut weight, mut first) = (0.0, None);
    for lowest in (0..peaks.len()).rev() {
        weight += peaks[lowest].1;
        let mut overflowing = weight;
        costs[lowest] = f64::INFINITY;
        for (rung, &(size, own_weight)) in peaks.iter().enumerate().skip(lowest) {
            overflowing -= own_weight;
            let cost = size * weight + SETBACK * size.max(typical) * overflowing + costs[rung + 1];
            if cost < costs[lowest] {
                (costs[lowest], first) = (cost, Some(size));
            }
        }
    }
    first
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_giant_waits_for_the_second_try_but_a_near_one_does_not() {
        assert_eq!(first_rung(&[(1.0, 99.0), (50.0, 1.0)], 1.0), Some(1.0));
        assert_eq!(first_rung(&[(1.0, 99.0), (1.05, 1.0)], 1.0), Some(1.05));
    }
}
