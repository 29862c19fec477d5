//! Scans the bodies of here-documents.

use std::ops::Range;

use super::scan::{HOLE, Scanner};
use super::site::{Limit, Quote, Unquoted};
use super::words::{Word, is_name_byte};

pub struct Heredoc {
    delimiter: Word,
    /// Where the delimiter stands after `<<`.
    written: Range<usize>,
    strips_tabs: bool,
    /// What the command that reads the body can safely be given.
    limit: Limit,
}

impl Scanner<'_> {
    pub fn open_heredoc(&mut self, delimiter: Word, start: usize, strips_tabs: bool, command: &[Word]) {
        self.restrict(&delimiter.holes, Limit::Nothing("as the delimiter of a here-document"));
        let limit = super::commands::input_limit(command);
        self.pending.push(Heredoc { delimiter, written: start..self.at, strips_tabs, limit });
    }

    pub fn heredoc_bodies(&mut self, in_substitution: bool) {
        for heredoc in std::mem::take(&mut self.pending) {
            let (body, lines) = self.find_body(&heredoc, in_substitution);
            let (text, origins) = (&self.text[body.clone()], &self.origins[body]);
            let mut inner = Scanner::new(text, origins, self.findings, self.depth + 1);
            // Old versions of bash look for quotes and parentheses in a body that lies inside `$( )`.
            (inner.indirect, inner.in_backticks) = (self.indirect || in_substitution, self.in_backticks);
            let word = if heredoc.delimiter.quoted { inner.verbatim(&heredoc) } else { inner.expanded() };
            self.restrict(&word.holes, heredoc.limit);
            if heredoc.delimiter.quoted && !word.holes.is_empty() && self.can_unquote(&heredoc) {
                let written = self.origins[heredoc.written.start]..self.origins[heredoc.written.end - 1] + 1;
                self.findings.unquoting.push((written, format!(" {}", heredoc.delimiter.as_str())));
            }
            lines.into_iter().for_each(|line| self.guard_line(line, &heredoc));
        }
    }

    /// Moves past the terminator. Returns the body, and its lines without the tabs that are stripped.
    fn find_body(&mut self, heredoc: &Heredoc, in_substitution: bool) -> (Range<usize>, Vec<Range<usize>>) {
        let (start, mut lines, mut continued) = (self.at, Vec::new(), false);
        while self.peek().is_some() {
            let end_of_body = self.at;
            while heredoc.strips_tabs && self.eat("\t") {}
            let end = memchr::memchr(b'\n', &self.text[self.at..]).map_or(self.text.len(), |length| self.at + length);
            let line = &self.text[self.at..end];
            match line.strip_prefix(heredoc.delimiter.text.as_slice()).filter(|_| !continued) {
                Some([]) => self.at = self.text.len().min(end + 1),
                Some([b')', ..]) if in_substitution => self.at += heredoc.delimiter.text.len(),
                _ => {
                    let backslashes = line.iter().rev().take_while(|&&byte| byte == b'\\').count();
                    continued = !heredoc.delimiter.quoted && backslashes % 2 == 1;
                    lines.push(self.at..end);
                    self.at = self.text.len().min(end + 1);
                    continue;
                }
            }
            return (start..end_of_body, lines);
        }
        (start..self.at, lines)
    }

    /// Keeps the first value on a line from turning that line into the terminator.
    fn guard_line(&mut self, line: Range<usize>, heredoc: &Heredoc) {
        let Some(offset) = memchr::memchr(HOLE, &self.text[line.clone()]) else { return };
        let hole = self.findings.hole_at(self.origins[line.start + offset]);
        let site = &mut self.findings.sites[hole];
        if let Some(rest) = heredoc.delimiter.text.strip_prefix(&self.text[line.start..line.start + offset]) {
            site.terminators.push(String::from_utf8_lossy(rest).into_owned());
        }
        // A backslash joins this line to the one before, which may hold the start of the terminator.
        let before = self.text[..line.start].iter().rev().skip_while(|&&byte| byte == b'\t');
        if !heredoc.delimiter.quoted && before.take(2).eq(b"\n\\") {
            site.unquoted = Unquoted::None;
        }
    }

    fn can_unquote(&self, heredoc: &Heredoc) -> bool {
        let text = &heredoc.delimiter.text;
        !self.in_backticks && !text.is_empty() && text.iter().all(|&byte| is_name_byte(byte) || b"-.".contains(&byte))
    }

    fn verbatim(&mut self, heredoc: &Heredoc) -> Word {
        let (mut word, can_unquote) = (Word::default(), self.can_unquote(heredoc));
        let will_change = can_unquote && self.text.contains(&HOLE);
        while let Some(byte) = self.peek() {
            if byte == HOLE {
                self.hole(&mut word, Quote::Verbatim { can_unquote });
                continue;
            }
            if will_change && b"$`\\".contains(&byte) {
                self.findings.unquoting.push((self.origins[self.at]..self.origins[self.at], "\\".into()));
            }
            self.at += 1;
        }
        word
    }

    fn expanded(&mut self) -> Word {
        let (mut word, indirect) = (Word::default(), self.indirect);
        while let Some(byte) = self.peek() {
            // The lines of a substitution are lines of the body too.
            self.indirect = indirect || byte != HOLE;
            self.part(&mut word, Quote::Heredoc);
        }
        word
    }
}
