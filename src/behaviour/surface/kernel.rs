//! How alike two points are expected to behave, and how that belief should change to fit the evidence.
//!
//! The covariance is a sum: for each column a trend and an effect of its own, and products over all columns for their
//! interactions. Sweeps repeat few values, so all that is dear is worked out once for each pair of distinct values.

use super::axis::{Axis, Level};
use super::precision::Precision;

const PRODUCTS: usize = 2;
/// The variance of the overall level.
const LEVEL: f64 = 1.0;
/// Keeps the covariance matrix invertible.
const LEAST_NOISE: f64 = 1e-5;

/// Settings are held as logarithms or log-odds: these shared ones first, then a group for each column.
const NOISE: usize = 0;
const AMPLITUDE: usize = 1;
const SHARED: usize = AMPLITUDE + PRODUCTS;
const TREND: usize = 0;
const EFFECT: usize = 1;
const LENGTH: usize = 2;
const ROUGHNESS: usize = 3;
const RELEVANCE: usize = 4;
const GROUP: usize = RELEVANCE + PRODUCTS;

/// The mean and deviation of each setting before any evidence.
const SHARED_PRIORS: [(f64, f64); SHARED] = [(-5.0, 2.0), (-1.5, 1.5), (-3.5, 1.5)];
const GROUP_PRIORS: [(f64, f64); GROUP] = [(-3.0, 2.0), (-3.5, 2.0), (0.0, 1.2), (-1.0, 2.0), (-1.5, 2.0), (-0.5, 2.0)];

#[derive(Clone, Debug)]
pub struct Kernel {
    pub settings: Vec<f64>,
}

/// One column's settings in natural units.
struct Column {
    trend: f64,
    effect: f64,
    length: f64,
    /// From 0 for a smooth effect to 1 for a jagged one.
    roughness: f64,
    relevance: [f64; PRODUCTS],
}

/// A covariance in the making, or one column's part in it.
#[derive(Clone, Copy, Default)]
struct Terms {
    sum: f64,
    products: [f64; PRODUCTS],
}

/// The covariances of all pairs of observations, as a lower triangle.
pub struct Gram(Vec<Vec<Terms>>);

impl Terms {
    fn include(&mut self, part: &Terms) {
        self.sum += part.sum;
        for (product, factor) in self.products.iter_mut().zip(part.products) {
            *product *= factor;
        }
    }

    fn total(&self) -> f64 {
        self.sum + self.products.iter().sum::<f64>()
    }
}

impl Column {
    /// A blend of two Matérn correlations for numbers and equality for the rest, with its derivatives by the settings of
    /// length and roughness.
    fn likeness(&self, a: &Level, b: &Level) -> (f64, f64, f64) {
        let Some((a, b)) = a.place.zip(b.place) else { return (f64::from(a.feature == b.feature), 0.0, 0.0) };
        let distance = (a - b).abs() / self.length;
        let decay = (-distance).exp();
        let smooth = (1.0 - self.roughness) * distance;
        ((1.0 + smooth) * decay, (smooth + self.roughness) * distance * decay, -self.roughness * smooth * decay)
    }

    fn trend(&self, a: &Level, b: &Level) -> f64 {
        self.trend * a.place.unwrap_or(0.0) * b.place.unwrap_or(0.0)
    }

    fn terms(&self, a: &Level, b: &Level) -> Terms {
        let (likeness, ..) = self.likeness(a, b);
        let products = self.relevance.map(|relevance| 1.0 - relevance * (1.0 - likeness));
        Terms { sum: self.trend(a, b) + self.effect * likeness, products }
    }
}

impl Gram {
    /// With the observations before this one, and last with itself.
    pub fn row(&self, index: usize) -> impl Iterator<Item = f64> {
        self.0[index].iter().map(Terms::total)
    }
}

impl Kernel {
    pub fn new(columns: usize) -> Kernel {
        Kernel { settings: (0..SHARED + columns * GROUP).map(|index| prior(index).0).collect() }
    }

    pub fn noise(&self) -> f64 {
        self.settings[NOISE].exp() + LEAST_NOISE
    }

    /// A point's covariances with the `count` observations on the axes, and its own variance.
    pub fn covariances(&self, axes: &[Axis], count: usize, point: impl Iterator<Item = Level>) -> (Vec<f64>, f64) {
        let mut own = self.blank();
        let mut row = vec![own; count];
        let mut parts = Vec::new();
        for (index, (axis, level)) in axes.iter().zip(point).enumerate() {
            let column = self.column(index);
            own.include(&column.terms(&level, &level));
            parts.clear();
            parts.extend(axis.levels.iter().map(|other| column.terms(&level, other)));
            row.iter_mut().zip(&axis.observed).for_each(|(terms, &other)| terms.include(&parts[other]));
        }
        (row.iter().map(Terms::total).collect(), own.total())
    }

    pub fn gram(&self, axes: &[Axis], count: usize) -> Gram {
        let blank = self.blank();
        let mut rows: Vec<_> = (1..=count).map(|length| vec![blank; length]).collect();
        for (index, axis) in axes.iter().enumerate() {
            let column = self.column(index);
            // Levels are numbered as they first occur, so a row never needs those first seen after it.
            let mut parts = vec![Vec::new(); axis.levels.len()];
            let mut seen = 0;
            for (row, &own) in rows.iter_mut().zip(&axis.observed) {
                seen = seen.max(own + 1);
                let parts = &mut parts[own];
                parts.extend(axis.levels[parts.len()..seen].iter().map(|other| column.terms(&axis.levels[own], other)));
                row.iter_mut().zip(&axis.observed).for_each(|(terms, &other)| terms.include(&parts[other]));
            }
        }
        Gram(rows)
    }

