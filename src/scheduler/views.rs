//! What the scheduler shows of its state.

use serde::{Deserialize, Serialize};

use crate::facts::*;

/// The tasks of one step; each is in exactly one count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub pending: u32,
    /// With an attempt at an agent, or a result that is not yet published.
    pub running: u32,
    pub done: u32,
    pub failed: u32,
    /// Downstream of a failure, or of an excluded task.
    pub skipped: u32,
}

/// An attempt that has started.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Running {
    pub attempt: AttemptId,
    /// Its whole run time, as it was to be expected on its resource.
    pub predicted: Option<Span>,
    /// From 0 to 1.
    pub progress: Option<f32>,
    pub overdue: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ResourceState {
    Starting,
    Up,
    ShutOut,
    Down,
    Silent,
    Drained,
    /// A reserve that is not needed.
    Spare,
    /// It has no pilot.
    Vacant,
    Queued,
}

/// Estimates of what speculation achieved, and of what it could have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gains {
    /// How much longer the tasks that replicas won would have taken, summed.
    pub saved_seconds: f64,
    pub missed: Vec<MissedGain>,
}

/// The stragglers of a step that is not pure.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MissedGain {
    pub step: StepId,
    pub stragglers: u32,
    /// How much sooner replicas would have finished them, summed.
    pub seconds: f64,
}
