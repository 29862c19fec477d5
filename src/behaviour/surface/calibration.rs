//! Checks a surface's deviations against the errors that it really makes.

use super::Surface;
use crate::behaviour::stats::{EIGHTY, quantile};

/// In deviations. They stand in for real errors while there are few.
const IMAGINED: [f64; 5] = [0.3, 0.7, 1.0, 1.4, 2.0];
/// A further factor, and one more that fades with the observations: runs to come differ more than those in hand.
const CAUTION: (f64, f64) = (1.06, 2.0);

impl Surface {
    /// For each measurement whose index is `counted`: its error when left out, and the deviation expected of that.
    pub fn errors_left_out(&self, counted: impl Fn(usize) -> bool) -> Vec<(f64, f64)> {
        let measured =
            self.entries.iter().enumerate().filter(|(index, entry)| entry.observation.exact && counted(*index));
        let error = |(index, entry): (usize, &super::Entry)| {
            let others = self.without(index);
            (entry.observation.value - others.mean, others.deviation.hypot(entry.observation.doubt))
        };
        measured.map(error).collect()
    }

    /// The factor on deviations that makes the 80% interval hold for the `counted` observations.
    ///
    /// Errors when left out are flattered by the fit, and errors made beforehand are those of a surface that knew
    /// less, so this lies between what the two ask for.
    pub fn widening(&self, counted: impl Fn(usize) -> bool) -> f64 {
        let latest = (0..self.entries.len()).rev().filter(|&index| counted(index));
        let beforehand = latest.filter_map(|index| self.entries[index].surprise()).take(self.entries.len() * 3 / 5 + 5);
        let caution = CAUTION.0 + CAUTION.1 / self.entries.len().max(1) as f64;
        (factor(beforehand) * factor(self.errors_left_out(&counted))).sqrt() * caution
    }
}

fn factor(errors: impl IntoIterator<Item = (f64, f64)>) -> f64 {
    let errors = errors.into_iter().map(|(error, deviation)| error.abs() / deviation);
    quantile(errors.chain(IMAGINED), 0.8).map_or(1.0, |error| error / EIGHTY)
}
