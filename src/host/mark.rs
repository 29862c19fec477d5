//! A mark that tells whose a process is, whatever it has done to leave its family.
//!
//! The mark is the soft value of `RLIMIT_LOCKS`, a limit that Linux has not enforced since 2.4. Every child inherits
//! it, and unlike a process group, a parent or a variable it survives `setsid`, a double fork and `env -i`. It needs
//! no privilege and no cgroup, and one system call reads it.

use super::process::Pid;
use super::sys;
use crate::facts::AttemptId;

const PRESENT: u64 = 1 << 62;
/// Leaves 22 bits for the agent, as many as a process id can have.
const ATTEMPT_BITS: u32 = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    pub agent: Pid,
    pub attempt: AttemptId,
}

impl Mark {
    /// `None` for a process that has no mark, is another user's, or has gone.
    pub fn of(pid: Pid) -> Option<Mark> {
        Mark::from_limit(sys::lock_limit(pid)?)
    }

    /// `None` for an id too large to fit, whose processes are then known by their family alone.
    pub(super) fn to_limit(self) -> Option<u64> {
        (self.attempt.0 >> ATTEMPT_BITS == 0).then_some(PRESENT | (self.agent as u64) << ATTEMPT_BITS | self.attempt.0)
    }

    fn from_limit(limit: u64) -> Option<Mark> {
        (limit >> 62 == 1).then_some(Mark {
            agent: ((limit & !PRESENT) >> ATTEMPT_BITS) as Pid,
            attempt: AttemptId(limit % (1 << ATTEMPT_BITS)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_mark_reads_as_one() {
        let mark = Mark { agent: (1 << 22) - 1, attempt: AttemptId((1 << 40) - 1) };
        assert_eq!(Mark::from_limit(mark.to_limit().unwrap()), Some(mark));
        assert_eq!([0, 1024, u64::MAX].map(Mark::from_limit), [None; 3]);
    }
}
