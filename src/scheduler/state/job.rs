//! A task in hand.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{UNKNOWN_SECONDS, Work};
use crate::behaviour::Feature;
use crate::behaviour::pace::Moment;
use crate::facts::*;
use crate::scheduler::Content;
use crate::scheduler::journey::Journey;
use crate::scheduler::window::{Priority, Reach};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// In the window.
    Waiting,
    Racing,
    /// Failed, and it is not yet known whose fault that was.
    Parked,
    /// Won, and about to be published.
    Won,
}

/// A task in hand: from entering the window until it is done or has failed.
pub struct Job {
    pub phase: Phase,
    pub demand: Demand,
    /// By choice of cores, where the spec gives both.
    pub memories: Vec<(u32, u64)>,
    pub share: Share,
    pub reach: Reach,
    /// What would have to be sent to a mirrored resource, the largest first.
    pub files: Vec<(Content, u64)>,
    /// Its place in the order of arrival.
    pub turn: u32,
    pub priority: Priority,
    /// Left out while tasks are so many or so brief that a prediction for each would not pay.
    pub features: Option<Arc<[Feature]>>,
    /// The prediction for all of it on the fewest cores, and for its attempts: on its cores, from its checkpoint.
    pub whole: Option<Arc<Work>>,
    pub work: Option<Arc<Work>>,
    /// Its run time over that on the fewest cores.
    pub scale: f64,
    /// Its predicted work when it started, or when it first had a prediction.
    pub first_guess: Option<f64>,
    /// By how much its log prediction has lately been raised without overtaking it, and its age at the time.
    pub rise: (f64, f64),
    /// The lower bound on its work that the description has been given, or 0.
    pub bound: f64,
    /// The predicted seconds of what must follow it.
    pub downstream: f64,
    /// Its attempts at agents, oldest first, those being stopped included.
    pub attempts: SmallVec<[AttemptId; 2]>,
    /// When to look at its attempts next, and when its result is expected.
    pub review: Option<f64>,
    pub due: Option<f64>,
    /// The rate at which its attempts work off the sweep's load.
    pub rate: f64,
    /// Its places among the tasks that deserve a replica ahead of waiting work, and on an idle slot.
    pub urgent: Option<f64>,
    pub hopeful: Option<f64>,
    /// The resource that keeps its share until it is published, for what is then released.
    pub kept: Option<ResourceId>,
    pub history: Option<Box<History>>,
    /// For a step that saves checkpoints.
    pub journey: Option<Box<Journey>>,
}

/// What has gone wrong with a task. Few have one.
#[derive(Default)]
pub struct History {
    /// Why it is to run again.
    pub again: Option<Choice>,
    pub retries: u32,
    pub lost_links: u32,
    /// A reservation that proved too little.
    pub outgrown: Option<u64>,
    /// The most work that it did in an allocation which ended too soon, and the longest such allocation, in seconds.
    pub outlasted: f64,
    pub longest_refused: f64,
    pub failures: Vec<Mishap>,
    /// The failure that its next attempt tests.
    pub trial: Option<Mishap>,
    /// An original has been given up for a replica, and not made up for.
    pub sacrificed: bool,
    /// That test was given up.
    pub abandoned: bool,
    /// Attempts that were given up, and for how long each had run.
    pub stopped: Vec<(ResourceId, Moment, f64)>,
    /// No replica starts before this.
    pub calm_until: f64,
    /// When a replica would have finished, had the step been pure.
    pub forgone: Option<f64>,
    /// Each kind of remark is made once.
    pub left_alone: bool,
    pub held_back: bool,
}

/// A failed attempt.
#[derive(Clone, Copy)]
pub struct Mishap {
    pub task: Task,
    pub attempt: AttemptId,
    pub resource: ResourceId,
    pub cause: u64,
}

impl Job {
    pub fn history(&mut self) -> &mut History {
        self.history.get_or_insert_default()
    }

    pub fn journey(&mut self) -> &mut Journey {
        self.journey.get_or_insert_default()
    }

    pub fn declared_memory(&self, cores: u32) -> Option<u64> {
        self.memories.iter().find(|(choice, _)| *choice == cores).map(|&(_, bytes)| bytes)
    }

    pub fn is_parting(&self) -> bool {
        self.journey.as_ref().is_some_and(|journey| journey.parting.is_some())
    }

    pub fn is_deaf(&self) -> bool {
        self.journey.as_ref().is_some_and(|journey| journey.is_deaf)
    }

    /// The journey, if its attempts start from a checkpoint.
    pub fn resumed(&self) -> Option<&Journey> {
        self.journey.as_deref().filter(|journey| journey.head.is_some())
    }

    pub fn predict(&mut self, whole: Option<Arc<Work>>) {
        let rest = self.journey.as_ref().map_or_else(|| whole.clone(), |journey| journey.rest(whole.as_ref()));
        self.work = if self.scale == 1.0 { rest } else { rest.map(|work| Work::new(work.lifetime.scaled(self.scale))) };
        self.whole = whole;
    }

    /// The work of the whole task on the fewest cores, if its attempt takes these seconds at slowness 1.
    pub fn in_all(&self, seconds: f64) -> f64 {
        seconds / self.scale + self.resumed().map_or(0.0, |journey| journey.done)
    }

    pub fn rise_at(&self, elapsed: f64) -> f64 {
        self.rise.0 * (self.rise.1 / elapsed.max(1e-9)).min(1.0).powi(4)
    }

    pub fn mean(&self) -> f64 {
        self.work.as_ref().map_or(UNKNOWN_SECONDS, |work| work.mean)
    }
}
