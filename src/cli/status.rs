//! `sweepstake status`.

use std::fmt::Write;
use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use super::loaded::Loaded;
use super::pools::pools;
use super::target::Target;
use crate::engine::Briefing;
use crate::report::{status, summary, watch};
use crate::store::{Counts, Folder, Selection, Standing, Status, Sweep, Tenancy};
use crate::words;

/// Show counts, the finish time, and what is running or overdue.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Fill the terminal with a live view, with failures and logs.
    #[arg(short, long)]
    watch: bool,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let folder = self.target.folder()?;
        if self.watch {
            return self.watch(folder);
        }
        let run = folder.latest_run()?;
        let Tenancy::Running(owner) = Tenancy::of(&folder, run)? else {
            return super::print(at_rest(&self.target.read()?)?);
        };
        let text = match Standing::of(&folder, run) {
            Some(standing) => status::running(&standing),
            None => {
                let loaded = self.target.read()?;
                status::counts(&named(&loaded, loaded.open()?.counts()))
            }
        };
        super::print(format!("{} is running ({owner})\n{text}", words::path(folder.root())))
    }

    fn watch(self, folder: Folder) -> Result<ExitCode> {
        if !io::stdout().is_terminal() || std::env::var_os("TERM").is_some_and(|kind| kind == "dumb") {
            bail!("--watch needs a terminal; without it, `status` prints the same as plain text");
        }
        // Nothing may be said on stderr while the view has the screen.
        let count = move || {
            let loaded = self.target.read_noting(|_| {})?;
            let counts = match loaded.is_sealed() {
                true => all_done(&loaded),
                false => Sweep::open(loaded.folder.clone(), loaded.space.clone(), &loaded.recorded.folder)?.counts(),
            };
            anyhow::Ok(named(&loaded, counts))
        };
        watch::watch(folder, move || count().map_err(|error| format!("{error:#}")))
            .context("cannot use the terminal")?;
        Ok(ExitCode::SUCCESS)
    }
}

fn all_done(loaded: &Loaded) -> Vec<Counts> {
    loaded.space.steps().iter().map(|step| Counts::all(Status::Done, step.tasks)).collect()
}

fn named(loaded: &Loaded, counts: Vec<Counts>) -> Vec<(String, Counts)> {
    loaded.space.steps().iter().map(|step| step.name.clone()).zip(counts).collect()
}

fn at_rest(loaded: &Loaded) -> Result<String> {
    let heading = |state: &str, counts| {
        format!("{} {state}\n{}", words::path(loaded.folder.root()), status::counts(&named(loaded, counts)))
    };
    if loaded.is_sealed() {
        return Ok(heading("is complete", all_done(loaded)));
    }
    let mut sweep = loaded.open()?;
    let counts = sweep.counts();
    if counts.iter().all(Counts::is_complete) {
        return Ok(heading("is complete", counts));
    }
    let mut text =
        heading(if sweep.ledger.openings().count() == 0 { "has not run yet" } else { "is not running" }, counts);
    let (everything, stale) = (Selection::default(), sweep.stale(&Selection::default()));
    if !stale.is_empty() {
        writeln!(text, "{}", summary::staleness(&mut sweep, &stale)?)?;
    }
    if let Some(left) = summary::outstanding(&mut sweep)? {
        writeln!(text, "{left}; `run` collects them and `stop` ends them")?;
    }
    // The counts are worth having even where the recorded resources are not to be had.
    if let Ok(pools) = pools(loaded) {
        let resources = summary::pools(&pools);
        let mut briefing = Briefing::new(sweep, pools, &everything)?;
        let prospect = briefing.prospect();
        if let Some(span) = briefing.forecast() {
            writeln!(text, "the rest would take {span} on {resources}")?;
        }
        text.extend(prospect.map(|prospect| format!("for a run that began now, {prospect}\n")));
    }
    Ok(text)
}
