//! How busy the whole machine is.

use super::read;

/// The load average of one minute; 0 where it is hidden.
pub fn average() -> f64 {
    read("/proc/loadavg").and_then(|text| text.split(' ').next()?.parse().ok()).unwrap_or(0.0)
}

/// The cores that the load average is spread over, whether or not this process may use them.
pub fn all_cores() -> u32 {
    let is_core = |line: &&str| line.strip_prefix("cpu").is_some_and(|rest| rest.starts_with(char::is_numeric));
    read("/proc/stat").map_or(0, |text| text.lines().filter(is_core).count() as u32)
}
