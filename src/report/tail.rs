//! The end of a log of any length, as lines that are safe to show.

use std::io::{self, Write};
use std::sync::LazyLock;

use regex::Regex;

use crate::words::printable;

/// Keeps at least the last `most` bytes that are written to it, and at most twice as many.
pub struct Tail {
    bytes: Vec<u8>,
    most: usize,
    is_cut: bool,
}

impl Tail {
    pub fn new(most: usize) -> Tail {
        Tail { bytes: Vec::new(), most, is_cut: false }
    }

    /// Whether its beginning was dropped.
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    pub fn lines(&self) -> Vec<String> {
        lines(&String::from_utf8_lossy(&self.bytes))
    }
}

/// Of a line that was drawn over and over, the last state. Colours are dropped and other escapes spelled out.
pub fn lines(text: &str) -> Vec<String> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new("\x1b\\[[0-9;]*m").expect("the pattern is valid"));
    let shown = |line: &str| {
        let last = line.rsplit('\r').find(|state| !state.is_empty()).unwrap_or_default();
        printable(&COLOUR.replace_all(last, "").replace('\t', "    ")).into_owned()
    };
    text.lines().map(shown).collect()
}

impl Write for Tail {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.bytes.extend(data);
        if self.bytes.len() > 2 * self.most {
            self.bytes.drain(..self.bytes.len() - self.most);
            self.is_cut = true;
        }
        Ok(data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_cannot_steer_a_terminal() {
        let mut tail = Tail::new(100);
        tail.write_all(b"10%\r99%\r\n\x1b[31mred\x1b[0m\n\x1b]0;title\x07\xff\n").unwrap();
        assert_eq!(tail.lines(), ["99%", "red", "\\u{1b}]0;title\\u{7}\u{fffd}"]);
    }

    #[test]
    fn only_the_end_of_a_long_log_is_kept() {
        let mut tail = Tail::new(100);
        (0..1000).for_each(|n| writeln!(tail, "line {n}").unwrap());
        assert!(tail.is_cut() && tail.lines().len() < 25);
        assert_eq!(tail.lines().last().unwrap(), "line 999");
    }
}
