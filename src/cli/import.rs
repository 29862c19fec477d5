//! `sweepstake import`: prints the spec that matches another tool's sweep.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::report::console::say;
use crate::spec::{Source, import};

/// Print the spec for a Weights & Biases sweep or a Hydra multirun
#[derive(clap::Args)]
pub struct Args {
    /// A Weights & Biases sweep file, or a Hydra config with `hydra.sweeper.params`
    #[arg(required_unless_present = "hydra")]
    file: Option<PathBuf>,
    /// Read the Hydra command line that follows `--`
    #[arg(long, requires = "command")]
    hydra: bool,
    /// How many points to draw, for a random or Bayesian search
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    count: Option<u32>,
    /// The Hydra command, such as `python app.py -m db=a,b`
    #[arg(last = true)]
    command: Vec<String>,
}

impl Args {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let imported = match &self.file {
            Some(file) => import::from_file(&Source::read(file)?, &self.command, self.count)?,
            None => import::from_hydra_command(&self.command, self.count)?,
        };
        imported.notes.iter().for_each(|note| say(format!("note: {note}")));
        super::print(imported.text)
    }
}
