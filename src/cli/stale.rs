//! Stale results and checkpoints are neither passed over nor run again until the user has said which.

use std::io::{IsTerminal, Write, stderr, stdin};

use anyhow::{Result, bail};

use crate::report::console::say;
use crate::report::summary;
use crate::store::{Change, Selection, Sweep};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Stale {
    /// Run them again; the old result folders move to superseded/, and stale checkpoints are removed.
    Rerun,
    /// Let them stand, now and in later runs.
    Keep,
}

/// Keeping an edit is harmless, but a summary that is kept leaves out the points that were added since.
pub fn warn_of_kept_gathers(sweep: &mut Sweep, selection: &Selection, name: &str) -> Result<()> {
    for tasks in sweep.stale(selection).chunk_by(|a, b| a.step == b.step) {
        if sweep.space.needs_of(tasks[0]).next().is_some() && sweep.changes(tasks)?.contains_key(&Change::NeedList) {
            let step = &sweep.space.steps()[tasks[0].step.index()].name;
            say(format!(
                "warning: `{step}` is kept as it was, although it now needs other tasks; \
                 `sweepstake clean {name} --redo --step {step}` has the next run redo it"
            ));
        }
    }
    Ok(())
}

/// Asks on a terminal, and refuses elsewhere. `None` if nothing is stale.
pub fn ask(sweep: &mut Sweep, selection: &Selection) -> Result<Option<Stale>> {
    let (results, checkpoints) = (sweep.stale(selection), sweep.stale_checkpoints(selection));
    let mut changes = if results.is_empty() { Vec::new() } else { vec![summary::staleness(sweep, &results)?] };
    changes
        .extend(checkpoints.first().map(|&first| summary::stale_checkpoints(&sweep.space, first, checkpoints.len())));
    if changes.is_empty() {
        return Ok(None);
    }
    let changes = changes.join("\n");
    if !(stdin().is_terminal() && stderr().is_terminal()) {
        bail!("{changes}\nrun again with `--stale rerun` to redo them, or `--stale keep` to let them stand");
    }
    writeln!(stderr(), "{changes}")?;
    loop {
        write!(stderr(), "[r]erun them, [k]eep them, or [q]uit? ")?;
        let answer = stdin().lines().next().transpose()?.unwrap_or_else(|| "q".into());
        match answer.trim().to_lowercase().as_str() {
            "r" | "rerun" => return Ok(Some(Stale::Rerun)),
            "k" | "keep" => return Ok(Some(Stale::Keep)),
            "q" | "quit" => bail!("nothing was started"),
            _ => {}
        }
    }
}
