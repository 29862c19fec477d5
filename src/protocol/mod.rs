//! The messages between engine and agent.
//!
//! The first request is [`Request::Configure`]. Launches start in the order received, each as soon as its share fits,
//! and each is answered by exactly one [`Report::Ended`] or [`Report::Returned`].

pub mod frame;
pub mod metrics;
pub mod pack;

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::facts::{AttemptId, Exit, Sample, Share, StepId, TaskId, Trace, Usage};

/// Each of these equals the attempt's cores, unless the user set it.
pub const THREAD_VARIABLES: [&str; 4] =
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"];

/// This is 1 unless the user set it, so that logs and progress are seen as they are printed.
pub const UNBUFFERED_VARIABLE: &str = "PYTHONUNBUFFERED";

/// Lists the GPUs that a process may use.
pub const GPU_VARIABLE: &str = "CUDA_VISIBLE_DEVICES";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    Configure(Settings),
    Launch(Launch),
    /// Give it back if it has not started.
    Recall(AttemptId),
    Stop(AttemptId),
    /// Have those attempts save that can, stop the others, report each, and exit.
    Shutdown,
    /// Have so many cores from now on. What is running goes on.
    Resize(u32),
    /// Have it write a checkpoint and exit, or give it back if it has not started.
    Save(AttemptId),
    /// Stop every attempt's processes and clocks, until the next request. It is for agents that are the engine's children.
    Suspend,
    Resume,
}

/// What holds for every attempt of one agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub resource: String,
    pub capacity: Share,
    pub gpu_ids: Vec<String>,
    pub env: Vec<(String, String)>,
    /// The spec's folder, where attempts run. Like all paths here, it is absolute.
    pub folder: PathBuf,
    pub sweep_folder: PathBuf,
    /// The file for this agent's logs, made on the first output.
    pub pack: PathBuf,
    /// By [`StepId`].
    pub steps: Vec<StepSettings>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepSettings {
    /// The arguments that come before the script.
    pub shell: Vec<String>,
    /// Names, each with its regular expression.
    pub metrics: Vec<(String, String)>,
    pub progress: Option<String>,
    pub pure: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub attempt: AttemptId,
    pub task: TaskId,
    /// Which attempt of its task this is: `SWEEPSTAKE_ATTEMPT`.
    pub ordinal: u32,
    pub step: StepId,
    pub share: Share,
    /// In seconds.
    pub timeout: Option<f64>,
    /// For the step's shell.
    pub script: Option<String>,
    /// Run with no shell. Beside a script, it is a shortcut that means the same.
    pub argv: Option<Vec<String>>,
    pub env: Vec<(String, String)>,
    /// The agent creates this folder; its parent exists.
    pub out: Option<PathBuf>,
    /// Names within `out`, each with its content.
    pub templates: Vec<(String, String)>,
    /// Names within `out` that a success must leave.
    pub outputs: Vec<String>,
    pub checkpoint: Option<Box<Checkpoint>>,
}

/// The endings that the name of a checkpoint has while it is being worked on, copied, and replaced.
pub const LIVE: &str = "live";
pub const DRAFT: &str = "draft";
pub const REPLACED: &str = "old";

/// Where and how an attempt saves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// `{{checkpoint}}`. The agent creates it, and its parent.
    pub folder: PathBuf,
    /// Beside `folder`: where each good save goes, whole or not at all.
    pub kept: PathBuf,
    /// The folder of which it begins as a copy.
    pub origin: Option<PathBuf>,
    /// Whether the command is told of the folder. If not, only its exit shows that it has saved.
    pub is_named: bool,
    pub signal: i32,
    /// In seconds.
    pub grace: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Report {
    /// Comes before every `Ended`, even for a command that could not be started.
    Started {
        attempt: AttemptId,
        /// In Unix seconds.
        at: f64,
        /// None of its output lies before this offset of the pack.
        log_start: u64,
    },
    Sampled {
        attempt: AttemptId,
        sample: Sample,
    },
    /// Its whole process tree is gone, and all its output is in the pack.
    Ended {
        attempt: AttemptId,
        exit: Exit,
        usage: Usage,
        trace: Trace,
        /// Spelled as the program printed them. Nested JSON is flattened with dots.
        metrics: Vec<(String, String)>,
        /// Empty if it printed nothing.
        log: Range<u64>,
        /// For failures only.
        stderr_tail: String,
    },
    /// Recalled or stopped before it started.
    Returned(AttemptId),
    /// An attempt of a pure step holds this file, relative to the spec's folder, open for writing.
    Wrote {
        attempt: AttemptId,
        path: String,
    },
    /// Something that the user should hear of, such as logs that cannot be written.
    Trouble(String),
    /// It is being asked to save, and will end within its grace. May come more than once.
    Saving(AttemptId),
    /// What its checkpoint holds, which is on disk. Comes before an `Ended` as [`Exit::Saved`].
    Saved {
        attempt: AttemptId,
        bytes: u64,
        progress: Option<f32>,
    },
    /// The same for a save that the program has made by itself. The attempt goes on, and may replace it.
    Kept {
        attempt: AttemptId,
        bytes: u64,
        progress: Option<f32>,
    },
    /// A save has come to nothing, and why.
    Unsaved(String),
}

impl Report {
    pub fn attempt(&self) -> Option<AttemptId> {
        match self {
            Report::Started { attempt, .. }
            | Report::Sampled { attempt, .. }
            | Report::Ended { attempt, .. }
            | Report::Returned(attempt)
            | Report::Saving(attempt)
            | Report::Saved { attempt, .. }
            | Report::Kept { attempt, .. }
            | Report::Wrote { attempt, .. } => Some(*attempt),
            Report::Trouble(_) | Report::Unsaved(_) => None,
        }
    }
}
