//! How a step's patterns are applied to stdout: the same for the agent, live, and for a reader of the logs, later.

use std::io::{self, Write};

use memchr::memrchr2;
use regex::bytes::{Captures, Regex, RegexBuilder};

/// The stream is searched whenever this much more has gathered.
const BLOCK: usize = 16 << 10;
/// This much is searched again with the next block, so that a match may span lines.
const OVERLAP: usize = 2 << 10;
/// A longer line is searched in pieces, and only its end is kept.
const LONGEST_LINE: usize = 1 << 20;

/// `^` and `$` match at the ends of lines, which end in `\n` or `\r`.
pub fn compile(pattern: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(pattern).multi_line(true).crlf(true).build()
}

/// Compiles [`StepSettings::metrics`](super::StepSettings::metrics).
pub fn compile_all(metrics: &[(String, String)]) -> Result<Vec<(String, Regex)>, regex::Error> {
    metrics.iter().map(|(name, pattern)| Ok((name.clone(), compile(pattern)?))).collect()
}

pub fn last_match<'t>(pattern: &Regex, text: &'t [u8]) -> Option<Captures<'t>> {
    pattern.captures_at(text, pattern.find_iter(text).last()?.start())
}

/// Finds the last match of each named pattern in a stream of any length, in bounded memory.
#[derive(Default)]
pub struct LastMatches<'a> {
    patterns: &'a [(String, Regex)],
    values: Vec<Option<String>>,
    text: Vec<u8>,
    /// How much of `text` the last search left.
    kept: usize,
}

fn line_start(text: &[u8], within: usize) -> usize {
    memrchr2(b'\n', b'\r', &text[..within]).map_or(0, |end| end + 1)
}

impl<'a> LastMatches<'a> {
    pub fn new(patterns: &'a [(String, Regex)]) -> LastMatches<'a> {
        LastMatches { patterns, values: vec![None; patterns.len()], text: Vec::new(), kept: 0 }
    }

    pub fn hear(&mut self, data: &[u8]) {
        self.text.extend(data);
        let length = self.text.len();
        if length < self.kept + BLOCK.max(self.kept) {
            return;
        }
        let last = self.last_line_start();
        let starts = [line_start(&self.text, last.saturating_sub(OVERLAP)), last];
        let keep_from = starts.into_iter().find(|start| length - start <= LONGEST_LINE);
        self.search(if keep_from.is_some() { line_start(&self.text, length) } else { length });
        self.text.drain(..keep_from.unwrap_or(length - OVERLAP));
        self.kept = self.text.len();
    }

    fn last_line_start(&self) -> usize {
        line_start(&self.text, self.text.trim_ascii_end().len())
    }

    /// The last line so far that is not blank, trimmed.
    pub fn last_line(&self) -> &[u8] {
        self.text[self.last_line_start()..].trim_ascii()
    }

    fn search(&mut self, end: usize) {
        for ((_, pattern), last) in self.patterns.iter().zip(&mut self.values) {
            if let Some(groups) = last_match(pattern, &self.text[..end]) {
                let value = groups.iter().skip(1).flatten().next().unwrap_or(groups.get_match());
                *last = Some(String::from_utf8_lossy(value.as_bytes()).into_owned());
            }
        }
    }

    /// The names that matched, each with its first group that took part, or else the whole match.
    pub fn finish(mut self) -> Vec<(String, String)> {
        self.search(self.text.len());
        self.patterns.iter().zip(self.values).filter_map(|((name, _), value)| Some((name.clone(), value?))).collect()
    }
}

impl Write for LastMatches<'_> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.hear(data);
        Ok(data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patterns(sources: &[&str]) -> Vec<(String, Regex)> {
        sources.iter().map(|source| (source.to_string(), compile(source).unwrap())).collect()
    }

    fn hearing<'a>(patterns: &'a [(String, Regex)], text: &str, piece: usize) -> LastMatches<'a> {
        let mut matches = LastMatches::new(patterns);
        text.as_bytes().chunks(piece).for_each(|data| matches.hear(data));
        matches
    }

    fn values(matches: LastMatches) -> Vec<String> {
        matches.finish().into_iter().map(|(_, value)| value).collect()
    }

    #[test]
    fn the_last_match_is_found_however_the_stream_is_cut() {
        let noise = "noise\n".repeat(9000);
        let text = format!("loss=9\n{noise}loss=0.250\r\nResult:\n42\n{noise}the end\n\n");
        let patterns = patterns(&[r"^loss=(.+)$", r"Result:\n(\d+)", "absent", r"e\w+d"]);
        for piece in [1, 7, 4096, 65536] {
            let matches = hearing(&patterns, &text, piece);
            assert_eq!(matches.last_line(), b"the end");
            assert_eq!(values(matches), ["0.250", "42", "end"]);
        }
    }

    #[test]
    fn a_long_last_line_is_kept_whole() {
        let line = "x".repeat(900_000);
        assert_eq!(hearing(&[], &format!("50%\r{line}\n"), 65536).last_line(), line.as_bytes());
    }

    #[test]
    fn an_endless_line_takes_bounded_memory_and_is_still_searched() {
        let patterns = patterns(&[r"n=(\d)"]);
        let matches = hearing(&patterns, &format!("n=5 {}", "x".repeat(10 << 20)), 65536);
        assert!(matches.text.capacity() <= 4 * LONGEST_LINE);
        assert_eq!(values(matches), ["5"]);
    }
}
