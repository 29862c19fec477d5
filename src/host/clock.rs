//! The system's clocks, in seconds.

use std::time::SystemTime;

use rustix::time::{ClockId, clock_gettime};

pub fn read(clock: ClockId) -> f64 {
    let time = clock_gettime(clock);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

pub fn thread_cpu_seconds() -> f64 {
    read(ClockId::ThreadCPUTime)
}

pub fn unix_now() -> f64 {
    unix_seconds(SystemTime::now())
}

pub fn unix_seconds(time: SystemTime) -> f64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}
