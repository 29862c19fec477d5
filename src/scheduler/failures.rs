//! Whose fault a failure was, and what follows for its task and its resource.
//!
//! A failure that may be the resource's is parked until there is evidence: the resource succeeds at something else, or
//! a trial of a like failure on another resource fails too or succeeds. Only trials can shut a resource out, so bad
//! points never do.

use std::collections::{BTreeMap, BTreeSet};

use super::graph::State;
use super::state::*;
use super::{Failure, Notice, Order, Recollection, Scheduler};
use crate::facts::*;

/// A sweep stops when this many of its first tasks have all failed.
const OPENING_TASKS: usize = 20;
/// A task that has seen this many resources go down under it may be the cause.
const MOST_LOST_LINKS: u32 = 4;
/// A run of failures this unlikely pauses a resource, and one this unlikely lets trials shut it out.
const SUSPICIOUS: f64 = 0.02;
const DAMNING: f64 = 0.004;
/// The seconds before the first probe of a resource that is paused, shut out, or remembered as a black hole.
const PAUSED_SECONDS: f64 = 1.0;
const SHUT_SECONDS: f64 = 10.0;
const LONGEST_SHUT_SECONDS: f64 = 3600.0;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Gate {
    #[default]
    Open,
    /// Gets only probes while its failures are looked into.
    Paused,
    Shut,
}

/// The record of one resource at one step.
#[derive(Default)]
pub struct Health {
    gate: Gate,
    successes: u32,
    failures: u32,
    /// The successes since its last failure.
    run: u32,
    /// The failures since its last success that are not known to be the command's.
    streak: Vec<Mishap>,
    /// How many of those went on to succeed elsewhere, and how many of its failures are on trial.
    refuted: u32,
    trials: u32,
    /// Failed tasks that await a verdict, each with the number of successes at the time.
    parked: Vec<(Mishap, u32)>,
    probe: Option<AttemptId>,
    probe_at: f64,
    pause: f64,
    /// It has had the probe that is made when nothing else can run.
    spent: bool,
    announced: bool,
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
        }
        standing
    };
    faults.iter().map(standing).collect()
}

/// What the trials of one kind of failure showed.
#[derive(Default)]
struct Cause {
    /// Failed elsewhere too, succeeded elsewhere, and still being tried.
    confirmed: u32,
    refuted: u32,
    trials: u32,
    /// Where it was seen; a few are enough to know that it is not local.
    seen_on: BTreeSet<ResourceId>,
}

