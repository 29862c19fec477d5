//! Schopf's third phase: starting attempts, completing their tasks, and clearing up after them.

use super::graph::State;
use super::state::*;
use super::{Failure, Order, Scheduler};
use crate::facts::*;

/// After a task of this many seconds its slot waits for the result to be published. Otherwise other work would take
/// the slot at every link of a critical path.
const WORTH_A_WAIT: f64 = 1.0;

impl Scheduler {
    /// Starts a task from the window.
    pub(super) fn start(&mut self, task: Task, resource: ResourceId, choice: Choice) {
        self.dequeue(task);
        self.widen(task, resource);
        self.begin(task, resource, choice);
    }

    /// Starts a task that is out of the window and has its cores.
    pub(super) fn begin(&mut self, task: Task, resource: ResourceId, choice: Choice) {
        self.graph.set(task, State::Running);
        self.opening.count_started(task);

        let is_rough = self.is_rough(&self.jobs[&task]);
        let job = self.job(task);
        job.phase = Phase::Racing;
        job.first_guess = job.work.as_ref().filter(|_| !is_rough).map(|work| work.median());
        let again = job.history.as_ref().and_then(|history| history.again);
        let has_moved = job.journey.as_ref().is_some_and(|journey| journey.last != Some(resource));
        let kind = match again {
            Some(Choice::Continued(pause)) if has_moved || pause == Pause::Closing => Kind::Migration,
            Some(_) => Kind::Retry,
            None => Kind::First,
        };
        let attempt = self.launch(task, resource, kind, again.unwrap_or(choice));
        self.standing_mut(task.step, resource).health.count_launch(attempt);
        if choice != Choice::Probe {
            self.resources[resource.index()].probes = 0;
        }
        let seconds = self.jobs[&task].mean() * self.standing(task.step, resource).slowness();
        self.expect(task, Some((seconds, resource)));
    }

    pub(super) fn launch(&mut self, task: Task, id: ResourceId, kind: Kind, choice: Choice) -> AttemptId {
        let attempt = self.next_attempt;
        self.next_attempt.0 += 1;
        let slowness = self.standing(task.step, id).slowness();
        let job = &self.jobs[&task];
        let (share, predicted) = (job.share, job.work.as_ref().map(|work| work.span_at(slowness)));
        let resource = &mut self.resources[id.index()];
        if !resource.free().holds(share) {
            resource.held.insert(attempt);
            self.holding.insert(id);
        } else if resource.remote {
            self.review_at(task, self.now + 1.0);
        }
        self.book(attempt, Attempt { predicted, slowness, ..Attempt::new(task, id, kind, share, self.now) });
        self.announce_reserve(id);
        self.send_files(task, id);
        let grounds = Grounds { choice, predicted };
        // The one byte that stands for no reservation is the scheduler's own affair.
        let share = Share { memory: if share.memory > 1 { share.memory } else { 0 }, ..share };
        self.orders.push(Order::Launch { attempt, task, resource: id, kind, share, grounds });
        attempt
    }

    pub(super) fn book(&mut self, id: AttemptId, attempt: Attempt) {
        self.resources[attempt.resource.index()].attempts.insert(id);
        self.set_aside(attempt.resource, attempt.share);
        self.jobs.entry(attempt.task).and_modify(|job| job.attempts.push(id));
        self.attempts.insert(id, attempt);
    }

    pub(super) fn set_aside(&mut self, id: ResourceId, share: Share) {
        self.resources[id.index()].booked = self.resources[id.index()].booked.plus(share);
        self.reseat(id);
    }

    pub(super) fn give_back(&mut self, id: ResourceId, share: Share) {
        self.resources[id.index()].booked = self.resources[id.index()].booked.minus(share);
        self.reseat(id);
    }

    /// Notes in how many seconds, and from which resource, a task's result is expected; None once it is not running.
    pub(super) fn expect(&mut self, task: Task, result: Option<(f64, ResourceId)>) {
        let Some(cores) = self.jobs.get(&task).map(|job| f64::from(job.share.cores)) else { return };
        let rate = |resource| cores / self.standing(task.step, resource).slowness();
        self.expect_at_rate(task, result.map(|(seconds, resource)| (seconds, rate(resource))));
    }

    /// The same with the rate, in cores at slowness 1, at which it works off the sweep's load until then.
    pub(super) fn expect_at_rate(&mut self, task: Task, result: Option<(f64, f64)>) {
        let Some(job) = self.jobs.get_mut(&task) else { return };
        self.running_rate -= job.rate;
        self.running_moment -= job.rate * job.due.unwrap_or(0.0);
        self.dues.set(task, &mut job.due, result.map(|(seconds, _)| self.now + seconds));
        job.rate = result.map_or(0.0, |(_, rate)| rate);
        self.running_rate += job.rate;
        self.running_moment += job.rate * job.due.unwrap_or(0.0);
    }

    pub(super) fn started(&mut self, id: AttemptId, at: f64) {
        let Some(attempt) = self.attempts.get_mut(&id).filter(|attempt| attempt.started.is_none()) else { return };
        attempt.started = Some(at.min(self.now));
        attempt.lost_to_load = self.resources[attempt.resource.index()].lost_to_load(self.now);
        let (task, resource, stopping) = (attempt.task, attempt.resource, attempt.stopping);
        self.unhold(id, resource);
        self.files_arrived(task, resource);
        self.pilot_used(resource);
        if !stopping {
            self.begin_watch(task, resource);
            self.visit_at(task, Some(self.now));
        }
    }

