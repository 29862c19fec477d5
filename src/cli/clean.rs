//! `sweepstake clean`.

use std::fmt::Write as _;
use std::io::{IsTerminal, Write, stderr, stdin};
use std::process::ExitCode;

use anyhow::{Result, bail};
use rustc_hash::FxHashSet;

use super::caches::Caches;
use super::loaded::Loaded;
use super::pick::Pick;
use super::target::Target;
use super::vacancy::wait_until_free;
use crate::report::console::say;
use crate::report::summary;
use crate::store::{self, Cleaning, Heap, Sweep};
use crate::words::{self, bytes, count};

/// Before the question, so many of the largest folders of each kind are named.
const MOST_NAMED: usize = 5;

/// Remove lost attempts, stale results and the hosts' caches, after saying what they are and asking.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Do not ask.
    #[arg(short, long, conflicts_with = "dry_run")]
    yes: bool,
    /// List everything that would go, and change nothing.
    #[arg(short = 'n', long)]
    dry_run: bool,
    /// Contact no host, and leave their caches.
    #[arg(long)]
    local: bool,
    /// Also remove the results and checkpoints of points that the spec no longer has.
    #[arg(long)]
    removed: bool,
    /// Remove nothing, but have the next run do the picked tasks again, and all that were made from them.
    #[arg(long, conflicts_with = "removed")]
    redo: bool,
    #[command(flatten)]
    pick: Pick,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        if self.pick.is_given() && !self.redo {
            bail!("tasks can be picked only with --redo, which has the next run do them again");
        }
        let loaded = self.target.read()?;
        wait_until_free(&loaded.folder)?;
        let mut sweep = loaded.open()?;
        if sweep.ledger.live().is_some() {
            return Err(store::Error::Running("it has just begun".into()).into());
        }
        if self.removed {
            refuse_to_remove_hidden(&loaded, &sweep)?;
        }
        let cleaning = match self.redo {
            true => Cleaning::of_results(&sweep, &self.pick.selection(&sweep)?),
            false => Cleaning::of_waste(&mut sweep, self.removed)?,
        };
        let caches = if self.redo || self.local { Caches::default() } else { Caches::find(&loaded, &sweep)? };
        self.tell_what_stays(&cleaning, &sweep);
        if cleaning.is_empty() && caches.is_empty() {
            say(if self.redo { "no picked task has a result" } else { "there is nothing to clean" });
            return Ok(ExitCode::SUCCESS);
        }
        super::print(self.listing(&cleaning, &mut sweep)? + &caches.listing())?;
        let size: u64 = cleaning.heaps().map(Heap::bytes).iter().sum();
        let deed = match self.redo {
            true => format!("make {} pending", count(cleaning.redone.count, "task")),
            false => format!("remove all of this, {}", bytes(size + caches.bytes())),
        };
        if self.dry_run {
            say(format!("without --dry-run, clean would {deed}"));
            return Ok(ExitCode::SUCCESS);
        }
        if !self.yes {
            ask(&deed)?;
        }
        // Claiming the sweep is what shows that no run has begun while the user was thinking.
        let mut troubles: Vec<String> = cleaning.carry_out(&sweep)?.iter().map(ToString::to_string).collect();
        let freed = size + caches.empty(&mut troubles)?;
        troubles.iter().for_each(|trouble| say(format!("error: {}", words::printable(trouble))));
        match cleaning.redone.count + cleaning.stale.count {
            _ if !troubles.is_empty() => return Ok(ExitCode::from(super::SOME_FAILED)),
            tasks if self.redo => say(format!("the next run does {} again", count(tasks, "task"))),
            0 => say(format!("removed {}", bytes(freed))),
            tasks => say(format!("removed {}; the next run does {} again", bytes(freed), count(tasks, "task"))),
        }
        Ok(ExitCode::SUCCESS)
    }

    fn tell_what_stays(&self, cleaning: &Cleaning, sweep: &Sweep) {
        cleaning.links.iter().for_each(|link| say(format!("note: {} is a link, so it is left", words::path(link))));
        if cleaning.spared > 0 {
            let results = count(cleaning.spared, "stale result");
            say(format!(
                "note: leaving {results} that could not be made again, since an input or source file is missing"
            ));
        }
        if !self.removed && !self.redo && sweep.strays() > 0 {
            let results = count(sweep.strays() as u64, "result");
            say(format!("note: leaving {results} of points that the spec no longer has; --removed takes such too"));
        }
    }

    fn listing(&self, cleaning: &Cleaning, sweep: &mut Sweep) -> Result<String> {
        let mut text = String::new();
        let nouns = [
            ("attempt", " that failed, lost or did not finish"),
            ("result", " that a rerun has replaced or is to replace"),
            ("stale result", ""),
            ("result", " of points that the spec no longer has"),
            ("checkpoint", " of points that the spec no longer has"),
        ];
        for (heap, (noun, about)) in cleaning.heaps().into_iter().zip(nouns).filter(|(heap, _)| heap.count > 0) {
            writeln!(text, "{}{about}: {}", count(heap.count, noun), bytes(heap.bytes()))?;
            let mut paths: Vec<_> = heap.paths.iter().collect();
            paths.sort_unstable_by_key(|&(path, size)| (std::cmp::Reverse(size), path));
            let named = if self.dry_run { paths.len() } else { paths.len().min(MOST_NAMED) };
            paths[..named]
                .iter()
                .try_for_each(|(path, size)| writeln!(text, "  {:>10}  {}", bytes(*size), words::path(path)))?;
            if paths.len() > named {
                writeln!(text, "  and {} more; --dry-run lists all", paths.len() - named)?;
            }
        }
        if !cleaning.stale_tasks.is_empty() {
            writeln!(text, "{}", summary::staleness(sweep, &cleaning.stale_tasks)?)?;
        }
        if cleaning.redone.count > 0 {
            let results = count(cleaning.redone.count, "result");
            writeln!(
                text,
                "{results} will no longer count or be exported; folders stay until a run or `clean` takes them"
            )?;
        }
        Ok(text)
    }
}

/// The `-p` of the latest run hides the spec's own values, which have not left it.
fn refuse_to_remove_hidden(loaded: &Loaded, sweep: &Sweep) -> Result<()> {
    let Some(given) = loaded.recorded.options.parameters.first() else { return Ok(()) };
    let mut recorded = loaded.recorded.clone();
    recorded.options.parameters.clear();
    // A spec that needs `-p` has no points of its own.
    let Ok(plain) = Loaded::new(loaded.folder.clone(), recorded, loaded.outside.clone()) else { return Ok(()) };
    let (plain, shown) = (plain.open()?, sweep.known_ids().collect::<FxHashSet<_>>());
    if plain.known_ids().any(|id| !shown.contains(&id)) {
        let given = words::printable(given);
        bail!(
            "the latest run's `-p {given}` hides points that the spec still has; run it without `-p` before --removed"
        );
    }
    Ok(())
}

fn ask(deed: &str) -> Result<()> {
    if !(stdin().is_terminal() && stderr().is_terminal()) {
        bail!("nothing was changed, since there is no terminal to ask on; give --yes to {deed}");
    }
    write!(stderr(), "{deed}? [y/N] ")?;
    let answer = stdin().lines().next().transpose()?.unwrap_or_default();
    if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
        bail!("nothing was changed");
    }
    Ok(())
}
