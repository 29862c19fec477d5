//! A parameter's value as the models see it.

use std::fmt;

use compact_str::CompactString;

/// One coordinate of a point. A point is a slice of these, by column.
#[derive(Clone, Debug, PartialEq)]
pub enum Feature {
    Absent,
    Number(f64),
    Text(CompactString),
}

impl Feature {
    /// A number if the text spells a finite one, else the text.
    pub fn of(text: &str) -> Feature {
        match text.trim().parse::<f64>() {
            Ok(number) if number.is_finite() => Feature::Number(number),
            _ => Feature::Text(text.into()),
        }
    }

    pub(super) fn number(&self) -> Option<f64> {
        match *self {
            Feature::Number(number) if number.is_finite() => Some(number),
            _ => None,
        }
    }

    /// A point that is too short lacks its last columns.
    pub(super) fn at(point: &[Feature], column: usize) -> &Feature {
        point.get(column).unwrap_or(&Feature::Absent)
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Feature::Absent => f.write_str("absent"),
            Feature::Number(number) if *number != 0.0 && !(1e-4..1e15).contains(&number.abs()) => {
                write!(f, "{number:e}")
            }
            Feature::Number(number) => number.fmt(f),
            Feature::Text(text) => text.fmt(f),
        }
    }
}
