//! The jobs of a batch queue as they are stored. A change to a field here is a new version of the format.

use std::collections::BTreeSet;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::file::Stored;
use super::privacy::shorten;
use crate::behaviour::wait::{Course, Request};

/// Of one cluster; the latest are kept.
pub const MOST_JOBS: usize = 50_000;
/// Times and durations are within these seconds, which reach past the year 5000.
pub(super) const SECONDS: std::ops::Range<f64> = 0.0..1e11;
const LONGEST_NAME: usize = 64;

/// What is known of one cluster's queue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Log {
    pub cluster: String,
    pub jobs: Vec<Job>,
}

/// Anyone's job. Times are Unix seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub id: CompactString,
    pub partition: CompactString,
    /// A pseudonym, or 0.
    pub user: u32,
    pub cores: u32,
    pub limit: Option<f64>,
    pub submitted: f64,
    /// Seconds after its submission for which it was held back, as by a dependency. They are no part of its wait.
    pub held: f64,
    pub started: Option<f64>,
    /// When it was last known to be in the queue, waiting or running.
    pub seen: f64,
    /// When the batch system first foresaw a start, and that start.
    pub estimate: Option<(f64, f64)>,
}

impl Job {
    pub fn wait(&self) -> Option<f64> {
        Some((self.started? - self.submitted - self.held).max(0.0))
    }

    pub fn request(&self) -> Request {
        // One that may run in several partitions is counted in the first.
        let partition = self.partition.split(',').next().unwrap_or_default();
        let partition = xxhash_rust::xxh3::xxh3_64(partition.as_bytes());
        Request { partition, owner: self.user.into(), cores: self.cores, limit: self.limit }
    }

    pub fn course(&self) -> Course {
        let submitted = self.submitted + self.held;
        let started = self.started.map(|time| time.max(submitted));
        let left = Some(self.seen.max(started.unwrap_or(submitted)));
        Course { submitted, estimate: self.estimate, started, left }
    }

    /// Ids are used again, so the time must agree too, but for the zone in which a log was read.
    pub(super) fn is(&self, other: &Job) -> bool {
        let apart = (self.submitted - other.submitted).abs();
        self.id == other.id && apart <= 26.0 * 3600.0 && apart % 900.0 == 0.0
    }

    /// Whichever knows more of the job's course is believed.
    fn absorb(&mut self, other: &mut Job) {
        let progress = |job: &Job| (job.started.is_some(), job.seen - job.submitted, job.held);
        if progress(other) > progress(self) {
            std::mem::swap(self, other);
        }
        if self.submitted == other.submitted {
            self.estimate = self.estimate.or(other.estimate);
        }
        self.limit = self.limit.or(other.limit);
        if self.user == 0 {
            self.user = other.user;
        }
    }

    fn is_sound(&self) -> bool {
        let (foreseen_at, foreseen) = self.estimate.unzip();
        let times = [self.submitted, self.held, self.seen].map(Some);
        times
            .into_iter()
            .chain([self.limit, self.started, foreseen_at, foreseen])
            .flatten()
            .all(|t| SECONDS.contains(&t))
    }
}

impl Log {
    /// A cluster's name as it is stored. Slurm's accounting ignores letter case.
    pub fn name(cluster: &str) -> String {
        let mut name = cluster.trim().to_lowercase();
        shorten(&mut name);
        name
    }

    /// Leaves one copy of each job, oldest first.
    pub fn settle(&mut self) {
        self.cluster = Log::name(&self.cluster);
        self.jobs.retain(Job::is_sound);
        for name in self.jobs.iter_mut().flat_map(|job| [&mut job.id, &mut job.partition]) {
            name.truncate(name.floor_char_boundary(LONGEST_NAME));
        }
        self.complete_partitions();
        self.jobs.sort_by(|a, b| a.id.cmp(&b.id).then(a.submitted.total_cmp(&b.submitted)));
        self.jobs.dedup_by(|copy, kept| kept.is(copy).then(|| kept.absorb(copy)).is_some());
        let order = |job: &Job| (job.submitted + job.held, job.id.len());
        self.jobs.sort_by(|a, b| order(a).partial_cmp(&order(b)).expect("sound times are numbers"));
    }

    pub fn keep_latest(&mut self, jobs: usize) {
        self.jobs.drain(..self.jobs.len().saturating_sub(jobs));
    }

    /// `sacct` cuts a long name short with a `+`. It is restored once just one whole name fits.
    fn complete_partitions(&mut self) {
        if !self.jobs.iter().any(|job| job.partition.ends_with('+')) {
            return;
        }
        let names = self.jobs.iter().map(|job| &job.partition).filter(|name| !name.contains(['+', ',']));
        let whole: BTreeSet<CompactString> = names.cloned().collect();
        for job in &mut self.jobs {
            let Some(start) = job.partition.strip_suffix('+') else { continue };
            let mut fitting = whole.iter().filter(|name| name.starts_with(start) && name.len() > job.partition.len());
            if let (Some(name), None) = (fitting.next(), fitting.next()) {
                job.partition = name.clone();
            }
        }
    }
}

impl Stored for Log {
    const EXTENSION: &str = "jobs";
    const MAGIC: &[u8; 8] = b"SWPJOBS1";

    fn merge(logs: &mut Vec<Log>) {
        logs.sort_by_cached_key(|log| Log::name(&log.cluster));
        let is_same = |a: &Log, b: &Log| Log::name(&a.cluster) == Log::name(&b.cluster);
        logs.dedup_by(|more, log| is_same(log, more).then(|| log.jobs.append(&mut more.jobs)).is_some());
        logs.iter_mut().for_each(Log::settle);
    }

    fn trim(logs: &mut Vec<Log>) {
        logs.iter_mut().for_each(|log| log.keep_latest(MOST_JOBS));
        logs.retain(|log| !log.jobs.is_empty());
    }
}
