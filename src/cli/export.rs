//! `sweepstake export`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use rustc_hash::FxHashSet;

use super::guarded_csv::GuardedCsv;
use super::pick::Pick;
use super::target::{Loaded, Target};
use crate::report::console::say;
use crate::report::jsonl;
use crate::report::words::count;
use crate::store::{AttemptTable, Counts, Status, Sweep, Table, TaskTable};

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

/// Whether a file is the spec, one that the spec names, or a source file or input of a result.
fn is_part_of(path: &Path, loaded: &Loaded, sweep: &Sweep) -> bool {
    let Some(path) = path.canonicalize().ok().filter(|path| path.is_file()) else { return false };
    let (recorded, spec) = (&loaded.recorded, &loaded.recorded.spec);
    let named = spec
        .text
        .lines()
        .flat_map(|line| line.split('#').next())
        .flat_map(|line| line.split(|c: char| " \t'\"=,[]{}()".contains(c)));
    let mut own = named.chain(sweep.ledger.tracked_files()).map(|name| recorded.folder.join(name));
    path == recorded.spec_file(&recorded.folder)
        || own.any(|file| file.file_name() == path.file_name() && file.canonicalize().is_ok_and(|file| file == path))
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let format = self.format()?;
        let loaded = self.target.read()?;
        let mut sweep = loaded.open()?;
        if let Some(path) = self.output.as_ref().filter(|path| is_part_of(path, &loaded, &sweep)) {
            anyhow::bail!("{} is one of the sweep's own files; choose another name", path.display());
        }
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
