//! Reads the logs that sites keep of their queues: the output of `sacct`, and the Standard Workload Format.

mod columns;
mod sacct;
mod swf;
pub mod times;

use std::collections::BTreeMap;

use super::{Job, Log, MOST_JOBS, Pseudonyms};
use crate::spec::{Source, SpecError};

pub const SACCT_COMMAND: &str = "sacct --allusers --allocations --parsable2 --starttime now-30days \
    --format JobID,Cluster,Partition,User,ReqCPUS,Timelimit,Submit,Eligible,Start,End,State";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Sacct,
    Swf,
}

#[derive(Debug)]
pub struct Reading {
    pub format: Format,
    /// By the name that the file gives their cluster, which may be empty. Of many jobs, only the latest are held.
    logs: BTreeMap<String, Log>,
    pub jobs: u64,
    /// Jobs that teach nothing, because they were never free to start or their wait is not given.
    pub skipped: u64,
}

pub fn read(source: &Source, pseudonyms: &Pseudonyms) -> Result<Reading, SpecError> {
    let new = |format| Reading { format, logs: BTreeMap::new(), jobs: 0, skipped: 0 };
    if let Some(header) = columns::find_header(source) {
        sacct::read(source, header, pseudonyms, new(Format::Sacct))
    } else if swf::fits(&source.text) {
        swf::read(source, pseudonyms, new(Format::Swf))
    } else {
        let forms =
            "an export of a knowledge base, the output of sacct with its header, or the Standard Workload Format";
        let problem = if source.text.trim().is_empty() { "empty".into() } else { format!("not {forms}") };
        Err(SpecError::new(format!("{} is {problem}", source.name)).help(format!("on Slurm, use: {SACCT_COMMAND}")))
    }
}

impl Reading {
    pub fn into_logs(self) -> Vec<Log> {
        self.logs.into_values().collect()
    }

    fn add(&mut self, cluster: &str, job: Option<Job>) {
        let Some(job) = job else { return self.skipped += 1 };
        let log = self.logs.entry(cluster.into()).or_insert_with(|| Log { cluster: cluster.into(), jobs: Vec::new() });
        log.jobs.push(job);
        self.jobs += 1;
        if log.jobs.len() == 4 * MOST_JOBS {
            log.settle();
            log.keep_latest(MOST_JOBS);
        }
    }
}

/// The start of a value, for a message.
fn shown(text: &str) -> String {
    text.chars().take(40).flat_map(char::escape_debug).collect()
}

#[cfg(test)]
mod tests;
