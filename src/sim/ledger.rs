//! The accounts of a simulated run, which also check every order against the scheduler's promises.

use rustc_hash::FxHashMap;

use super::scenario::Scenario;
use crate::facts::*;
use crate::scheduler::{Event, Notice, Order};

/// Only a task predicted to take less than this may be sent to a resource that has no room for it yet.
const BRIEF_SECONDS: f32 = 0.05;

/// How a simulated run went.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    /// None if it would never end.
    pub seconds: Option<f64>,
    pub done: u64,
    pub failed: u64,
    pub attempts: u64,
    pub replicas: u64,
    pub replicas_won: u64,
    /// Core seconds: of all attempts, and of those that gave a result.
    pub used: f64,
    pub useful: f64,
    pub bytes_sent: u64,
    pub migrations: u64,
    /// Pilots submitted, and the core seconds that they held.
    pub jobs: u64,
    pub allocated: f64,
    /// By resource.
    pub won: Vec<u64>,
    pub failures: Vec<u64>,
    pub notices: Vec<Notice>,
    /// The promises that were broken, which only a faulty scheduler does.
    pub violations: Vec<String>,
}

impl Summary {
    /// The share of slot time that gave no result.
    pub fn waste(&self) -> f64 {
        if self.used > 0.0 { (1.0 - self.useful / self.used).max(0.0) } else { 0.0 }
    }
}

struct Entry {
    task: Task,
    resource: ResourceId,
    kind: Kind,
    share: Share,
    /// Its seconds, and whether it succeeded, once the scheduler has been told of its end.
    end: Option<(f64, bool)>,
    has_saved: bool,
    /// Whether it still counts against its resource.
    booked: bool,
}

pub struct Ledger<'a> {
    scenario: &'a Scenario,
    pub summary: Summary,
    entries: FxHashMap<AttemptId, Entry>,
    booked: Vec<Share>,
    capacities: Vec<Share>,
    /// By step and task: whether it has won or failed.
    settled: Vec<Vec<bool>>,
    /// By link and group: how many sources have won.
    sources_done: Vec<Vec<usize>>,
}

