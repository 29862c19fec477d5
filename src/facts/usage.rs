//! What an attempt consumed, over its whole process tree.

use serde::{Deserialize, Serialize};

/// Totals since the attempt began. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_memory: u64,
    pub read: u64,
    pub written: u64,
    /// Sent to stdout and stderr.
    pub output: u64,
}

impl Usage {
    /// Of this stretch of work and the one that follows it.
    pub fn then(self, next: Usage) -> Usage {
        Usage {
            seconds: self.seconds + next.seconds,
            cpu_seconds: self.cpu_seconds + next.cpu_seconds,
            peak_memory: self.peak_memory.max(next.peak_memory),
            read: self.read + next.read,
            written: self.written + next.written,
            output: self.output + next.output,
        }
    }

    /// What the same pace would come to in so many seconds.
    pub fn stretched(self, seconds: f64) -> Usage {
        let factor = seconds / self.seconds.max(1e-9);
        let [read, written, output] =
            [self.read, self.written, self.output].map(|bytes| (bytes as f64 * factor) as u64);
        Usage { seconds, cpu_seconds: self.cpu_seconds * factor, read, written, output, ..self }
    }
}

/// One look at a running attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub usage: Usage,
    /// Resident now, in bytes.
    pub memory: u64,
    /// From 0 to 1, where the step has `progress:` and has printed a match.
    pub progress: Option<f32>,
}

/// An attempt's bounded record over time. Empty for one that ended before the first look.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    pub samples: Vec<Sample>,
    pub files: Vec<FileUse>,
}

/// How an attempt read one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileUse {
    /// Relative to the spec's folder where it can be.
    pub path: String,
    pub size: u64,
    pub read: u64,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Access {
    Sequential,
    Repeated,
    Random,
}
