//! `sweepstake export`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use super::guarded_csv::GuardedCsv;
use super::output;
use super::pick::Pick;
use super::target::Target;
use crate::host::files::USUAL_MODE;
use crate::report::console::say;
use crate::report::export::sqlite::{self, Naming};
use crate::report::export::{jsonl, parquet};
use crate::store::{AttemptTable, Counts, Status, Table, TaskTable};
use crate::words::{count, printable};

/// Write one tidy table of parameters, metrics, time and memory.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    pick: Pick,
    /// By default the one that the file's name ends in, or else csv.
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file, not to stdout.
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// A row for each attempt, not for each task.
    #[arg(long)]
    attempts: bool,
    /// In CSV, leave text alone that a spreadsheet would run as a formula.
    #[arg(long)]
    verbatim: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Csv,
    Jsonl,
    Parquet,
    Sqlite,
}

impl Args {
    pub fn execute(mut self) -> Result<ExitCode> {
        self.output.take_if(|path| path.as_os_str() == "-");
        let format = self.format()?;
        let loaded = self.target.read()?;
        let sweep = loaded.open()?;
        self.output.iter().try_for_each(|path| output::refuse_own(path, &loaded, &sweep))?;
        let (space, selection) = (&sweep.space, self.pick.selection(&sweep)?);
        if self.attempts {
            let known = sweep.known().map(|(task, _)| task).filter(|&task| selection.holds(task));
            let mut ids: Option<Vec<_>> = self.pick.is_given().then(|| known.map(|t| space.bind(t).id()).collect());
            ids.iter_mut().for_each(|ids| ids.sort_unstable());
            let mut table =
                AttemptTable::new(&sweep, |id| ids.as_ref().is_none_or(|ids| ids.binary_search(&id).is_ok()));
            self.write(format, &mut table, Naming { table: "attempts", key: "attempt_id" })?;
        } else {
            let tasks = space.tasks().filter(|&task| selection.holds(task));
            let mut table = TaskTable::new(&sweep, &self.pick.steps(space)?, tasks)?;
            self.write(format, &mut table, Naming { table: "tasks", key: "task_id" })?;
            let stale = sweep.counts().into_iter().sum::<Counts>()[Status::Stale];
            if stale > 0 {
                say(format!("warning: the sweep has {}; `sweepstake status` says why", count(stale, "stale result")));
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn format(&self) -> Result<Format> {
        let extension = self.output.as_ref().and_then(|path| Some(path.extension()?.to_str()?.to_lowercase()));
        let format = match (self.format, extension.as_deref()) {
            (Some(format), _) => format,
            (None, Some("jsonl" | "ndjson")) => Format::Jsonl,
            (None, Some("parquet" | "pq")) => Format::Parquet,
            (None, Some("sqlite" | "sqlite3" | "db")) => Format::Sqlite,
            (None, Some(other @ ("json" | "xlsx" | "tsv" | "yaml" | "yml" | "duckdb" | "feather" | "gz"))) => bail!(
                "the formats are csv, jsonl, parquet and sqlite; to write one into a .{other} file, name it with --format"
            ),
            (None, _) => Format::Csv,
        };
        match format {
            Format::Sqlite if self.output.as_deref().is_none_or(output::is_stream) => {
                bail!("a database needs a file; name one, as in `-o results.sqlite`")
            }
            Format::Parquet if self.output.is_none() && std::io::stdout().is_terminal() => {
                bail!("Parquet is not for a terminal; name a file, as in `-o results.parquet`")
            }
            _ => Ok(format),
        }
    }

    fn write(&self, format: Format, table: &mut impl Table, naming: Naming) -> Result<()> {
        let path = self.output.as_deref();
        match format {
            Format::Csv => output::write(path, |to| {
                let mut csv = GuardedCsv::to(to, self.verbatim);
                csv.row(table.columns().iter().map(|column| &column.name))?;
                table
                    .for_each(|row| anyhow::Ok(csv.row(row.iter().map(|cell| cell.as_deref().unwrap_or_default()))?))?;
                Ok(csv.finish()?)
            }),
            Format::Jsonl => output::write(path, |to| Ok(jsonl::write(table, to)?)),
            Format::Parquet => output::write(path, |to| Ok(parquet::write(table, to)?)),
            Format::Sqlite => {
                let path = path.context("a database needs a file")?;
                let notes = match sqlite::is_database(path) {
                    true => sqlite::update(table, naming, path).with_context(|| output::cannot_write(path))?,
                    false => output::replace(path, USUAL_MODE, |draft, _| Ok(sqlite::create(table, naming, draft)?))?,
                };
                notes.iter().for_each(|note| say(format!("note: {}", printable(note))));
                Ok(())
            }
        }
    }
}
