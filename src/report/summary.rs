//! What `run` says before it begins and when it has ended.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::causes::faults;
use crate::engine::Conclusion;
use crate::facts::Task;
use crate::resource::Pool;
use crate::space::Space;
use crate::store::{Result, Sweep, Tally};
use crate::words::grid::grid;
use crate::words::{count, duration, printable};

const MOST_CAUSES: usize = 8;
/// Stragglers that cost less than this share of the run are not worth a word.
const NOTICEABLE: f64 = 0.05;

/// "good (4 cores), bad (2 cores)".
pub fn pools(pools: &[Pool]) -> String {
    let follows = |before: &Pool, pool: &Pool| pool.slot.is_some() && before.entry() == pool.entry();
    crate::words::some_of(pools.chunk_by(follows).map(|alike| {
        let pool = &alike[0];
        let jobs = pool.slot.as_ref().map(|_| format!("up to {} of ", count(alike.len() as u64, "Slurm job")));
        let (name, jobs) = (if alike.len() > 1 { pool.entry() } else { &pool.name }, jobs.unwrap_or_default());
        let gpus = (pool.capacity.gpus > 0).then(|| format!(", {}", count(pool.capacity.gpus.into(), "GPU")));
        format!("{name} ({jobs}{}{})", count(pool.capacity.cores.into(), "core"), gpus.unwrap_or_default())
    }))
}

/// What changed, and how many results each change touches.
pub fn staleness(sweep: &mut Sweep, stale: &[Task]) -> Result<String> {
    let (changes, steps) = (sweep.changes(stale)?, sweep.space.steps());
    let mut text = count(stale.len() as u64, "result");
    if steps.len() > 1 {
        let names =
            stale.chunk_by(|a, b| a.step == b.step).map(|tasks| format!("`{}`", steps[tasks[0].step.index()].name));
        text += &format!(" of {}", crate::words::some_of(names));
    }
    text += if stale.len() == 1 { " is stale:" } else { " are stale:" };
    for (change, touched) in changes.iter().take(MOST_CAUSES) {
        let _ = write!(text, "\n  {} ({})", printable(&change.to_string()), count(*touched, "result"));
    }
    if changes.len() > MOST_CAUSES {
        let _ = write!(text, "\n  and {}", count((changes.len() - MOST_CAUSES) as u64, "more change"));
    }
    Ok(text)
}

pub fn stale_checkpoints(space: &Space, first: Task, all: usize) -> String {
    let (checkpoints, label) = (count(all as u64, "checkpoint"), printable(&space.label(first)).to_string());
    let which =
        if all == 1 { format!("is stale, that of {label}") } else { format!("are stale, such as that of {label}") };
    format!("{checkpoints} {which}: the command, its files or its environment changed since the save")
}

/// What earlier runs left on other hosts, if anything.
pub fn outstanding(sweep: &mut Sweep) -> Result<Option<String>> {
    let left = sweep.outstanding()?;
    let hosts: BTreeSet<&String> = left.iter().map(|left| &left.resource).collect();
    let attempts = count(left.len() as u64, "attempt");
    Ok((!left.is_empty()).then(|| format!("{attempts} may still be running on {}", crate::words::some_of(hosts))))
}

pub fn closing(conclusion: &Conclusion, space: &Space) -> String {
    let Conclusion { counts, tally, gains, .. } = conclusion;
    let mut text = format!("{counts} after {}\n", duration(tally.seconds()));
    if let Some(margin) = conclusion.margin {
        let _ = writeln!(text, "{}", crate::words::policy::verdict(margin, counts.is_complete()));
    }
    text += &replicas(tally);
    for missed in gains.missed.iter().filter(|missed| missed.seconds >= NOTICEABLE * tally.seconds()) {
        let _ = writeln!(
            text,
            "{} held up step `{}`; with `pure: true`, replicas would have finished {} an estimated {} sooner in all",
            count(missed.stragglers.into(), "straggler"),
            space.steps()[missed.step.index()].name,
            if missed.stragglers == 1 { "it" } else { "them" },
            duration(missed.seconds)
        );
    }
    text + &failures(tally)
}

/// Empty if there were none.
pub fn replicas(tally: &Tally) -> String {
    let replicas = &tally.replicas;
    if replicas.launched == 0 {
        return String::new();
    }
    format!(
        "replicas: {} launched, {} won; they saved their tasks an estimated {} and cost {} in attempts that lost\n",
        replicas.launched,
        replicas.won,
        duration(replicas.saved_seconds),
        duration(replicas.wasted_seconds)
    )
}

/// Empty if there were none.
pub fn failures(tally: &Tally) -> String {
    let failures = tally.failures();
    if failures.is_empty() {
        return String::new();
    }
    let rows = failures.iter().take(MOST_CAUSES).map(|like| [like.count.to_string(), faults(like), like.cause.clone()]);
    let more = failures.len().checked_sub(MOST_CAUSES).filter(|&more| more > 0);
    let more = more.map(|more| format!("  and {}\n", count(more as u64, "more cause")));
    format!("failures:\n{}{}", grid(&["count", "fault", "cause"], rows), more.unwrap_or_default())
}
