//! The facts in a journal. This is the format on disk: add variants at the end, and change no field.

use std::ops::Range;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::checkpoints::{Checkpoint, Earlier};
use super::folder::RunId;
use super::recipe::Recipe;
use crate::facts::{
    AttemptId, Exit, Fault, FileSet, Grounds, Kind, Outcome, Remark, ResourceId, Share, Task, TaskId, Trace, Usage,
};
use crate::sources::Origin;

/// The first byte of these records, which is their place among the variants.
pub const OPENED: u8 = 0;
pub const STARTED: u8 = 3;

/// Times are Unix seconds. A [`Task`] or [`ResourceId`] refers to the [`Opening`] of its own segment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Record {
    Opened(Opening),
    /// A version of some files, written before the first recipe that names its digest.
    Files(FileSet),
    /// The inputs of a task with several patterns, as the digests of each pattern's files. Thus a folder that all
    /// tasks share is listed once.
    Union {
        digest: u64,
        parts: Vec<u64>,
    },
    /// Left out for an attempt that had already ended when the engine heard of its start.
    Started(Start),
    Ended(Start, End),
    /// A winner's `{{out}}` has reached the disk and its place under `results/`.
    Published(AttemptId),
    /// A later verdict on a failed attempt.
    Blamed(AttemptId, Fault),
    /// The run gave up on the task.
    Failed {
        id: TaskId,
        place: Task,
        /// `None` where its last attempt says why.
        why: Option<String>,
    },
    Noted {
        id: TaskId,
        at: f64,
        remark: Remark,
    },
    /// `--stale keep`: the task's result now stands for this recipe.
    Kept {
        id: TaskId,
        recipe: Recipe,
        has_folder: bool,
    },
    /// `--stale rerun`: the task is to run again without asking, for as long as this is its recipe.
    Outdated {
        id: TaskId,
        recipe: Recipe,
    },
    /// A file of its recipe changed around the time that this attempt ran, so which version it saw is not known.
    Unsure {
        id: TaskId,
        attempt: AttemptId,
    },
    Resource {
        resource: ResourceId,
        at: f64,
        state: String,
    },
    Closed {
        at: f64,
        /// The scheduler's estimate.
        seconds_saved_by_replicas: f64,
    },
    /// On its way to another host, or adopted there. It may outlive this run.
    Sent {
        start: Start,
        custody: Custody,
    },
    /// An attempt that was sent will have no end: it never began, or nobody wants it any more.
    Withdrawn(AttemptId),
    /// One change made with `set`, in words.
    Changed {
        at: f64,
        what: String,
    },
    /// A resource was added or resized: this amends the run's [`Opening`].
    Provided {
        resource: ResourceId,
        at: f64,
        layout: ResourceLayout,
    },
    /// `clean` took the task's result away.
    Cleaned(TaskId),
    /// This is now the task's checkpoint. Its folder is on disk.
    Saved(Checkpoint),
    /// What an attempt of a step that saves was launched from.
    Resumed {
        attempt: AttemptId,
        from: Option<Earlier>,
    },
    /// The task has no checkpoint any more.
    Dropped(TaskId),
    /// How the source files of this digest are sought again.
    Sought {
        sources: u64,
        origin: Origin,
    },
    /// A result from before the first `Outputs`, when fewer files were sources, is now held to these.
    Widened {
        id: TaskId,
        sources: u64,
    },
    /// The `outputs` of this run and later ones, as typed, each with its step's name. The first is of run 0.
    Outputs {
        since: RunId,
        patterns: Vec<(String, String)>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    pub at: f64,
    pub release: String,
    /// The kernel's boot id: while it is the same, what was written but not synced is still there.
    pub boot: String,
    /// The run before, and where its last whole record ended. This tells later damage there from a torn tail.
    pub follows: (RunId, u64),
    pub steps: Vec<StepLayout>,
    pub resources: Vec<ResourceLayout>,
}

/// Who holds an attempt on another host, and for how long.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Custody {
    /// A hash of all that leads to its steward.
    pub steward: u64,
    /// The seconds that it may go on with no run; `None` for a pure step, whose task need not wait for it.
    pub lease: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepLayout {
    pub name: String,
    /// The parameters, then the derived values.
    pub columns: Vec<String>,
    pub parameters: usize,
    /// Names and patterns.
    pub metrics: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResourceLayout {
    pub name: String,
    pub host: String,
    pub capacity: Share,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub attempt: AttemptId,
    pub id: TaskId,
    pub place: Task,
    /// By column; `None` where a parameter is absent.
    pub values: Vec<Option<CompactString>>,
    pub recipe: Recipe,
    /// The size of its `inputs`, if it has any.
    pub input_bytes: Option<u64>,
    pub has_out: bool,
    pub kind: Kind,
    pub grounds: Grounds,
    pub resource: ResourceId,
    pub share: Share,
    pub at: f64,
    /// The attempt's output lies after this offset in its resource's pack.
    pub log_start: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub outcome: Outcome,
    pub exit: Exit,
    /// For a failure, the line of stderr that best says why.
    pub complaint: String,
    pub usage: Usage,
    pub trace: Trace,
    pub metrics: Vec<(String, String)>,
    pub log: Range<u64>,
}

impl Start {
    /// The values that are not absent.
    pub fn given(&self) -> impl Iterator<Item = &str> + Clone {
        self.values.iter().filter_map(Option::as_deref)
    }
}

impl Opening {
    pub fn step(&self, task: Task) -> Option<&StepLayout> {
        self.steps.get(task.step.index())
    }

    /// Takes in a [`Record::Provided`].
    pub fn provide(&mut self, resource: ResourceId, layout: &ResourceLayout) {
        // There is a gap only where damage has taken a record.
        let unknown = ResourceLayout { name: "unknown".into(), host: String::new(), capacity: Share::default() };
        self.resources.resize(self.resources.len().max(resource.index() + 1), unknown);
        self.resources[resource.index()] = layout.clone();
    }

    pub fn resource_name(&self, resource: ResourceId) -> &str {
        self.resources.get(resource.index()).map_or("unknown", |layout| &layout.name)
    }

    /// An attempt's parameters by name, without the absent ones.
    pub fn parameters<'a>(&'a self, start: &'a Start) -> impl Iterator<Item = (&'a str, &'a str)> {
        let parameters = self.step(start.place).map_or(0, |step| step.parameters);
        self.values(start).take(start.values.iter().take(parameters).flatten().count())
    }

    /// The same, and then its derived values.
    pub fn values<'a>(&'a self, start: &'a Start) -> impl Iterator<Item = (&'a str, &'a str)> {
        let columns = self.step(start.place).into_iter().flat_map(|step| &step.columns);
        columns.zip(&start.values).filter_map(|(name, value)| Some((name.as_str(), value.as_deref()?)))
    }
}
