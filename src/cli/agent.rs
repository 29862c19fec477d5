//! `sweepstake agent`.

use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        anyhow::bail!("`agent` is not built yet")
    }
}
