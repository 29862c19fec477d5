//! Each resource's record at each step: pausing one that keeps failing, shutting it out, and letting it back in.

use std::collections::{BTreeMap, BTreeSet};

use super::state::*;
use super::{Notice, Order, Recollection, Scheduler};
use crate::facts::*;

/// A run of failures this unlikely pauses a resource, and one this unlikely lets trials shut it out.
const SUSPICIOUS: f64 = 0.02;
pub const DAMNING: f64 = 0.004;
/// The seconds before the first probe of a resource that is paused, shut out, or remembered as a black hole.
const PAUSED_SECONDS: f64 = 1.0;
const SHUT_SECONDS: f64 = 10.0;
const LONGEST_SHUT_SECONDS: f64 = 3600.0;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Gate {
    #[default]
    Open,
    /// Gets only probes while its failures are looked into.
    Paused,
    Shut,
}

/// The record of one resource at one step.
#[derive(Default)]
pub struct Health {
    pub gate: Gate,
    pub successes: u32,
    pub failures: u32,
    /// The successes since its last failure.
    run: u32,
    /// The failures since its last success that are not known to be the command's.
    pub streak: Vec<Mishap>,
    /// How many of those went on to succeed elsewhere, and how many of its failures are on trial.
    pub refuted: u32,
    pub trials: u32,
    /// Failures whose tasks await a verdict.
    pub parked: Vec<Mishap>,
    probe: Option<AttemptId>,
    pub probe_at: f64,
    pause: f64,
    /// It has had the probe that is made when nothing else can run.
    pub spent: bool,
    pub announced: bool,
    /// It is shut only for what it did in an earlier run, and has not failed in this one.
    pub hearsay: bool,
    /// The latest of its attempts to have succeeded.
    pub last_success: Option<AttemptId>,
}

impl Health {
    pub fn is_open(&self) -> bool {
        self.gate == Gate::Open
    }

    pub fn is_shut(&self) -> bool {
        self.gate == Gate::Shut
    }

    pub fn next_probe(&self) -> Option<f64> {
        self.probe.is_none().then_some(self.probe_at)
    }

    /// How many tasks it may be trusted with beyond those that it runs.
    pub fn credit(&self) -> u32 {
        if self.streak.len() > 1 { 0 } else { self.run.saturating_mul(2).max(self.successes / 8) }
    }

    pub fn count_launch(&mut self, attempt: AttemptId) {
        if !self.is_open() {
            self.probe = Some(attempt);
        }
    }

    pub fn count_end(&mut self, attempt: AttemptId) {
        self.probe.take_if(|probe| *probe == attempt);
    }

    /// Lets it take work again, whatever it has done.
    pub fn forgive(&mut self) {
        self.streak.clear();
        (self.gate, self.refuted, self.spent, self.hearsay) = (Gate::Open, 0, false, false);
    }

    fn close(&mut self, gate: Gate, now: f64, pause: f64) {
        (self.gate, self.pause, self.probe_at) = (gate, pause, now + pause);
    }
}

/// A resource whose last failures were its own, with no success since, starts out shut.
pub fn remembered_standings(past: &[Recollection], resources: usize) -> Vec<Standing> {
    let mut faults = vec![0; resources];
    for (resource, outcome) in past.iter().filter_map(|run| Some((run.resource?.index(), run.outcome))) {
        match outcome {
            Outcome::Won => faults[resource] = 0,
            Outcome::Failed(Fault::Resource) => faults[resource] += 1,
            _ => {}
        }
    }
    let any_trusted = faults.iter().any(|&faults| faults < 2);
    let standing = |&faults: &u32| {
        let mut standing = Standing::default();
        if faults >= 2 && any_trusted {
            (standing.health.gate, standing.health.pause) = (Gate::Shut, 3.0 * SHUT_SECONDS);
            standing.health.hearsay = true;
        }
        standing
    };
    faults.iter().map(standing).collect()
}

/// What the trials of one kind of failure showed.
#[derive(Default)]
pub struct Cause {
    /// Failed elsewhere too, succeeded elsewhere, and still being tried.
    pub confirmed: u32,
    pub refuted: u32,
    pub trials: u32,
    /// Where it was seen; a few are enough to know that it is not local.
    pub seen_on: BTreeSet<ResourceId>,
}

/// The failures of one step.
#[derive(Default)]
pub struct Causes {
    pub kinds: BTreeMap<u64, Cause>,
    pub successes: u32,
    pub failures: u32,
    /// Trials that have not cleared their task.
    pub fruitless: u32,
    /// The resources that have parked tasks.
    pub parked_on: BTreeSet<ResourceId>,
}

