//! `sweepstake stats`.

use std::process::ExitCode;
use std::time::SystemTime;

use anyhow::Result;

use super::target::Target;
use crate::report::stats::Stats;
use crate::store::{Error, Reader, Tally, unix_seconds};

/// Show completion statistics over all runs of a sweep.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let sweep = self.target.read()?.open()?;
        let mut tally = Tally::default();
        Reader::new(&sweep.folder).read_on::<Error>(|_, record| {
            tally.add(&record);
            Ok(())
        })?;
        if sweep.ledger.live().is_some() {
            tally.reach(unix_seconds(SystemTime::now()));
        }
        let stats = Stats::new(sweep.counts().into_iter().sum(), tally);
        if self.json { super::print(format!("{:#}\n", stats.json())) } else { super::print(stats) }
    }
}
