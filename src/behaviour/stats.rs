//! The few statistics that the models share.

use std::f64::consts::{SQRT_2, TAU};

/// How many deviations from its mean a normal distribution's 80% interval reaches.
pub const EIGHTY: f64 = 1.281_551_565_5;

pub fn density(distance: f64, deviation: f64) -> f64 {
    (-0.5 * (distance / deviation).powi(2)).exp() / (deviation * TAU.sqrt())
}

/// Student's density with five degrees of freedom: a bell whose tails forgive.
pub fn forgiving_density(distance: f64, deviation: f64) -> f64 {
    0.379_606_69 / (deviation * (1.0 + (distance / deviation).powi(2) / 5.0).powi(3))
}

/// The chance that a standard normal exceeds `z`.
pub fn tail(z: f64) -> f64 {
    0.5 * libm::erfc(z / SQRT_2)
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// Interpolates between neighbours.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    let place = share * values.len().checked_sub(1)? as f64;
    let (_, &mut below, rest) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
    let above = rest.iter().copied().min_by(f64::total_cmp).unwrap_or(below);
    Some(below + (above - below) * place.fract())
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    quantile(values, 0.5)
}

/// A deviation about `centre` that a minority of outliers does not sway.
pub fn scatter(values: impl IntoIterator<Item = f64>, centre: f64) -> f64 {
    1.4826 * median(values.into_iter().map(|value| (value - centre).abs())).unwrap_or(0.0)
}
