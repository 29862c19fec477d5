//! Ending a sweep early: when its first tasks all fail, or when nothing is left that could run the rest.

use std::collections::BTreeMap;

use super::health::Gate;
use super::{Failure, Notice, Order, Scheduler};
use crate::facts::*;

/// A sweep stops when this many of its first tasks have all failed.
const OPENING_TASKS: usize = 20;

/// The first tasks of a sweep, until one succeeds.
pub struct Opening {
    /// Whether each has failed. None once the sweep will not be stopped.
    tasks: Option<BTreeMap<Task, bool>>,
}

impl Opening {
    pub fn new(keep_going: bool) -> Opening {
        Opening { tasks: (!keep_going).then(BTreeMap::new) }
    }

    pub fn pass(&mut self) {
        self.tasks = None;
    }

    pub fn count_started(&mut self, task: Task) {
        if let Some(tasks) = self.tasks.as_mut().filter(|tasks| tasks.len() < OPENING_TASKS) {
            tasks.entry(task).or_insert(false);
        }
    }
}

impl Scheduler {
    /// Stops a sweep whose first tasks have all failed.
    pub(super) fn count_failed(&mut self, task: Task) {
        let Some(tasks) = &mut self.opening.tasks else { return };
        tasks.entry(task).and_modify(|failed| *failed = true);
        let all_failed = tasks.len() == OPENING_TASKS && tasks.values().all(|&failed| failed);
        if all_failed && !self.closed && self.step_ids().any(|step| self.graph.counts(step).pending > 0) {
            self.orders.push(Order::Tell(Notice::AllFailing { tasks: OPENING_TASKS as u32 }));
            self.close();
        }
    }

    /// When tasks wait and nothing runs, lowers the bars one at a time, and at last gives up. Returns whether it did
    /// anything that leaves more to decide.
    pub(super) fn break_deadlock(&mut self) -> bool {
        let busy = || self.step_ids().any(|step| self.graph.counts(step).running > 0);
        if self.window.is_empty() || self.closed || busy() || !self.is_quiet() {
            return false;
        }

        let mut changed = false;
        for task in self.window.tasks().filter(|task| !self.jobs[task].reach.avoid.is_empty()).collect::<Vec<_>>() {
            if self.others(task).all(|other| self.jobs[&task].reach.avoid.contains(&other)) {
                self.dequeue(task);
                let job = self.job(task);
                job.reach.avoid.clear();
                match job.history().trial.zip(job.history().again) {
                    Some((trial, Choice::Elsewhere(_))) => self.condemn(task, Failure::Attempt(trial.attempt)),
                    _ => self.enqueue(task),
                }
                changed = true;
            }
        }
        for (step, resource) in self
            .step_ids()
            .flat_map(|step| (0..self.resources.len() as u32).map(move |id| (step, ResourceId(id))))
            .collect::<Vec<_>>()
        {
            let (now, up) = (self.now, self.resources[resource.index()].takes_work());
            let health = &mut self.standing_mut(step, resource).health;
            if up && health.gate == Gate::Paused {
                health.streak.clear();
                self.reopen(step, resource);
                changed = true;
            } else if up && health.is_shut() && !std::mem::replace(&mut health.spent, true) {
                health.probe_at = now;
                changed = true;
            }
        }
        if changed {
            self.stirred = true;
        } else if let Some(id) = self.absentee() {
            let is_pilot = self.stage(id).is_some();
            self.alarms.set(id, &mut self.resources[id.index()].alarm, (!is_pilot).then_some(self.now + 1.0));
        } else if self.call_reserve() {
            return true;
        } else if self.resources.iter().any(|resource| resource.is_drained) {
            let is_news = !std::mem::replace(&mut self.has_told_of_drain, true);
            self.orders.extend(is_news.then_some(Order::Tell(Notice::AllDrained)));
        } else {
            self.close();
            let tasks = self.step_ids().map(|step| u64::from(self.graph.counts(step).pending)).sum();
            let is_ending = self
                .resources
                .iter()
                .any(|resource| resource.takes_work() && resource.term.is_some() && resource.pilot.is_none());
            self.orders.push(Order::Tell(if is_ending {
                Notice::OutOfTime { tasks }
            } else {
                Notice::Stranded { tasks }
            }));
        }
        changed
    }
}
