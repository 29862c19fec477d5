//! An attempt at an agent.

use crate::behaviour::pace::Moment;
use crate::facts::*;
use crate::scheduler::tempo::Tempo;

pub struct Attempt {
    pub task: Task,
    pub resource: ResourceId,
    pub share: Share,
    pub kind: Kind,
    /// As of its launch.
    pub predicted: Option<Span>,
    pub slowness: f64,
    pub lost_to_load: f64,
    pub sent: f64,
    pub started: Option<f64>,
    /// When its program last made a checkpoint by itself that would outlive its resource.
    pub saved: Option<f64>,
    /// Ordered to stop.
    pub stopping: bool,
    /// The core seconds charged to `policy.waste` for it, if it displaced waiting work.
    pub stake: Option<f64>,
    pub watch: Option<Box<Watch>>,
}

impl Attempt {
    pub fn new(task: Task, resource: ResourceId, kind: Kind, share: Share, sent: f64) -> Attempt {
        Attempt {
            task,
            resource,
            share,
            kind,
            predicted: None,
            slowness: 1.0,
            lost_to_load: 0.0,
            sent,
            started: None,
            saved: None,
            stopping: false,
            stake: None,
            watch: None,
        }
    }

    pub fn has_slowed(&self) -> bool {
        self.watch.as_ref().is_some_and(|watch| watch.has_slowed)
    }

    pub fn moment(&self, id: AttemptId) -> Option<Moment> {
        self.started.map(|start| Moment { start, ticket: id.0 })
    }
}

/// What the samples of an attempt have shown.
#[derive(Default)]
pub struct Watch {
    pub latest: Sample,
    /// The last sample that showed life.
    pub lively: Sample,
    /// Its age when a sample last called for a review.
    pub heeded: f64,
    pub has_slowed: bool,
    pub progress: Tempo,
    /// Followed only for a step that saves.
    pub cpu: Tempo,
    pub memory: Tempo,
}

impl Watch {
    /// The growth of its CPU time, if it computes enough for that to measure its work.
    pub fn computing(&self) -> Option<&Tempo> {
        Some(&self.cpu).filter(|cpu| cpu.best().is_some_and(|cores| cores > 0.3))
    }
}
