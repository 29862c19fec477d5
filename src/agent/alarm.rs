//! The agent's clock, and an alarm on it that any thread can bring forward.

use std::sync::{Condvar, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::lock;

/// Seconds on a clock that never jumps.
pub fn now() -> f64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_secs_f64()
}

/// Zero for a time that has passed, and at most an hour.
pub fn until(time: f64) -> Duration {
    Duration::try_from_secs_f64((time - now()).min(3600.0)).unwrap_or_default()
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