    pub(super) fn ended(&mut self, id: AttemptId, exit: Exit, usage: Usage, trace: Trace, cause: u64) {
        let Some(mut attempt) = self.release(id) else { return };
        let task = attempt.task;
        attempt.started.get_or_insert(self.now - usage.seconds);
        let undecided = self.jobs.get(&task).is_some_and(|job| job.phase == Phase::Racing);
        let won = undecided && exit.is_success();
        let used = usage.seconds * f64::from(attempt.share.cores);
        self.spent += used;
        if let Some(stake) = attempt.stake {
            self.wasted += if won { 0.0 } else { used } - stake;
        }
        let outcome = if won {
            self.win(id, &attempt, usage, trace);
            Outcome::Won
        } else if !undecided || attempt.stopping {
            Outcome::Lost
        } else if self.halted || self.parted(id, &attempt, &exit, usage) || exit == Exit::Stopped {
            Outcome::Interrupted
        } else {
            let mishap = Mishap { task, attempt: id, resource: attempt.resource, cause };
            return self.failed(mishap, &attempt, &exit, usage);
        };
        self.orders.push(Order::Conclude { attempt: id, outcome });
        self.carry_on(task);
    }

    pub(super) fn returned(&mut self, id: AttemptId) {
        let Some(attempt) = self.release(id) else { return };
        self.wasted -= attempt.stake.unwrap_or(0.0);
        if !attempt.stopping
            && self.jobs.get(&attempt.task).is_some_and(|job| self.staging(job, attempt.resource) > 0.0)
        {
            self.forget_transfers(attempt.resource);
        }
        self.carry_on(attempt.task);
    }

    pub(super) fn published(&mut self, task: Task) {
        if self.jobs.get(&task).is_some_and(|job| job.phase == Phase::Won) {
            if let Some(Job { kept: Some(id), share, .. }) = self.jobs.remove(&task) {
                self.give_back(id, share);
            }
            self.graph.complete(task, true);
        }
    }

    /// Starts nothing more, and takes back what has not started.
    pub(super) fn close(&mut self) {
        self.closed = true;
        while let Some(&id) = self.holding.first() {
            self.recall(id);
        }
        self.settle_all();
    }

    pub(super) fn stop(&mut self, id: AttemptId) {
        if self.attempts.get_mut(&id).is_some_and(|attempt| !std::mem::replace(&mut attempt.stopping, true)) {
            self.orders.push(Order::Stop(id));
        }
    }

    fn win(&mut self, id: AttemptId, attempt: &Attempt, usage: Usage, trace: Trace) {
        let task = attempt.task;
        let resource = &mut self.resources[attempt.resource.index()];
        if !attempt.has_slowed() {
            let lost = (resource.lost_to_load(self.now) - attempt.lost_to_load) / usage.seconds.max(1e-9);
            resource.measured_crowding =
                if usage.seconds > 1.0 { 1.0 / (1.0 - lost.clamp(0.0, 0.95)) } else { resource.crowding };
            self.forget_shown(attempt.resource, self.now - usage.seconds);
        }
        self.learn_from_win(id, attempt, usage, trace);
        self.review_finish(attempt, usage.seconds);
        self.leave_race(task);
        let job = self.job(task);
        job.phase = Phase::Won;
        for rival in job.attempts.clone() {
            self.stop(rival);
        }
        let job = &self.jobs[&task];
        if job.downstream > 0.0 && usage.seconds > WORTH_A_WAIT {
            self.set_aside(attempt.resource, job.share);
            self.job(task).kept = Some(attempt.resource);
        }
        self.opening.pass();
        self.succeeded(task, id, attempt.resource);
    }

    /// After an attempt left no result: the task's others go on, or else it waits for a new one.
    pub(super) fn carry_on(&mut self, task: Task) {
        match self.jobs.get(&task) {
            Some(job) if job.phase == Phase::Racing && job.attempts.is_empty() && job.is_parting() => {
                self.saved.push(task)
            }
            Some(job) if job.phase == Phase::Racing && job.attempts.is_empty() => {
                let abandoned =
                    job.history.as_ref().filter(|history| history.abandoned).and_then(|history| history.trial);
                self.leave_race(task);
                match abandoned {
                    Some(trial) => self.condemn(task, Failure::Attempt(trial.attempt)),
                    None => {
                        self.set_width(task, None);
                        self.enqueue(task)
                    }
                }
            }
            Some(job) if job.phase == Phase::Racing => self.review_at(task, self.now),
            _ => {}
        }
    }

    pub(super) fn leave_race(&mut self, task: Task) {
        self.expect(task, None);
        self.end_parting(task);
        let job = self.jobs.get_mut(&task).expect("a task in a race is in hand");

        self.reviews.set(task, &mut job.review, None);
        self.urgent.set(task, &mut job.urgent, None);
        self.hopeful.set(task, &mut job.hopeful, None);
        self.unwatched.remove(&task);
        self.steps[task.step.index()].learner.overdue.remove(&task.index);
        self.hedged.remove(&task);
    }

    /// Forgets an attempt and frees its share. None for one that is not known, as when a message is repeated.
    fn release(&mut self, id: AttemptId) -> Option<Attempt> {
        let attempt = self.attempts.remove(&id)?;
        self.unhold(id, attempt.resource);
        let resource = &mut self.resources[attempt.resource.index()];
        resource.attempts.remove(&id);
        resource.active = self.now;
        self.give_back(attempt.resource, attempt.share);
        self.hungry.insert(attempt.resource);
        self.standing_mut(attempt.task.step, attempt.resource).health.count_end(id);
        if let Some(job) = self.jobs.get_mut(&attempt.task) {
            job.attempts.retain(|other| *other != id);
        }
        Some(attempt)
    }

    fn unhold(&mut self, attempt: AttemptId, id: ResourceId) {
        let held = &mut self.resources[id.index()].held;
        if held.remove(&attempt) && held.is_empty() {
            self.holding.remove(&id);
        }
    }
}
