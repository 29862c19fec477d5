//! `sweepstake knowledge`: what past sweeps taught.

mod import;
mod summary;

use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::cli::guarded_csv::GuardedCsv;
use crate::cli::output;
use crate::host::clock::unix_now;
use crate::knowledge::{self, Contents, Database, Found, Knowledge, Log, Session};
use crate::report::console::say;
use crate::words;

/// Show what past sweeps taught, by program, step and resource, and the queue waits of each cluster
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    only: Only,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args, Default)]
struct Only {
    /// Only this program: its name, or the start of its id
    #[arg(long)]
    program: Option<String>,
    /// Only this cluster's queue waits
    #[arg(long, conflicts_with = "program")]
    cluster: Option<String>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Run a read-only SQLite query over the tables attempts, totals, failures, files and waits, and print CSV
    Sql {
        query: String,
        /// Leave text that a spreadsheet would run as a formula as it is
        #[arg(long)]
        verbatim: bool,
    },
    /// Write the knowledge base as JSON lines
    Export {
        #[command(flatten)]
        only: Only,
        /// Write to this file instead of stdout
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Add an export, the output of `sacct` or a log in the Standard Workload Format; nothing is counted twice
    Import(import::Args),
    /// Remove what matches all the conditions given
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
    /// This cluster's queue waits
    #[arg(long, conflicts_with_all = ["program", "resource"])]
    cluster: Option<String>,
    /// Runs and jobs that ended longer ago than this, such as 90d
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    older_than: Option<Duration>,
    /// Everything
    #[arg(long, conflicts_with_all = ["program", "resource", "cluster", "older_than"])]
    all: bool,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let base = Knowledge::locate()?;
        match self.action {
            None => summary::show(&base, &read(&base, &self.only)?, self.json)?,
            Some(Action::Sql { query, verbatim }) => sql(&base, &query, verbatim)?,
            Some(Action::Export { only, output }) => export(&read(&base, &only)?, output.as_deref())?,
            Some(Action::Import(args)) => args.execute(&base)?,
            Some(Action::Forget(conditions)) => forget(&base, &conditions)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn is_of(session: &Session, program: Option<&str>) -> bool {
    program
        .is_none_or(|name| session.program.name == name || (name.len() >= 6 && session.program.id().starts_with(name)))
}

fn warn<T>(found: Found<T>) -> Vec<T> {
    for trouble in &found.troubles {
        say(format!("warning: {trouble}; the rest is still read"));
    }
    found.items
}

fn read(base: &Knowledge, only: &Only) -> Result<Contents> {
    let (program, cluster) = (only.program.as_deref(), only.cluster.as_deref());
    let mut contents = Contents::default();
    if cluster.is_none() {
        contents.sessions = warn(base.sessions()?);
        contents.sessions.retain(|session| is_of(session, program));
    }
    if program.is_none() {
        contents.logs = warn(base.logs()?);
        contents.logs.retain(|log| cluster.is_none_or(|name| log.cluster == Log::name(name)));
    }
    if let Some(name) = program.or(cluster).filter(|_| contents == Contents::default()) {
        let kind = if program.is_some() { "program" } else { "cluster" };
        bail!("nothing is known of a {kind} `{}`; `sweepstake knowledge` lists them", words::printable(name));
    }
    Ok(contents)
}

fn sql(base: &Knowledge, query: &str, verbatim: bool) -> Result<()> {
    let mut out = GuardedCsv::new(verbatim);
    Database::new(&read(base, &Only::default())?)?.query(query, |row| anyhow::Ok(out.row(row)?))?;
    Ok(out.finish()?)
}

fn export(contents: &Contents, output: Option<&Path>) -> Result<()> {
    output::write_with_mode(output, 0o600, |to| Ok(knowledge::export(contents, BufWriter::new(to))?))
}

fn forget(base: &Knowledge, conditions: &Forget) -> Result<()> {
    let Forget { program, resource, cluster, older_than, all: _ } = conditions;
    if program.is_some() || cluster.is_some() {
        read(base, &Only { program: program.clone(), cluster: cluster.clone() })?;
    }
    let now = unix_now();
    let is_old = |time: f64| older_than.is_none_or(|age| now - time > age.as_secs_f64());
    let mut forgotten = Vec::new();
    if cluster.is_none() {
        let chosen = |session: &Session| is_of(session, program.as_deref()) && is_old(session.time);
        forgotten.push(words::count(base.forget(chosen, resource.as_deref())?, "attempt"));
    }
    if program.is_none() && resource.is_none() {
        let jobs = base.forget_jobs(cluster.as_deref(), |job| is_old(job.seen))?;
        forgotten.extend((jobs > 0 || cluster.is_some()).then(|| words::count(jobs as u64, "batch job")));
    }
    say(format!("Forgot {}.", forgotten.join(" and ")));
    Ok(())
}
