//! Draws the main screen: progress above, and the lists in the room that is left.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, HighlightSpacing, Row, Table, TableState};

use super::panes::{Pane, meter};
use super::scene::{Past, Phase, State};
use crate::report::status;
use crate::store::{Counts, Status};
use crate::words::{count, duration, printable};

/// A run tells of itself every second, but NFS may take half a minute to show a file that was replaced.
const SUSPICIOUS_SILENCE: f64 = 40.0;
const WIDEST_COLUMN: usize = 24;
/// A list's title and its heading.
const TRIM: u16 = 2;

/// The lines above the lists.
pub fn head(name: &str, state: &State, past: &Past, area: Rect) -> Vec<Line<'static>> {
    let counts: Counts = state.steps.iter().map(|&(_, counts)| counts).sum();
    let phase = match &state.phase {
        Phase::Unread => "is being read".into(),
        Phase::Running { owner, .. } => format!("is running ({})", printable(owner)),
        Phase::NeverRan => "has not run yet".into(),
        Phase::Over if counts.is_complete() => "is complete".into(),
        Phase::Over => "is not running".into(),
    };
    let name = shortened(name, usize::from(area.width).saturating_sub(phase.len() + 1).max(12));
    let mut lines = vec![Line::from(vec![name.bold(), format!(" {phase}").into()])];
    if state.steps.is_empty() {
        return lines;
    }
    lines.extend([bar(counts, area.width.into()), counts.to_string().into()]);
    let mut outlook = match state.phase {
        Phase::Running { silence, .. } if silence > SUSPICIOUS_SILENCE => {
            format!("no word from the run for {}; this is how it last stood", duration(silence))
        }
        Phase::Running { .. } => status::finish(&state.standing),
        Phase::Over if past.seconds > 0.0 => format!("the latest run took {}", duration(past.seconds)),
        _ => String::new(),
    };
    if let (launched @ 1.., won) = past.replicas {
        outlook += &format!("; {}, {won} won", count(launched, "replica"));
    }
    lines.push(outlook.into());
    let deadline = state.standing.deadline.filter(|_| matches!(state.phase, Phase::Running { .. }));
    lines.extend(deadline.map(|prospect| prospect.to_string().into()));
    if state.steps.len() > 1 {
        lines.extend(steps(&state.steps, usize::from(area.height / 6).max(2)));
    }
    lines
}

fn bar(counts: Counts, width: usize) -> Line<'static> {
    let parts = [
        (Status::Done, "█", Color::Green),
        (Status::Stale, "?", Color::Yellow),
        (Status::Failed, "x", Color::Red),
        (Status::Skipped, "-", Color::Red),
        (Status::Running, "▒", Color::Cyan),
        (Status::Pending, "░", Color::Reset),
    ];
    let (cells, total) = (width.saturating_sub(5) as u64, counts.total().max(1));
    let (mut passed, mut drawn) = (0, 0);
    let spans = parts.map(|(status, glyph, colour)| {
        passed += counts[status];
        let from = std::mem::replace(&mut drawn, passed * cells / total);
        glyph.repeat((drawn - from) as usize).fg(colour)
    });
    spans.into_iter().chain([format!("{:>4}%", counts[Status::Done] * 100 / total).bold()]).collect()
}

/// Where not all fit, the complete ones give way.
fn steps(steps: &[(String, Counts)], most: usize) -> Vec<Line<'static>> {
    let shown = if steps.len() > most { most - 1 } else { steps.len() };
    let first = steps.iter().take_while(|(_, counts)| counts.is_complete()).count().min(steps.len() - shown);
    let width = steps.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).min(WIDEST_COLUMN);
    let lines = steps[first..first + shown].iter().map(|(name, counts)| {
        let share = counts[Status::Done] as f64 / counts.total() as f64;
        format!("  {:width$} {} {counts}", shortened(name, width), meter(share, 10))
    });
    let rest = (steps.len() > shown).then(|| format!("  and {}", count((steps.len() - shown) as u64, "more step")));
    lines.chain(rest).map(Line::from).collect()
}

