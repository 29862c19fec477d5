//! What an attempt is given, why it was started, and how it ended.

use serde::{Deserialize, Serialize};

/// An amount of a resource: all that it has, or what one attempt holds of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    pub cores: u32,
    pub gpus: u32,
    /// In bytes.
    pub memory: u64,
}

impl Share {
    pub fn holds(self, other: Share) -> bool {
        self.cores >= other.cores && self.gpus >= other.gpus && self.memory >= other.memory
    }

    pub fn plus(self, other: Share) -> Share {
        Share { cores: self.cores + other.cores, gpus: self.gpus + other.gpus, memory: self.memory + other.memory }
    }

    /// The larger amount of each kind.
    pub fn at_least(self, other: Share) -> Share {
        Share {
            cores: self.cores.max(other.cores),
            gpus: self.gpus.max(other.gpus),
            memory: self.memory.max(other.memory),
        }
    }

    /// Stops at zero.
    pub fn minus(self, other: Share) -> Share {
        Share {
            cores: self.cores.saturating_sub(other.cores),
            gpus: self.gpus.saturating_sub(other.gpus),
            memory: self.memory.saturating_sub(other.memory),
        }
    }
}

/// What the spec asks for one task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Demand {
    pub cores: u32,
    pub gpus: u32,
    /// In bytes; learned when the spec leaves it out.
    pub memory: Option<u64>,
    /// In seconds.
    pub timeout: Option<f64>,
    /// The user's guess of the run time, in seconds.
    pub estimate: Option<f64>,
}

/// How often a task is tried again after its command's own failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retries {
    /// Not even when the resource may be at fault.
    Never,
    UpTo(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    First,
    Retry,
    Replica,
    /// Goes on from a checkpoint that was saved in order to move the task.
    Migration,
}

/// How an attempt's processes ended, as the agent saw it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    /// Ended by the agent because the resource was running out, or by the kernel.
    OutOfMemory,
    /// Ended on the engine's order.
    Stopped,
    /// The command could not be started, and why.
    NotStarted(String),
    /// The command succeeded without leaving this one of its `outputs`.
    MissingOutput(String),
    /// The agent went away while the attempt ran.
    LinkLost,
    /// It exited in time after the signal to save, so what it left is its task's checkpoint.
    Saved,
}

impl Exit {
    pub fn is_success(&self) -> bool {
        *self == Exit::Code(0)
    }
}

/// What an attempt's end meant for its task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Won,
    /// Beaten by, or given up for, another attempt of its task.
    Lost,
    Failed(Fault),
    Interrupted,
}

/// Whose failure it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Fault {
    Command,
    Resource,
    Memory,
    Timeout,
    Link,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::First => "first",
            Kind::Retry => "retry",
            Kind::Replica => "replica",
            Kind::Migration => "migration",
        }
    }
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Outcome::Won => "won",
            Outcome::Lost => "lost",
            Outcome::Failed(_) => "failed",
            Outcome::Interrupted => "interrupted",
        }
    }
}

impl Fault {
    pub fn name(self) -> &'static str {
        match self {
            Fault::Command => "command",
            Fault::Resource => "resource",
            Fault::Memory => "memory",
            Fault::Timeout => "timeout",
            Fault::Link => "link",
        }
    }
}
