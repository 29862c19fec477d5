//! Figures and users' text, as they are shown to people.

use std::borrow::Cow;

use crate::facts::Span;

/// Two or three significant digits, in the largest fitting units.
pub fn duration(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match seconds {
        ..0.0095 => format!("{:.1} ms", seconds.max(0.0) * 1e3),
        ..0.9995 => format!("{:.0} ms", seconds * 1e3),
        ..9.95 => format!("{seconds:.1} s"),
        ..119.5 => format!("{whole} s"),
        ..3599.5 => format!("{} min {} s", whole / 60, whole % 60),
        ..172_800.0 => format!("{} h {} min", whole / 3600, whole / 60 % 60),
        _ => format!("{} d {} h", whole / 86_400, whole / 3600 % 24),
    }
}

/// A predicted time with its range.
pub fn span(span: Span) -> String {
    let [low, median, high] = [span.low, span.median, span.high].map(|seconds| duration(seconds.into()));
    if low == high { median } else { format!("{median} ({low} to {high})") }
}

pub fn bytes(count: u64) -> String {
    bytesize::ByteSize(count).to_string()
}

/// A count with its noun: "1 task", "2 tasks".
pub fn count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The local date and time of a Unix time.
pub fn moment(unix_seconds: f64) -> String {
    jiff::Timestamp::from_second(unix_seconds as i64).map_or_else(
        |_| "a time beyond the calendar".into(),
        |time| time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string(),
    )
}

/// One line of text that cannot steer a terminal: control characters are spelled out.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let spelled = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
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
    fn durations_change_unit_without_rounding_up_to_the_next() {
        let shown = [0.0012, 0.25, 0.9996, 9.96, 119.6, 3599.7, 200_000.0].map(duration);
        assert_eq!(shown, ["1.2 ms", "250 ms", "1.0 s", "10 s", "2 min 0 s", "1 h 0 min", "2 d 7 h"]);
    }

    #[test]
    fn escapes_are_spelled_out() {
        assert_eq!(printable("é\x1b[2J\n"), "é\\u{1b}[2J\\n");
    }

    #[test]
    fn long_lists_are_cut() {
        assert_eq!(some_of(["a", "b", "c", "d", "e", "f", "g"]), "a, b, c, d, e and 2 more");
    }
}
