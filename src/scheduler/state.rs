//! What the scheduler keeps about each step, resource, task in hand and attempt.

use std::collections::BTreeSet;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Content;
use super::health::{Causes, Health};
use super::learning::Learner;
use super::locality::Cache;
use super::window::{Priority, Reach};
use crate::behaviour::pace::{Moment, PAR, Pace, slowness_of};
use crate::behaviour::{Feature, Lifetime};
use crate::facts::*;

/// The predicted run time of a task at slowness 1, with the figures that are asked for often.
pub struct Work {
    pub lifetime: Lifetime,
    pub span: Span,
    pub mean: f64,
}

impl Work {
    pub fn new(lifetime: Lifetime) -> Arc<Work> {
        Arc::new(Work { span: lifetime.span(), mean: lifetime.mean(), lifetime })
    }

    /// A guess with this deviation of log seconds.
    pub fn around(seconds: f64, deviation: f64) -> Arc<Work> {
        Work::new(Lifetime::new([(1.0, seconds.max(1e-6).ln(), deviation)]))
    }

    pub fn median(&self) -> f64 {
        self.span.median.into()
    }

    pub fn high(&self) -> f64 {
        self.span.high.into()
    }

    pub fn span_at(&self, slowness: f64) -> Span {
        let Span { low, median, high } = self.span;
        let factor = slowness as f32;
        Span { low: low * factor, median: median * factor, high: high * factor }
    }
}

pub struct Step {
    pub pure: bool,
    pub retries: Retries,
    pub restricted: bool,
    pub learner: Learner,
    pub causes: Causes,
    /// By resource.
    pub standings: Vec<Standing>,
    /// The resources that take this step's tasks, fastest first.
    pub ranking: BTreeSet<(usize, ResourceId)>,
    /// Their cores, each divided by its slowness.
    pub speed: f64,
    /// The tasks in the window, and their predicted seconds and core seconds.
    pub waiting: usize,
    pub waiting_seconds: f64,
    pub waiting_load: f64,
    /// The predicted seconds and core seconds of a task that is not in hand yet.
    pub usual_seconds: f64,
    pub usual_load: f64,
    /// The seconds of the longest path through the steps that need this one.
    pub downstream: f64,
    pub outlook: Option<super::forecast::Outlook>,
    /// An attempt of this run has kept to its prediction, so a late one is not just a program that has changed.
    pub on_time: bool,
    /// The user has been told of an attempt that seems to hang.
    pub warned: bool,
    pub stragglers: u32,
    pub missed_seconds: f64,
}

/// How one resource does at one step.
pub struct Standing {
    pub pace: Pace,
    pub health: Health,
    /// A cautious reading of its pace, as last taken.
    pub level: usize,
    /// A pessimistic one, for deciding what a slow resource can finish in time.
    pub worst: usize,
    /// Its part of `Step::speed`; 0 while it is not in the ranking.
    pub speed: f64,
}

impl Default for Standing {
    fn default() -> Standing {
        Standing { pace: Pace::default(), health: Health::default(), level: PAR, worst: PAR, speed: 0.0 }
    }
}

impl Standing {
    pub fn slowness(&self) -> f64 {
        slowness_of(self.level)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Awaited,
    Up,
    Silent,
    Down,
}

/// Sorts resources for filling: the fastest first, then the emptiest.
pub type Seat = (usize, u32, ResourceId);

pub struct Resource {
    pub capacity: Share,
    /// Above the capacity only by the attempts that are held ahead.
    pub booked: Share,
    pub presence: Presence,
    pub remote: bool,
    /// Since when it has been out of touch.
    pub lost_at: Option<f64>,
    /// For one that does not see our files.
    pub cache: Option<Cache>,
    /// The factor by which other people's load slows it now, and when it last finished an attempt.
    pub crowding: f64,
    pub measured_crowding: f64,
    pub attempts: BTreeSet<AttemptId>,
    /// Sent ahead and not yet started, nor recalled.
    pub held: BTreeSet<AttemptId>,
    /// Its level at the step that it was last judged by.
    pub level: usize,
    /// Its place among the resources that have a free core.
    pub seat: Option<Seat>,
    /// The task that it is making room for.
    pub claim: Option<Task>,
    pub alarm: Option<f64>,
    /// When it last ended an attempt, and how many probes of its pace it has been sent in a row.
    pub active: f64,
    pub probes: i32,
}

impl Resource {
    pub fn free(&self) -> Share {
        self.capacity.minus(self.booked)
    }
}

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
    pub share: Share,
    pub reach: Reach,
    /// What would have to be sent to a mirrored resource, the largest first.
    pub files: Vec<(Content, u64)>,
    /// Its place in the order of arrival.
    pub turn: u32,
    pub priority: Priority,
    /// Left out while tasks are so many or so brief that a prediction for each would not pay.
    pub features: Option<Arc<[Feature]>>,
    pub work: Option<Arc<Work>>,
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

    pub fn rise_at(&self, elapsed: f64) -> f64 {
        self.rise.0 * (self.rise.1 / elapsed.max(1e-9)).min(1.0).powi(4)
    }

    pub fn mean(&self) -> f64 {
        self.work.as_ref().map_or(UNKNOWN_SECONDS, |work| work.mean)
    }
}

/// Stands for the run time of a step of which nothing is known, where only proportions matter.
pub const UNKNOWN_SECONDS: f64 = 1.0;

pub struct Attempt {
    pub task: Task,
    pub resource: ResourceId,
    pub share: Share,
    pub kind: Kind,
    /// As of its launch.
    pub predicted: Option<Span>,
    pub sent: f64,
    pub started: Option<f64>,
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
            sent,
            started: None,
            stopping: false,
            stake: None,
            watch: None,
        }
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
}
