//! Reads a step's `progress:` pattern off an attempt's output.

use memchr::memrchr2;
use regex::bytes::{Captures, Regex};

use crate::protocol::metrics::last_match;
use crate::protocol::pack::Stream;

/// No more of an unfinished line is kept.
const LONGEST_LINE: usize = 4 << 10;

#[derive(Default)]
pub struct Progress {
    /// From 0 to 1.
    pub share: Option<f32>,
    /// For each stream, its unfinished line with the line end before it.
    unfinished: [Vec<u8>; 2],
    /// It has counted past 1, so 0.5 would be half a percent.
    in_percent: bool,
}

impl Progress {
    pub fn hear(&mut self, pattern: &Regex, stream: Stream, data: &[u8]) {
        let mut text = std::mem::take(&mut self.unfinished[stream as usize]);
        text.extend(data);
        let last_end = memrchr2(b'\n', b'\r', &text);
        // An unfinished line may end in half a number. But a bar is drawn after its `\r`, in one write, and stays so.
        let settled = &text[..last_end.map_or(0, |end| if text[end] == b'\r' { text.len() } else { end })];
        if let Some(share) = last_match(pattern, settled).and_then(|groups| self.share_in(&groups, settled)) {
            self.share = Some(share.clamp(0.0, 1.0) as f32);
        }
        let keep_from = last_end.unwrap_or(0).max(text.len().saturating_sub(LONGEST_LINE));
        self.unfinished[stream as usize] = text[keep_from..].to_vec();
    }

    fn share_in(&mut self, groups: &Captures, text: &[u8]) -> Option<f64> {
        let number = |bytes: &[u8]| str::from_utf8(bytes).ok()?.trim().trim_end_matches('%').parse::<f64>().ok();
        let mut parts = groups.iter().skip(1).flatten();
        let first = parts.next().unwrap_or(groups.get_match());
        let done = number(first.as_bytes())?;
        let whole = match parts.next() {
            Some(total) => number(total.as_bytes())?,
            None => {
                self.in_percent |= done > 1.0;
                let signed =
                    first.as_bytes().ends_with(b"%") || text[first.end()..].trim_ascii_start().starts_with(b"%");
                // A bare `1` is where a count begins, unless fractions have been leading up to it.
                let begins = first.as_bytes() == b"1" && self.share.unwrap_or(0.0) <= 0.01;
                if self.in_percent || signed || begins { 100.0 } else { 1.0 }
            }
        };
        Some(done / whole).filter(|share| share.is_finite())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(pattern: &str, writes: &[&str]) -> Option<f32> {
        let (pattern, mut progress) = (Regex::new(pattern).unwrap(), Progress::default());
        writes.iter().for_each(|data| progress.hear(&pattern, Stream::Stderr, data.as_bytes()));
        progress.share
    }

    #[test]
    fn two_groups_are_done_and_total() {
        assert_eq!(after(r"(\d+)/(\d+)", &["1/10\n2/10\n", "3/1"]), Some(0.2));
        assert_eq!(after(r"(\d+)/(\d+)", &["3/1", "0\n"]), Some(0.3));
        assert_eq!(after(r"(\d+)/(\d+)", &["0/0\n"]), None);
    }

    #[test]
    fn one_group_is_a_fraction_or_a_percentage() {
        assert_eq!(after(r"at (\S+)", &["at 0.25\n"]), Some(0.25));
        assert_eq!(after(r"at (\S+)", &["at 0.9\n", "at 1\n"]), Some(1.0));
        assert_eq!(after(r"at (\S+)", &["at 1\n"]), Some(0.01));
        assert_eq!(after(r"at (\S+)", &["at 40\n"]), Some(0.4));
        assert_eq!(after(r"at ([\d.]+)", &["at 0.5 %\n"]), Some(0.005));
        assert_eq!(after(r"at (\S+)", &["at nan\n"]), None);
    }

    #[test]
    fn a_bar_counts_as_soon_as_it_is_drawn() {
        assert_eq!(after(r"(\d+)%", &["\r 10%|#  |", "\r 60%|## |"]), Some(0.6));
    }
}
