//! `sweepstake knowledge import`: an export of another base, or a site's log of its queue.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::knowledge::logs::{self, Format};
use crate::knowledge::{self, Contents, Knowledge, Log, MOST_JOBS};
use crate::report::console::say;
use crate::spec::Source;
use crate::words;

#[derive(clap::Args)]
pub struct Args {
    /// The file, or - for stdin
    file: PathBuf,
    /// The cluster that the jobs ran on, as Slurm's ClusterName [default: what the log or this machine's Slurm says]
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
}

impl Args {
    pub fn execute(self, base: &Knowledge) -> Result<()> {
        let name = if self.is_stdin() { "stdin".into() } else { self.file.display().to_string() };
        let unreadable = || format!("cannot read {name}");
        let mut input: Box<dyn BufRead> = match self.is_stdin() {
            true => Box::new(io::stdin().lock()),
            false => Box::new(BufReader::new(File::open(&self.file).with_context(unreadable)?)),
        };
        let start = input.fill_buf().with_context(unreadable)?;
        ensure!(
            !start.starts_with(b"\x1f\x8b"),
            "{name} is compressed; use: zcat FILE | sweepstake knowledge import -"
        );
        if !knowledge::is_export(start) {
            return self.import_log(base, &Source::take(&name, input)?);
        }
        let Contents { sessions, mut logs } =
            knowledge::import(input).with_context(|| format!("cannot import {name}"))?;
        self.rename(&mut logs)?;
        if !sessions.is_empty() || logs.is_empty() {
            let read = words::count(sessions.len() as u64, "session");
            say(format!("Read {read}; {} new.", base.absorb(sessions)?));
        }
        let jobs = logs.iter().map(|log| log.jobs.len() as u64).sum();
        if logs.is_empty() { Ok(()) } else { absorb(base, logs, jobs) }
    }

    fn import_log(&self, base: &Knowledge, source: &Source) -> Result<()> {
        let reading = logs::read(source, &base.pseudonyms()?)?;
        let (format, jobs, skipped) = (reading.format, reading.jobs, reading.skipped);
        let mut logs = reading.into_logs();
        self.rename(&mut logs)?;
        for log in &mut logs {
            if log.cluster.is_empty() {
                log.cluster = self.guess_cluster(format)?;
            }
            if format == Format::Sacct && log.cluster.ends_with('+') {
                bail!(
                    "the cluster's name, `{}`, was cut short; give it with --cluster",
                    words::printable(&log.cluster)
                );
            }
        }
        absorb(base, logs, jobs)?;
        if skipped > 0 {
            let rows = words::count(skipped, "row");
            say(format!("note: left out {rows} with no known wait, as of jobs that were never free to start"));
        }
        Ok(())
    }

    fn is_stdin(&self) -> bool {
        self.file == Path::new("-")
    }

    fn rename(&self, logs: &mut [Log]) -> Result<()> {
        match (&self.cluster, logs) {
            (None, _) | (_, []) => {}
            (Some(name), _) if name.trim().is_empty() => bail!("--cluster needs a name"),
            (Some(name), [log]) => log.cluster = name.clone(),
            (Some(_), logs) => {
                let names = words::some_of(logs.iter().map(|log| &log.cluster));
                bail!("--cluster names one cluster, but these jobs ran on {names}; leave it out")
            }
        }
        Ok(())
    }

    fn guess_cluster(&self, format: Format) -> Result<String> {
        let local = (format == Format::Sacct).then(crate::resource::Cluster::find_name).flatten().map(String::from);
        let stem = self.file.file_stem().filter(|_| !self.is_stdin()).map(|stem| stem.to_string_lossy().into_owned());
        let after = if local.is_some() { "this machine's Slurm" } else { "the file" };
        let name = local.or(stem).context("the log does not say which cluster it is of; name it with --cluster")?;
        say(format!("note: the log names no cluster, so it is named after {after}; --cluster gives another name"));
        Ok(name)
    }
}

fn absorb(base: &Knowledge, logs: Vec<Log>, jobs: u64) -> Result<()> {
    let names = words::some_of(logs.iter().map(|log| Log::name(&log.cluster)));
    let of = if logs.is_empty() { String::new() } else { format!(" of {names}") };
    let added = logs.into_iter().map(|log| base.absorb_log(log)).sum::<Result<usize, _>>()?;
    say(format!("Read {}{of}; {added} new.", words::count(jobs, "job")));
    if jobs > MOST_JOBS as u64 {
        say(format!("note: a cluster's latest {MOST_JOBS} jobs are kept"));
    }
    Ok(())
}
