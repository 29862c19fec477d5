//! What the scheduler is told about a sweep.

use crate::behaviour::Feature;
use crate::facts::*;
use crate::space::Link;
use crate::spec::Policy;

/// The hash of a file.
pub type Content = [u8; 16];

/// Answers questions about single tasks, so that they need never be in memory all at once.
pub trait Workload {
    fn features(&mut self, task: Task) -> Vec<Feature>;
    fn demand(&mut self, task: Task) -> Demand;
    /// The memory that the spec asks for on one of a step's choices of cores.
    fn memory_on(&mut self, task: Task, _cores: u32) -> Option<u64> {
        self.demand(task).memory
    }
    /// Asked only for steps that are `restricted`.
    fn allows(&mut self, task: Task, resource: ResourceId) -> bool;
    /// Its large inputs, with their sizes. Asked only while some resource is, or may turn out to be, mirrored.
    fn files(&mut self, _task: Task) -> Vec<(Content, u64)> {
        Vec::new()
    }
    /// The checkpoint that the task has now. Asked only for steps that save, as a task is taken in hand and after
    /// each [`Exit::Saved`].
    fn head_start(&mut self, _task: Task) -> Option<HeadStart> {
        None
    }
    /// How long a pilot for this resource would queue, if it were submitted now.
    fn wait(&mut self, _resource: ResourceId, _allocation: Allocation) -> Wait {
        Wait::default()
    }
}

/// The work that a checkpoint holds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct HeadStart {
    /// The run time of all the attempts that led to it.
    pub seconds: f64,
    pub progress: Option<f32>,
    pub bytes: u64,
}

/// A step's `checkpoint`, in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Saving {
    pub grace: f64,
    pub every: Option<f64>,
}

pub struct Setup {
    /// By [`StepId`], needed steps first.
    pub steps: Vec<StepPlan>,
    pub links: Vec<Link>,
    /// By [`ResourceId`].
    pub resources: Vec<ResourcePlan>,
    pub policy: Policy,
    pub keep_going: bool,
    pub first_attempt: AttemptId,
    pub seed: u64,
}

#[derive(Clone)]
pub struct StepPlan {
    pub tasks: u32,
    pub pure: bool,
    pub retries: Retries,
    /// The names of a task's features.
    pub columns: Vec<String>,
    /// Whether it has `requires`.
    pub restricted: bool,
    /// The numbers of cores to choose from, ascending. Empty where [`Demand::cores`] settles it.
    pub widths: Vec<u32>,
    pub saving: Option<Saving>,
    /// Oldest first.
    pub past: Vec<Recollection>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ResourcePlan {
    /// For a remote one, a guess until [`Event::Resized`](super::Event::Resized).
    pub capacity: Share,
    pub remote: bool,
    /// Used only while the deadline is at risk.
    pub reserve: bool,
    /// Set for a place that one pilot job after another may fill. `capacity` is then the most that one may ask for.
    pub pilot: Option<PilotPlan>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PilotPlan {
    /// The first of the resources that stand for the same entry of the spec.
    pub queue: ResourceId,
    /// The most seconds that a pilot may ask for; infinite where there is no limit.
    pub longest: f64,
}

/// An attempt of an earlier run, from the journal or the knowledge base.
#[derive(Clone)]
pub struct Recollection {
    pub features: Vec<Feature>,
    /// `None` for a resource that this run does not have.
    pub resource: Option<ResourceId>,
    /// After any later verdict: `Failed(Fault::Resource)` is what marks a black hole.
    pub outcome: Outcome,
    pub usage: Usage,
    pub trace: Trace,
    /// What it held.
    pub cores: u32,
    pub this_sweep: bool,
}
