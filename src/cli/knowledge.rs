//! `sweepstake knowledge`: what past sweeps taught.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use comfy_table::{Table, presets};

use super::guarded_csv::GuardedCsv;
use crate::knowledge::{self, Database, Knowledge, Session, Summary};
use crate::report::console::say;
use crate::report::words;

/// Shows what past sweeps taught, by program, step and resource
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only this program: its name, or the start of its id
    #[arg(long)]
    program: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Runs a read-only SQLite query over the tables attempts, totals, failures and files, and prints CSV
    Sql {
        query: String,
        /// Leave text that a spreadsheet would run as a formula as it is
        #[arg(long)]
        verbatim: bool,
    },
    /// Writes the knowledge base as JSON lines
    Export {
        /// Only this program: its name, or the start of its id
        #[arg(long)]
        program: Option<String>,
        /// Write to this file instead of stdout
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Adds what `export` wrote; what is already known is not counted again
    Import {
        /// The file, or - for stdin
        file: PathBuf,
    },
    /// Removes what matches all the conditions given
    Forget(Forget),
}

#[derive(clap::Args)]
#[group(required = true)]
struct Forget {
    /// A program's name, or the start of its id
    program: Option<String>,
    /// What was seen on this resource
    #[arg(long)]
    resource: Option<String>,
    /// Runs that ended longer ago than this, such as 90d
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    /// Everything
    #[arg(long, conflicts_with_all = ["program", "resource", "older_than"])]
    all: bool,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let base = Knowledge::locate()?;
        match self.action {
            None => show(&base, self.program.as_deref(), self.json)?,
            Some(Action::Sql { query, verbatim }) => sql(&base, &query, verbatim)?,
            Some(Action::Export { program, output }) => export(&read(&base, program.as_deref())?, output.as_deref())?,
            Some(Action::Import { file }) => import(&base, &file)?,
            Some(Action::Forget(conditions)) => forget(&base, &conditions)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn is_of(session: &Session, program: Option<&str>) -> bool {
    program
        .is_none_or(|name| session.program.name == name || (name.len() >= 6 && session.program.id().starts_with(name)))
}

fn read(base: &Knowledge, program: Option<&str>) -> Result<Vec<Session>> {
    let mut found = base.sessions()?;
    for trouble in &found.troubles {
        say(format!("warning: {trouble}; the rest is still read"));
    }
    if let Some(name) = program.filter(|_| !found.items.iter().any(|session| is_of(session, program))) {
        bail!("nothing is known of a program `{}`; `sweepstake knowledge` lists them", words::printable(name));
    }
    found.items.retain(|session| is_of(session, program));
    Ok(found.items)
}

fn show(base: &Knowledge, program: Option<&str>, json: bool) -> Result<()> {
    let summaries = knowledge::summarise(&read(base, program)?);
    let mut out = io::stdout().lock();
    if json {
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(&summaries)?)?);
    }
    if summaries.is_empty() {
        say(format!("Nothing is known yet. Every sweep adds to {}.", base.path().display()));
        return Ok(());
    }
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(HEADER).add_rows(summaries.iter().map(row));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    Ok(writeln!(out, "{}", table.trim_fmt())?)
}

const HEADER: [&str; 11] = [
    "PROGRAM",
    "ID",
    "STEP",
    "RESOURCE",
    "SWEEPS",
    "DONE",
    "FAILED",
    "MEAN TIME",
    "PEAK MEMORY",
    "LAST USED",
    "FAILS MOST BY",
];

fn row(summary: &Summary) -> [String; 11] {
    let totals = &summary.totals;
    let cause = totals.causes.iter().map(|cause| cause.1.as_str()).find(|cause| !cause.is_empty());
    [
        summary.program.clone(),
        summary.program_id[..8].to_owned(),
        summary.step.clone(),
        if totals.host == totals.resource {
            totals.host.clone()
        } else {
            format!("{}@{}", totals.resource, totals.host)
        },
        summary.sweeps.to_string(),
        totals.won.to_string(),
        totals.failed.to_string(),
        if totals.won > 0 { words::duration(totals.won_seconds / totals.won as f64) } else { String::new() },
        words::bytes(totals.peak_memory),
        words::moment(summary.last_used),
        cause.unwrap_or_default().chars().take(60).collect(),
    ]
    .map(|text| words::printable(&text).into_owned())
}

fn sql(base: &Knowledge, query: &str, verbatim: bool) -> Result<()> {
    let mut out = GuardedCsv::new(verbatim);
    Database::new(&read(base, None)?)?.query(query, |row| anyhow::Ok(out.row(row)?))?;
    Ok(out.finish()?)
}

fn export(sessions: &[Session], output: Option<&Path>) -> Result<()> {
    let Some(path) = output else { return Ok(knowledge::export(sessions, BufWriter::new(io::stdout().lock()))?) };
    let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    file.and_then(|file| knowledge::export(sessions, BufWriter::new(file)))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn import(base: &Knowledge, path: &Path) -> Result<()> {
    let sessions = if path == Path::new("-") {
        knowledge::import(io::stdin().lock())
    } else {
        knowledge::import(BufReader::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?))
    };
    let sessions = sessions.with_context(|| format!("cannot import {}", path.display()))?;
    let read = words::count(sessions.len() as u64, "session");
    say(format!("Read {read}; {} new.", base.absorb(sessions)?));
    Ok(())
}

fn forget(base: &Knowledge, conditions: &Forget) -> Result<()> {
    let program = conditions.program.as_deref();
    if program.is_some() {
        read(base, program)?;
    }
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    let is_old = |session: &Session| conditions.older_than.is_none_or(|age| now - session.time > age.as_secs_f64());
    let attempts = base.forget(|session| is_of(session, program) && is_old(session), conditions.resource.as_deref())?;
    say(format!("Forgot {}.", words::count(attempts, "attempt")));
    Ok(())
}
