//! The grounds of the scheduler's decisions, kept for `explain`.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{AttemptId, Fault, ResourceId};

/// A run time in seconds: the median, and the ends of an 80% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub low: f32,
    pub median: f32,
    pub high: f32,
}

/// Why an attempt was started when and where it was.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grounds {
    pub choice: Choice,
    /// Its run time on the chosen resource.
    pub predicted: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Choice {
    /// Next in the order of the spec.
    Listed,
    /// Part of the spread-out sample that the description learns from.
    Exploring,
    /// The longest of the tasks that were ready.
    Longest,
    /// The head of the longest chain of work, with the seconds predicted to follow it.
    CriticalPath { downstream: f32 },
    /// Short enough not to hold up the end on a resource this many times slower than the best.
    Filler { slowness: f32 },
    /// Tests a resource that was shut out or has seemed very slow.
    Probe,
    /// The attempt before failed, or was cut off, for this reason.
    Again(Fault),
    /// The attempt before failed on this resource, which may have been the cause.
    Elsewhere(ResourceId),
    /// Races `original`, which had run for `elapsed` seconds; `chance` is that of finishing before it.
    Replica { original: AttemptId, elapsed: f32, chance: f32, symptom: Symptom },
    /// Taken out of turn, because its files were on the resource or cheapest to send there.
    NearItsFiles,
    /// Goes on from the checkpoint that the attempt before was asked to save.
    Continued(Pause),
    /// The attempt before was asked to save, and did not.
    Unsaved,
}

/// Why an attempt was asked to save and exit. `stay` and `moved` are the seconds predicted to be left either way.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Pause {
    Periodic,
    Closing,
    Drained,
    Faster {
        stay: f32,
        moved: f32,
    },
    Wider {
        stay: f32,
        moved: f32,
    },
    /// It was heading for a peak of this many bytes.
    Memory {
        expected: u64,
    },
    /// Its reserve was no longer needed.
    Spared,
}

/// What made an attempt look like a straggler.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Symptom {
    /// Nothing: too little was known to tell, and a slot was idle.
    Unknown,
    /// It was predicted to take this many seconds.
    Overdue { expected: f32 },
    /// Its resource seemed this many times slower than the replica's.
    SlowResource { slowness: f32 },
    /// It had done only this share of its work.
    SlowProgress { done: f32 },
    /// It had shown no sign of life for this many seconds.
    Silent { seconds: f32 },
    /// Its resource had stopped answering.
    OutOfTouch,
}

/// A decision about a running attempt that started nothing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Remark {
    /// Not replicated, although a slot was idle: a replica had only this chance of finishing first.
    LeftAlone { attempt: AttemptId, elapsed: f32, chance: f32 },
    /// A straggler that was not replicated.
    HeldBack { attempt: AttemptId, elapsed: f32, obstacle: Obstacle },
    /// Ended before its task was done, because it had only this chance against `rival`.
    GivenUp { attempt: AttemptId, rival: AttemptId, chance: f32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Obstacle {
    NotPure,
    ReplicaLimit,
    WasteLimit,
}

/// Seconds as a person would say them.
pub struct Seconds(pub f64);

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            s if s < 0.9995 => write!(f, "{:.0} ms", s * 1e3),
            s if s < 99.95 => write!(f, "{s:.1} s"),
            s if s < 5997.0 => write!(f, "{:.1} min", s / 60.0),
            s if s < 172_800.0 => write!(f, "{:.1} h", s / 3600.0),
            s => write!(f, "{:.1} days", s / 86_400.0),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({} to {})", time(self.median), time(self.low), time(self.high))
    }
}

fn time(seconds: f32) -> Seconds {
    Seconds(seconds.into())
}

impl ResourceId {
    /// Its name among `names`, which are by id.
    pub fn name(self, names: &[String]) -> &str {
        names.get(self.index()).map_or("another resource", String::as_str)
    }
}

