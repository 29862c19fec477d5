//! The little that is kept in memory of an attempt's output: its size, progress, metrics and last words.

use std::ops::Range;

use indexmap::IndexMap;

use super::progress::Progress;
use super::{Step, metrics};
use crate::facts::AttemptId;
use crate::protocol::metrics::LastMatches;
use crate::protocol::pack::Stream;

const STDERR_TAIL: usize = 4 << 10;

/// The default belongs to no attempt and hears nothing.
#[derive(Default)]
pub struct Transcript {
    owner: Option<(AttemptId, &'static Step)>,
    /// Where its chunks lie in the pack.
    pub log: Range<u64>,
    /// Some of its stdout could not be written there.
    pub has_gap: bool,
    pub bytes: u64,
    pub progress: Progress,
    stdout: LastMatches<'static>,
    stderr: Vec<u8>,
}

impl Transcript {
    pub fn new(attempt: AttemptId, step: &'static Step) -> Transcript {
        Transcript { owner: Some((attempt, step)), stdout: LastMatches::new(&step.metrics), ..Transcript::default() }
    }

    pub fn attempt(&self) -> Option<AttemptId> {
        self.owner.map(|(attempt, _)| attempt)
    }

    pub fn hear(&mut self, stream: Stream, data: &[u8]) {
        let Some((_, step)) = self.owner else { return };
        self.bytes += data.len() as u64;
        if let Some(pattern) = &step.progress {
            self.progress.hear(pattern, stream, data);
        }
        match stream {
            Stream::Stdout => self.stdout.hear(data),
            Stream::Stderr => {
                self.stderr.extend(&data[data.len().saturating_sub(STDERR_TAIL)..]);
                self.stderr.drain(..self.stderr.len().saturating_sub(STDERR_TAIL));
            }
        }
    }

    /// Starts at a line's start where it can.
    pub fn stderr_tail(&self) -> String {
        let cut = (self.stderr.len() == STDERR_TAIL).then(|| memchr::memchr(b'\n', self.stderr.trim_ascii_end()));
        String::from_utf8_lossy(&self.stderr[cut.flatten().map_or(0, |end| end + 1)..]).into_owned()
    }

    /// Those `filed` in the out folder, then those of a last line of JSON, then those of the step's patterns. Of two
    /// with one name, the later counts.
    pub fn metrics(self, filed: Vec<(String, String)>) -> Vec<(String, String)> {
        let line = self.stdout.last_line();
        let printed = line.starts_with(b"{").then(|| metrics::from_json(line).ok()).flatten().unwrap_or_default();
        let all: IndexMap<_, _> = filed.into_iter().chain(printed).chain(self.stdout.finish()).collect();
        all.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hearing(stream: Stream, text: &str) -> Transcript {
        let mut transcript = Transcript::new(AttemptId(1), Box::leak(Box::default()));
        text.as_bytes().chunks(1000).for_each(|data| transcript.hear(stream, data));
        transcript
    }

    #[test]
    fn json_counts_only_on_the_last_line_of_stdout() {
        assert_eq!(hearing(Stream::Stdout, "hello\n{\"a\": 1}\n\n").metrics(Vec::new()), [("a".into(), "1".into())]);
        assert_eq!(hearing(Stream::Stdout, "{\"a\": 1}\ndone\n").metrics(Vec::new()), []);
        assert_eq!(hearing(Stream::Stderr, "{\"a\": 1}\n").metrics(Vec::new()), []);
    }

    #[test]
    fn the_tail_of_stderr_is_whole_lines() {
        let tail = hearing(Stream::Stderr, &("warning\n".repeat(5000) + "fatal\n")).stderr_tail();
        assert!(tail.starts_with("warning\n") && tail.ends_with("fatal\n") && tail.len() <= STDERR_TAIL);
    }
}
