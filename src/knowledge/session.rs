//! What is stored, and the bounds on it. A change to a field here is a new version of the format.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::Program;
use super::file::Stored;
use super::privacy::shorten;
use crate::facts::{Fault, Outcome, Trace, Usage};

/// The most records that a session holds, and that a new sweep starts with.
pub const MOST_RECORDS: usize = 512;
const MOST_RECORDS_OF_A_KEY: usize = 4 * MOST_RECORDS;
const MOST_SESSIONS_OF_A_KEY: usize = 500;
const MOST_TALLIES: usize = 4096;
const MOST_CAUSES: usize = 16;
const MOST_PARAMETERS: usize = 256;
const MOST_SAMPLES: usize = 16;
const MOST_FILES: usize = 8;

/// What one run of a sweep saw of one step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Session {
    /// Random. Of copies with one id, the highest revision counts, so merging twice counts nothing twice.
    pub id: u64,
    pub revision: u32,
    pub program: Program,
    pub sweep: String,
    pub step: String,
    /// When its last attempt ended, in Unix seconds.
    pub time: f64,
    /// Exact, one for each resource.
    pub tallies: Vec<Tally>,
    /// A sample of its attempts, oldest first.
    pub records: Vec<Record>,
}

/// One attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// When it ended, in Unix seconds.
    pub time: f64,
    pub resource: String,
    pub host: String,
    /// Names and values; absent ones are left out.
    pub parameters: Vec<(String, String)>,
    pub cores: u32,
    pub outcome: Outcome,
    /// Empty unless it failed.
    pub cause: String,
    pub usage: Usage,
    pub trace: Trace,
}

/// The totals of all attempts on one resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub resource: String,
    pub host: String,
    pub won: u64,
    pub lost: u64,
    pub failed: u64,
    pub interrupted: u64,
    pub seconds: f64,
    /// The part of `seconds` that the winners took.
    pub won_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_memory: u64,
    /// The first causes of failure seen, with counts; later ones are counted under an empty cause.
    pub causes: Vec<(Fault, String, u64)>,
}

impl Tally {
    pub fn attempts(&self) -> u64 {
        [self.won, self.lost, self.failed, self.interrupted].into_iter().fold(0, u64::saturating_add)
    }

    pub(super) fn count(&mut self, outcome: Outcome, usage: &Usage, cause: &str) {
        match outcome {
            Outcome::Won => {
                self.won += 1;
                self.won_seconds += usage.seconds;
            }
            Outcome::Lost => self.lost += 1,
            Outcome::Interrupted => self.interrupted += 1,
            Outcome::Failed(fault) => {
                self.failed += 1;
                self.count_cause(fault, cause, 1);
            }
        }
        self.seconds += usage.seconds;
        self.cpu_seconds += usage.cpu_seconds;
        self.peak_memory = self.peak_memory.max(usage.peak_memory);
    }

    pub(super) fn absorb(&mut self, other: &Tally) {
        self.won = self.won.saturating_add(other.won);
        self.lost = self.lost.saturating_add(other.lost);
        self.failed = self.failed.saturating_add(other.failed);
        self.interrupted = self.interrupted.saturating_add(other.interrupted);
        self.seconds += other.seconds;
        self.won_seconds += other.won_seconds;
        self.cpu_seconds += other.cpu_seconds;
        self.peak_memory = self.peak_memory.max(other.peak_memory);
        for (fault, cause, count) in &other.causes {
            self.count_cause(*fault, cause, *count);
        }
    }

    fn count_cause(&mut self, fault: Fault, cause: &str, count: u64) {
        match self.causes.iter().position(|known| known.0 == fault && known.1 == cause) {
            Some(index) => self.causes[index].2 = self.causes[index].2.saturating_add(count),
            None if self.causes.len() < MOST_CAUSES || cause.is_empty() => {
                self.causes.push((fault, cause.into(), count))
            }
            None => self.count_cause(fault, "", count),
        }
    }
}

impl Record {
    pub(super) fn bound(&mut self) {
        self.parameters.truncate(MOST_PARAMETERS);
        let Trace { samples, files } = &mut self.trace;
        if samples.len() > MOST_SAMPLES {
            *samples = (1..=MOST_SAMPLES).map(|nth| samples[nth * samples.len() / MOST_SAMPLES - 1]).collect();
        }
        files.sort_by_key(|file| Reverse(file.read));
        files.truncate(MOST_FILES);
        let parameters = self.parameters.iter_mut().flat_map(|(name, value)| [name, value]);
        let paths = files.iter_mut().map(|file| &mut file.path);
        parameters.chain(paths).chain([&mut self.resource, &mut self.host, &mut self.cause]).for_each(shorten);
    }
}

impl Session {
    /// Cuts a session from elsewhere down to what a recorder would have made.
    pub(super) fn bound(&mut self) {
        self.program.bound();
        self.keep_latest(MOST_RECORDS);
        self.records.iter_mut().for_each(Record::bound);
        self.tallies.truncate(MOST_TALLIES);
        for tally in &mut self.tallies {
            for (fault, mut cause, count) in std::mem::take(&mut tally.causes) {
                shorten(&mut cause);
                tally.count_cause(fault, &cause, count);
            }
            [&mut tally.resource, &mut tally.host].into_iter().for_each(shorten);
        }
        [&mut self.sweep, &mut self.step].into_iter().for_each(shorten);
    }

    fn keep_latest(&mut self, records: usize) {
        self.records.drain(..self.records.len().saturating_sub(records));
    }
}

impl Stored for Session {
    const EXTENSION: &str = "sessions";
    const MAGIC: &[u8; 8] = b"SWPKNOW1";

    /// Leaves one copy of each session, oldest first.
    fn merge(sessions: &mut Vec<Session>) {
        sessions.sort_by_key(|session| (session.id, Reverse(session.revision), Reverse(session.records.len())));
        sessions.dedup_by_key(|session| session.id);
        sessions.sort_by(|a, b| a.time.total_cmp(&b.time));
    }

    /// Drops, from merged sessions of one key, the records that no sweep would recall and whatever exceeds the bounds.
    fn trim(sessions: &mut Vec<Session>) {
        sessions.drain(..sessions.len().saturating_sub(MOST_SESSIONS_OF_A_KEY));
        let mut room = MOST_RECORDS_OF_A_KEY;
        for index in (0..sessions.len()).rev() {
            let alike = sessions[index + 1..].iter().filter(|newer| newer.program.resembles(&sessions[index].program));
            let superseding: usize = alike.map(|newer| newer.records.len()).sum();
            sessions[index].keep_latest(room.min((2 * MOST_RECORDS).saturating_sub(superseding)));
            room -= sessions[index].records.len();
        }
    }
}