/// Users' text in at most `width` columns. The middle goes, since labels differ most at their ends.
pub fn shortened(text: &str, width: usize) -> String {
    let text = printable(text);
    if Span::raw(&*text).width() <= width {
        return text.into_owned();
    }
    let fitting = |chars: &mut dyn Iterator<Item = char>, mut room: usize| -> Vec<char> {
        let fits = |c: &char| room.checked_sub(Span::raw(c.to_string()).width()).map(|left| room = left).is_some();
        chars.take_while(fits).collect()
    };
    let (front, back) =
        (fitting(&mut text.chars(), width / 2), fitting(&mut text.chars().rev(), width.saturating_sub(1) / 2));
    front.into_iter().chain(['…']).chain(back.into_iter().rev()).collect()
}

/// The list of attempts, in the middle, takes what the other two leave. `focus` is a list and its chosen row.
pub fn lists(frame: &mut Frame, area: Rect, panes: &[Pane; 3], focus: (usize, usize), scrolls: &mut [usize; 3]) {
    let height = |index: usize| {
        let most = if index == focus.0 { area.height / 2 } else { area.height / 3 };
        match panes[index].rows.len().min(1000) as u16 {
            0 => Constraint::Length(0),
            rows => Constraint::Length((rows + TRIM).min(most.max(TRIM + 1))),
        }
    };
    let areas: [Rect; 3] = Layout::vertical([height(0), Constraint::Fill(1), height(2)]).areas(area);
    for (index, pane) in panes.iter().enumerate().filter(|(_, pane)| !pane.rows.is_empty()) {
        list(frame, areas[index], pane, (index == focus.0).then_some(focus.1), &mut scrolls[index]);
    }
}

fn list(frame: &mut Frame, area: Rect, pane: &Pane, chosen: Option<usize>, scroll: &mut usize) {
    let room = usize::from(area.height.saturating_sub(TRIM)).max(1);
    *scroll = chosen.map_or(0, |row| (*scroll).clamp((row + 1).saturating_sub(room), row));
    *scroll = (*scroll).min(pane.rows.len().saturating_sub(room));
    let shown = &pane.rows[*scroll..pane.rows.len().min(*scroll + room)];

    let natural = |column: usize| {
        let cells = shown.iter().map(|row| Span::raw(printable(&row.cells[column])).width());
        cells.chain([pane.heading[column].len()]).max().unwrap_or(0)
    };
    let mut widths: Vec<usize> = (0..pane.heading.len()).map(|column| natural(column).min(WIDEST_COLUMN)).collect();
    widths[pane.elastic] = 0;
    let gap = if area.width < 100 { 1 } else { 2 };
    let left = |widths: &[usize]| {
        usize::from(area.width).saturating_sub(2 + widths.iter().sum::<usize>() + gap * (widths.len() - 1))
    };
    while left(&widths) < natural(pane.elastic).min(WIDEST_COLUMN)
        && let Some(widest) = widths.iter_mut().max().filter(|widest| **widest > 13)
    {
        *widest -= 1;
    }
    widths[pane.elastic] = natural(pane.elastic).min(left(&widths));

    let rows = shown
        .iter()
        .map(|row| Row::new(row.cells.iter().zip(&widths).map(|(text, &width)| shortened(text, width))).fg(row.colour));
    let mut block = Block::new().borders(Borders::TOP).title(format!("─ {} ", pane.title).bold());
    if shown.len() < pane.rows.len() {
        let place = format!(" {}-{} of {} ─", *scroll + 1, *scroll + shown.len(), pane.rows.len());
        block = block.title(Line::from(place).right_aligned());
    }
    let table = Table::new(rows, widths.iter().map(|&width| width as u16))
        .header(Row::new(pane.heading.iter().copied()).dim())
        .block(block)
        .column_spacing(gap as u16)
        .highlight_symbol("> ")
        .highlight_spacing(HighlightSpacing::Always)
        .row_highlight_style(Style::new().reversed());
    frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(chosen.map(|row| row - *scroll)));
}
