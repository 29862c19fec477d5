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
    /// Asked only for steps that are `restricted`.
    fn allows(&mut self, task: Task, resource: ResourceId) -> bool;
    /// Its large inputs, with their sizes. Asked only while some resource is, or may turn out to be, mirrored.
    fn files(&mut self, _task: Task) -> Vec<(Content, u64)> {
        Vec::new()
    }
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
    /// Oldest first.
    pub past: Vec<Recollection>,
}

pub struct ResourcePlan {
    /// For a remote one, a guess until [`Event::Resized`](super::Event::Resized).
    pub capacity: Share,
    pub remote: bool,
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
    pub this_sweep: bool,
}
