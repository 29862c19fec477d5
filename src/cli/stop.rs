//! `sweepstake stop`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};

use super::pools::pools;
use super::target::{Loaded, Target};
use crate::engine::{Briefing, Halt, Inheritance, Run, begin};
use crate::report::console::{Console, say};
use crate::report::summary;
use crate::store::{Ledger, Machine, Selection, Tenancy};

/// Interrupt a running sweep, as Ctrl-C does, and wait until it has ended.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let Tenancy::Running(owner) = Tenancy::of_latest(&self.target.folder()?)? else {
            return self.end_what_is_left();
        };
        let Some(engine) = owner.engine.filter(|_| owner.machine == Machine::here()) else {
            bail!("this sweep cannot be stopped from here ({owner}); run this command where it runs");
        };
        let pid = Pid::from_raw(engine.pid as i32).context("the sweep's owner has no process id")?;
        // It may have been suspended with Ctrl-Z.
        let signalled = kill_process(pid, Signal::TERM).and_then(|()| kill_process(pid, Signal::CONT));
        if engine.is_alive() {
            signalled.with_context(|| format!("cannot stop {owner}"))?;
        }
        while engine.is_alive() {
            std::thread::sleep(Duration::from_millis(20));
        }
        say("stopped");
        Ok(ExitCode::SUCCESS)
    }

    /// The attempts of a killed run go on on other hosts.
    fn end_what_is_left(&self) -> Result<ExitCode> {
        let folder = self.target.folder()?;
        if !Ledger::read(&folder)?.has_outstanding() {
            say("this sweep is not running");
            return Ok(ExitCode::SUCCESS);
        }
        let loaded = Loaded::recorded(folder)?;
        let (mut sweep, pools) = (loaded.open()?, pools(&loaded)?);
        let inheritance = Inheritance::find(&mut sweep, &pools)?;
        let (claim, journal, opening) = begin(&mut sweep, &pools)?;
        let briefing = Briefing::for_run(sweep, pools, &Selection::default(), false, inheritance)?;
        let (news, console) = Console::start(true);
        let conclusion = Run { briefing, claim, journal, news, winds_down: true }.execute(opening);
        let _ = console.join();
        if let Some(Halt::Error(error)) = conclusion?.halt {
            return Err(error.into());
        }
        let left = summary::outstanding(&mut loaded.open()?)?;
        say(left.as_deref().unwrap_or("stopped the attempts that were left on other hosts"));
        Ok(ExitCode::from(if left.is_some() { super::SOME_FAILED } else { 0 }))
    }
}
