//! The tables that `sweepstake knowledge` prints.

use std::io::{self, Write};

use anyhow::Result;
use serde_json::to_value;

use crate::knowledge::{self, Contents, Knowledge, QueueSummary, Summary};
use crate::report::console::say;
use crate::words;
use crate::words::grid::columns;

pub fn show(base: &Knowledge, contents: &Contents, json: bool) -> Result<()> {
    let (programs, queues) = (knowledge::summarise(&contents.sessions), knowledge::summarise_queues(&contents.logs));
    let mut out = io::stdout().lock();
    if json {
        let all = programs.iter().map(to_value).chain(queues.iter().map(to_value)).collect::<Result<Vec<_>, _>>()?;
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&all)?)?);
    }
    let tables = [table(HEADER, programs.iter().map(row)), table(QUEUE_HEADER, queues.iter().map(queue_row))];
    let tables: Vec<String> = tables.into_iter().flatten().collect();
    if tables.is_empty() {
        say(format!("Nothing is known yet. Every sweep adds to {}.", base.path().display()));
        return Ok(());
    }
    Ok(writeln!(out, "{}", tables.join("\n\n"))?)
}

/// Nothing if there are no rows.
fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Option<String> {
    let mut rows = rows.peekable();
    rows.peek().is_some().then(|| columns(&header, rows))
}

const HEADER: [&str; 11] = [
    "PROGRAM",
    "ID",
    "STEP",
    "RESOURCE",
    "SWEEPS",
    "DONE",
    "FAILED",
    "MEAN TIME",
    "PEAK MEMORY",
    "LAST USED",
    "FAILS MOST BY",
];

fn row(summary: &Summary) -> [String; 11] {
    let totals = &summary.totals;
    let cause = totals.causes.iter().map(|cause| cause.1.as_str()).find(|cause| !cause.is_empty());
    [
        summary.program.clone(),
        summary.program_id[..8].to_owned(),
        summary.step.clone(),
        if totals.host == totals.resource {
            totals.host.clone()
        } else {
            format!("{}@{}", totals.resource, totals.host)
        },
        summary.sweeps.to_string(),
        totals.won.to_string(),
        totals.failed.to_string(),
        if totals.won > 0 { words::duration(totals.won_seconds / totals.won as f64) } else { String::new() },
        words::bytes(totals.peak_memory),
        words::moment(summary.last_used),
        cause.unwrap_or_default().chars().take(60).collect(),
    ]
}

const QUEUE_HEADER: [&str; 7] = ["CLUSTER", "PARTITION", "JOBS", "STARTED", "MEDIAN WAIT", "95% WITHIN", "LAST SEEN"];

fn queue_row(summary: &QueueSummary) -> [String; 7] {
    [
        summary.cluster.clone(),
        summary.partition.clone(),
        summary.jobs.to_string(),
        summary.started.to_string(),
        summary.median_wait_seconds.map(words::duration).unwrap_or_default(),
        summary.p95_wait_seconds.map(words::duration).unwrap_or_default(),
        words::moment(summary.last_seen),
    ]
}