impl Scheduler {
    /// The chance of a resource's streak of failures if it were like the best of the others, which may be broken too.
    pub(super) fn plausibility(&self, step: StepId, resource: ResourceId) -> f64 {
        let others =
            self.steps[step.index()].ranking.iter().map(|&(_, other)| other).filter(|&other| other != resource);
        let rate = |other| {
            let Health { failures, successes, .. } = self.standing(step, other).health;
            (f64::from(failures) + 1.0) / (f64::from(failures) + f64::from(successes) + 4.0)
        };
        let rate = others.take(64).map(rate).reduce(f64::min).unwrap_or(0.25);
        if rate > 0.8 { 1.0 } else { rate.max(0.1).powi(self.standing(step, resource).health.streak.len() as i32) }
    }

    pub(super) fn count_failure(&mut self, mishap: Mishap, fault: Fault) {
        let Mishap { task, resource, cause, .. } = mishap;
        let job = self.job(task);
        job.history().failures.push(mishap);
        if !job.reach.avoid.contains(&resource) {
            job.reach.avoid.push(resource);
        }
        let now = self.now;
        let Step { causes, standings, .. } = &mut self.steps[task.step.index()];
        let health = &mut standings[resource.index()].health;
        if !health.is_open() && health.probe_at <= now {
            health.close(health.gate, now, (health.pause * 2.0).min(LONGEST_SHUT_SECONDS));
        }
        health.hearsay = false;
        if fault == Fault::Resource {
            return;
        }
        causes.failures += 1;
        if causes.kinds.len() < 10_000 {
            causes.kinds.entry(cause).or_default().seen_on.insert(resource);
        }
        (health.failures, health.run) = (health.failures + 1, 0);
        if health.streak.len() < 1000 {
            health.streak.push(mishap);
        }
        let open = health.is_open();

        if open
            && self.plausibility(task.step, resource) < SUSPICIOUS
            && self
                .others(task)
                .any(|other| other != resource && self.standing(task.step, other).health.gate != Gate::Paused)
        {
            self.standing_mut(task.step, resource).health.close(Gate::Paused, now, PAUSED_SECONDS);
            self.rerank(task.step, resource);
            self.recall(resource);
        }
    }

    pub(super) fn succeeded(&mut self, task: Task, attempt: AttemptId, resource: ResourceId) {
        let Step { causes, standings, .. } = &mut self.steps[task.step.index()];
        let health = &mut standings[resource.index()].health;
        causes.successes = causes.successes.saturating_add(1);
        (health.successes, health.run) = (health.successes.saturating_add(1), health.run.saturating_add(1));
        // An attempt that began before the failures says nothing about what the resource does now.
        health.last_success = health.last_success.max(Some(attempt));
        let before = health.streak.len();
        health.streak.retain(|failure| failure.attempt > attempt);
        if health.streak.is_empty() || (health.streak.len() < before && !health.is_shut()) {
            self.reopen(task.step, resource);
        }
        self.close_trial(task, true);
        self.settle(task.step, resource);
    }

    pub(super) fn reopen(&mut self, step: StepId, resource: ResourceId) {
        let health = &mut self.standing_mut(step, resource).health;
        (health.refuted, health.spent, health.hearsay) = (0, false, false);
        match std::mem::take(&mut health.gate) {
            Gate::Open => return,
            Gate::Paused => {}
            Gate::Shut => self.orders.push(Order::Tell(Notice::Restored(resource))),
        }
        self.rerank(step, resource);
    }

    pub(super) fn shut_out(&mut self, step: StepId, resource: ResourceId) {
        let now = self.now;
        let Step { causes, standings, usual_seconds, .. } = &mut self.steps[step.index()];
        let health = &mut standings[resource.index()].health;
        health.close(Gate::Shut, now, usual_seconds.clamp(SHUT_SECONDS, LONGEST_SHUT_SECONDS));
        let eaten = health.streak.len() as u32;
        // What it ate says nothing of how often the command fails.
        (causes.failures, health.failures) = (causes.failures - eaten, health.failures - eaten);
        let streak = health.streak.clone();
        self.orders.push(Order::Tell(Notice::ShutOut { resource, failures: eaten }));
        for mishap in streak {
            self.orders.push(Order::Blame { attempt: mishap.attempt, fault: Fault::Resource });
            if let Some(history) = self.jobs.get_mut(&mishap.task).and_then(|job| job.history.as_mut()) {
                history.retries = history.retries.saturating_sub(1);
            }
        }
        self.rerank(step, resource);
        self.recall(resource);
    }

    pub(super) fn announce_distrust(&mut self, resource: ResourceId) {
        let distrusted = |step| self.graph.counts(step).pending > 0 && self.standing(step, resource).health.is_shut();
        if self.resources[resource.index()].active == 0.0 && self.step_ids().any(distrusted) {
            self.orders.push(Order::Tell(Notice::Distrusted(resource)));
        }
    }
}
