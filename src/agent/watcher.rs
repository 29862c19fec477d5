//! The thread that samples attempts, keeps their deadlines, and runs the memory guard.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::alarm::now;
use super::attempt::{Attempt, grace};
use super::census::families;
use super::guard::Guard;
use super::tree::Precision;
use super::{Agent, lock};
use crate::facts::{AttemptId, Exit};
use crate::host::clock::thread_cpu_seconds;
use crate::protocol::Report;

/// An attempt that ends sooner than this is never looked at. All times here are in seconds.
pub const EARLIEST_LOOK: f64 = 0.01;
const SHORTEST_INTERVAL: f64 = 0.02;
const LONGEST_INTERVAL: f64 = SHORTEST_INTERVAL * 128.0;
/// However many processes the machine has, looking takes at most one part in this many of the time.
const THRIFT: f64 = 10.0;

pub fn first_look(started: f64) -> f64 {
    next_look(started + EARLIEST_LOOK, 0.0)
}

/// Intervals double with age, staying under a quarter of it, and all fall on one grid, so that attempts share rounds.
fn next_look(after: f64, age: f64) -> f64 {
    let doublings = (age / 4.0 / SHORTEST_INTERVAL).log2().floor().max(0.0);
    let interval = (SHORTEST_INTERVAL * doublings.exp2()).min(LONGEST_INTERVAL);
    ((after / interval).floor() + 1.0) * interval
}

pub fn watch(agent: &Agent) {
    let mut watcher = Watcher { agent, looks: FxHashMap::default(), rested_at: 0.0 };
    let mut guard = Guard::default();
    loop {
        agent.alarm.wait();
        let live = agent.running.iter().filter(|attempt| attempt.live_root().is_some());
        let attempts: Vec<Arc<Attempt>> = live.map(|attempt| attempt.clone()).collect();
        let next = keep_deadlines(agent, &attempts).min(watcher.sample(&attempts)).min(guard.patrol(agent, &attempts));
        agent.desk.send_now(&agent.outbox);
        agent.alarm.ring_by(next);
    }
}

/// Brings the measurements of these attempts up to date, and signals those that are being ended.
pub fn look(agent: &Agent, attempts: &[Arc<Attempt>], precision: Precision) {
    if attempts.is_empty() {
        return;
    }
    for (attempt, pids) in attempts.iter().zip(families(agent, attempts)) {
        let mut tree = lock(&attempt.tree);
        // Once the root has exited the attempt is its runner's, and no report may follow that of its end.
        if attempt.live_root().is_some() {
            tree.update(agent, attempt, &pids, precision);
            attempt.press(tree.living());
        }
    }
}

/// Returns when to come back.
fn keep_deadlines(agent: &Agent, attempts: &[Arc<Attempt>]) -> f64 {
    let (mut next, mut ending) = (f64::INFINITY, Vec::new());
    for attempt in attempts {
        // A save is bounded by its grace.
        let timeout = attempt.launch.timeout.filter(|_| lock(&attempt.save).is_none());
        if let (None, Some(root), Some(timeout)) = (attempt.kill_at(), attempt.root.get(), timeout) {
            if now() >= root.started + timeout {
                attempt.end(Exit::TimedOut, grace::ORDINARY);
            } else {
                next = next.min(root.started + timeout);
            }
        }
        if let Some(kill_at) = attempt.kill_at() {
            next = next.min(if kill_at > now() { kill_at } else { now() + 0.1 });
            ending.push(attempt.clone());
        }
    }
    look(agent, &ending, Precision::Cheap);
    next
}

struct Watcher<'a> {
    agent: &'a Agent,
    /// When each attempt is next due.
    looks: FxHashMap<AttemptId, f64>,
    rested_at: f64,
}

impl Watcher<'_> {
    /// Samples those that are due, and returns when to come back.
    fn sample(&mut self, attempts: &[Arc<Attempt>]) -> f64 {
        let (agent, began) = (self.agent, now());
        let (earlier, mut due) = (std::mem::take(&mut self.looks), Vec::new());
        for attempt in attempts {
            let (id, Some(root)) = (attempt.launch.attempt, attempt.root.get()) else { continue };
            let mut at = earlier.get(&id).copied().unwrap_or_else(|| first_look(root.started));
            if at.max(self.rested_at) <= began {
                due.push(attempt.clone());
                at = next_look(began, began - root.started);
            }
            self.looks.insert(id, at);
        }
        if !due.is_empty() {
            let spent = thread_cpu_seconds();
            look(agent, &due, Precision::Cheap);
            due.iter().for_each(|attempt| report(agent, attempt));
            self.rested_at = began + ((thread_cpu_seconds() - spent) * THRIFT).min(LONGEST_INTERVAL);
        }
        self.looks.values().copied().fold(f64::INFINITY, f64::min).max(self.rested_at)
    }
}

fn report(agent: &Agent, attempt: &Attempt) {
    let mut tree = lock(&attempt.tree);
    let Some(root) = attempt.live_root() else { return };
    let transcript = lock(&root.channel.transcript);
    let sample = tree.sample(now() - root.started, transcript.bytes, transcript.progress.share);
    agent.outbox.post(&Report::Sampled { attempt: attempt.launch.attempt, sample });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn looks_are_early_and_thin_out_with_age() {
        let started = 1234.567;
        let looks = std::iter::successors(Some(first_look(started)), |at| Some(next_look(at + 1e-4, at - started)));
        let ages: Vec<f64> = looks.map(|at| at - started).take_while(|age| *age < 3600.0).collect();
        assert!(ages.iter().filter(|age| **age < 0.3).count() >= 8);
        assert!(ages.windows(2).all(|pair| pair[1] - pair[0] <= (pair[0] / 4.0).max(SHORTEST_INTERVAL) + 1e-6));
        assert!(ages.len() < 1500, "{}", ages.len());
    }
}
