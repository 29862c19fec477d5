//! Totals over a stretch of the journal: one run for its closing summary, or all of them for `stats`.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use super::checkpoints::Earlier;
use super::record::{End, Record, Start};
use crate::facts::{AttemptId, Fault, Kind, Outcome, Usage};

#[derive(Default)]
pub struct Tally {
    pub attempts: u64,
    pub replicas: Replicas,
    pub resources: IndexMap<String, ResourceTally>,
    /// By likeness.
    failures: IndexMap<u64, Failures>,
    /// For a later verdict: each failed attempt's likeness and fault.
    failed: FxHashMap<AttemptId, (u64, Fault)>,
    running: FxHashSet<AttemptId>,
    origins: FxHashMap<AttemptId, Earlier>,
    /// The current run's resources, as indices into `resources`.
    layout: Vec<usize>,
    earlier_runs_seconds: f64,
    opened_at: f64,
    latest: f64,
}

#[derive(Default, Serialize)]
pub struct Replicas {
    pub launched: u64,
    pub won: u64,
    /// The run time of attempts that lost a race, originals too, and of replicas that failed.
    pub wasted_seconds: f64,
    /// An estimate, summed over the tasks that replicas won.
    pub saved_seconds: f64,
}

#[derive(Default, Serialize)]
pub struct ResourceTally {
    pub done: u64,
    pub failed: u64,
    pub lost: u64,
    pub core_seconds: f64,
    /// As of its latest run.
    pub state: String,
}

/// Failed attempts that are alike, or tasks that could not be attempted for the same reason.
#[derive(Serialize)]
pub struct Failures {
    /// In the words of the first.
    pub cause: String,
    pub count: u64,
    pub faults: BTreeMap<&'static str, u64>,
}

impl Tally {
    pub fn add(&mut self, record: &Record) {
        match record {
            Record::Opened(opening) => {
                self.earlier_runs_seconds = self.seconds();
                (self.opened_at, self.latest) = (opening.at, opening.at);
                let index = |name: &String| {
                    let entry = self.resources.entry(name.clone());
                    let index = entry.index();
                    entry.or_default();
                    index
                };
                self.layout = opening.resources.iter().map(|resource| &resource.name).map(index).collect();
            }
            Record::Started(start) if self.running.insert(start.attempt) => self.begin(start),
            Record::Ended(start, end) => {
                if !self.running.remove(&start.attempt) {
                    self.begin(start);
                }
                self.end(start, end);
            }
            Record::Failed { why: Some(why), .. } => {
                let first = || Failures { cause: why.clone(), count: 0, faults: BTreeMap::new() };
                self.failures.entry(xxh3_64(why.as_bytes())).or_insert_with(first).count += 1;
            }
            Record::Provided { resource, layout, .. } if resource.index() == self.layout.len() => {
                let entry = self.resources.entry(layout.name.clone());
                self.layout.push(entry.index());
                entry.or_default();
            }
            Record::Resumed { attempt, from: Some(earlier) } => _ = self.origins.insert(*attempt, *earlier),
            Record::Blamed(attempt, fault) => self.blame(*attempt, *fault),
            Record::Resource { resource, state, .. } => {
                if let Some(&index) = self.layout.get(resource.index()) {
                    self.resources[index].state.clone_from(state);
                }
            }
            Record::Closed { at, seconds_saved_by_replicas } => {
                self.reach(*at);
                self.replicas.saved_seconds += seconds_saved_by_replicas;
            }
            _ => {}
        }
    }

    /// What an attempt used, together with those whose checkpoints it went on from.
    pub fn total(&self, start: &Start, end: &End) -> Usage {
        Earlier::through(self.origins.get(&start.attempt).copied(), start, end.usage).usage
    }

    fn begin(&mut self, start: &Start) {
        self.reach(start.at);
        self.attempts += 1;
        self.replicas.launched += u64::from(start.kind == Kind::Replica);
    }

    fn end(&mut self, start: &Start, end: &End) {
        let (seconds, is_replica) = (end.usage.seconds, start.kind == Kind::Replica);
        self.reach(start.at + seconds);
        let mut unknown = ResourceTally::default();
        let resource = self.layout.get(start.resource.index()).map_or(&mut unknown, |&at| &mut self.resources[at]);
        resource.core_seconds += seconds * f64::from(start.share.cores);
        match end.outcome {
            Outcome::Won => {
                resource.done += 1;
                self.replicas.won += u64::from(is_replica);
            }
            Outcome::Lost => {
                resource.lost += 1;
                self.replicas.wasted_seconds += seconds;
            }
            Outcome::Failed(fault) => {
                resource.failed += 1;
                self.replicas.wasted_seconds += if is_replica { seconds } else { 0.0 };
                let likeness = end.likeness(start.given());
                let first = || Failures { cause: end.cause(), count: 0, faults: BTreeMap::new() };
                let failures = self.failures.entry(likeness).or_insert_with(first);
                failures.count += 1;
                *failures.faults.entry(fault.name()).or_default() += 1;
                self.failed.insert(start.attempt, (likeness, fault));
            }
            Outcome::Interrupted => {}
        }
    }

    fn blame(&mut self, attempt: AttemptId, verdict: Fault) {
        let Some((likeness, fault)) = self.failed.get_mut(&attempt) else { return };
        let faults = &mut self.failures[&*likeness].faults;
        faults.entry(fault.name()).and_modify(|count| *count -= 1);
        *faults.entry(verdict.name()).or_default() += 1;
        faults.retain(|_, count| *count > 0);
        *fault = verdict;
    }

    /// The latest run is known to have lasted until at least this time.
    pub fn reach(&mut self, time: f64) {
        self.latest = self.latest.max(time);
    }

    /// Wall time, summed over the runs.
    pub fn seconds(&self) -> f64 {
        self.earlier_runs_seconds + if self.opened_at > 0.0 { self.latest - self.opened_at } else { 0.0 }
    }

    /// The commonest first.
    pub fn failures(&self) -> Vec<&Failures> {
        let mut failures: Vec<_> = self.failures.values().collect();
        failures.sort_by_key(|failures| std::cmp::Reverse(failures.count));
        failures
    }

    pub fn has_seen(&self, likeness: u64) -> bool {
        self.failures.contains_key(&likeness)
    }

    pub fn kinds_of_failure(&self) -> usize {
        self.failures.len()
    }
}
