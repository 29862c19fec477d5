//! Errors that show their place, as rustc's do.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::Source;

/// What is wrong with a spec or a file that it names. `Display` gives the whole report.
#[derive(Clone, Debug)]
pub struct SpecError(Box<Report>);

#[derive(Clone, Debug)]
struct Report {
    message: String,
    excerpts: Vec<Excerpt>,
    notes: Vec<String>,
    helps: Vec<String>,
}

/// One line of a source, with a part marked.
#[derive(Clone, Debug)]
pub(super) struct Excerpt {
    name: String,
    line: usize,
    text: String,
    span: Range<usize>,
    label: Option<String>,
}

/// How much of a long line is kept from the start of the marked part, in bytes.
const SHOWN: usize = 200;

impl Excerpt {
    pub(super) fn new(name: &str, text: &str, span: Range<usize>) -> Excerpt {
        // The end of a file is shown at the end of its last line.
        let start = text.floor_char_boundary(span.start.min(text.trim_end_matches('\n').len()));
        let line_start = text[..start].rfind('\n').map_or(0, |at| at + 1);
        let line_end = text[start..].find('\n').map_or(text.len(), |at| start + at);
        let line_end = line_end.min(text.floor_char_boundary(start + SHOWN));
        let end = text.ceil_char_boundary(span.end.clamp(start, line_end));
        Excerpt {
            name: name.into(),
            line: 1 + text[..line_start].matches('\n').count(),
            text: text[line_start..line_end].into(),
            span: start - line_start..end - line_start,
            label: None,
        }
    }
}

impl SpecError {
    /// An error with no place.
    pub fn new(message: impl Into<String>) -> SpecError {
        SpecError(Box::new(Report { message: message.into(), excerpts: vec![], notes: vec![], helps: vec![] }))
    }

    /// An error at these bytes of the source's text.
    pub fn at(source: &Source, span: Range<usize>, message: impl Into<String>) -> SpecError {
        SpecError::new(message).showing(Excerpt::new(&source.name, &source.text, span))
    }

    /// An error on a line, counted from 1.
    pub fn on_line(source: &Source, line: usize, message: impl Into<String>) -> SpecError {
        let start = source.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        SpecError::at(source, start..source.text.len(), message)
    }

    pub(super) fn showing(mut self, excerpt: Excerpt) -> SpecError {
        self.0.excerpts.push(excerpt);
        self
    }

    /// Shows a second place that has to do with the error.
    pub(super) fn beside(self, excerpt: Excerpt, label: &str) -> SpecError {
        self.showing(Excerpt { label: Some(label.into()), ..excerpt })
    }

    pub fn note(mut self, note: impl Into<String>) -> SpecError {
        self.0.notes.push(note.into());
        self
    }

    pub fn help(self, help: impl Into<String>) -> SpecError {
        self.maybe_help(Some(help.into()))
    }

    pub fn maybe_help(mut self, help: Option<String>) -> SpecError {
        self.0.helps.extend(help);
        self
    }

    /// The report's first line, without "error: ".
    pub fn message(&self) -> &str {
        &self.0.message
    }
}

/// Messages quote what the user wrote, which may be of any length and hold terminal escapes.
fn presentable(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(3 * SHOWN)];
    annotate_snippets::normalize_untrusted_str(kept) + if kept.len() < text.len() { "..." } else { "" }
}

impl fmt::Display for SpecError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report { message, excerpts, notes, helps } = &*self.0;
        let snippets = excerpts.iter().map(|excerpt| {
            let kind = if excerpt.label.is_some() { AnnotationKind::Context } else { AnnotationKind::Primary };
            let annotation = kind.span(excerpt.span.clone()).label(excerpt.label.as_deref());
            Snippet::source(&excerpt.text).path(&excerpt.name).line_start(excerpt.line).annotation(annotation)
        });
        let group = Group::with_title(Level::ERROR.primary_title(presentable(message)))
            .elements(snippets)
            .elements(notes.iter().map(|note| Level::NOTE.message(presentable(note))))
            .elements(helps.iter().map(|help| Level::HELP.message(presentable(help))));
        f.write_str(&Renderer::plain().render(&[group]))
    }
}

impl std::error::Error for SpecError {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_shows_file_line_column_and_help() {
        let source = Source::inline("s.yaml", "a: 1\né: wrong\n");
        let report = SpecError::at(&source, 9..14, "this is wrong").help("mend it").to_string();
        let wanted = "error: this is wrong\n --> s.yaml:2:4\n  |\n2 | é: wrong\n  |    ^^^^^\n  |\n  = help: mend it";
        assert_eq!(report, wanted);
    }

    #[test]
    fn a_huge_line_gives_a_short_report() {
        let source = Source::inline("s.yaml", "x".repeat(100_000));
        let report = SpecError::at(&source, 50_000..100_000, source.text.clone()).to_string();
        assert!(report.contains("s.yaml:1:50001") && report.len() < 1500, "{report}");
    }
}
