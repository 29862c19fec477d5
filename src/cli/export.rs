//! `sweepstake export`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use rustc_hash::FxHashSet;

use super::guarded_csv::GuardedCsv;
use super::pick::Pick;
use super::target::Target;
use crate::report::console::say;
use crate::report::jsonl;
use crate::report::words::count;
use crate::store::{AttemptTable, Counts, Status, Table, TaskTable};

/// Write one tidy table of parameters, metrics, time and memory.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    pick: Pick,
    /// By default csv, or jsonl for a file whose name ends so.
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file, not to stdout.
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// A row for each attempt, not for each task.
    #[arg(long)]
    attempts: bool,
    /// Leave text alone that a spreadsheet would run as a formula.
    #[arg(long)]
    verbatim: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Csv,
    Jsonl,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let format = self.format()?;
        let mut sweep = self.target.read()?.open()?;
        let (space, selection) = (sweep.space.clone(), self.pick.selection(&sweep)?);
        let tasks = space.tasks().filter(|&task| selection.holds(task));
        if self.attempts {
            let known = sweep.known().map(|(task, _)| task).filter(|&task| selection.holds(task));
            let ids: Option<FxHashSet<_>> = self.pick.is_given().then(|| known.map(|t| space.bind(t).id()).collect());
            self.write(
                format,
                &mut AttemptTable::new(&mut sweep, |id| ids.as_ref().is_none_or(|ids| ids.contains(&id))),
            )?;
        } else {
            self.write(format, &mut TaskTable::new(&mut sweep, &self.pick.steps(&space)?, tasks)?)?;
            let stale = sweep.counts().into_iter().sum::<Counts>()[Status::Stale];
            if stale > 0 {
                say(format!("warning: the sweep has {}; `sweepstake status` says why", count(stale, "stale result")));
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn format(&self) -> Result<Format> {
        let extension = self.output.as_ref().and_then(|path| Some(path.extension()?.to_str()?.to_lowercase()));
        Ok(match (self.format, extension.as_deref()) {
            (Some(format), _) => format,
            (None, Some("jsonl" | "ndjson")) => Format::Jsonl,
            (None, Some(other @ ("json" | "parquet" | "sqlite" | "db" | "xlsx" | "tsv" | "yaml" | "yml"))) => {
                anyhow::bail!("the formats are csv and jsonl; to write one into a .{other} file, name it with --format")
            }
            (None, _) => Format::Csv,
        })
    }

    fn write(&self, format: Format, table: &mut impl Table) -> Result<()> {
        let to: Box<dyn Write> = match &self.output {
            Some(path) => Box::new(File::create(path).with_context(|| format!("cannot write {}", path.display()))?),
            None => Box::new(std::io::stdout().lock()),
        };
        match format {
            Format::Jsonl => Ok(jsonl::write(table, BufWriter::with_capacity(64 << 10, to))?),
            Format::Csv => {
                let mut csv = GuardedCsv::to(to, self.verbatim);
                csv.row(table.columns().iter().map(|column| &column.name))?;
                table
                    .for_each(|row| anyhow::Ok(csv.row(row.iter().map(|cell| cell.as_deref().unwrap_or_default()))?))?;
                Ok(csv.finish()?)
            }
        }
    }
}
