//! Classifying a failed attempt, and deciding what becomes of its task.

use super::graph::State;
use super::state::*;
use super::{Failure, Order, Scheduler};
use crate::facts::*;

/// A task that has seen this many resources go down under it may be the cause.
const MOST_LOST_LINKS: u32 = 4;

impl Scheduler {
    pub(super) fn failed(&mut self, mishap: Mishap, attempt: &Attempt, exit: &Exit, usage: Usage) {
        let Mishap { task, resource, .. } = mishap;
        // With nowhere else to go, a bad name from an earlier run cannot be told from a bad point.
        if self.standing(task.step, resource).health.hearsay && self.others(task).all(|other| other == resource) {
            self.reopen(task.step, resource);
        }
        let fault = match exit {
            Exit::OutOfMemory => Fault::Memory,
            Exit::LinkLost => Fault::Link,
            _ if self.standing(task.step, resource).health.is_shut() && self.has_elsewhere(task, resource) => {
                Fault::Resource
            }
            Exit::TimedOut => Fault::Timeout,
            _ => Fault::Command,
        };
        self.orders.push(Order::Conclude { attempt: mishap.attempt, outcome: Outcome::Failed(fault) });
        if !matches!(fault, Fault::Memory | Fault::Link) {
            self.count_failure(mishap, fault);
        }
        let has_expired = fault == Fault::Link && self.note_cut_off(task, attempt, usage.seconds);
        if self.jobs[&task]
            .journey
            .as_ref()
            .and_then(|journey| journey.parting)
            .is_some_and(|parting| parting.attempt == mishap.attempt)
        {
            self.end_parting(task);
            self.visit_at(task, Some(self.now));
        }
        if !self.jobs[&task].attempts.is_empty() {
            // Its other attempts go on, and the more of its replicas fail, the longer the next one waits.
            let age = self.live(task).first().map_or(0.0, |oldest| oldest.elapsed);
            let (now, history) = (self.now, self.job(task).history());
            history.calm_until = now + age * (history.failures.len().saturating_sub(1)) as f64;
            if fault == Fault::Memory {
                // Else attempts that each run out would keep one another's task from ever being given more.
                history.calm_until = history.calm_until.max(now + 4.0 * usage.seconds);
            }
            history.again = Some(Choice::Again(fault));
            self.carry_on(task);
        } else {
            self.leave_race(task);
            self.job(task).phase = Phase::Parked;
            self.graph.set(task, State::Ready);
            self.set_width(task, None);
            match self.outlasts_everything(task) {
                Some(failure) if has_expired => self.condemn(task, failure),
                _ => self.judge(mishap, fault, attempt.share, usage, has_expired),
            }
        }
        self.settle(task.step, resource);
    }

    /// Decides what becomes of a task whose last attempt has failed.
    fn judge(&mut self, mishap: Mishap, fault: Fault, share: Share, usage: Usage, has_expired: bool) {
        let Mishap { task, resource, attempt, .. } = mishap;
        // An original that was given up for this attempt might have succeeded.
        if matches!(fault, Fault::Command | Fault::Timeout) && std::mem::take(&mut self.job(task).history().sacrificed)
        {
            return self.again(task, Choice::Again(Fault::Resource));
        }
        let retries = match self.steps[task.step.index()].retries {
            Retries::UpTo(retries) => retries,
            // Packing tasks too tightly was the scheduler's own doing.
            Retries::Never if fault == Fault::Memory => 0,
            Retries::Never => return self.condemn(task, Failure::Attempt(attempt)),
        };
        // Pre-emption is an everyday thing.
        let most_lost = MOST_LOST_LINKS * if self.stage(resource).is_some() { 5 } else { 1 };
        let history = self.job(task).history();
        match fault {
            Fault::Memory => self.grow(task, share.memory.max(usage.peak_memory), usage),
            Fault::Link if history.lost_links >= most_lost => self.condemn(task, Failure::Attempt(attempt)),
            Fault::Link => {
                history.lost_links += u32::from(!has_expired);
                self.again(task, Choice::Again(fault));
            }
            Fault::Resource => self.again(task, Choice::Again(fault)),

            Fault::Command | Fault::Timeout => {
                let (on_trial, retried) = (history.trial.is_some(), history.retries);
                if on_trial && self.has_better_witness(mishap) {
                    return self.again(task, Choice::Elsewhere(resource));
                }
                self.close_trial(task, false);
                if retried < retries {
                    self.job(task).history().retries += 1;
                    self.open_trial(mishap);
                    self.again(task, Choice::Again(fault));
                } else if on_trial || !self.has_elsewhere(task, resource) {
                    self.condemn(task, Failure::Attempt(attempt));
                } else {
                    self.standing_mut(task.step, resource).health.parked.push(mishap);
                    self.steps[task.step.index()].causes.parked_on.insert(resource);
                }
            }
        }
    }

    fn grow(&mut self, task: Task, outgrown: u64, usage: Usage) {
        let predicted = self.learn_from_outgrowing(task, usage, outgrown);
        let mut job = self.jobs.remove(&task).expect("a task that failed is in hand");
        // A peak that was measured may pass what any resource has; the task still gets one try with all of that.
        let largest = self.memories[self.memories.len() - 1];
        job.history().outgrown =
            Some(if job.share.memory < largest { outgrown.min(largest - 1) } else { largest }.max(1 << 20));
        let reserved = self.reserve(&mut job, predicted);
        self.jobs.insert(task, job);
        match reserved {
            Ok(()) => self.again(task, Choice::Again(Fault::Memory)),
            Err(failure) => self.condemn(task, failure),
        }
    }

    /// Queues a task for another attempt, away from where it has failed if it can run anywhere else.
    pub(super) fn again(&mut self, task: Task, choice: Choice) {
        let job = &self.jobs[&task];
        let elsewhere = self.others(task).any(|resource| !job.reach.avoid.contains(&resource));
        let job = self.job(task);
        job.history().again = Some(choice);
        if !elsewhere {
            job.reach.avoid.clear();
        }
        self.enqueue(task);
    }

    pub(super) fn condemn(&mut self, task: Task, failure: Failure) {
        self.close_trial(task, false);
        self.fail(task, failure);
    }

    /// The resources that could run a task, now or soon.
    pub(super) fn others(&self, task: Task) -> impl Iterator<Item = ResourceId> {
        let reach = &self.jobs[&task].reach;
        self.resource_ids().filter(move |&id| {
            let resource = &self.resources[id.index()];
            self.is_counted_on(id)
                && reach.could_cover(id, resource.capacity)
                && (!self.standing(task.step, id).health.is_shut() || self.standing(task.step, id).health.hearsay)
        })
    }

    pub(super) fn has_elsewhere(&self, task: Task, resource: ResourceId) -> bool {
        self.others(task).any(|other| other != resource && !self.jobs[&task].reach.avoid.contains(&other))
    }
}
