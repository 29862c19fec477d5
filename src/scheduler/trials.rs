//! Finding out whose fault a failure was.
//!
//! A failure that may be the resource's is parked until there is evidence: the resource succeeds at something else, or
//! a trial of a like failure on another resource fails too or succeeds. Only trials can shut a resource out, so bad
//! points never do.

use super::health::{Cause, DAMNING, Gate};
use super::monitor::Live;
use super::state::*;
use super::{Failure, Notice, Order, Scheduler};
use crate::facts::*;

/// With no success yet, it takes this many failures to believe that a step fails everywhere.
const TELLING_FAILURES: u32 = 20;

enum Verdict {
    /// Run it elsewhere: the resource was at fault.
    Refund,
    /// Run it elsewhere to find out.
    Try,
    Fail,
    Wait,
}

impl Scheduler {
    /// A second failure proves little on a resource that may be broken too, while one with a clean record is untried.
    pub(super) fn has_better_witness(&self, Mishap { task, resource, cause, .. }: Mishap) -> bool {
        let (health, tried) = (&self.standing(task.step, resource).health, self.jobs[&task].reach.avoid.len());
        let unconfirmed =
            self.steps[task.step.index()].causes.kinds.get(&cause).is_some_and(|kind| kind.confirmed == 0);
        let doubtful = health.successes == 0 || health.streak.len() > 1 || (unconfirmed && tried < 4);
        doubtful && tried < 8 && self.has_clean_witness(task)
    }

    /// Whether a resource that the task has not failed on has not been failing at all.
    fn has_clean_witness(&self, task: Task) -> bool {
        self.others(task).any(|other| {
            let health = &self.standing(task.step, other).health;
            !self.jobs[&task].reach.avoid.contains(&other)
                && health.streak.is_empty()
                && (health.successes > 0 || health.failures == 0)
        })
    }

    pub(super) fn open_trial(&mut self, mishap: Mishap) {
        if self.has_elsewhere(mishap.task, mishap.resource) {
            self.job(mishap.task).history().trial = Some(mishap);
            self.standing_mut(mishap.task.step, mishap.resource).health.trials += 1;
            let causes = &mut self.steps[mishap.task.step.index()].causes;
            causes.fruitless += 1;
            causes.kinds.entry(mishap.cause).and_modify(|cause| cause.trials += 1);
        }
    }

    /// A trial must not be all that a sweep waits for, when the resource under suspicion is doing well.
    pub(super) fn abandon_trial(&mut self, task: Task, attempt: &Live) -> bool {
        let job = &self.jobs[&task];
        let Some(History { trial: Some(trial), again: Some(Choice::Elsewhere(_)), .. }) = job.history.as_deref() else {
            return false;
        };
        let slow = self.is_far_slower(*trial, attempt.resource);
        let patience = job.work.as_ref().map_or(f64::INFINITY, |work| 1.0 + work.high() * if slow { 2.0 } else { 8.0 });
        let last = self.window.is_empty() && self.latest_due(Some(task)) <= 0.0;
        if !(self.steps[task.step.index()].pure && last && attempt.elapsed > patience && self.seems_sound(*trial)) {
            return false;
        }
        let attempts = job.attempts.clone();
        self.job(task).history().abandoned = true;
        attempts.into_iter().for_each(|attempt| self.stop(attempt));
        true
    }

    /// Whether the resource of a failure succeeds at other tasks, and its like has never succeeded elsewhere.
    fn seems_sound(&self, Mishap { task, resource, cause, .. }: Mishap) -> bool {
        let health = &self.standing(task.step, resource).health;
        let refuted = self.steps[task.step.index()].causes.kinds.get(&cause).is_some_and(|kind| kind.refuted > 0);
        health.is_open() && health.successes > 0 && health.streak.len() < 2 && !refuted
    }

    fn is_far_slower(&self, mishap: Mishap, other: ResourceId) -> bool {
        let slowness = |resource| self.standing(mishap.task.step, resource).slowness();
        slowness(other) > 3.0 * slowness(mishap.resource)
    }

    /// Draws the conclusions from a task's having succeeded, or failed again, elsewhere.
    pub(super) fn close_trial(&mut self, task: Task, succeeded: bool) {
        let Some(history) = self.job(task).history.as_mut() else { return };
        let (trial, failures) = (history.trial.take(), history.failures.clone());
        // A task that fails in two different ways says nothing of either failure.
        let followed = |mishap: &Mishap| {
            failures.iter().any(|other| other.cause == mishap.cause && other.resource != mishap.resource)
        };
        let Step { causes, standings, .. } = &mut self.steps[task.step.index()];
        if let Some(trial) = trial {
            standings[trial.resource.index()].health.trials -= 1;
            causes.fruitless -= u32::from(succeeded);
            causes.kinds.entry(trial.cause).and_modify(|cause| {
                cause.trials -= 1;
                cause.refuted += u32::from(succeeded);
                cause.confirmed += u32::from(!succeeded && followed(&trial));
            });
        }
        for mishap in &failures {
            let barren = self.is_barren(task.step, mishap.resource);
            let health = &mut self.standing_mut(task.step, mishap.resource).health;
            if succeeded {
                health.refuted += u32::from(health.streak.iter().any(|other| other.attempt == mishap.attempt));
                if self.is_local(task.step, mishap.cause) && trial.is_some() {
                    self.orders.push(Order::Blame { attempt: mishap.attempt, fault: Fault::Resource });
                }
            } else if trial.is_some() && followed(mishap) && !barren && !health.is_shut() && health.refuted == 0 {
                health.streak.retain(|other| other.cause != mishap.cause);
                if health.streak.len() < 2 {
                    self.reopen(task.step, mishap.resource);
                }
            }
        }
        for mishap in failures {
            self.settle(task.step, mishap.resource);
        }
        if trial.is_some() {
            self.settle_step(task.step);
        }
    }

