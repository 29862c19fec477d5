//! A quantity as a function of the parameters: a robust Gaussian process over a bounded window of observations.

mod axis;
mod calibration;
mod change;
mod kernel;
mod precision;
mod trust;
mod tuning;

use std::sync::Arc;

use super::Feature;
use axis::Axis;
pub use change::Change;
use kernel::Kernel;
use precision::Precision;
use trust::Site;
use tuning::Schedule;

/// What a surface is for.
#[derive(Clone, Copy, Debug)]
pub struct Design {
    /// How many observations it keeps.
    pub capacity: usize,
    /// The deviation by which earlier sweeps as a whole may differ from this one.
    pub staleness: f64,
    /// The kernel is fitted again once the measurements have grown by this share.
    pub growth: f64,
    /// Whether some observations are expected to be many times too high.
    pub stalls: bool,
    /// Whether the latest observations may overrule earlier ones of the same sweep.
    pub follows: bool,
}

#[derive(Clone, Debug)]
pub struct Observation {
    pub key: u64,
    pub point: Arc<[Feature]>,
    /// A logarithm, as a rule.
    pub value: f64,
    /// Otherwise the value is a lower bound.
    pub exact: bool,
    pub doubt: f64,
    pub remembered: bool,
}

/// A normal belief about one more observation.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub mean: f64,
    pub deviation: f64,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub observation: Observation,
    /// What was predicted before it was learned, which no fitting can have flattered.
    foreseen: Option<Estimate>,
    site: Site,
    /// The shift and the doubt that changes have added to the observation.
    moved: (f64, f64),
}

#[derive(Clone, Debug)]
pub struct Surface {
    design: Design,
    /// Oldest first.
    entries: Vec<Entry>,
    axes: Vec<Axis>,
    kernel: Kernel,
    precision: Precision,
    /// The regression is of values less this.
    centre: f64,
    schedule: Schedule,
    /// Whether this sweep has contradicted the remembered observations.
    overruled: bool,
    /// Whether the last suspicion of a change was answered with a new fit.
    has_rethought: bool,
}

impl Entry {
    /// For a measurement that was predicted: the error, and the deviation that it was expected to have.
    pub fn surprise(&self) -> Option<(f64, f64)> {
        let foreseen = self.foreseen.filter(|_| self.observation.exact)?;
        Some((self.observation.value - foreseen.mean, foreseen.deviation.hypot(self.observation.doubt)))
    }

    fn site_given(&self, others: Estimate, stalls: bool) -> Site {
        let Observation { value, exact, doubt, .. } = self.observation;
        let judge = if exact { trust::exact } else { trust::at_least };
        let site = judge(value, others.mean, others.deviation.powi(2) + doubt * doubt, stalls);
        Site { noise: site.noise + doubt * doubt, ..site }
    }
}

impl Surface {
    pub fn new(columns: usize, design: Design) -> Surface {
        Surface {
            design,
            entries: Vec::new(),
            axes: vec![Axis::new([].iter()); columns],
            kernel: Kernel::new(columns),
            precision: Precision::default(),
            centre: 0.0,
            schedule: Schedule::default(),
            overruled: false,
            has_rethought: false,
        }
    }

