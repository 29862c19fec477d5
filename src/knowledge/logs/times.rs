//! Moments and durations as batch systems write them.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::knowledge::jobs::SECONDS;
use crate::spec::units;

/// Whether this is one of the ways in which Slurm says that there is no such time or limit.
pub fn is_absent(text: &str) -> bool {
    let words = ["", "Unknown", "None", "N/A", "Unlimited", "Partition_Limit", "Partition+", "Invalid", "Not_Set"];
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number| SECONDS.contains(number))
}

/// Seconds as they stand, or an ISO 8601 time as Unix seconds. One with no offset is in this zone.
pub fn moment(text: &str, zone: &TimeZone) -> Option<f64> {
    number(text).or_else(|| {
        let has_offset = text.get(10..).is_some_and(|time| time.contains(['Z', 'z', '+', '-']));
        let time = match has_offset {
            true => text.parse::<Timestamp>().ok()?,
            // A date alone is what is left when a spreadsheet has dropped the time.
            false => zone.to_timestamp(text.parse::<DateTime>().ok().filter(|_| text.contains(':'))?).ok()?,
        };
        Some(time.as_millisecond() as f64 / 1e3).filter(|seconds| SECONDS.contains(seconds))
    })
}

/// Seconds, from `[days-][hours:]minutes:seconds[.fraction]`.
pub fn duration(text: &str) -> Option<f64> {
    units::clock(text, number).filter(|total| SECONDS.contains(total))
}
