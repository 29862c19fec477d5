//! The agent's clock, and an alarm on it that any thread can bring forward.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Condvar, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::lock;

/// While the clock stands still, nothing waits for it in shorter spans than this.
const DOZE: Duration = Duration::from_millis(100);

/// While the clock runs, the nanoseconds for which it has stood still. While it stands, its reading, inverted.
static CLOCK: AtomicI64 = AtomicI64::new(0);

fn nanoseconds_alive() -> i64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as i64
}

fn nanoseconds() -> i64 {
    let clock = CLOCK.load(SeqCst);
    if clock < 0 { !clock } else { nanoseconds_alive() - clock }
}

/// Seconds on a clock that never jumps, and stands still while the attempts are suspended.
pub fn now() -> f64 {
    nanoseconds() as f64 / 1e9
}

/// This and the next are for one thread only.
pub fn stop_clock() {
    CLOCK.store(!nanoseconds(), SeqCst);
}

pub fn start_clock() {
    let reading = nanoseconds();
    CLOCK.store(nanoseconds_alive() - reading, SeqCst);
}

/// Zero for a time that has passed, and at most an hour.
pub fn until(time: f64) -> Duration {
    let left = Duration::try_from_secs_f64((time - now()).min(3600.0)).unwrap_or_default();
    if CLOCK.load(SeqCst) < 0 && !left.is_zero() { left.max(DOZE) } else { left }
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
