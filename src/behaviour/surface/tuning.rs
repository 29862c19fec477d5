//! The dear part of learning, done at growing intervals: laying out the axes and fitting the kernel's settings.

use super::Surface;
use super::axis::Axis;
use super::kernel::{Gram, Kernel};
use super::precision::Precision;
use crate::behaviour::Feature;
use crate::behaviour::stats::median;

/// A change of the surface is worth this many measurements toward the next fit.
const STREAK: usize = 8;
/// However many measurements there are, the kernel is fitted again after this many windows full.
const LONGEST_INTERVAL: usize = 8;
/// Beyond this, a setting changes nothing but the rounding errors.
const SETTING_LIMITS: (f64, f64) = (-14.0, 5.0);

#[derive(Clone, Debug, Default)]
pub struct Schedule {
    measured: usize,
    measured_when_tuned: usize,
    /// Updates of the inverse since it was built; each adds rounding error.
    edits: usize,
}

impl Schedule {
    pub fn count(&mut self, measurement: bool) {
        self.measured += usize::from(measurement);
        self.edits += 1;
    }
}

impl Surface {
    pub(super) fn maintain(&mut self, coming: usize) {
        let Schedule { measured, measured_when_tuned, .. } = self.schedule;
        // In the midst of a large batch nobody is waiting for the result.
        let growth = self.design.growth * if coming > measured / 2 { 4.0 } else { 1.0 };
        let interval = (measured_when_tuned as f64 * growth) as usize;
        if measured - measured_when_tuned >= interval.clamp(1, LONGEST_INTERVAL * self.design.capacity) {
            self.tune();
        }
        self.refresh_if_worn();
    }

    pub(super) fn refresh_if_worn(&mut self) {
        if self.schedule.edits > 2 * self.design.capacity {
            self.lay_out();
            self.invert();
        }
    }

    /// After the observations have been rewritten: the next fit comes as soon as it would for so few.
    pub(super) fn start_over(&mut self) {
        let trusted = self.entries.iter().filter(|entry| entry.observation.doubt < 0.3).count();
        let since = self.schedule.measured - self.schedule.measured_when_tuned;
        self.schedule.measured_when_tuned = self.schedule.measured_when_tuned.min(trusted.max(self.entries.len() / 4));
        self.schedule.measured = self.schedule.measured_when_tuned + since + STREAK;
        self.lay_out();
        self.invert();
    }

    /// A kernel that takes a whole group of runs for accidents never hears of them, so it is fitted anew.
    pub(super) fn think_again(&mut self) {
        self.kernel = Kernel::new(self.axes.len());
        self.entries.iter_mut().for_each(|entry| entry.foreseen = None);
        self.tune();
        self.tune();
    }

    /// Climbs the posterior by resilient propagation, which needs only the gradient's signs and so is not upset when
    /// the observations are judged again between its steps.
    fn tune(&mut self) {
        self.schedule.measured_when_tuned = self.schedule.measured;
        self.lay_out();
        let rounds = match self.entries.len() {
            0..3 => 0,
            3..100 => 12,
            _ => 8,
        };
        let mut strides = vec![0.4_f64; self.kernel.settings.len()];
        let mut previous = vec![0.0; strides.len()];
        for _ in 0..rounds {
            let gram = self.invert();
            let gradient = self.kernel.gradient(&self.axes, gram, &self.precision);
            for index in 0..self.entries.len() {
                self.entries[index].site = self.entries[index].site_given(self.without(index), self.design.stalls);
            }
            for (index, slope) in gradient.into_iter().enumerate() {
                let turned = slope * previous[index] < 0.0;
                strides[index] = (strides[index] * if turned { 0.5 } else { 1.2 }).min(1.0);
                previous[index] = slope;
                if slope.abs() > 0.02 {
                    let setting = &mut self.kernel.settings[index];
                    *setting = (*setting + strides[index].copysign(slope)).clamp(SETTING_LIMITS.0, SETTING_LIMITS.1);
                }
            }
        }
        self.invert();
    }

    fn lay_out(&mut self) {
        let observations = self.entries.iter().map(|entry| &entry.observation);
        for (column, axis) in self.axes.iter_mut().enumerate() {
            *axis = Axis::new(observations.clone().map(|observation| Feature::at(&observation.point, column)));
        }
        self.centre = median(observations.filter(|seen| seen.exact).map(|seen| seen.value)).unwrap_or(self.centre);
    }

    fn invert(&mut self) -> Gram {
        let gram = self.kernel.gram(&self.axes, self.entries.len());
        let mut precision = Precision::default();
        let mut row = Vec::new();
        for (index, entry) in self.entries.iter().enumerate() {
            row.clear();
            row.extend(gram.row(index));
            if entry.observation.remembered {
                self.add_staleness(&mut row);
            }
            let noise = self.kernel.noise() + entry.site.noise;
            precision.push(&row[..index], row[index], noise, entry.site.value - self.centre);
        }
        self.precision = precision;
        self.schedule.edits = 0;
        gram
    }
}
