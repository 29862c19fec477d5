//! The totals of each program's steps on each resource, and the waits in each partition.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Job, Log, Session, Tally};
use crate::behaviour::quantile;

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

#[derive(Clone, Debug, Serialize)]
pub struct QueueSummary {
    pub cluster: String,
    pub partition: String,
    pub jobs: usize,
    /// The jobs whose wait is known.
    pub started: usize,
    pub median_wait_seconds: Option<f64>,
    pub p95_wait_seconds: Option<f64>,
    /// In Unix seconds.
    pub last_seen: f64,
}

/// Sorted by cluster and partition.
pub fn summarise_queues(logs: &[Log]) -> Vec<QueueSummary> {
    let mut groups: BTreeMap<(&str, &str), Vec<&Job>> = BTreeMap::new();
    for log in logs {
        log.jobs.iter().for_each(|job| groups.entry((&log.cluster, &job.partition)).or_default().push(job));
    }
    let summary = |((cluster, partition), jobs): ((&str, &str), Vec<&Job>)| {
        let waits = || jobs.iter().filter_map(|job| job.wait());
        QueueSummary {
            cluster: cluster.into(),
            partition: partition.into(),
            jobs: jobs.len(),
            started: waits().count(),
            median_wait_seconds: quantile(waits(), 0.5),
            p95_wait_seconds: quantile(waits(), 0.95),
            last_seen: jobs.iter().map(|job| job.seen).fold(0.0, f64::max),
        }
    };
    groups.into_iter().map(summary).collect()
}
