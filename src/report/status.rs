//! The text of `status`.

use std::fmt::{self, Write};

use indexmap::IndexMap;

use crate::facts::Kind;
use crate::host::clock::unix_now;
use crate::store::{Counts, Prospect, RunningAttempt, Standing, Status};
use crate::words::grid::grid;
use crate::words::policy::deadline;
use crate::words::{self, duration};

const MOST_ATTEMPTS: usize = 20;

/// One line for the sweep, and one for each step of a pipeline.
pub fn counts(steps: &[(String, Counts)]) -> String {
    let mut text = format!("{}\n", steps.iter().map(|&(_, counts)| counts).sum::<Counts>());
    if steps.len() > 1 {
        text += &grid(&[], steps.iter().map(|(name, counts)| [name.clone(), counts.to_string()]));
    }
    text
}

pub fn finish(standing: &Standing) -> String {
    match standing.forecast {
        Some(forecast) => format!("ends in {}", words::time_left(forecast, standing.at)),
        None => "no finish time yet: too little has finished to learn from".into(),
    }
}

/// What an attempt is to its task, unless it is simply the first.
pub fn role(kind: Kind, is_resumed: bool) -> Option<&'static str> {
    match kind {
        Kind::First | Kind::Retry if is_resumed => Some("resumed"),
        Kind::First => None,
        kind => Some(kind.name()),
    }
}

/// What sets a running attempt apart: "overdue, raced".
pub fn marks(attempt: &RunningAttempt) -> String {
    let role = match attempt.kind {
        Kind::First | Kind::Retry | Kind::Migration if attempt.is_racing => Some("raced"),
        kind => role(kind, attempt.is_resumed),
    };
    attempt.overdue.then_some("overdue").into_iter().chain(role).collect::<Vec<_>>().join(", ")
}

pub fn running(standing: &Standing) -> String {
    let mut text = counts(&standing.steps);
    let _ = writeln!(text, "{}", finish(standing));
    text.extend(standing.deadline.map(|prospect| format!("{prospect}\n")));
    // The places of one Slurm entry that have no running job take a line for each state.
    let mut resources = IndexMap::<(&str, &str), (u64, _)>::new();
    for resource in &standing.resources {
        let is_empty = ["no job", "queued"].contains(&resource.state.as_str());
        let name = resource.name.split_once('/').filter(|_| is_empty).map_or(&*resource.name, |(entry, _)| entry);
        resources.entry((name, &resource.state)).or_insert((0, resource)).0 += 1;
    }
    let resources = resources.into_iter().map(|((name, state), (alike, resource))| match name == resource.name {
        true => [name.into(), state.into(), format!("{} of {}", resource.busy_cores, resource.cores)],
        false => [format!("{name} ({})", words::count(alike, "place")), state.into(), String::new()],
    });
    let _ = write!(text, "\n{}", grid(&["resource", "state", "busy cores"], resources));
    if standing.running.is_empty() {
        return text;
    }
    let shown = &standing.running[..standing.running.len().min(MOST_ATTEMPTS)];
    let attempts = shown.iter().map(|attempt| {
        [
            attempt.label.clone(),
            attempt.resource.clone(),
            duration(attempt.seconds),
            attempt.predicted.map_or("unknown".into(), |span| span.to_string()),
            attempt.progress.map(|share| format!("{:.0}%", share * 100.0)).unwrap_or_default(),
            marks(attempt),
        ]
    });
    let _ = write!(text, "\n{}", grid(&["running", "on", "for", "predicted", "progress", ""], attempts));
    let unseen = standing.counts()[Status::Running].saturating_sub(shown.len() as u64);
    if unseen > 0 {
        let _ = writeln!(text, "  and {unseen} more");
    }
    text
}

impl fmt::Display for Prospect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let chance = match self.chance.map(|chance| chance * 100.0) {
            _ if self.due <= unix_now() => return f.write_str(&deadline(self.due)),
            None => return write!(f, "{}: its chance is not known yet", deadline(self.due)),
            Some(..1.0) => "under 1%".into(),
            Some(99.0..) => "over 99%".into(),
            Some(percent) => format!("{percent:.0}%"),
        };
        write!(f, "{}: {chance} chance of meeting it", deadline(self.due))
    }
}