/// The failures of one step.
#[derive(Default)]
pub struct Causes {
    kinds: BTreeMap<u64, Cause>,
    successes: u32,
    failures: u32,
    /// Trials that have not cleared their task.
    fruitless: u32,
    /// The resources that have parked tasks.
    parked_on: BTreeSet<ResourceId>,
}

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
    pub(super) fn failed(&mut self, mishap: Mishap, attempt: &Attempt, exit: &Exit, usage: Usage) {
        let Mishap { task, resource, .. } = mishap;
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
        if !self.jobs[&task].attempts.is_empty() {
            // Its other attempts go on, and the more of its replicas fail, the longer the next one waits.
            let age = self.live(task).first().map_or(0.0, |oldest| oldest.elapsed);
            let (now, history) = (self.now, self.job(task).history());
            history.calm_until = now + age * (history.failures.len().saturating_sub(1)) as f64;
            history.again = Some(Choice::Again(fault));
            self.carry_on(task);
        } else {
            self.leave_race(task);
            self.job(task).phase = Phase::Parked;
            self.graph.set(task, State::Ready);
            self.judge(mishap, fault, attempt.share, usage);
        }
        self.settle(task.step, resource);
    }

    /// Decides what becomes of a task whose last attempt has failed.
    fn judge(&mut self, mishap: Mishap, fault: Fault, share: Share, usage: Usage) {
        let Mishap { task, resource, attempt, .. } = mishap;
        let Retries::UpTo(retries) = self.steps[task.step.index()].retries else {
            return self.condemn(task, Failure::Attempt(attempt));
        };
        let history = self.job(task).history();
        match fault {
            Fault::Memory => self.grow(task, share.memory.max(usage.peak_memory), usage),
            Fault::Link if history.lost_links == MOST_LOST_LINKS => self.condemn(task, Failure::Attempt(attempt)),
            Fault::Link => {
                history.lost_links += 1;
                self.again(task, Choice::Again(fault));
            }
            Fault::Resource => self.again(task, Choice::Again(fault)),
            // The attempt that was given up for this one might have succeeded.
            _ if history.failures.len() == 1 && !history.stopped.is_empty() => {
                self.again(task, Choice::Again(Fault::Resource))
            }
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
                    let health = &mut self.standing_mut(task.step, resource).health;
                    health.parked.push((mishap, health.successes));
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
            Some(if job.share.memory < largest { outgrown.min(largest - 1) } else { outgrown }.max(1 << 20));
        let reserved = self.reserve(&mut job, predicted);
        self.jobs.insert(task, job);
        match reserved {
            Ok(()) => self.again(task, Choice::Again(Fault::Memory)),
            Err(failure) => self.condemn(task, failure),
        }
    }

    /// Queues a task for another attempt, away from where it has failed if it can run anywhere else.
    fn again(&mut self, task: Task, choice: Choice) {
        let job = &self.jobs[&task];
        let elsewhere = self.others(task).any(|resource| !job.reach.avoid.contains(&resource));
        let job = self.job(task);
        job.history().again = Some(choice);
        if !elsewhere {
            job.reach.avoid.clear();
        }
        self.enqueue(task);
    }

    fn condemn(&mut self, task: Task, failure: Failure) {
        self.close_trial(task, false);
        self.fail(task, failure);
    }

    /// The resources that could run a task, now or soon.
    fn others(&self, task: Task) -> impl Iterator<Item = ResourceId> {
        let reach = &self.jobs[&task].reach;
        self.resource_ids().filter(move |&id| {
            let resource = &self.resources[id.index()];
            resource.presence != Presence::Down
                && reach.could_cover(id, resource.capacity)
                && !self.standing(task.step, id).health.is_shut()
        })
    }

    fn has_elsewhere(&self, task: Task, resource: ResourceId) -> bool {
        self.others(task).any(|other| other != resource && !self.jobs[&task].reach.avoid.contains(&other))
    }

    /// A second failure proves little on a resource that may be broken too, while one with a clean record is untried.
    fn has_better_witness(&self, Mishap { task, resource, cause, .. }: Mishap) -> bool {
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

    /// The chance of a resource's streak of failures if it were like the others.
    fn plausibility(&self, step: StepId, resource: ResourceId) -> f64 {
        let (causes, health) = (&self.steps[step.index()].causes, &self.standing(step, resource).health);
        let (failures, successes) = (causes.failures - health.failures, causes.successes - health.successes);
        let rate = (f64::from(failures) + 1.0) / (f64::from(failures) + f64::from(successes) + 4.0);
        if rate > 0.8 { 1.0 } else { rate.max(0.1).powi(health.streak.len() as i32) }
    }

    fn count_failure(&mut self, mishap: Mishap, fault: Fault) {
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
        let ranking = &self.steps[task.step.index()].ranking;
        if open
            && self.plausibility(task.step, resource) < SUSPICIOUS
            && ranking.iter().any(|&(_, other)| other != resource)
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
        if health.streak.first().is_none_or(|first| first.attempt < attempt) || health.is_open() {
            health.streak.clear();
            self.reopen(task.step, resource);
        }
        self.close_trial(task, true);
        self.settle(task.step, resource);
    }

    fn reopen(&mut self, step: StepId, resource: ResourceId) {
        let health = &mut self.standing_mut(step, resource).health;
        (health.refuted, health.spent) = (0, false);
        match std::mem::take(&mut health.gate) {
            Gate::Open => return,
            Gate::Paused => {}
            Gate::Shut => self.orders.push(Order::Tell(Notice::Restored(resource))),
        }
        self.rerank(step, resource);
    }

    fn open_trial(&mut self, mishap: Mishap) {
        if self.has_elsewhere(mishap.task, mishap.resource) {
            self.job(mishap.task).history().trial = Some(mishap);
            self.standing_mut(mishap.task.step, mishap.resource).health.trials += 1;
            let causes = &mut self.steps[mishap.task.step.index()].causes;
            causes.fruitless += 1;
            causes.kinds.entry(mishap.cause).and_modify(|cause| cause.trials += 1);
        }
    }

    /// Draws the conclusions from a task's having succeeded, or failed again, elsewhere.
    fn close_trial(&mut self, task: Task, succeeded: bool) {
        let Some(history) = self.job(task).history.as_mut() else { return };
        let (trial, failures) = (history.trial.take(), history.failures.clone());
        let Step { causes, standings, .. } = &mut self.steps[task.step.index()];
        if let Some(trial) = trial {
            standings[trial.resource.index()].health.trials -= 1;
            causes.fruitless -= u32::from(succeeded);
            causes.kinds.entry(trial.cause).and_modify(|cause| {
                cause.trials -= 1;
                *(if succeeded { &mut cause.refuted } else { &mut cause.confirmed }) += 1;
            });
        }
        for mishap in &failures {
            let health = &mut self.standing_mut(task.step, mishap.resource).health;
            if succeeded {
                health.refuted += u32::from(health.streak.iter().any(|other| other.attempt == mishap.attempt));
                if self.is_local(task.step, mishap.cause) && trial.is_some() {
                    self.orders.push(Order::Blame { attempt: mishap.attempt, fault: Fault::Resource });
                }
            } else if trial.is_some() && !health.is_shut() && health.refuted == 0 {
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
    fn settle(&mut self, step: StepId, resource: ResourceId) {
        let health = &self.standing(step, resource).health;
        if !health.is_shut() && health.refuted >= 2 && self.plausibility(step, resource) < DAMNING {
            self.shut_out(step, resource);
        }
        if self.standing(step, resource).health.parked.is_empty() {
            return;
        }
        self.steps[step.index()].causes.parked_on.remove(&resource);
        for (mishap, successes) in std::mem::take(&mut self.standing_mut(step, resource).health.parked) {
            match self.verdict(mishap, successes) {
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
                    self.standing_mut(step, resource).health.parked.push((mishap, successes));
                    self.steps[step.index()].causes.parked_on.insert(resource);
                }
            }
        }
    }

    fn verdict(&self, mishap: Mishap, successes: u32) -> Verdict {
        let Mishap { task, resource, cause, .. } = mishap;
        let (causes, health) = (&self.steps[task.step.index()].causes, &self.standing(task.step, resource).health);
        if self.closed || !self.has_elsewhere(task, resource) {
            return Verdict::Fail;
        }
        if health.is_shut() {
            return Verdict::Refund;
        }
        let unknown = Cause::default();
        let kind = causes.kinds.get(&cause).unwrap_or(&unknown);
        let cleared = health.successes > successes;
        let last_word = self.window.is_empty() || self.resources[resource.index()].presence == Presence::Down;
        let novel = kind.confirmed + kind.refuted + kind.trials < 2 && causes.fruitless < 5 + causes.failures / 16;
        let accused = health.gate == Gate::Paused && (health.trials < 2 || health.refuted > 0);
        let unexplained = last_word && !cleared && kind.refuted > kind.confirmed;
        if novel || accused || unexplained || self.is_local(task.step, cause) {
            return Verdict::Try;
        }
        if kind.trials > 0 || health.trials > 0 {
            return Verdict::Wait;
        }
        let common = causes.failures > 2 * causes.successes && health.streak.len() < 2 && kind.confirmed > 0;
        let hopeless = causes.successes == 0 && !self.has_clean_witness(task);
        if cleared || common || hopeless || last_word { Verdict::Fail } else { Verdict::Wait }
    }

    fn shut_out(&mut self, step: StepId, resource: ResourceId) {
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
        if self.window.is_empty() || !self.attempts.is_empty() || self.closed || busy() {
            return false;
        }
        if self.resources.iter().any(|resource| resource.presence == Presence::Awaited) {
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
            let (now, up) = (self.now, self.resources[resource.index()].presence == Presence::Up);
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
        } else {
            self.close();
            let tasks = self.step_ids().map(|step| u64::from(self.graph.counts(step).pending)).sum();
            self.orders.push(Order::Tell(Notice::Stranded { tasks }));
        }
        changed
    }
}

enum Verdict {
    /// Run it elsewhere: the resource was at fault.
    Refund,
    /// Run it elsewhere to find out.
    Try,
    Fail,
    Wait,
}
