//! How far to believe one observation, given what all the others say of its point.
//!
//! Outliers and lower bounds both become ordinary observations with more noise, so the regression stays Gaussian.

use crate::behaviour::stats::{density, forgiving_density, tail};

/// A run that stalls takes about 13 times as long: (chance, mean, deviation) of the excess in its logarithm.
const STALL: (f64, f64, f64) = (0.05, 2.6, 0.6);
/// Anything else that has nothing to do with the point.
const ACCIDENT: (f64, f64, f64) = (0.002, 0.0, 3.0);
/// Errors beyond this many deviations lose weight.
const ORDINARY: f64 = 3.0;
const MOST_NOISE: f64 = 400.0;

/// What the regression is told in place of an observation.
#[derive(Clone, Copy, Debug, Default)]
pub struct Site {
    pub value: f64,
    /// Beyond the noise that all observations share.
    pub noise: f64,
}

/// The density of a run that lies this far above its prediction for no reason in its parameters.
pub fn stray_density(excess: f64, variance: f64, stalls: bool) -> f64 {
    let part = |(chance, mean, sd): (f64, f64, f64)| chance * density(excess - mean, (variance + sd * sd).sqrt());
    f64::from(stalls) * part(STALL) + part(ACCIDENT)
}

/// For a measured value, where the others predict `mean` with `variance`.
pub fn exact(value: f64, mean: f64, variance: f64, stalls: bool) -> Site {
    let excess = value - mean;
    let ordinary = forgiving_density(excess, variance.sqrt());
    let genuine = ordinary / (ordinary + stray_density(excess, variance, stalls));
    let weight = genuine * (ORDINARY * variance.sqrt() / excess.abs()).min(1.0);
    Site { value, noise: noise_for(weight, variance) }
}

/// For a value known only to be at least `bound`: the site that moves the mean and variance as that knowledge does.
pub fn at_least(bound: f64, mean: f64, variance: f64, stalls: bool) -> Site {
    let (excess, deviation) = (bound - mean, variance.sqrt());
    let z = (excess / deviation).clamp(-6.0, 30.0);
    let hazard = density(z, 1.0) / tail(z);
    let narrowing = hazard * (hazard - z);
    let stray = |(chance, mean, sd): (f64, f64, f64)| chance * tail((excess - mean) / (variance + sd * sd).sqrt());
    let genuine = tail(z) / (tail(z) + f64::from(stalls) * stray(STALL) + stray(ACCIDENT));
    Site { value: mean + deviation * hazard / narrowing, noise: noise_for(genuine * narrowing, variance) }
}

/// The noise that leaves an observation this share of its pull on the mean.
fn noise_for(weight: f64, variance: f64) -> f64 {
    (variance * (1.0 / weight - 1.0)).clamp(0.0, MOST_NOISE)
}
