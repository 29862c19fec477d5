//! What the scheduler has to tell the user.

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::facts::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Failure {
    /// The last of its attempts that failed.
    Attempt(AttemptId),
    /// `largest` is the most of each kind that any resource it may use has.
    FitsNowhere { needs: Share, largest: Share },
    /// No resource meets its `requires`.
    Unwanted,
    /// It outlasted an allocation of these seconds, and there is none longer.
    TooLong { limit: f32 },
}

impl Failure {
    pub fn words(&self) -> String {
        match self {
            Failure::Attempt(attempt) => format!("attempt {attempt} failed"),
            Failure::TooLong { limit } => format!(
                "it did not finish in {}, the longest wall time on offer; raise `time`, or have it save a `checkpoint`",
                Seconds((*limit).into())
            ),
            Failure::Unwanted => "no resource meets its `requires`".into(),
            Failure::FitsNowhere { needs, largest } if needs.cores > largest.cores => {
                format!("it needs {} cores, and the largest resource has {}", needs.cores, largest.cores)
            }
            Failure::FitsNowhere { needs, largest } if needs.gpus > largest.gpus => {
                format!("it needs {} GPUs, and no resource has more than {}", needs.gpus, largest.gpus)
            }
            Failure::FitsNowhere { needs, largest } if needs.memory == largest.memory + 1 => {
                format!("it ran out of memory with all {} of the largest resource", ByteSize(largest.memory))
            }
            Failure::FitsNowhere { needs, largest } if needs.memory > largest.memory => format!(
                "it needs at least {} of memory, and the largest resource has {}",
                ByteSize(needs.memory),
                ByteSize(largest.memory)
            ),
            Failure::FitsNowhere { needs, .. } => format!(
                "no one resource has {} cores, {} GPUs and {} of memory",
                needs.cores,
                needs.gpus,
                ByteSize(needs.memory)
            ),
        }
    }
}

/// Something that the user should hear of.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Notice {
    ShutOut {
        resource: ResourceId,
        failures: u32,
    },
    /// It was a black hole in an earlier run, and gets one task at a time until one succeeds.
    Distrusted(ResourceId),
    Restored(ResourceId),
    /// Told once for each resource.
    TriedElsewhere {
        task: Task,
        resource: ResourceId,
    },
    /// The sweep stops.
    AllFailing {
        tasks: u32,
    },
    /// The sweep ends: what is left can run only on resources that are gone or shut out.
    Stranded {
        tasks: u64,
    },
    /// An attempt that cannot be replicated and has no timeout is far overdue. Told once for each step.
    Overdue {
        task: Task,
        resource: ResourceId,
        elapsed: f32,
        expected: f32,
    },
    /// An attempt did not save when asked, or went on from nothing. Told once for each step.
    NotSaved(Task),
    /// The sweep ends: what is left would not finish before its allocation does.
    OutOfTime {
        tasks: u64,
    },
    /// Told of the first pilot that will queue for long.
    LongWait {
        resource: ResourceId,
        wait: Wait,
    },
    /// A reserve has been given work, or is no longer needed.
    Called(ResourceId),
    Dismissed(ResourceId),
    /// With the seconds by which it will be missed, if they can be told.
    DeadlineLost {
        late: Option<f32>,
    },
    /// Tasks wait, and only the user can give them a place.
    AllDrained,
}

impl Notice {
    pub fn words(&self, resource_names: &[String]) -> String {
        let name = |resource: &ResourceId| resource.name(resource_names);
        match self {
            Notice::ShutOut { resource, failures } => format!(
                "resource {} is shut out after {failures} failures in a row that other resources do not share; \
                 its tasks run elsewhere using no retry, and it will be tested again later",
                name(resource)
            ),
            Notice::Distrusted(resource) => format!(
                "resource {} failed every task in an earlier run, and gets no work until it passes a test",
                name(resource)
            ),
            Notice::Overdue { resource, elapsed, expected, .. } => format!(
                "a task on {} has run for {} where {} was expected, and may be hung; \
                 `status` shows it, and `timeout` or `pure: true` would get past it",
                name(resource),
                Seconds((*elapsed).into()),
                Seconds((*expected).into())
            ),
            Notice::NotSaved(_) => {
                "a task was asked to save, and left no checkpoint that is further on; it goes on from \
                 its last good one, and is no longer interrupted for `every` or to move; \
                 check that it handles the signal within `grace`, and reads {{checkpoint}} when it starts"
                    .into()
            }
            Notice::OutOfTime { tasks } => {
                format!("{tasks} tasks would not finish before this allocation ends; run the sweep again in a new one")
            }
            Notice::LongWait { resource, wait } => format!(
                "the job for {} is expected to queue for {}, and at most {}",
                name(resource),
                Seconds(wait.median),
                Seconds(wait.bound)
            ),
            Notice::Called(resource) => format!("the deadline is at risk, so the reserve {} is used", name(resource)),
            Notice::Dismissed(resource) => format!("the reserve {} gets no more work", name(resource)),
            Notice::DeadlineLost { late: Some(late) } if *late > 0.0 => {
                format!("the deadline will be missed, by about {}; the sweep goes on", Seconds((*late).into()))
            }
            Notice::DeadlineLost { .. } => "the deadline will be missed; the sweep goes on".into(),
            Notice::AllDrained => {
                "tasks are waiting for a resource that is drained; `sweepstake set` restores it".into()
            }
            Notice::Restored(resource) => format!("resource {} works again", name(resource)),
            Notice::TriedElsewhere { resource, .. } => format!(
                "a task that failed on {} is tried elsewhere, to learn whether the resource is at fault \
                 (`retries: never` forbids this)",
                name(resource)
            ),
            Notice::AllFailing { tasks } => {
                format!("the first {tasks} tasks all failed, so the sweep stops; --keep-going runs the rest anyway")
            }
            Notice::Stranded { tasks } => {
                format!("{tasks} tasks cannot run: every resource that could take them is gone, shut out or in reserve")
            }
        }
    }
}
