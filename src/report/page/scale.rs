//! Axes: where a figure lies along one, its ticks, and how figures are spelled.

use crate::words::{bytes, duration, figure};

const MOST_TICKS: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Plain,
    /// No tick falls between whole numbers.
    Count,
    Seconds,
    Bytes,
}

#[derive(Clone, Copy)]
pub struct Scale {
    low: f64,
    high: f64,
    pub is_log: bool,
    unit: Unit,
}

/// A place from 0 to 1, and its label.
pub type Tick = (f64, String);

pub fn number(value: f64, digits: usize) -> String {
    figure(value, digits, 1e7)
}

impl Unit {
    /// The multiple of this unit in which figures of about this size are best given.
    fn multiple(self, size: f64) -> (f64, &'static str) {
        let multiples: &[(f64, &str)] = match self {
            Unit::Plain | Unit::Count => &[(1.0, "")],
            Unit::Seconds => &[(1e-3, " ms"), (1.0, " s"), (60.0, " min"), (3600.0, " h"), (86_400.0, " days")],
            Unit::Bytes => &[(1.0, " B"), (1024.0, " KiB"), (1_048_576.0, " MiB"), (1_073_741_824.0, " GiB")],
        };
        *multiples.iter().rev().find(|(factor, _)| size >= 2.0 * factor).unwrap_or(&multiples[0])
    }
}

impl Scale {
    pub fn new(low: f64, high: f64, is_log: bool, unit: Unit) -> Scale {
        let margin = if high > low {
            0.0
        } else if low == 0.0 {
            1.0
        } else {
            low.abs() / 10.0
        };
        Scale { low: low - margin, high: high + margin, is_log: is_log && low > 0.0, unit }
    }

    /// Logarithmic where the figures span orders of magnitude.
    pub fn fitting(low: f64, high: f64, unit: Unit) -> Scale {
        Scale::new(low, high, high >= 50.0 * low, unit)
    }

    /// With some room beyond each end.
    pub fn padded(self) -> Scale {
        let [low, high] = [-0.05, 1.05].map(|place| self.value(place).clamp(f64::MIN, f64::MAX));
        Scale { low: if self.is_log { low.max(f64::MIN_POSITIVE) } else { low }, high, ..self }
    }

    /// Halved, so that no difference overflows.
    fn straightened(self, value: f64) -> f64 {
        if self.is_log { value.ln() } else { value / 2.0 }
    }

    pub fn place(self, value: f64) -> f64 {
        let [low, high, value] = [self.low, self.high, value].map(|value| self.straightened(value));
        ((value - low) / (high - low)).clamp(0.0, 1.0)
    }

    pub fn value(self, place: f64) -> f64 {
        let straight = self.straightened(self.low) * (1.0 - place) + self.straightened(self.high) * place;
        if self.is_log { straight.exp() } else { straight * 2.0 }
    }

    /// With digits enough to tell the figures on this scale apart.
    pub fn words(self, value: f64) -> String {
        match self.unit {
            Unit::Seconds if value < 0.01 => format!("{} ms", number(value * 1e3, 2)),
            Unit::Seconds => duration(value),
            Unit::Bytes => bytes(value as u64),
            Unit::Plain | Unit::Count => {
                let shared = (self.low.abs().max(self.high.abs()) / (self.high - self.low)).log10();
                number(value, (shared as usize + 3).min(15))
            }
        }
    }

    pub fn ticks(self) -> Vec<Tick> {
        let (factor, suffix) = self.unit.multiple(if self.is_log { self.value(0.8) } else { self.high });
        let (low, high) = (self.low / factor, self.high / factor);
        let values = match self.is_log && high >= 5.0 * low {
            true => powers(low, high),
            false => multiples(low, high, if self.unit == Unit::Count { 1.0 } else { 0.0 }),
        };
        let label = |value: f64| match value.abs() {
            0.0 => "0".into(),
            size @ 1e3..1e10 if suffix.is_empty() && low.abs().max(high) >= 1e5 && value % 1e3 == 0.0 => {
                let (by, letter) = if size < 1e6 { (1e3, "k") } else { (1e6, "M") };
                format!("{}{letter}", number(value / by, 14))
            }
            _ => format!("{}{suffix}", number(value, 14)),
        };
        values.into_iter().map(|value| (self.place(value * factor), label(value))).collect()
    }
}

/// Round figures at equal distances.
fn multiples(low: f64, high: f64, least_step: f64) -> Vec<f64> {
    let rough = (high / 5.0 - low / 5.0).max(least_step);
    let power = 10f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 5.0].map(|lead| lead * power).into_iter().find(|&step| step >= rough).unwrap_or(10.0 * power);
    let values = (0..MOST_TICKS).map(|index| ((low / step).ceil() + index as f64) * step);
    values.filter(|&value| value <= high + step * 1e-9).collect()
}

fn powers(low: f64, high: f64) -> Vec<f64> {
    let led_by = |leads: &[f64]| -> Vec<f64> {
        let decades = (low.log10().floor() as i32).max(-320)..=(high.log10().ceil() as i32).min(308);
        let values = decades.flat_map(|decade| leads.iter().map(move |lead| lead * 10f64.powi(decade)));
        values.filter(|value| (low..=high).contains(value)).collect()
    };
    let finest = [&[1.0, 2.0, 5.0][..], &[1.0, 3.0]].map(led_by).into_iter().find(|values| values.len() <= MOST_TICKS);
    let values = finest.unwrap_or_else(|| led_by(&[1.0]));
    values.iter().copied().step_by(values.len().div_ceil(MOST_TICKS).max(1)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(low: f64, high: f64, unit: Unit) -> Vec<String> {
        Scale::fitting(low, high, unit).ticks().into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round_in_the_unit_that_they_are_read_in() {
        assert_eq!(labels(0.0, 0.7, Unit::Plain), ["0", "0.2", "0.4", "0.6"]);
        assert_eq!(labels(0.0, 1000.0, Unit::Seconds), ["0", "5 min", "10 min", "15 min"]);
        assert_eq!(labels(0.0, 2.0, Unit::Count), ["0", "1", "2"]);
        assert_eq!(labels(0.9e-5, 0.2, Unit::Plain), ["1e-5", "0.0001", "0.001", "0.01", "0.1"]);
    }

    #[test]
    fn figures_that_differ_late_are_told_apart() {
        let scale = Scale::fitting(-1234.56789, -1234.56781, Unit::Plain);
        assert_ne!(scale.words(-1234.56785), scale.words(-1234.56784));
    }

    #[test]
    fn any_finite_figures_get_a_place() {
        for (low, high) in [(0.0, 0.0), (5.0, 5.0), (f64::MIN, f64::MAX), (1e-300, f64::MAX), (-1e-300, 1e-300)] {
            let scale = Scale::fitting(low, high, Unit::Plain).padded();
            let mut places =
                scale.ticks().into_iter().map(|(place, _)| place).chain([low, high].map(|v| scale.place(v)));
            assert!(places.all(|place| (0.0..=1.0).contains(&place)), "{low} to {high}");
        }
    }
}
