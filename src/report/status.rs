//! The text of `status`.

use std::fmt::Write;

use super::grid::grid;
use super::words::{self, duration};
use crate::facts::Kind;
use crate::store::{Counts, Standing, Status};

/// One line for the sweep, and one for each step of a pipeline.
pub fn counts(steps: &[(String, Counts)]) -> String {
    let mut text = format!("{}\n", steps.iter().map(|&(_, counts)| counts).sum::<Counts>());
    if steps.len() > 1 {
        text += &grid(&[], steps.iter().map(|(name, counts)| [name.clone(), counts.to_string()]));
    }
    text
}

pub fn running(standing: &Standing) -> String {
    let mut text = counts(&standing.steps);
    match standing.forecast {
        Some(forecast) => drop(writeln!(text, "ends in {}", words::time_left(forecast, standing.at))),
        None => text += "no finish time yet: too little has finished to learn from\n",
    }
    let resources = standing.resources.iter().map(|resource| {
        [resource.name.clone(), resource.state.clone(), format!("{} of {}", resource.busy_cores, resource.cores)]
    });
    let _ = write!(text, "\n{}", grid(&["resource", "state", "busy cores"], resources));
    if standing.running.is_empty() {
        return text;
    }
    let attempts = standing.running.iter().map(|attempt| {
        let marks = [(attempt.overdue, "overdue"), (attempt.kind == Kind::Replica, "replica")];
        let marks: Vec<_> = marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect();
        [
            attempt.label.clone(),
            attempt.resource.clone(),
            duration(attempt.seconds),
            attempt.predicted.map_or("unknown".into(), |span| span.to_string()),
            attempt.progress.map(|share| format!("{:.0}%", share * 100.0)).unwrap_or_default(),
            marks.join(", "),
        ]
    });
    let _ = write!(text, "\n{}", grid(&["running", "on", "for", "predicted", "progress", ""], attempts));
    let unseen = standing.counts()[Status::Running].saturating_sub(standing.running.len() as u64);
    if unseen > 0 {
        let _ = writeln!(text, "  and {unseen} more");
    }
    text
}