    /// Whether a resource has done nothing but fail at a step that succeeds elsewhere.
    fn is_barren(&self, step: StepId, resource: ResourceId) -> bool {
        self.standing(step, resource).health.successes == 0 && self.steps[step.index()].causes.successes > 0
    }

    /// Whether a kind of failure has been seen on few resources, and has mostly not followed its tasks elsewhere.
    fn is_local(&self, step: StepId, cause: u64) -> bool {
        let cause = self.steps[step.index()].causes.kinds.get(&cause);
        cause.is_some_and(|cause| cause.refuted > cause.confirmed && cause.seen_on.len() * 2 <= self.resources.len())
    }

    pub(super) fn settle_all(&mut self) {
        self.step_ids().for_each(|step| self.settle_step(step));
    }

    fn settle_step(&mut self, step: StepId) {
        for resource in self.steps[step.index()].causes.parked_on.clone() {
            self.settle(step, resource);
        }
    }

    /// Shuts a resource out if the evidence is in, and gives a verdict on each of its parked tasks that can have one.
    pub(super) fn settle(&mut self, step: StepId, resource: ResourceId) {
        let health = &self.standing(step, resource).health;
        // Where trials are forbidden, failing at everything while others succeed has to be enough.
        let untried = self.steps[step.index()].retries == Retries::Never && health.streak.len() >= 6;
        let proved = health.refuted >= 2 || (untried && self.is_barren(step, resource));
        if !health.is_shut() && proved && self.plausibility(step, resource) < DAMNING {
            self.shut_out(step, resource);
        }
        if self.standing(step, resource).health.parked.is_empty() {
            return;
        }
        self.steps[step.index()].causes.parked_on.remove(&resource);
        for mishap in std::mem::take(&mut self.standing_mut(step, resource).health.parked) {
            match self.verdict(mishap) {
                Verdict::Refund => self.again(mishap.task, Choice::Again(Fault::Resource)),
                Verdict::Try => {
                    self.open_trial(mishap);
                    self.again(mishap.task, Choice::Elsewhere(resource));
                    if !std::mem::replace(&mut self.standing_mut(step, resource).health.announced, true) {
                        self.orders.push(Order::Tell(Notice::TriedElsewhere { task: mishap.task, resource }));
                    }
                }
                Verdict::Fail => self.fail(mishap.task, Failure::Attempt(mishap.attempt)),
                Verdict::Wait => {
                    self.standing_mut(step, resource).health.parked.push(mishap);
                    self.steps[step.index()].causes.parked_on.insert(resource);
                }
            }
        }
    }

    fn verdict(&self, mishap: Mishap) -> Verdict {
        let Mishap { task, resource, cause, .. } = mishap;
        let (causes, health) = (&self.steps[task.step.index()].causes, &self.standing(task.step, resource).health);
        // An interrupted run leaves the question to the next one.
        if self.halted {
            return Verdict::Wait;
        }
        if self.closed || !self.has_elsewhere(task, resource) {
            return Verdict::Fail;
        }
        if health.is_shut() {
            return Verdict::Refund;
        }
        let unknown = Cause::default();
        let kind = causes.kinds.get(&cause).unwrap_or(&unknown);
        let cleared = health.last_success > Some(mishap.attempt);
        let last_word = self.window.is_empty() || self.resources[resource.index()].presence == Presence::Down;
        let dear = || {
            self.seems_sound(mishap)
                && self.others(task).all(|other| other == resource || self.is_far_slower(mishap, other))
        };
        let novel =
            kind.confirmed + kind.refuted + kind.trials < 2 && causes.fruitless < 5 + causes.failures / 16 && !dear();
        let accused = health.gate == Gate::Paused && (health.trials < 2 || health.refuted > 0);

        let untold = causes.successes == 0 && causes.failures < TELLING_FAILURES;
        let doubted = untold
            || (health.streak.len() > 2 && causes.successes > causes.failures)
            || kind.refuted > kind.confirmed
            || health.refuted > 0
            || self.is_barren(task.step, resource);
        let unexplained = last_word && !cleared && doubted;
        if novel || accused || unexplained || self.is_local(task.step, cause) {
            return Verdict::Try;
        }
        // Until something succeeds, the attempts that began at about the same time may be the first to.
        let contemporary = |other: &Resource| {
            other.attempts.first().is_some_and(|first| first.0 < mishap.attempt.0 + 4 * self.cores as u64)
        };
        let too_early = causes.successes == 0 && self.resources.iter().any(contemporary);
        if kind.trials > 0 || health.trials > 0 || too_early {
            return Verdict::Wait;
        }
        let common =
            causes.failures > 2 * causes.successes && health.streak.len() < 2 && kind.confirmed > 0 && !doubted;

        let hopeless = causes.successes == 0 && !untold && !self.has_clean_witness(task);
        if cleared || common || hopeless || last_word { Verdict::Fail } else { Verdict::Wait }
    }
}
