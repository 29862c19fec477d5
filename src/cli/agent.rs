//! `sweepstake agent`: the processes that `run` starts on each resource. They speak on stdin and stdout.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;

use crate::protocol::frame;
use crate::resource::{Papers, Survey, wire};
use crate::steward;

#[derive(clap::Args)]
pub struct Args {
    /// With none, it runs attempts.
    #[command(subcommand)]
    role: Option<Role>,
}

#[derive(clap::Subcommand)]
enum Role {
    /// Join stdin and stdout to a steward, starting it if need be.
    Attach { key: String, scratch: PathBuf },
    /// Look after one sweep's attempts on this host.
    Steward { key: String, scratch: PathBuf },
    /// Be the steward of the Slurm job that this is in.
    Pilot { ticket: PathBuf, scratch: PathBuf },
    /// Join stdin and stdout to that steward.
    Join { ticket: PathBuf, scratch: PathBuf },
    /// Say what this host has.
    Survey { scratch: PathBuf },
    /// Say what this host's cache holds.
    MeasureCache { scratch: PathBuf },
    /// Empty it, and say what it held.
    EmptyCache { scratch: PathBuf },
}

impl Args {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        anyhow::ensure!(!std::io::stdin().is_terminal(), "`agent` is started by `sweepstake run`, not by hand");
        match self.role {
            None => crate::agent::serve()?,
            Some(Role::Attach { key, scratch }) => steward::attach(&scratch, &key)
                .with_context(|| format!("cannot reach the steward in {}", scratch.display()))?,
            Some(Role::Steward { key, scratch }) => steward::serve(&scratch, &key)?,
            Some(Role::Pilot { ticket, scratch }) => steward::pilot(&scratch, papers(&ticket)?)?,
            Some(Role::Join { ticket, scratch }) => {
                steward::join(&scratch, &papers(&ticket)?).context("cannot reach the job's steward")?
            }
            Some(Role::Survey { .. }) => answer(&Survey::take(true))?,
            Some(Role::MeasureCache { scratch }) => answer(&steward::take_stock(&scratch, false)?)?,
            Some(Role::EmptyCache { scratch }) => answer(&steward::take_stock(&scratch, true)?)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn papers(ticket: &Path) -> anyhow::Result<Papers> {
    Papers::of(ticket).context("a pilot is submitted by `sweepstake run`, not by hand")
}

fn answer(message: &impl serde::Serialize) -> anyhow::Result<()> {
    let mut bytes = wire::greeting().into_bytes();
    frame::encode(message, &mut bytes)?;
    Ok(std::io::stdout().write_all(&bytes)?)
}
