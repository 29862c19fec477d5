//! What goes into the scheduler and what comes out.

use super::{Content, Failure, FitJob, Fitted, Notice};
use crate::facts::*;
use crate::spec::Policy;

/// Something that happened. A late or repeated event is ignored.
pub enum Event {
    /// Resources start out neither up nor down: the sweep waits for them.
    ResourceUp(ResourceId),
    /// Nothing runs there any more. The scheduler concludes the attempts that had started there by itself, as
    /// `Failed(Fault::Link)`, and forgets the others.
    ResourceDown(ResourceId),
    /// What it really has. Comes before [`Event::ResourceUp`], and whenever the user changes it.
    Resized(ResourceId, Share),
    /// It does not see our files, so they must be sent. Comes before [`Event::ResourceUp`].
    Mirrored(ResourceId),
    /// Out of touch until it is up or down again; its attempts may be running still.
    Silent(ResourceId),
    /// Its allocation ends at this time. Comes before [`Event::ResourceUp`], and holds until it is down.
    Closing(ResourceId, f64),
    /// Its pilot is in the queue, with this much longer to wait. Also tells of one that an earlier run left there.
    Queued(ResourceId, Allocation, Wait),
    /// No more pilots are to be had for it.
    Barred(ResourceId),
    /// It is to start nothing more, and hand on the tasks that can be saved.
    Drain(ResourceId),
    /// Undoes a drain, or a shutting out.
    Restore(ResourceId),
    Policy(Policy),
    /// On the same clock as `now`.
    Deadline(Option<f64>),
    /// The cores' worth of other people's work that competes for its cores.
    Load(ResourceId, f64),
    /// News of a mirrored resource's link and cache.
    Traffic {
        resource: ResourceId,
        bytes_per_second: Option<f64>,
        held: Vec<Content>,
        evicted: Vec<Content>,
    },
    /// The hashes of files that were known by stand-ins.
    Identified(std::collections::BTreeMap<Content, Content>),
    /// `at` is on the same clock as `now`.
    Started {
        attempt: AttemptId,
        at: f64,
    },
    Sampled {
        attempt: AttemptId,
        sample: Sample,
    },
    /// Like failures share their `cause`.
    Ended {
        attempt: AttemptId,
        exit: Exit,
        usage: Usage,
        trace: Trace,
        cause: u64,
    },
    /// Recalled or stopped before it started.
    Returned(AttemptId),
    /// The winner's result is in place: releases dependants, and counts the task done.
    Published(Task),
    /// The step was caught writing where its replicas would clash.
    Impure(StepId),
    /// With the CPU seconds that the fit took.
    Fitted(Fitted, f64),
    /// Start nothing more. What ends from now on is interrupted, unless it succeeded.
    Halt,
}

pub enum Order {
    Launch {
        attempt: AttemptId,
        task: Task,
        resource: ResourceId,
        kind: Kind,
        share: Share,
        grounds: Grounds,
    },
    /// Send a task's files ahead of any launch.
    Prefetch {
        task: Task,
        resource: ResourceId,
    },
    /// Give it back if it has not started.
    Recall(AttemptId),
    Stop(AttemptId),
    /// Have it write a checkpoint and exit. It ends as `Saved`, or as `Stopped` if its grace runs out.
    Save(AttemptId),
    /// Queue a pilot for a resource that has none. [`Event::ResourceDown`] says that it has none again.
    Acquire(ResourceId, Allocation),
    /// Give a pilot back, queued or running. Nothing is running there.
    Release(ResourceId),
    /// Exactly one for each attempt that ended, and at most one `Won` for a task.
    Conclude {
        attempt: AttemptId,
        outcome: Outcome,
    },
    /// A later verdict on a failure.
    Blame {
        attempt: AttemptId,
        fault: Fault,
    },
    /// Final for this run.
    Fail(Task, Failure),
    Note(Task, Remark),
    /// To be run off the event loop and answered with [`Event::Fitted`].
    Fit(FitJob),
    Tell(Notice),
}
