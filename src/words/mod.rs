//! Figures and users' text, as they are shown to people.

pub mod grid;
pub mod policy;

use std::borrow::Cow;
use std::path::Path;

use crate::facts::{Seconds, Span};

pub fn duration(seconds: f64) -> String {
    Seconds(seconds).to_string()
}

/// A predicted time left with its range, and the time of day when that is worth knowing.
pub fn time_left(span: Span, unix_now: f64) -> String {
    const WORTH_A_CLOCK: f32 = 600.0;
    match span.median < WORTH_A_CLOCK {
        true => span.to_string(),
        false => format!("{span}, at about {}", format_time(unix_now + f64::from(span.median), "%a %H:%M")),
    }
}

/// Relative to the working directory where it lies below it.
pub fn path(path: &Path) -> String {
    let below = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
    printable(&below.filter(|below| !below.as_os_str().is_empty()).unwrap_or(path).to_string_lossy()).into_owned()
}

pub fn bytes(count: u64) -> String {
    bytesize::ByteSize(count).to_string()
}

/// With a decimal below a tenth.
pub fn percent(share: f64) -> String {
    format!("{:.*}%", usize::from(share > 0.0 && share < 0.0995), share * 100.0)
}

/// To so many significant digits. Below `exponent_from`, it has all its whole digits.
pub fn figure(value: f64, digits: usize, exponent_from: f64) -> String {
    let is_plain = value == 0.0 || (1e-4..exponent_from).contains(&value.abs());
    let digits = if is_plain { digits.max((value.abs().log10() + 1.0) as usize) } else { digits };
    let rounded: f64 = format!("{value:.*e}", digits.max(1) - 1).parse().unwrap_or(value);
    if is_plain { format!("{}", rounded + 0.0) } else { format!("{rounded:e}") }
}

/// A count with its noun: "1 task", "2 tasks".
pub fn count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The local date and time of a Unix time.
pub fn moment(unix_seconds: f64) -> String {
    format_time(unix_seconds, "%Y-%m-%d %H:%M:%S")
}

/// For a reader who may be elsewhere.
pub fn zoned_moment(unix_seconds: f64) -> String {
    format_time(unix_seconds, "%Y-%m-%d %H:%M %Z")
}

fn format_time(unix_seconds: f64, format: &str) -> String {
    jiff::Timestamp::from_second(unix_seconds as i64).map_or_else(
        |_| "a time beyond the calendar".into(),
        |time| time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime(format).to_string(),
    )
}

/// One line of text that cannot steer a terminal: control characters are spelled out.
pub fn printable(text: &str) -> Cow<'_, str> {
    // The marks of direction would reorder the text that follows.
    let steers = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    let spelled = |c: char| if steers(c) { c.escape_debug().to_string() } else { c.to_string() };
    text.chars().map(spelled).collect::<String>().into()
}

/// The first few of many names.
pub fn some_of<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 5;
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(SHOWN).map(|name| printable(name.as_ref()).into_owned()).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_spelled_out() {
        assert_eq!(printable("é\x1b[2J\n"), "é\\u{1b}[2J\\n");
        assert_eq!(printable("a\u{202e}b"), "a\\u{202e}b");
    }

    #[test]
    fn figures_are_short_and_keep_their_size() {
        let figures = [0.1 + 0.2, 0.0, -1.234_567_89e-7, 12_345_678.4, 3e20].map(|value| figure(value, 6, 1e15));
        assert_eq!(figures, ["0.3", "0", "-1.23457e-7", "12345678", "3e20"]);
    }

    #[test]
    fn long_lists_are_cut() {
        assert_eq!(some_of(["a", "b", "c", "d", "e", "f", "g"]), "a, b, c, d, e and 2 more");
    }
}
