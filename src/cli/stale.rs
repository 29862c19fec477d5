//! Stale results are neither passed over nor run again until the user has said which.

use std::io::{IsTerminal, Write, stderr, stdin};

use anyhow::{Result, bail};

use crate::facts::Task;
use crate::report::summary;
use crate::store::Sweep;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Stale {
    /// Run them again; the old result folders move to superseded/.
    Rerun,
    /// Let them stand, now and in later runs.
    Keep,
}

/// Asks on a terminal, and refuses elsewhere.
pub fn ask(sweep: &mut Sweep, stale: &[Task]) -> Result<Stale> {
    let changes = summary::staleness(sweep, stale)?;
    if !(stdin().is_terminal() && stderr().is_terminal()) {
        bail!("{changes}\nrun again with `--stale rerun` to redo them, or `--stale keep` to let them stand");
    }
    writeln!(stderr(), "{changes}")?;
    loop {
        write!(stderr(), "[r]erun them, [k]eep them, or [q]uit? ")?;
        let answer = stdin().lines().next().transpose()?.unwrap_or_else(|| "q".into());
        match answer.trim().to_lowercase().as_str() {
            "r" | "rerun" => return Ok(Stale::Rerun),
            "k" | "keep" => return Ok(Stale::Keep),
            "q" | "quit" => bail!("nothing was started"),
            _ => {}
        }
    }
}