    pub fn columns(&self) -> usize {
        self.axes.len()
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn find(&self, key: u64) -> Option<usize> {
        self.entries.iter().rposition(|entry| entry.observation.key == key)
    }

    /// Learns one observation, in place of any with its key. `coming` more follow before the next [`Self::settle`].
    pub fn learn(&mut self, observation: Observation, coming: usize) -> Option<Change> {
        if !observation.value.is_finite() {
            return None;
        }
        if let Some(index) = self.find(observation.key) {
            let Entry { observation: known, moved: (shift, doubt), .. } = &mut self.entries[index];
            if known.exact == observation.exact && known.point == observation.point {
                *known = Observation {
                    value: observation.value + *shift,
                    doubt: observation.doubt.hypot(*doubt),
                    ..observation
                };
                self.judge(index, true);
                return None;
            }
            self.remove(index);
        } else if observation.remembered && self.overruled {
            return None;
        } else if self.entries.len() >= self.design.capacity {
            self.remove(self.most_redundant());
        }
        if self.entries.is_empty() {
            self.centre = observation.value;
        }
        let (covariances, variance) = self.covariances(&observation.point, observation.remembered);
        let estimate = self.estimate(&covariances, variance);
        let mut entry = Entry {
            observation,
            foreseen: self.is_informed().then_some(estimate),
            site: Site::default(),
            moved: (0.0, 0.0),
        };
        entry.site = entry.site_given(estimate, self.design.stalls);
        let noise = self.kernel.noise() + entry.site.noise;
        self.precision.push(&covariances, variance, noise, entry.site.value - self.centre);
        for (column, axis) in self.axes.iter_mut().enumerate() {
            axis.push(Feature::at(&entry.observation.point, column));
        }
        self.schedule.count(entry.observation.exact);
        self.entries.push(entry);
        let change = self.follow();
        self.maintain(coming);
        change
    }

    /// Judges each observation again in the light of those that came after it.
    pub fn settle(&mut self) {
        (0..self.entries.len()).for_each(|index| self.judge(index, false));
        self.refresh_if_worn();
    }

    /// None until a value has been measured.
    pub fn predict(&self, point: &[Feature]) -> Option<Estimate> {
        self.is_informed().then(|| {
            let (covariances, variance) = self.covariances(point, false);
            self.estimate(&covariances, variance)
        })
    }

    /// What all the other observations predict for this one.
    pub fn without(&self, index: usize) -> Estimate {
        let (site, variance) = (self.entries[index].site, 1.0 / self.precision.diagonal(index));
        let mean = site.value - self.precision.weights()[index] * variance;
        Estimate { mean, deviation: (variance - site.noise).max(self.kernel.noise()).sqrt() }
    }

    /// Updates an observation's site, unless that would change little and it is not `revised`.
    fn judge(&mut self, index: usize, revised: bool) {
        let others = self.without(index);
        let (old, new) = (self.entries[index].site, self.entries[index].site_given(others, self.design.stalls));
        let pull = |site: Site| others.deviation.powi(2) / (others.deviation.powi(2) + site.noise);
        let shift = |site: Site| pull(site) * (site.value - others.mean) / others.deviation;
        if revised || (pull(new) - pull(old)).abs() > 0.2 || (shift(new) - shift(old)).abs() > 0.5 {
            self.precision.adjust(index, new.noise - old.noise, new.value - old.value);
            self.entries[index].site = new;
            self.schedule.count(false);
        }
    }

    fn is_informed(&self) -> bool {
        self.entries.iter().any(|entry| entry.observation.exact)
    }

    fn estimate(&self, covariances: &[f64], variance: f64) -> Estimate {
        let (mean, explained) = self.precision.explain(covariances);
        Estimate { mean: self.centre + mean, deviation: ((variance - explained).max(0.0) + self.kernel.noise()).sqrt() }
    }

    fn covariances(&self, point: &[Feature], remembered: bool) -> (Vec<f64>, f64) {
        let levels = self.axes.iter().enumerate().map(|(column, axis)| axis.level(Feature::at(point, column)));
        let (mut covariances, mut variance) = self.kernel.covariances(&self.axes, self.entries.len(), levels);
        if remembered {
            self.add_staleness(&mut covariances);
            variance += self.design.staleness.powi(2);
        }
        (covariances, variance)
    }

    /// Remembered observations share an unknown offset, so a few fresh ones outweigh any number of them.
    fn add_staleness(&self, covariances: &mut [f64]) {
        for (covariance, _) in covariances.iter_mut().zip(&self.entries).filter(|pair| pair.1.observation.remembered) {
            *covariance += self.design.staleness.powi(2);
        }
    }

    /// Of the older half, a lower bound or else the observation that the others predict best.
    fn most_redundant(&self) -> usize {
        let worth = |&index: &usize| f64::from(self.entries[index].observation.exact) * self.without(index).deviation;
        (0..self.entries.len() / 2).min_by(|a, b| worth(a).total_cmp(&worth(b))).unwrap_or(0)
    }

    fn remove(&mut self, index: usize) {
        self.precision.remove(index);
        self.entries.remove(index);
        for axis in &mut self.axes {
            axis.observed.remove(index);
        }
    }
}
