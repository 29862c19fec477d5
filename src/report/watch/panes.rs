//! The rows of the three lists: resources, attempts and failures. No mark depends on colour.

use std::sync::Arc;

use ratatui::style::Color;

use super::scene::{Past, Phase, ResourcePast, State};
use crate::facts::{AttemptId, Kind, Outcome, Span};
use crate::report::causes::label;
use crate::store::{Attempt, ResourceStanding, RunningAttempt};
use crate::words::duration;

pub struct Pane {
    pub title: String,
    pub heading: &'static [&'static str],
    /// The column that takes the width that is left.
    pub elastic: usize,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub cells: Vec<String>,
    pub colour: Color,
    /// Keeps the cursor on its row while the list changes.
    pub id: Option<AttemptId>,
    /// Whose log Enter shows.
    pub attempt: Option<Arc<Attempt>>,
}

impl Row {
    fn of(attempt: Option<&Arc<Attempt>>, cells: Vec<String>, colour: Color) -> Row {
        Row { cells, colour, id: attempt.map(|attempt| attempt.start.attempt), attempt: attempt.cloned() }
    }
}

/// A bar of `width` characters, filled to `share`.
pub fn meter(share: f64, width: usize) -> String {
    let filled = ((share * width as f64).round() as usize).min(width);
    "█".repeat(filled) + &"░".repeat(width - filled)
}

pub fn resources(state: &State, past: &Past) -> Pane {
    let is_live = matches!(state.phase, Phase::Running { .. });
    let row = |now: Option<&ResourceStanding>, then: Option<&ResourcePast>| {
        let (name, health, load) = match (now.filter(|_| is_live), then) {
            (Some(now), _) => {
                let share = f64::from(now.busy_cores) / f64::from(now.cores);
                (&now.name, &now.state, format!("{} {}/{}", meter(share, 8), now.busy_cores, now.cores))
            }
            (None, Some(then)) => {
                (&then.name, &then.state, format!("{} {:.0}%", meter(then.utilisation, 8), then.utilisation * 100.0))
            }
            (None, None) => return None,
        };
        let colour = match health.as_str() {
            "up" => Color::Reset,
            "down" | "shut out" | "silent" => Color::Red,
            _ => Color::Yellow,
        };
        let [done, failed] = then.map_or([0, 0], |then| [then.done, then.failed]).map(|count| count.to_string());
        Some(Row::of(
            None,
            vec![name.clone(), health.clone(), load, now.map(speed).unwrap_or_default(), done, failed],
            colour,
        ))
    };
    let now = |name: &String| state.standing.resources.iter().find(|now| now.name == *name);
    let then = |name: &String| past.resources.iter().find(|then| then.name == *name);
    let mut rows: Vec<Row> = match is_live {
        true => state.standing.resources.iter().filter_map(|now| row(Some(now), then(&now.name))).collect(),
        false => past.resources.iter().filter_map(|then| row(now(&then.name), Some(then))).collect(),
    };
    // Of many resources, those in trouble must be on the screen, and places for pilots that were never used need not.
    rows.sort_by_key(|row| (row.colour != Color::Red, row.colour == Color::Yellow && row.cells[4] == "0"));
    let heading: &[&str] = match is_live {
        true => &["name", "health", "busy cores", "speed", "done", "failed"],
        false => &["name", "health", "utilisation", "speed", "done", "failed"],
    };
    Pane { title: "Resources".into(), heading, elastic: 0, rows }
}

fn speed(resource: &ResourceStanding) -> String {
    let speed = resource.slowness.map_or("unknown".into(), |slowness| format!("{:.2}x", slowness.recip()));
    if resource.crowding >= 1.1 { format!("{speed}, crowded") } else { speed }
}

pub fn attempts(state: &State, past: &Past) -> Pane {
    let running = state.standing.running.iter().map(|attempt| running(attempt, past));
    // The journal may be a moment ahead of the run's own word.
    let is_listed = |id| state.standing.running.iter().any(|running| running.attempt == id);
    let ended = past.ended.iter().filter(|attempt| !is_listed(attempt.start.attempt));
    let cut_off = past.unended.values().filter(|_| state.phase == Phase::Over);
    Pane {
        title: match state.phase {
            Phase::Running { .. } => "Attempts: running, then the latest to end".into(),
            _ => "Attempts: the latest to end".into(),
        },
        heading: &["task", "on", "time", "predicted", "progress", "note"],
        elastic: 0,
        rows: running.chain(cut_off.chain(ended).map(over)).collect(),
    }
}

fn prediction(span: Option<Span>) -> String {
    let Some(span) = span else { return "unknown".into() };
    let [low, high] = [span.low, span.high].map(|seconds| duration(seconds.into()));
    match low.split_once(' ') {
        Some((figure, unit)) if high.ends_with(&format!(" {unit}")) => format!("{figure}-{high}"),
        _ => format!("{low}-{high}"),
    }
}

fn running(attempt: &RunningAttempt, past: &Past) -> Row {
    let progress = match (attempt.progress, attempt.predicted) {
        (Some(share), _) => format!("{} {:.0}%", meter(share.into(), 5), share * 100.0),
        (None, Some(span)) if !attempt.overdue => meter((attempt.seconds / f64::from(span.median)).min(0.8), 5),
        _ => String::new(),
    };
    let follows = attempt.is_racing && attempt.kind == Kind::Replica;
    let cells = vec![
        format!("{}{}", if follows { "↳ " } else { "" }, attempt.label),
        attempt.resource.clone(),
        duration(attempt.seconds),
        prediction(attempt.predicted),
        progress,
        crate::report::status::marks(attempt),
    ];
    let colour = match attempt {
        RunningAttempt { is_racing: true, .. } => Color::Magenta,
        RunningAttempt { overdue: true, .. } => Color::Yellow,
        _ => Color::Cyan,
    };
    Row { id: Some(attempt.attempt), ..Row::of(past.unended.get(&attempt.attempt), cells, colour) }
}

fn over(attempt: &Arc<Attempt>) -> Row {
    let Attempt { opening, start, end, .. } = &**attempt;
    let (outcome, colour) = match end.as_ref().map(|end| end.outcome) {
        Some(Outcome::Won) if start.kind == Kind::Replica => ("won race", Color::Reset),
        Some(Outcome::Won) => ("done", Color::Reset),
        Some(Outcome::Lost) => ("lost race", Color::Reset),
        Some(Outcome::Failed(_)) => ("failed", Color::Red),
        Some(Outcome::Interrupted) | None => ("cut off", Color::Yellow),
    };
    let cells = vec![
        label(opening, start),
        opening.resource_name(start.resource).into(),
        end.as_ref().map(|end| duration(end.usage.seconds)).unwrap_or_default(),
        prediction(start.grounds.predicted),
        outcome.into(),
        crate::report::status::role(start.kind, attempt.earlier.is_some()).unwrap_or_default().into(),
    ];
    Row::of(Some(attempt), cells, colour)
}

pub fn failures(past: &Past) -> Pane {
    let rows = past.causes.iter().map(|cause| {
        let cells = vec![cause.count.to_string(), cause.faults.clone(), cause.words.clone()];
        Row::of(cause.example.as_ref(), cells, Color::Red)
    });
    Pane {
        title: "Failed attempts by cause".into(),
        heading: &["count", "fault", "cause"],
        elastic: 2,
        rows: rows.collect(),
    }
}
