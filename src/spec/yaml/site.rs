//! Where a value was written. The exact place is worked out only when an error needs it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::read;
use crate::spec::error::Excerpt;
use crate::spec::{Source, SpecError};

#[derive(Clone)]
pub struct Site {
    source: Arc<Source>,
    start: Start,
}

#[derive(Clone, Copy)]
enum Start {
    /// A YAML node, by its place in reading order.
    Node(u32),
    /// Text that stands verbatim from this byte on.
    Byte(u32),
}

impl Site {
    pub(super) fn node(source: &Arc<Source>, node: u32) -> Site {
        Site { source: source.clone(), start: Start::Node(node) }
    }

    /// The text of a source that is not YAML, from a byte on.
    pub fn verbatim(source: Arc<Source>, start: usize) -> Site {
        Site { source, start: Start::Byte(start as u32) }
    }

    pub fn error(&self, message: impl Into<String>) -> SpecError {
        SpecError::at(&self.source, self.span(), message)
    }

    /// An error at some bytes of `value`, the text that was read from here.
    pub fn error_within(&self, value: &str, span: Range<usize>, message: impl Into<String>) -> SpecError {
        let start = self.offset();
        let last = value.floor_char_boundary(span.end.saturating_sub(1)).max(span.start);
        SpecError::at(&self.source, self.place(start, value, span.start)..self.place(start, value, last) + 1, message)
    }

    /// The source from where a byte of `value` was written to its end.
    pub fn written_from(&self, value: &str, offset: usize) -> &str {
        self.source.text.get(self.place(self.offset(), value, offset)..).unwrap_or_default()
    }

    /// Whether it is a block that opens with `>`.
    pub fn is_folded(&self) -> bool {
        self.source.text[self.offset()..].starts_with('>')
    }

    fn place(&self, start: usize, value: &str, offset: usize) -> usize {
        match self.start {
            Start::Node(_) => start + written_offset(&self.source.text[start..], value, offset),
            Start::Byte(_) => start + offset,
        }
    }

    /// Adds this place to an error about another.
    pub fn beside(&self, error: SpecError, label: &str) -> SpecError {
        error.beside(Excerpt::new(&self.source.name, &self.source.text, self.span()), label)
    }

    fn offset(&self) -> usize {
        self.source.text.floor_char_boundary(match self.start {
            Start::Node(node) => read::offset_of(&self.source, node),
            Start::Byte(offset) => offset as usize,
        })
    }

    fn span(&self) -> Range<usize> {
        let start = self.offset();
        let line = self.source.text[start..].lines().next().unwrap_or("");
        start..start + if let Start::Node(_) = self.start { token_length(line) } else { line.len() }
    }
}

impl fmt::Debug for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source.name)
    }
}

/// How much of a line to underline for the node that starts it.
fn token_length(line: &str) -> usize {
    if let Some(quote) = line.chars().next().filter(|letter| "'\"".contains(*letter)) {
        return line[1..].find(quote).map_or(line.len(), |at| at + 2);
    }
    let mut open = 0;
    for (at, letter) in line.char_indices() {
        let ends_word = line[at + letter.len_utf8()..].chars().next().is_none_or(char::is_whitespace);
        match letter {
            '[' | '{' | '(' => open += 1,
            ']' | '}' | ')' if open > 0 => open -= 1,
            ']' | '}' | ',' if open == 0 => return at,
            ':' if open == 0 && ends_word => return at,
            '#' if line[..at].ends_with(' ') => return line[..at].trim_end().len(),
            _ => {}
        }
    }
    line.trim_end().len()
}

/// Where a byte of a scalar's value stands in its written form.
///
/// Folding and indentation change only white space, so the two agree on the count of other characters, given that an
/// escape counts as what it stands for.
fn written_offset(written: &str, value: &str, offset: usize) -> usize {
    let mut body = written;
    while body.starts_with(['&', '!']) {
        body = body.trim_start_matches(|letter: char| !letter.is_whitespace()).trim_start();
    }
    let style = body.chars().next();
    body = match style {
        Some('|' | '>') => body.split_once('\n').map_or("", |(_, lines)| lines),
        Some('\'' | '"') => &body[1..],
        _ => body,
    };
    let offset = value.floor_char_boundary(offset);
    let mut before = value[..offset].chars().filter(|letter| !letter.is_whitespace()).count();
    let at_end = value[offset..].trim().is_empty();
    while let Some(letter) = body.chars().next().filter(|_| before > 0 || !at_end) {
        let (length, visible) = match (style, letter) {
            (Some('\''), '\'') => (2, true),
            (Some('"'), '\\') => escape(&body[1..]),
            _ => (letter.len_utf8(), !letter.is_whitespace()),
        };
        if visible && before == 0 {
            break;
        }
        before -= usize::from(visible);
        body = &body[body.ceil_char_boundary(length)..];
    }
    written.len() - body.len()
}

/// The length of a backslash escape, and whether it stands for anything but white space.
fn escape(after_backslash: &str) -> (usize, bool) {
    let digits = match after_backslash.chars().next() {
        Some('x') => 2,
        Some('u') => 4,
        Some('U') => 8,
        letter => return (2, letter.is_some_and(|letter| !"tnvfrN_LP \t\n".contains(letter))),
    };
    let code = after_backslash.get(1..=digits).and_then(|hex| u32::from_str_radix(hex, 16).ok());
    (2 + digits, !code.and_then(char::from_u32).is_some_and(char::is_whitespace))
}
