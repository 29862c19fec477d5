//! `sweepstake agent`: what `run` starts for each resource. It speaks the protocol on stdin and stdout.

use std::io::IsTerminal;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        anyhow::ensure!(!std::io::stdin().is_terminal(), "`agent` is started by `sweepstake run`, not by hand");
        crate::agent::serve()?;
        Ok(ExitCode::SUCCESS)
    }
}
