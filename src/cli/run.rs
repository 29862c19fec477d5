//! `sweepstake run` and `sweepstake resume`.

use std::process::ExitCode;

use anyhow::{Result, bail};

use super::choices::{Choices, StepKeys};
use super::loaded::Loaded;
use super::pools::pools_to_run;
use super::stale::{self, Stale};
use super::target::Target;
use super::vacancy::wait_until_free;
use super::{REFUSED, SOME_FAILED, detach, on_finish};
use crate::engine::{Briefing, Conclusion, Halt, Inheritance, Run, begin};
use crate::host::clock::unix_now;
use crate::host::limits;
use crate::report::console::{Console, say};
use crate::report::summary;
use crate::resource::Pool;
use crate::store::{self, Counts, Recorded, Selection, Status, Sweep};
use crate::words::count;
use crate::words::policy;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    shared: ResumeArgs,
    #[command(flatten)]
    keys: StepKeys,
    /// The command of a sweep that has no spec.
    #[arg(last = true)]
    command: Vec<String>,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    choices: Choices,
    /// What to do with results whose command or files have changed since they ran.
    #[arg(long, value_name = "WHAT")]
    stale: Option<Stale>,
    /// Go on in the background, writing to run.log in the sweep folder.
    #[arg(long)]
    detach: bool,
    /// Show only failures and warnings.
    #[arg(short, long)]
    quiet: bool,
    #[arg(long, hide = true)]
    detached: bool,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let shared = &self.shared;
        shared.run(shared.target.prepare(&shared.choices, &self.keys, &self.command)?)
    }
}

impl ResumeArgs {
    pub fn execute(self) -> Result<ExitCode> {
        self.run(self.target.resume(&self.choices)?)
    }

    fn run(&self, loaded: Loaded) -> Result<ExitCode> {
        if self.detached {
            detach::leave_terminal()?;
        }
        let Loaded { folder, recorded, space, outside } = &loaded;
        tracing::debug!(folder = ?folder.root(), steps = space.steps().len(), "loaded the spec");
        wait_until_free(folder)?;
        let mut pools = pools_to_run(&loaded)?;
        secure_descriptors(&pools)?;
        let selection = Selection::matching(space, recorded.options.only.as_deref())?.with_needs(space);
        if selection.is_empty() {
            bail!("no task matches --only");
        }
        let news = recorded.news(folder, outside)?;
        if loaded.is_sealed() && (news.is_empty() || loaded.differs_only_in_how()) {
            return Ok(self.nothing_to_do(&loaded));
        }
        let mut sweep = loaded.open()?;
        tracing::debug!(tasks = sweep.ledger.entries().len(), "read the journal");
        if sweep.ledger.live().is_some() {
            return Err(store::Error::Running("it has just begun".into()).into());
        }
        let answer = if self.stale.is_some() { self.stale } else { stale::ask(&mut sweep, &selection)? };
        let is_complete = sweep.has_terms() && sweep.counts().iter().all(Counts::is_complete);
        if news.is_empty() && is_complete && !sweep.needs_recovery()? {
            return Ok(self.nothing_to_do(&loaded));
        }
        check_inputs(&mut sweep, &selection, answer)?;
        let (named, inheritance) = (pools.len(), Inheritance::find(&mut sweep, &mut pools)?);
        inheritance.check(&sweep)?;
        if self.detach && !self.detached {
            return detach::go_on_in_background(&loaded, answer.filter(|_| self.stale.is_none()));
        }

        let (claim, mut journal, opening) = begin(&mut sweep, &pools)?;
        sweep.record_terms(claim.run(), &mut journal);
        journal.flush()?;
        Recorded::write(&news)?;
        match answer {
            Some(Stale::Keep) => {
                stale::warn_of_kept_gathers(&mut sweep, &selection, &loaded.name())?;
                self.note(sweep.keep(&selection, &mut journal)?, "out of date, and kept");
            }
            Some(Stale::Rerun) => sweep.outdate(&selection, &mut journal)?,
            None => {}
        }
        journal.flush()?;
        sweep.save_caches();
        if !news.is_empty() {
            self.note(
                sweep.strays(),
                "of points that the spec no longer has, left in the sweep folder and not exported",
            );
        }

        let briefing = Briefing::for_run(sweep, pools, &selection, recorded.options.keep_going, inheritance)?;
        let to_run = briefing.tasks_left();
        if to_run > 0 && !self.quiet {
            let (tasks, pools) = (count(to_run, "task"), summary::pools(&briefing.tasks.pools[..named]));
            say(format!("{}: {tasks} to run on {pools}", loaded.name()));
            space.spec().policy.deadline.inspect(|deadline| say(policy::deadline(deadline.due(unix_now()))));
        }
        let (news, console) = Console::start(self.quiet);
        let conclusion = Run { briefing, claim, journal, news, winds_down: false }.execute(opening);
        let _ = console.join();
        if let Err(error @ store::Error::TakenOver) = &conclusion {
            say(format!("error: {error}"));
            return Ok(ExitCode::from(SOME_FAILED));
        }
        let conclusion = conclusion?;
        if to_run == 0 && conclusion.halt.is_none() {
            return Ok(self.nothing_to_do(&loaded));
        }
        Ok(self.conclude(&loaded, &conclusion))
    }

