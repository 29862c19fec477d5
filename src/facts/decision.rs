//! The grounds of the scheduler's decisions, kept for `explain`.

use serde::{Deserialize, Serialize};

/// A run time in seconds: the median, and the ends of an 80% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub low: f32,
    pub median: f32,
    pub high: f32,
}
