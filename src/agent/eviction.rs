//! Tells an attempt's own end from one that a signal to the whole job or machine has caused.
//!
//! Slurm signals each of a job's processes in turn, so a program may have exited, even with 0 and half of its work done,
//! before the agent's own turn comes.

use std::sync::Mutex;
use std::thread::sleep;
use std::time::Duration;

use super::alarm::now;
use super::lock;
use super::watcher::EARLIEST_LOOK;
use crate::host::sys;

/// The most seconds that an end waits to see whether the agent is signalled too.
const SUSPENSE: f64 = 0.2;
/// Seconds after a `SIGCONT`, which Slurm mostly sends ahead of its `SIGTERM`, in which every end waits that long.
const OMEN: f64 = 2.0;
/// With no such omen, it waits for this share of its run time.
const PRECAUTION: f64 = 0.01;

pub struct Eviction {
    is_in_job: bool,
    continued_at: Mutex<f64>,
}

impl Eviction {
    pub fn new() -> Eviction {
        Eviction { is_in_job: std::env::var_os("SLURM_JOB_ID").is_some(), continued_at: Mutex::new(f64::NEG_INFINITY) }
    }

    /// For an attempt that has just ended after so many seconds.
    pub fn is_under_way(&self, seconds: f64) -> bool {
        if self.is_in_job {
            if self.has_omen() {
                sleep(Duration::from_secs_f64(SUSPENSE));
            } else if seconds >= EARLIEST_LOOK {
                sleep(Duration::from_secs_f64(SUSPENSE.min(PRECAUTION * seconds)));
            }
        }
        sys::is_asked_to_end()
    }

    fn has_omen(&self) -> bool {
        // The clock must see the signal before it is taken.
        let (now, mut continued_at) = (now(), lock(&self.continued_at));
        if sys::take_continuation() {
            *continued_at = now;
        }
        now - *continued_at < OMEN
    }
}
