//! `run --detach`: the same call again, in a session of its own.

use std::fs::File;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;

use super::loaded::Loaded;
use super::stale::Stale;
use crate::report::console::say;
use crate::store::Tenancy;
use crate::words;

/// Returns once the run holds the sweep, or has ended. `answer` is what the user said when asked.
pub fn go_on_in_background(loaded: &Loaded, answer: Option<Stale>) -> Result<ExitCode> {
    loaded.folder.create()?;
    let path = loaded.folder.root().join("run.log");
    let log = File::options().create(true).append(true).open(&path);
    let log = log.with_context(|| format!("cannot write {}", path.display()))?;
    let earlier = log.metadata()?.len() as usize;
    let answer = answer.and_then(|answer| Some(format!("--stale={}", answer.to_possible_value()?.get_name())));
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let options_end = arguments.iter().position(|argument| argument == "--").unwrap_or(arguments.len());
    let mut run = Command::new(std::env::current_exe()?);
    run.args(&arguments[..options_end]).arg("--detached").args(answer).args(&arguments[options_end..]);
    let mut run = run.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn()?;
    loop {
        if let Some(status) = run.try_wait()? {
            say(String::from_utf8_lossy(std::fs::read(&path)?.get(earlier..).unwrap_or_default()).trim_end());
            return Ok(ExitCode::from(status.code().map_or(super::SOME_FAILED, |code| code as u8)));
        }
        if let Tenancy::Running(owner) = Tenancy::of_latest(&loaded.folder)?
            && owner.engine.is_some_and(|engine| engine.pid == run.id())
        {
            let (name, log) = (loaded.name(), words::path(&path));
            say(format!("{name} runs in the background and writes to {log}; `sweepstake status {name}` shows it"));
            return Ok(ExitCode::SUCCESS);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn leave_terminal() -> Result<()> {
    rustix::process::setsid().context("cannot leave the terminal's session").map(drop)
}
