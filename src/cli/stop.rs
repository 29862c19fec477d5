//! `sweepstake stop`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};

use super::target::Target;
use crate::report::console::say;
use crate::store::{Machine, Tenancy};

/// Interrupt a running sweep, as Ctrl-C does, and wait until it has ended.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let Tenancy::Running(owner) = Tenancy::of_latest(&self.target.folder()?)? else {
            say("this sweep is not running");
            return Ok(ExitCode::SUCCESS);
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
}
