//! An attempt between its launch and the scheduler's word on how it went.

use crate::facts::{Exit, Outcome, ResourceId, Usage};
use crate::store::{Checkpoint, End, Start};

pub struct Flight {
    pub start: Start,
    /// Its number among the attempts of its task.
    pub ordinal: u32,
    /// For a replica, where the attempt that it races runs.
    pub rival_resource: Option<ResourceId>,
    /// A file of its recipe has changed since its launch.
    pub is_unsure: bool,
    /// Adopted, but launched before an edit: it cannot give its task's result.
    pub is_obsolete: bool,
    /// The checkpoint that this run launched it from.
    pub origin: Option<Box<Checkpoint>>,
    /// The size and progress of the one that it has saved.
    pub saved: Option<(u64, Option<f32>)>,
    /// On the engine's clock, like the next. `None` if an earlier run launched it.
    pub launched: Option<f64>,
    pub started: Option<f64>,
    /// With the tail of its stderr. The outcome is filled in later.
    pub end: Option<(End, String)>,
}

impl Flight {
    pub fn new(start: Start, ordinal: u32) -> Flight {
        let (rival_resource, is_unsure, is_obsolete, origin, saved, launched, started, end) = Default::default();
        Flight { start, ordinal, rival_resource, is_unsure, is_obsolete, origin, saved, launched, started, end }
    }
}

/// The end of an attempt about which no agent has anything to say.
pub fn unreported_end(exit: Exit, seconds: f64, log: std::ops::Range<u64>) -> End {
    End {
        outcome: Outcome::Interrupted,
        exit,
        complaint: String::new(),
        usage: Usage { seconds, ..Usage::default() },
        trace: Default::default(),
        metrics: Vec::new(),
        log,
    }
}
