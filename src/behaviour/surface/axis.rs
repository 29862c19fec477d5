//! One column of the observed points: its distinct values, and the scale on which its numbers are compared.

use crate::behaviour::Feature;

/// A distinct value of a column.
#[derive(Clone, Debug)]
pub struct Level {
    pub feature: Feature,
    /// For a number, its place on the axis; those seen when the axis was laid out lie within ±1.
    pub place: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Axis {
    /// The scale is logarithmic above this size, since costs tend to be powers, and linear through zero.
    knee: f64,
    centre: f64,
    reach: f64,
    pub levels: Vec<Level>,
    /// For each observation, its index in `levels`.
    pub observed: Vec<usize>,
}

impl Axis {
    pub fn new<'a>(features: impl Iterator<Item = &'a Feature> + Clone) -> Axis {
        let numbers = features.clone().filter_map(Feature::number);
        let (least, most) = numbers.clone().fold((f64::MAX, f64::MIN), |(least, most), x| (least.min(x), most.max(x)));
        let smallest = numbers.map(f64::abs).filter(|&size| size > 0.0).min_by(f64::total_cmp).unwrap_or(1.0);
        let knee = if least > 0.0 { smallest / 4.0 } else { smallest.max((most - least) / 50.0) };
        let mut axis =
            Axis { knee: knee.clamp(1e-150, 1e150), centre: 0.0, reach: 1.0, levels: vec![], observed: vec![] };
        if least <= most {
            let (low, high) = (axis.warp(least), axis.warp(most));
            axis.centre = low.midpoint(high);
            axis.reach = if high > low { ((high - low) / 2.0).max(0.02) } else { 1.0 };
        }
        features.for_each(|feature| axis.push(feature));
        axis
    }

    pub fn level(&self, feature: &Feature) -> Level {
        // A trend is not followed without end.
        let place = feature.number().map(|number| ((self.warp(number) - self.centre) / self.reach).clamp(-6.0, 6.0));
        Level { feature: feature.clone(), place }
    }

    pub fn push(&mut self, feature: &Feature) {
        let known = self.levels.iter().position(|level| level.feature == *feature);
        self.observed.push(known.unwrap_or(self.levels.len()));
        if known.is_none() {
            self.levels.push(self.level(feature));
        }
    }

    fn warp(&self, number: f64) -> f64 {
        (number / self.knee).clamp(-1e150, 1e150).asinh()
    }
}
