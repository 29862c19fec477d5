//! Batch queues: what is asked of them, and how long they keep a job waiting.

use serde::{Deserialize, Serialize};

use super::Share;

/// What one pilot job asks for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Allocation {
    /// A `memory` of 0 leaves it to the site's default.
    pub share: Share,
    /// The wall time.
    pub seconds: f64,
}

/// Seconds in a queue: the median, and a 95% upper bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub median: f64,
    pub bound: f64,
}

/// Anyone's job, as one look at the queue shows it. Times are Unix seconds.
#[derive(Clone, Debug, PartialEq)]
pub struct QueuedJob {
    pub id: String,
    pub partition: String,
    pub user: String,
    pub cores: u32,
    /// The wall time that it asked for.
    pub limit: Option<f64>,
    pub submitted: f64,
    pub started: Option<f64>,
    /// Slurm's own estimate.
    pub expected_start: Option<f64>,
}
