//! The agent's clock, and an alarm on it that any thread can bring forward.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::lock;
use crate::host::sys;

/// While the clock stands still, nothing waits for it in shorter spans than this.
const DOZE: Duration = Duration::from_millis(100);
/// The watcher reads the clock at least twice in this many seconds, unless the agent itself is stopped.
const LONGEST_GAP: f64 = 1.0;

static CLOCK: Mutex<Clock> = Mutex::new(Clock { reading: 0.0, read_at: None, is_stopped: false });

struct Clock {
    reading: f64,
    read_at: Option<Instant>,
    is_stopped: bool,
}

/// Seconds on a clock that never jumps, and stands still while the attempts are suspended: by us, or along with us, as
/// Slurm does it.
pub fn now() -> f64 {
    let (mut clock, moment) = (lock(&CLOCK), Instant::now());
    let gap = clock.read_at.replace(moment).map_or(0.0, |before| (moment - before).as_secs_f64());
    if !clock.is_stopped {
        clock.reading += if gap > LONGEST_GAP && sys::was_continued() { LONGEST_GAP / 2.0 } else { gap };
    }
    clock.reading
}

pub fn stop_clock(is_stopped: bool) {
    now();
    lock(&CLOCK).is_stopped = is_stopped;
}

/// Zero for a time that has passed, and at most an hour.
pub fn until(time: f64) -> Duration {
    let left = Duration::try_from_secs_f64((time - now()).min(3600.0)).unwrap_or_default();
    if lock(&CLOCK).is_stopped && !left.is_zero() { left.max(DOZE) } else { left }
}

/// A new alarm rings at once.
#[derive(Default)]
pub struct Alarm {
    rings_at: Mutex<f64>,
    moved: Condvar,
}

impl Alarm {
    /// Costs no system call unless it makes the alarm earlier.
    pub fn ring_by(&self, time: f64) {
        let mut rings_at = lock(&self.rings_at);
        if time < *rings_at {
            *rings_at = time;
            drop(rings_at);
            self.moved.notify_one();
        }
    }

    /// Sleeps until it rings, and leaves it unset.
    pub fn wait(&self) {
        let mut rings_at = lock(&self.rings_at);
        while now() < *rings_at {
            let left = until(*rings_at);
            rings_at = self.moved.wait_timeout(rings_at, left).unwrap_or_else(PoisonError::into_inner).0;
        }
        *rings_at = f64::INFINITY;
    }
}