    fn note(&self, results: usize, about: &str) {
        if results > 0 && !self.quiet {
            say(format!("note: {} {about}", count(results as u64, "result")));
        }
    }

    fn nothing_to_do(&self, loaded: &Loaded) -> ExitCode {
        if !self.quiet {
            let chosen = if loaded.recorded.options.only.is_some() { " that --only picks" } else { "" };
            say(format!("{}: nothing to do; every task{chosen} is done", loaded.name()));
        }
        ExitCode::SUCCESS
    }

    fn conclude(&self, loaded: &Loaded, conclusion: &Conclusion) -> ExitCode {
        let (name, counts) = (loaded.name(), conclusion.counts);
        let (status, advice) = match &conclusion.halt {
            Some(Halt::Signal(signal)) => {
                (128 + *signal as u8, format!("interrupted; `sweepstake resume {name}` goes on"))
            }
            Some(Halt::Error(error)) => (SOME_FAILED, format!("error: {error}\n`sweepstake resume {name}` goes on")),
            None if counts.is_complete() && conclusion.has_stale => {
                (0, format!("files changed during the run; `sweepstake status {name}` shows which results are stale"))
            }
            None if counts.is_complete() => (0, format!("`sweepstake export {name}` gives the table")),
            None if conclusion.tally.attempts == 0 => {
                (REFUSED, "error: no task could be started on these resources".into())
            }
            None if counts[crate::store::Status::Failed] == 0 => {
                (SOME_FAILED, format!("`sweepstake resume {name}` goes on"))
            }
            None => (
                SOME_FAILED,
                format!("`sweepstake logs {name} --failed --stderr` shows more; the next run tries them again"),
            ),
        };
        let closing = summary::closing(conclusion, &loaded.space) + &advice;
        if !self.quiet || status != 0 || conclusion.margin.is_some_and(|margin| margin < 0.0) {
            say(&closing);
        }
        on_finish::run(loaded, conclusion, status, &format!("{name}: {closing}"));
        ExitCode::from(status)
    }
}

/// Running out of them half way would fail tasks that are not to blame. A Slurm entry's places may never all be filled.
fn secure_descriptors(pools: &[Pool]) -> Result<()> {
    let needed = 32 + 4 * pools.iter().filter(|pool| pool.slot.is_none()).count() as u64;
    let limit = limits::descriptors(64 + 6 * pools.len() as u64);
    if limit < needed {
        bail!("this run needs {needed} open files, and `ulimit -n` allows {limit} and cannot be raised");
    }
    Ok(())
}

/// A mistyped input is caught before anything runs. A step that needs another may get its inputs from it.
pub(super) fn check_inputs(sweep: &mut Sweep, selection: &Selection, answer: Option<Stale>) -> Result<()> {
    const MOST_CHECKED: usize = 10_000;
    let space = sweep.space.clone();
    for (id, _) in space.step_ids().zip(space.steps()).filter(|(_, step)| step.has_inputs) {
        let will_run = |task| match sweep.status(task) {
            Status::Stale => answer == Some(Stale::Rerun),
            status => status != Status::Done,
        };
        let first = space.tasks_of(id).filter(|&task| selection.holds(task) && will_run(task)).take(MOST_CHECKED);
        for task in first.filter(|&task| space.needs_of(task).next().is_none()).collect::<Vec<_>>() {
            let bound = space.bind(task);
            if sweep.recipes.tracker.input_bytes(&bound.inputs()?).is_none() {
                sweep.recipes.inputs(task, &bound)?;
            }
        }
    }
    Ok(())
}