impl Ledger<'_> {
    pub fn new(scenario: &Scenario) -> Ledger<'_> {
        let hosts = scenario.hosts.len();
        Ledger {
            scenario,
            summary: Summary { won: vec![0; hosts], failures: vec![0; hosts], ..Summary::default() },
            entries: FxHashMap::default(),
            capacities: scenario.hosts.iter().map(|host| host.capacity).collect(),
            booked: vec![Share::default(); hosts],
            settled: scenario.steps.iter().map(|step| vec![false; step.tasks as usize]).collect(),
            sources_done: scenario.links.iter().map(|link| vec![0; link.groups() as usize]).collect(),
        }
    }

    pub fn resource_of(&self, attempt: AttemptId) -> Option<ResourceId> {
        self.entries.get(&attempt).map(|entry| entry.resource)
    }

    pub fn note_event(&mut self, event: &Event) {
        let mut unbook = |entry: &mut Entry| {
            if std::mem::take(&mut entry.booked) {
                self.booked[entry.resource.index()] = self.booked[entry.resource.index()].minus(entry.share);
            }
        };
        match event {
            Event::Ended { attempt, exit, usage, .. } => {
                if let Some(entry) = self.entries.get_mut(attempt).filter(|entry| entry.booked) {
                    entry.end = Some((usage.seconds, exit.is_success()));
                    entry.has_saved = *exit == Exit::Saved;
                    unbook(entry);
                }
            }
            Event::Resized(id, capacity) => self.capacities[id.index()] = *capacity,
            Event::Returned(attempt) => self.entries.get_mut(attempt).into_iter().for_each(unbook),
            Event::ResourceDown(id) => self.entries.values_mut().filter(|entry| entry.resource == *id).for_each(unbook),
            _ => {}
        }
    }

    /// Returns the task whose result is now to be published.
    pub fn note_order(&mut self, order: &Order) -> Option<Task> {
        match *order {
            Order::Launch { attempt, task, resource, kind, share, grounds } => {
                self.check_launch(task, resource, share, kind == Kind::Replica, grounds);
                self.summary.attempts += 1;
                self.summary.replicas += u64::from(kind == Kind::Replica);
                self.summary.migrations += u64::from(kind == Kind::Migration);
                let old = self
                    .entries
                    .insert(attempt, Entry { task, resource, kind, share, end: None, has_saved: false, booked: true });
                self.require(old.is_none(), || format!("attempt {attempt} was launched twice"));
            }
            Order::Conclude { attempt, outcome } => return self.conclude(attempt, outcome),
            Order::Fail(task, _) => {
                self.summary.failed += 1;
                self.settle(task);
            }
            Order::Release(id) => {
                self.require(self.booked[id.index()].cores == 0, || format!("{id:?} was released while in use"));
            }
            Order::Acquire(id, Allocation { share, seconds }) => {
                let host = &self.scenario.hosts[id.index()];
                let is_allowed =
                    host.capacity.holds(share) && host.batch.is_some_and(|batch| seconds <= batch.plan.longest);
                self.require(is_allowed, || format!("{id:?} asked for more than it may"));
            }
            Order::Tell(ref notice) => self.summary.notices.push(notice.clone()),
            _ => {}
        }
        None
    }

    /// `most_copies` is the most processes of one task that ran at once, by step.
    pub fn close(mut self, most_copies: &[u32]) -> Summary {
        for (step, &copies) in self.scenario.steps.iter().zip(most_copies) {
            // A silent host goes on with attempts that it has been told to stop.
            let silent = self.scenario.hosts.iter().filter(|host| host.silence.is_some()).count() as u32;
            let allowed = if step.pure { 1 + self.scenario.policy.replicas.max(1) + silent } else { 1 };
            self.require(copies <= allowed, || format!("a task ran {copies} times at once"));
        }
        let unconcluded = self.entries.values().filter(|entry| entry.end.is_some()).count();
        self.require(unconcluded == 0, || format!("{unconcluded} attempts ended without a conclusion"));
        self.summary
    }

    fn check_launch(&mut self, task: Task, resource: ResourceId, share: Share, replica: bool, grounds: Grounds) {
        let capacity = self.capacities[resource.index()];
        let booked = self.booked[resource.index()].plus(share);
        self.booked[resource.index()] = booked;
        let queued = replica || grounds.predicted.is_some_and(|span| span.high < BRIEF_SECONDS);
        self.require(capacity.holds(booked) || (queued && capacity.holds(share)), || {
            format!("{resource:?} is over-booked")
        });
        self.require(!self.settled[task.step.index()][task.index as usize], || {
            format!("{task:?} started after its result")
        });
        let mut links = self.scenario.links.iter().zip(&self.sources_done).filter(|(link, _)| link.to == task.step);
        let ready = links.all(|(link, done)| {
            link.group_of_target(task.index).is_none_or(|group| done[group as usize] == link.sources(group).len())
        });
        self.require(ready, || format!("{task:?} started before what it needs"));
    }

    fn conclude(&mut self, attempt: AttemptId, outcome: Outcome) -> Option<Task> {
        let entry = self.entries.remove(&attempt).filter(|entry| !entry.booked);
        self.require(entry.is_some(), || format!("attempt {attempt} was concluded twice, or before its end"));
        let Entry { task, resource, kind, share, end, has_saved, .. } = entry?;
        self.summary.failures[resource.index()] += u64::from(matches!(outcome, Outcome::Failed(_)));
        if outcome != Outcome::Won {
            self.summary.useful +=
                end.filter(|_| has_saved).map_or(0.0, |(seconds, _)| seconds * f64::from(share.cores));
            return None;
        }
        let (seconds, succeeded) = end.unwrap_or_default();
        self.require(succeeded, || format!("attempt {attempt} won without succeeding"));
        self.settle(task);
        self.summary.done += 1;
        self.summary.won[resource.index()] += 1;
        self.summary.replicas_won += u64::from(kind == Kind::Replica);
        self.summary.useful += seconds * f64::from(share.cores);
        for (link, done) in self.scenario.links.iter().zip(&mut self.sources_done) {
            if let Some(group) = (link.from == task.step).then(|| link.group_of_source(task.index)).flatten() {
                done[group as usize] += 1;
            }
        }
        Some(task)
    }

    fn settle(&mut self, task: Task) {
        let again = std::mem::replace(&mut self.settled[task.step.index()][task.index as usize], true);
        self.require(!again, || format!("{task:?} has two results"));
    }

    pub fn require(&mut self, holds: bool, violation: impl FnOnce() -> String) {
        if !holds && self.summary.violations.len() < 10 {
            self.summary.violations.push(violation());
        }
    }
}
