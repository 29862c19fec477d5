//! Where a task stands, and how many stand there.

use std::fmt;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Done,
    Failed,
    Running,
    Pending,
    Skipped,
    Stale,
}

impl Status {
    pub const ALL: [Status; 6] =
        [Status::Done, Status::Failed, Status::Running, Status::Pending, Status::Skipped, Status::Stale];

    pub fn name(self) -> &'static str {
        match self {
            Status::Done => "done",
            Status::Failed => "failed",
            Status::Running => "running",
            Status::Pending => "pending",
            Status::Skipped => "skipped",
            Status::Stale => "stale",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts([u64; Status::ALL.len()]);

impl Counts {
    pub fn all(status: Status, tasks: u32) -> Counts {
        let mut counts = Counts::default();
        counts[status] = tasks.into();
        counts
    }

    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    pub fn is_complete(&self) -> bool {
        self[Status::Done] == self.total()
    }
}

impl Index<Status> for Counts {
    type Output = u64;

    fn index(&self, status: Status) -> &u64 {
        &self.0[status as usize]
    }
}

impl IndexMut<Status> for Counts {
    fn index_mut(&mut self, status: Status) -> &mut u64 {
        &mut self.0[status as usize]
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Counts>>(all: I) -> Counts {
        all.fold(Counts::default(), |sum, counts| Counts(std::array::from_fn(|i| sum.0[i] + counts.0[i])))
    }
}

/// "3 of 8 done, 1 failed, 4 pending".
impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} done", self[Status::Done], self.total())?;
        let mut others = Status::ALL.into_iter().filter(|&status| status != Status::Done && self[status] > 0);
        others.try_for_each(|status| write!(f, ", {} {}", self[status], status.name()))
    }
}
