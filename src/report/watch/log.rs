//! One attempt's log, followed while it grows.

use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph};

use super::board::shortened;
use super::feed::Feed;
use crate::facts::Outcome;
use crate::protocol::pack::Stream;
use crate::report::causes::label;
use crate::report::tail::Tail;
use crate::store::{Attempt, Folder};
use crate::words::printable;

const KEPT_BYTES: usize = 256 << 10;

pub struct Log {
    pub attempt: Arc<Attempt>,
    feed: Feed<[Vec<String>; 2]>,
    /// By stream, once read.
    lines: Option<[Vec<String>; 2]>,
    /// Until the user chooses, the one with more to say.
    stream: Option<Stream>,
    /// The first row on the screen; `None` to follow the end.
    top: Option<usize>,
    /// The greatest `top`, at the last drawing.
    last_top: usize,
}

impl Log {
    pub fn open(folder: &Folder, attempt: Arc<Attempt>) -> Log {
        let (folder, followed) = (folder.clone(), attempt.clone());
        let (mut streams, mut is_new) = (Stream::BOTH.map(|stream| (stream, 0, Tail::new(KEPT_BYTES))), true);
        let feed = Feed::start(super::LOOK_EVERY, move || {
            let mut has_grown = std::mem::take(&mut is_new);
            for (stream, offset, tail) in &mut streams {
                match followed.copy_log(&folder, *stream, *offset, tail) {
                    Ok(end) => has_grown |= std::mem::replace(offset, end) != end,
                    Err(error) => {
                        is_new = true;
                        return Some(Stream::BOTH.map(|_| vec![format!("[cannot read the log: {error}]")]));
                    }
                }
            }
            has_grown.then(|| {
                streams.each_ref().map(|(_, _, tail)| {
                    let cut = tail.is_cut().then(|| "[`sweepstake logs` shows what came before]".to_owned());
                    cut.into_iter().chain(tail.lines()).collect()
                })
            })
        });
        Log { attempt, feed, lines: None, stream: None, top: None, last_top: 0 }
    }

    /// Whether there is more to show.
    pub fn hear(&mut self) -> bool {
        self.feed.latest().map(|lines| self.lines = Some(lines)).is_some()
    }

    fn stream(&self) -> Stream {
        let has_failed = self.attempt.end.as_ref().is_some_and(|end| matches!(end.outcome, Outcome::Failed(_)));
        let errors_first =
            self.lines.as_ref().is_some_and(|[out, errors]| !errors.is_empty() && (has_failed || out.is_empty()));
        self.stream.unwrap_or(if errors_first { Stream::Stderr } else { Stream::Stdout })
    }

    pub fn switch(&mut self) {
        self.stream = Stream::BOTH.into_iter().find(|&other| other != self.stream());
        self.top = None;
    }

    pub fn scroll(&mut self, rows: isize) {
        self.top =
            Some(self.top.unwrap_or(self.last_top).saturating_add_signed(rows)).filter(|&top| top < self.last_top);
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect) {
        let Attempt { opening, start, end, .. } = &*self.attempt;
        let [head, body] = Layout::vertical([Constraint::Length(2), Constraint::Fill(1)]).areas(area);
        let ending = match end {
            Some(end) if matches!(end.outcome, Outcome::Failed(_)) => format!(": {}", end.cause()),
            Some(end) => format!(": {}", end.outcome.name()),
            None => String::new(),
        };
        let about = format!("attempt {} on {}{ending}", start.attempt, opening.resource_name(start.resource));
        let title = Line::from(shortened(&label(opening, start), area.width.into())).bold();
        frame.render_widget(Paragraph::new(vec![title, printable(&about).into()]), head);

        let (index, name) = if self.stream() == Stream::Stdout { (0, "stdout") } else { (1, "stderr") };
        let rows: Vec<&str> = match &self.lines {
            None => vec!["[reading]"],
            Some(lines) if lines[index].is_empty() => vec!["[nothing was printed here]"],
            Some(lines) => lines[index].iter().flat_map(|line| wrapped(line, area.width.into())).collect(),
        };
        let room = usize::from(body.height.saturating_sub(1));
        self.last_top = rows.len().saturating_sub(room);
        let shown = rows.into_iter().skip(self.top.unwrap_or(usize::MAX).min(self.last_top)).take(room);
        let block = Block::new().borders(Borders::TOP).title(format!("─ {name} ").bold());
        frame.render_widget(Paragraph::new(shown.map(Line::from).collect::<Vec<_>>()).block(block), body);
    }
}

/// As a terminal would break it: anywhere.
fn wrapped(line: &str, width: usize) -> Vec<&str> {
    let (mut rows, mut from, mut used) = (Vec::new(), 0, 0);
    for (at, c) in line.char_indices() {
        let columns = if c.is_ascii() { 1 } else { Span::raw(&line[at..at + c.len_utf8()]).width() };
        if used + columns > width && at > from {
            rows.push(&line[from..at]);
            (from, used) = (at, 0);
        }
        used += columns;
    }
    rows.push(&line[from..]);
    rows
}
