//! What the scheduler keeps about each step, resource, task in hand and attempt.

use std::collections::BTreeSet;
use std::sync::Arc;

use smallvec::SmallVec;

use super::health::{Causes, Health};
use super::journey::Journey;
use super::learning::Learner;
use super::locality::Cache;
use super::pilots::{Pilot, Stage};
use super::tempo::Tempo;
use super::widths::Widths;
use super::window::{Priority, Reach};
use super::{Content, ResourcePlan, Saving};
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

    /// What is left of it once so many seconds are done, and it has not ended.
    pub fn after(&self, done: f64) -> Arc<Work> {
        let beyond = self.lifetime.survival(done);
        if beyond < 0.02 {
            return Work::around(done * 0.3, 1.0);
        }
        let left = |share: f64| (self.lifetime.quantile(1.0 - beyond * (1.0 - share)) - done).max(1e-6);
        Work::around(left(0.5), (left(0.9) / left(0.5)).ln() / 1.2816)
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
    pub widths: Widths,
    pub saving: Option<Saving>,
    /// When its hunch is next revised.
    pub next_hunch: f64,
    pub saves: u32,
    pub failed_saves: u32,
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
    pub shown: Option<Shown>,
}

/// The slowness that a running attempt has met, under this much load. While it holds, it overrides the pace.
#[derive(Clone, Copy)]
pub struct Shown {
    pub slowness: f64,
    pub crowding: f64,
    pub at: f64,
    pub until: f64,
}

impl Default for Standing {
    fn default() -> Standing {
        Standing { pace: Pace::default(), health: Health::default(), level: PAR, worst: PAR, speed: 0.0, shown: None }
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
    pub pilot: Option<Pilot>,
    /// From when to when it is ours, if not for good.
    pub term: Option<(f64, f64)>,
    pub is_drained: bool,
    /// For a reserve: whether it may be used just now, and whether the user knows.
    pub called: Option<bool>,
    pub is_announced: bool,
    pub added: f64,
    /// Since when it has been out of touch.
    pub lost_at: Option<f64>,
    /// For one that does not see our files.
    pub cache: Option<Cache>,
    /// The factor by which other people's load slows it now, and did when its pace was last measured.
    pub crowding: f64,
    pub measured_crowding: f64,
    /// The seconds that load had cost it when the load last changed, and when that was.
    pub crowded_out: (f64, f64),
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
    pub fn new(plan: &ResourcePlan, now: f64) -> Resource {
        Resource {
            capacity: plan.capacity,
            booked: Share::default(),
            presence: if plan.pilot.is_some() { Presence::Down } else { Presence::Awaited },
            remote: plan.remote,
            pilot: plan.pilot.map(|pilot| Pilot::new(pilot, plan.capacity)),
            term: None,
            is_drained: false,
            called: plan.reserve.then_some(false),
            is_announced: false,
            added: now,
            lost_at: None,
            cache: None,
            crowding: 1.0,
            measured_crowding: 1.0,
            crowded_out: (0.0, now),
            attempts: BTreeSet::new(),
            held: BTreeSet::new(),
            level: PAR,
            seat: None,
            claim: None,
            alarm: None,
            active: 0.0,
            probes: 0,
        }
    }

    /// The most that it can be made to have.
    pub fn most(&self) -> Share {
        self.pilot.as_ref().map_or(self.capacity, |pilot| pilot.limit.at_least(self.capacity))
    }

    /// The seconds that other people's load has cost it so far.
    pub fn lost_to_load(&self, now: f64) -> f64 {
        self.crowded_out.0 + (now - self.crowded_out.1) * (1.0 - 1.0 / self.crowding)
    }

    pub fn is_reserve(&self) -> bool {
        self.called.is_some()
    }

    /// Whether the user's policy lets it be used just now.
    pub fn is_permitted(&self) -> bool {
        !self.is_drained && self.called != Some(false)
    }

    pub fn takes_work(&self) -> bool {
        self.presence == Presence::Up && self.is_permitted()
    }

    /// Whether it takes work now or can be expected to, if need be by queueing for it.
    pub fn is_obtainable(&self) -> bool {
        self.is_permitted()
            && self.pilot.as_ref().map_or(self.presence != Presence::Down, |pilot| pilot.stage != Stage::Barred)
    }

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

/// Stands for the run time of a step of which nothing is known, where only proportions matter.
pub const UNKNOWN_SECONDS: f64 = 1.0;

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
