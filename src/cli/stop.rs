//! `sweepstake stop`.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};

use super::loaded::Loaded;
use super::pools::pools;
use super::target::Target;
use crate::engine::{Briefing, Halt, Inheritance, Run, begin};
use crate::report::console::{Console, say};
use crate::report::summary;
use crate::resource::Papers;
use crate::store::{Ledger, Letter, Machine, Process, Selection, Tenancy};

/// How long a run that has let go of its sweep is given for its summary and `on_finish`.
const LAST_WORDS: Duration = Duration::from_secs(10);

/// Interrupt a running sweep, as Ctrl-C does, and wait until it has ended.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let folder = self.target.folder()?;
        let run = folder.latest_run()?;
        let Tenancy::Running(owner) = Tenancy::of(&folder, run)? else { return self.end_what_is_left() };
        // A signal is surer where it reaches: it wakes a run after Ctrl-Z, and needs no room on the disk.
        let near = owner.engine.filter(|_| owner.machine == Machine::here());
        if let Some(engine) = near {
            let pid = Pid::from_raw(engine.pid as i32).context("the sweep's owner has no process id")?;
            let signalled = kill_process(pid, Signal::TERM).and_then(|()| kill_process(pid, Signal::CONT));
            if engine.is_alive() {
                signalled.with_context(|| format!("cannot stop {owner}"))?;
            }
        } else if super::post::send(&folder, &Letter::Stop)?.is_none() {
            return self.end_what_is_left();
        }
        while Tenancy::of(&folder, run)?.is_running() {
            std::thread::sleep(Duration::from_millis(if near.is_some() { 20 } else { 200 }));
        }
        let freed = Instant::now();
        while near.is_some_and(Process::is_alive) && freed.elapsed() < LAST_WORDS {
            std::thread::sleep(Duration::from_millis(20));
        }
        say("stopped");
        Ok(ExitCode::SUCCESS)
    }

    /// The attempts of a killed run go on on other hosts.
    fn end_what_is_left(&self) -> Result<ExitCode> {
        let folder = self.target.folder()?;
        super::vacancy::wait_until_free(&folder)?;
        if !Ledger::read(&folder)?.has_outstanding() && Papers::left_in(folder.root(), folder.placed_id()).is_empty() {
            say("this sweep is not running");
            return Ok(ExitCode::SUCCESS);
        }
        let loaded = Loaded::recorded(folder)?;
        let (mut sweep, mut pools) = (loaded.open()?, pools(&loaded)?);
        let inheritance = Inheritance::find(&mut sweep, &mut pools)?;
        let (claim, journal, opening) = begin(&mut sweep, &pools)?;
        let briefing = Briefing::for_run(sweep, pools, &Selection::default(), false, inheritance)?;
        let (news, console) = Console::start(true);
        let conclusion = Run { briefing, claim, journal, news, winds_down: true }.execute(opening);
        let _ = console.join();
        if let Some(Halt::Error(error)) = conclusion?.halt {
            return Err(error.into());
        }
        let left = summary::outstanding(&mut loaded.open()?)?;
        say(left.as_deref().unwrap_or("stopped what was left on other hosts"));
        Ok(ExitCode::from(if left.is_some() { super::SOME_FAILED } else { 0 }))
    }
}
