//! The tables of docs/performance.md, measured through the command line: `cargo bench --bench scale -- --help`.
//!
//! Needs GNU time. The rows `ssh` and `slurm` use the sandboxes of the tests, which need root.

mod commands;
mod history;
mod overhead;
mod rig;
mod steps;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use rig::Rig;

#[derive(Parser)]
struct Args {
    /// By default, all.
    parts: Vec<Part>,
    /// Numbers of tasks, each a power of ten from 100.
    #[arg(long, value_delimiter = ',', default_value = "100,100000,1000000", value_parser = size)]
    sizes: Vec<u32>,
    /// Only these kinds of step, and the commands that begin with one of these.
    #[arg(long, value_delimiter = ',')]
    rows: Vec<String>,
    /// The program to time, in place of the one that was built with this.
    #[arg(long, env = "SWEEPSTAKE", default_value = env!("CARGO_BIN_EXE_sweepstake"), hide_default_value = true)]
    program: PathBuf,
    /// Spawn this many processes, and do nothing else.
    #[arg(long, hide = true)]
    floor: Option<u32>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Each command, on a finished sweep.
    Commands,
    /// A whole run of each kind of step.
    Steps,
    /// Against xargs and GNU parallel.
    Rivals,
    /// The first task of ten million.
    Start,
    /// The cost of watching long tasks.
    Watch,
}

fn size(text: &str) -> Result<u32, &'static str> {
    text.parse().ok().filter(|&size: &u32| size >= 100 && size == 10_u32.pow(size.ilog10())).ok_or("see --help")
}

impl Args {
    fn wants(&self, row: &str) -> bool {
        self.rows.is_empty() || self.rows.iter().any(|start| row.starts_with(start))
    }

    fn print_heading(&self, first: &str) {
        let sizes: String = self.sizes.iter().map(|size| format!(" {size} tasks |")).collect();
        println!("| {first} |{sizes}\n|---|{}", "---|".repeat(self.sizes.len()));
    }
}

fn main() -> Result<()> {
    let args = Args::parse();
    if let Some(tasks) = args.floor {
        rig::floor(tasks);
        return Ok(());
    }
    for part in if args.parts.is_empty() { Part::value_variants() } else { &args.parts } {
        match part {
            Part::Commands => commands::table(&args)?,
            Part::Steps => steps::table(&args)?,
            Part::Rivals => overhead::rivals(&args)?,
            Part::Start => overhead::start(&Rig::new(&args)?)?,
            Part::Watch => overhead::watch(&Rig::new(&args)?)?,
        }
        println!();
    }
    Ok(())
}
