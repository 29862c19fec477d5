//! Why an attempt failed, in one line, and which failures are alike.

use xxhash_rust::xxh3::Xxh3;

use super::record::End;
use crate::facts::Exit;

const LONGEST_COMPLAINT: usize = 200;

/// The line of stderr that best says why: the last that speaks of an error, or else the last with any text.
pub fn complaint(stderr_tail: &str) -> String {
    let mut lines = stderr_tail.rsplit(['\n', '\r']).map(str::trim).filter(|line| line.contains(char::is_alphanumeric));
    let names_error =
        |line: &&str| ["error", "exception", "fatal"].iter().any(|word| line.to_lowercase().contains(word));
    let line = lines.clone().take(3).find(names_error).or_else(|| lines.next()).unwrap_or_default();
    line[..line.floor_char_boundary(LONGEST_COMPLAINT)].to_owned()
}

impl End {
    /// As a shell would give it.
    pub fn exit_code(&self) -> Option<i32> {
        match self.exit {
            Exit::Code(code) => Some(code),
            Exit::Signal(signal) => Some(128 + signal),
            Exit::MissingOutput(_) => Some(0),
            _ => None,
        }
    }

    pub fn how_it_ended(&self) -> String {
        match &self.exit {
            Exit::Code(code) => format!("exit code {code}"),
            Exit::Signal(signal) => format!("killed by {}", signal_name(*signal)),
            Exit::TimedOut => "timed out".into(),
            Exit::OutOfMemory => "out of memory".into(),
            Exit::Stopped => "stopped".into(),
            Exit::NotStarted(why) => format!("could not start: {why}"),
            Exit::MissingOutput(name) => format!("the output {name} was not written"),
            Exit::LinkLost => "its resource was lost".into(),
            Exit::Saved => "saved a checkpoint".into(),
        }
    }

    /// What a program last printed says nothing about an end that was forced on it.
    fn own_complaint(&self) -> &str {
        if matches!(self.exit, Exit::Code(_) | Exit::Signal(_)) { &self.complaint } else { "" }
    }

    pub fn cause(&self) -> String {
        match self.own_complaint() {
            "" => self.how_it_ended(),
            complaint => format!("{}: {complaint}", self.how_it_ended()),
        }
    }

    /// The same for failures that differ only in figures and in the task's own values.
    pub fn likeness<'a>(&self, values: impl Iterator<Item = &'a str> + Clone) -> u64 {
        let mut hash = Xxh3::new();
        hash.update(&self.exit_code().unwrap_or(-1).to_le_bytes());
        let cause = self.cause();
        let is_value = |word: &str| values.clone().any(|value| words(value).any(|part| part == word));
        for word in words(&cause).filter(|word| !word.contains(char::is_numeric) && !is_value(word)) {
            hash.update(word.as_bytes());
        }
        hash.digest()
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
}

fn signal_name(signal: i32) -> String {
    let name = match signal {
        libc::SIGABRT => "SIGABRT",
        libc::SIGBUS => "SIGBUS",
        libc::SIGFPE => "SIGFPE",
        libc::SIGILL => "SIGILL",
        libc::SIGKILL => "SIGKILL",
        libc::SIGPIPE => "SIGPIPE",
        libc::SIGSEGV => "SIGSEGV",
        libc::SIGTERM => "SIGTERM",
        _ => return format!("signal {signal}"),
    };
    name.into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::facts::{Fault, Outcome};

    fn likeness(code: i32, stderr: &str, value: &str) -> u64 {
        let end = End {
            outcome: Outcome::Failed(Fault::Command),
            exit: Exit::Code(code),
            complaint: complaint(stderr),
            usage: Default::default(),
            trace: Default::default(),
            metrics: Vec::new(),
            log: 0..0,
        };
        end.likeness([value].into_iter())
    }

    #[test]
    fn the_error_is_preferred_to_a_closing_remark() {
        assert_eq!(complaint("loading\nError in f(x): singular\nExecution halted\n\n"), "Error in f(x): singular");
        assert_eq!(complaint("first\nlast\n-----\n"), "last");
    }

    #[test]
    fn failures_that_differ_in_figures_and_values_are_alike() {
        let first = likeness(1, "cg diverged at step 17", "cg");
        assert_eq!(first, likeness(1, "gmres diverged at step 230", "gmres"));
        assert_ne!(first, likeness(2, "cg diverged at step 17", "cg"));
        assert_ne!(first, likeness(1, "no such file", "cg"));
    }
}