impl Grounds {
    pub fn words(&self, resource_names: &[String]) -> String {
        let choice = match self.choice {
            Choice::Listed => "next in the listed order".into(),
            Choice::Exploring => "part of a spread-out sample to learn from".into(),
            Choice::Longest => "the longest of the tasks that were ready".into(),
            Choice::CriticalPath { downstream } => {
                format!("on the critical path, with about {} of work to follow it", time(downstream))
            }
            Choice::Filler { slowness } => {
                format!("short enough not to hold up the end on a resource {slowness:.1} times slower than the best")
            }
            Choice::NearItsFiles => "the ready task whose files would be on this resource soonest".into(),
            Choice::Continued(pause) => format!("it was saved {pause}"),
            Choice::Unsaved => "run again, using no retry, since the attempt before did not save when asked".into(),
            Choice::Probe => "a test of whether this resource has recovered".into(),
            Choice::Again(Fault::Command) => "a retry after the command failed".into(),
            Choice::Again(Fault::Timeout) => "a retry after a timeout".into(),
            Choice::Again(Fault::Memory) => "run again with more memory, using no retry".into(),
            Choice::Again(Fault::Resource) => "run again after its resource failed, using no retry".into(),
            Choice::Again(Fault::Link) => "run again after its resource was lost, using no retry".into(),
            Choice::Elsewhere(failed) => {
                format!("tried here to learn whether {} caused its failure", failed.name(resource_names))
            }
            Choice::Replica { original, elapsed, chance, symptom } => format!(
                "a replica of attempt {original}, which had run for {} {symptom}; {:.0}% likely to finish first",
                time(elapsed),
                chance * 100.0
            ),
        };
        match self.predicted {
            Some(span) => format!("{choice}; predicted to take {span}"),
            None => format!("{choice}; no run time could be predicted"),
        }
    }
}

impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Pause::Periodic => write!(f, "as `every` asks"),
            Pause::Closing => write!(f, "because its allocation was ending"),
            Pause::Drained => write!(f, "because its resource was drained"),
            Pause::Faster { stay, moved } => {
                write!(f, "to move: {} to go here, against {} there", time(moved), time(stay))
            }
            Pause::Wider { stay, moved } => {
                write!(f, "to take more cores: {} to go, against {}", time(moved), time(stay))
            }
            Pause::Memory { expected } => {
                write!(f, "because it was heading for {} of memory", bytesize::ByteSize(expected))
            }
            Pause::Spared => write!(f, "to give back a reserve that was no longer needed"),
        }
    }
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Symptom::OutOfTouch => write!(f, "on a resource that had stopped answering"),
            Symptom::Unknown => write!(f, "while a slot was idle and little was known"),
            Symptom::Overdue { expected } => write!(f, "where {} was expected", time(expected)),
            Symptom::SlowResource { slowness } => write!(f, "on a resource that seemed {slowness:.1} times slower"),
            Symptom::SlowProgress { done } => write!(f, "and done {:.0}% of its work", done * 100.0),
            Symptom::Silent { seconds } => write!(f, "and shown no sign of life for {}", time(seconds)),
        }
    }
}

impl Remark {
    pub fn words(&self) -> String {
        match *self {
            Remark::LeftAlone { attempt, elapsed, chance } => format!(
                "attempt {attempt} was left alone after {}: a replica was only {:.0}% likely to finish first",
                time(elapsed),
                chance * 100.0
            ),
            Remark::HeldBack { attempt, elapsed, obstacle } => {
                let reason = match obstacle {
                    Obstacle::NotPure => "the step is not pure",
                    Obstacle::ReplicaLimit => "policy.replicas allowed no further replica",
                    Obstacle::WasteLimit => "a replica would have displaced more work than policy.waste allows",
                };
                format!("attempt {attempt} was a straggler after {}, but {reason}", time(elapsed))
            }
            Remark::GivenUp { attempt, rival, chance } => format!(
                "attempt {attempt} was given up: it was {:.1}% likely to finish before attempt {rival}",
                chance * 100.0
            ),
        }
    }
}
