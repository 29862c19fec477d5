//! One learned quantity as a person reads it: its usual range, and which parameters move it.

use serde::Serialize;

use super::round;
use crate::behaviour::Feature;
use crate::behaviour::stats::{EIGHTY, mean, median, quantile};
use crate::behaviour::surface::Surface;

/// A parameter is named if it moves the quantity by at least this factor.
const NOTICEABLE: f64 = 1.15;
const MOST_VALUES: usize = 12;
/// A parameter's effect is averaged over this many of the points that were run.
const BACKGROUNDS: usize = 24;

#[derive(Clone, Debug, Serialize)]
pub struct Quantity {
    pub typical: f64,
    /// Eight runs in ten lie within this.
    pub low: f64,
    pub high: f64,
    /// Eight predictions in ten are right to within this factor.
    pub predicted_within_factor: f64,
    /// Strongest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub driven_by: Vec<Driver>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Driver {
    pub parameter: String,
    /// From its cheapest value to its dearest, the others held still.
    pub factor: f64,
    pub least_at: String,
    pub most_at: String,
    /// The exponent, where the quantity follows a power of the parameter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub power: Option<f64>,
}

impl Quantity {
    /// `decode` turns the surface's values into the unit shown. None if nothing was measured, or nothing but zero.
    pub fn of(surface: &Surface, columns: &[String], decode: impl Fn(f64) -> f64) -> Option<Quantity> {
        let entries = surface.entries().iter().enumerate().filter(|(_, entry)| entry.observation.exact);
        let at = |share| {
            quantile(entries.clone().map(|(_, entry)| entry.observation.value), share).map(|x| round(decode(x)))
        };
        at(1.0).filter(|&most| most > 0.0)?;
        let deviation = median(entries.clone().map(|(index, _)| surface.without(index).deviation))?;
        let deviation = deviation * surface.widening(|_| true);
        let points: Vec<&[Feature]> = entries.clone().map(|(_, entry)| &*entry.observation.point).collect();
        let drivers =
            columns.iter().enumerate().filter_map(|(column, name)| Driver::of(surface, &points, column, name));
        // An effect smaller than the error of its own estimate is no finding.
        let least = NOTICEABLE.max((4.0 * deviation / (points.len() as f64).sqrt()).exp());
        let mut driven_by: Vec<Driver> = drivers.filter(|driver| driver.factor >= least).collect();
        driven_by.sort_by(|a, b| b.factor.total_cmp(&a.factor));
        let predicted_within_factor = round((EIGHTY * deviation).exp());
        Some(Quantity { typical: at(0.5)?, low: at(0.1)?, high: at(0.9)?, predicted_within_factor, driven_by })
    }
}

impl Driver {
    fn of(surface: &Surface, points: &[&[Feature]], column: usize, name: &str) -> Option<Driver> {
        let effect = |value: &Feature| {
            let moved = points.iter().step_by(points.len().div_ceil(BACKGROUNDS)).filter_map(|point| {
                let mut point = point.to_vec();
                *point.get_mut(column)? = value.clone();
                surface.predict(&point).map(|estimate| estimate.mean)
            });
            mean(moved)
        };
        let effects: Vec<(&Feature, f64)> =
            values(points, column).into_iter().filter_map(|value| Some((value, effect(value)?))).collect();
        let least = effects.iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
        let most = effects.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some(Driver {
            parameter: name.to_owned(),
            factor: round((most.1 - least.1).exp()),
            least_at: least.0.to_string(),
            most_at: most.0.to_string(),
            power: power(&effects).map(|power| (power * 100.0).round() / 100.0),
        })
    }
}

/// A column's distinct values, numbers ascending; of many, an even selection with both ends.
fn values<'a>(points: &[&'a [Feature]], column: usize) -> Vec<&'a Feature> {
    let mut values = Vec::new();
    for feature in points.iter().map(|point| Feature::at(point, column)) {
        if !values.contains(&feature) {
            values.push(feature);
        }
    }
    values.sort_by(|a, b| a.number().unwrap_or(f64::MAX).total_cmp(&b.number().unwrap_or(f64::MAX)));
    if values.len() <= MOST_VALUES {
        return values;
    }
    (0..MOST_VALUES).map(|nth| values[nth * (values.len() - 1) / (MOST_VALUES - 1)]).collect()
}

/// The slope against the logarithm of the values, if the effects keep close to the line between the ends.
fn power(effects: &[(&Feature, f64)]) -> Option<f64> {
    let logs =
        effects.iter().map(|&(value, effect)| Some((value.number().filter(|&number| number > 0.0)?.ln(), effect)));
    let logs: Vec<(f64, f64)> = logs.collect::<Option<_>>()?;
    let &[first, _, .., last] = logs.as_slice() else { return None };
    let slope = (last.1 - first.1) / (last.0 - first.0);
    let is_near = |&(x, y): &(f64, f64)| (first.1 + slope * (x - first.0) - y).abs() < 0.08 * (last.1 - first.1).abs();
    logs.iter().all(is_near).then_some(slope)
}
