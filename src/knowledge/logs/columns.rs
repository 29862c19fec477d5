//! Cuts the output of `sacct` into cells, whether it is parsable, aligned or has been through a spreadsheet.

use std::ops::Range;

use crate::spec::table::Table;
use crate::spec::{Source, SpecError};

/// Enough to see past a title or a shell's prompt.
const LINES_BEFORE_HEADER: usize = 100;
/// `sacct` does not quote these, although they may hold its separator.
const FREE_TEXT: [&str; 7] =
    ["jobname", "constraints", "comment", "submitline", "workdir", "admincomment", "systemcomment"];

pub struct Header {
    /// Counted from 1.
    pub line: usize,
    /// In lower case.
    pub names: Vec<String>,
    form: Form,
}

enum Form {
    Parsable,
    /// The bytes under each run of dashes.
    Aligned(Vec<Range<usize>>),
    Spreadsheet,
}

pub fn find_header(source: &Source) -> Option<Header> {
    let lines = || source.text.lines().zip(1..).filter(|(text, _)| !text.trim().is_empty());
    let below = lines().skip(1).map(|(text, _)| text).chain([""]);
    lines().zip(below).take(LINES_BEFORE_HEADER).find_map(|((text, line), below)| {
        let lower = text.to_lowercase();
        let (form, cells): (_, Vec<&str>) = if below.contains('-') && below.chars().all(|c| "- ".contains(c)) {
            let spans = dashes(below);
            let cells = cut(&lower, &spans);
            (Form::Aligned(spans), cells)
        } else if lower.contains('|') {
            (Form::Parsable, lower.split('|').collect())
        } else {
            (Form::Spreadsheet, lower.split([',', ';', '\t']).collect())
        };
        let names: Vec<String> = cells.iter().map(|name| name.trim().trim_matches('"').into()).collect();
        let known = ["jobid", "jobidraw", "submit", "start", "partition", "state", "elapsed"];
        let is_header = names.iter().filter(|name| known.contains(&name.as_str())).count() >= 2;
        // A command line that asks for these columns may stand above them.
        (is_header && !lower.contains("sacct")).then_some(Header { line, names, form })
    })
}

fn dashes(ruler: &str) -> Vec<Range<usize>> {
    let mut start = 0;
    let spans = ruler.split(' ').map(|run| {
        let span = start..start + run.len();
        start = span.end + 1;
        span
    });
    spans.filter(|span| !span.is_empty()).collect()
}

/// `sacct` pads and cuts by bytes.
fn cut<'a>(line: &'a str, spans: &[Range<usize>]) -> Vec<&'a str> {
    spans
        .iter()
        .map(|span| line[line.floor_char_boundary(span.start)..line.floor_char_boundary(span.end)].trim())
        .collect()
}

impl Header {
    /// Hands each row's cells to `take`, which says what is wrong with them, if anything.
    pub fn rows(&self, source: &Source, mut take: impl FnMut(&[&str]) -> Result<(), String>) -> Result<(), SpecError> {
        let mut lines = source.text.lines().zip(1..).skip(self.line - 1);
        let header = lines.next().map_or("", |(text, _)| text.trim());
        // Joined files repeat their header.
        let is_row = |text: &str| text.trim() != header && !text.chars().all(|c| "-| \t".contains(c));
        let mut rows = lines.filter(|(text, _)| is_row(text));
        let outcome = match &self.form {
            Form::Parsable => rows.try_for_each(|(text, line)| self.split(text, &mut take).map_err(|why| (line, why))),
            Form::Aligned(spans) => rows.try_for_each(|(text, line)| {
                let is_gap = |span: &Range<usize>| text.as_bytes().get(span.end).is_none_or(|&byte| byte == b' ');
                let outcome = match spans.iter().all(is_gap) {
                    true => take(&cut(text, spans)),
                    false => Err("this row does not line up with the header; use sacct --parsable2".into()),
                };
                outcome.map_err(|why| (line, why))
            }),
            Form::Spreadsheet => {
                let table = Table::parse(source)?;
                let place = |name: &String| table.header.iter().position(|known| known.eq_ignore_ascii_case(name));
                let places: Vec<_> = self.names.iter().map(place).collect();
                (0..table.len()).try_for_each(|row| {
                    let cells: Vec<_> = places.iter().map(|at| at.map_or("", |at| table.cell(row, at))).collect();
                    take(&cells).map_err(|why| (table.line(row), why))
                })
            }
        };
        outcome.map_err(|(line, why)| SpecError::on_line(source, line, why))
    }

    fn split(&self, text: &str, take: &mut impl FnMut(&[&str]) -> Result<(), String>) -> Result<(), String> {
        let cells: Vec<&str> = text.split('|').map(|cell| cell.trim().trim_matches('"')).collect();
        let miscount = || Err(format!("this row has {} cells, but the header has {}", cells.len(), self.names.len()));
        let extra = match cells.len().checked_sub(self.names.len()) {
            Some(0) => return take(&cells),
            Some(extra) => extra,
            None => return miscount(),
        };
        // The extra separators belong to whichever text leaves the rest readable.
        let texts = (0..self.names.len()).filter(|&column| FREE_TEXT.contains(&self.names[column].as_str()));
        let mut joined = texts.map(|column| [&cells[..=column], &cells[column + 1 + extra..]].concat());
        if joined.any(|cells| take(&cells).is_ok()) { Ok(()) } else { miscount() }
    }
}