    /// The gradient of the settings' log posterior, given the inverse of this very `gram` with its noise.
    pub fn gradient(&self, axes: &[Axis], Gram(mut pulls): Gram, precision: &Precision) -> Vec<f64> {
        let from_prior = |(index, setting): (usize, &f64)| (prior(index).0 - setting) / prior(index).1.powi(2);
        let mut gradient: Vec<f64> = self.settings.iter().enumerate().map(from_prior).collect();
        let weights = precision.weights();
        // A pair's pull is the derivative of the log likelihood by its covariance.
        for (index, row) in pulls.iter_mut().enumerate() {
            for (other, (terms, cell)) in row.iter_mut().zip(precision.row(index)).enumerate() {
                let pull = (weights[index] * weights[other] - cell) * if other == index { 0.5 } else { 1.0 };
                *terms = Terms { sum: pull, products: terms.products.map(|product| product * pull) };
                gradient[AMPLITUDE..SHARED].iter_mut().zip(terms.products).for_each(|(slope, pull)| *slope += pull);
            }
            gradient[NOISE] += row[index].sum * self.settings[NOISE].exp();
        }
        for (index, (axis, slopes)) in axes.iter().zip(gradient[SHARED..].chunks_mut(GROUP)).enumerate() {
            let column = self.column(index);
            for (a, pulls) in axis.levels.iter().zip(by_levels(axis, &pulls)) {
                for (b, pull) in axis.levels.iter().zip(pulls) {
                    let (likeness, stretch, roughen) = column.likeness(a, b);
                    slopes[TREND] += pull.sum * column.trend(a, b);
                    slopes[EFFECT] += pull.sum * column.effect * likeness;
                    slopes[LENGTH] += pull.sum * column.effect * stretch;
                    slopes[ROUGHNESS] += pull.sum * column.effect * roughen;
                    for (product, relevance) in column.relevance.into_iter().enumerate() {
                        let pull = pull.products[product] * relevance / (1.0 - relevance * (1.0 - likeness));
                        slopes[LENGTH] += pull * stretch;
                        slopes[ROUGHNESS] += pull * roughen;
                        slopes[RELEVANCE + product] -= pull * (1.0 - relevance) * (1.0 - likeness);
                    }
                }
            }
        }
        gradient
    }

    fn blank(&self) -> Terms {
        Terms { sum: LEVEL, products: std::array::from_fn(|product| self.settings[AMPLITUDE + product].exp()) }
    }

    fn column(&self, index: usize) -> Column {
        let group = &self.settings[SHARED + index * GROUP..];
        Column {
            trend: group[TREND].exp(),
            effect: group[EFFECT].exp(),
            length: group[LENGTH].exp(),
            roughness: share(group[ROUGHNESS]),
            relevance: std::array::from_fn(|product| share(group[RELEVANCE + product])),
        }
    }
}

/// Adds up the pulls of all pairs of observations that have the same pair of levels.
fn by_levels(axis: &Axis, pulls: &[Vec<Terms>]) -> Vec<Vec<Terms>> {
    let mut totals = vec![Vec::new(); axis.levels.len()];
    let mut seen = 0;
    for (row, &own) in pulls.iter().zip(&axis.observed) {
        seen = seen.max(own + 1);
        let totals = &mut totals[own];
        totals.resize(seen, Terms::default());
        for (pull, &other) in row.iter().zip(&axis.observed) {
            let total = &mut totals[other];
            total.sum += pull.sum;
            total.products.iter_mut().zip(pull.products).for_each(|(total, pull)| *total += pull);
        }
    }
    totals
}

fn share(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

fn prior(index: usize) -> (f64, f64) {
    index.checked_sub(SHARED).map_or_else(|| SHARED_PRIORS[index], |index| GROUP_PRIORS[index % GROUP])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::behaviour::Feature;

    #[test]
    fn the_gradient_matches_finite_differences() {
        let columns =
            [["1", "2", "8", "2", "none", "1"], ["a", "b", "a", "c", "b", "b"]].map(|texts| texts.map(Feature::of));
        let axes = columns.each_ref().map(|features| Axis::new(features.iter()));
        let values = [0.3, -0.2, 1.4, 0.1, -0.9, 0.0];
        let fit = |kernel: &Kernel| {
            let (gram, mut precision) = (kernel.gram(&axes, values.len()), Precision::default());
            let priors = kernel.settings.iter().enumerate().map(|(index, x)| (x - prior(index).0) / prior(index).1);
            let mut posterior = -0.5 * priors.map(|z| z * z).sum::<f64>();
            for (index, &value) in values.iter().enumerate() {
                let row: Vec<f64> = gram.row(index).collect();
                precision.push(&row[..index], row[index], kernel.noise(), value);
                let (weight, diagonal) = (precision.weights()[index], precision.diagonal(index));
                posterior += 0.5 * (diagonal.ln() - weight * weight / diagonal);
            }
            (posterior, kernel.gradient(&axes, gram, &precision))
        };
        let mut kernel = Kernel::new(2);
        kernel.settings.iter_mut().enumerate().for_each(|(index, setting)| *setting += (index as f64).sin());
        let (posterior, gradient) = fit(&kernel);
        for (index, slope) in gradient.into_iter().enumerate() {
            let mut nudged = kernel.clone();
            nudged.settings[index] += 1e-6;
            assert!(((fit(&nudged).0 - posterior) / 1e-6 - slope).abs() < 1e-3, "setting {index}");
        }
    }
}
