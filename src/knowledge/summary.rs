//! The totals of each program's steps on each resource.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Session, Tally};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub program: String,
    pub program_id: String,
    pub step: String,
    pub sweeps: usize,
    /// In Unix seconds.
    pub last_used: f64,
    #[serde(flatten)]
    pub totals: Tally,
}

/// Sorted by program, step and resource; causes of failure are commonest first.
pub fn summarise(sessions: &[Session]) -> Vec<Summary> {
    let mut groups: BTreeMap<_, (Summary, BTreeSet<&str>)> = BTreeMap::new();
    for session in sessions {
        for tally in &session.tallies {
            let key = (&session.program.name, session.program.id(), &session.step, &tally.resource, &tally.host);
            let (summary, sweeps) = groups.entry(key).or_default();
            summary.totals.absorb(tally);
            summary.last_used = summary.last_used.max(session.time);
            sweeps.insert(&session.sweep);
        }
    }
    let mut summaries = Vec::new();
    for ((program, program_id, step, resource, host), (Summary { last_used, mut totals, .. }, sweeps)) in groups {
        totals.causes.sort_by_key(|cause| std::cmp::Reverse(cause.2));
        (totals.resource, totals.host) = (resource.clone(), host.clone());
        let (program, step, sweeps) = (program.clone(), step.clone(), sweeps.len());
        summaries.push(Summary { program, program_id, step, sweeps, last_used, totals });
    }
    summaries
}
