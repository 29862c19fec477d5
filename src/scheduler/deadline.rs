//! The chance of meeting the deadline, and what is done when it falls.
//!
//! At risk, the scheduler is first `pressed`: it replicates, moves and widens tasks and queues pilots for smaller gains.
//! If that is not enough it calls on the reserves, one at a time, and dismisses them once it can do without.

use super::{Notice, Order, Scheduler, Workload};
use crate::behaviour::Lifetime;
use crate::facts::*;

/// The chance below which a reserve is called. At first the forecast is rough and there is time to make up, so it
/// reaches its second value only after a third of the time.
const CALL: (f32, f32) = (0.4, 0.85);
/// The chances below which it is pressed and says that the deadline is lost, and above which it relaxes.
const AT_RISK: f32 = 0.85;
const LOST: f32 = 0.05;
const SAFE: f32 = 0.97;
/// It looks again after this share of the time that the sweep was given, within these seconds.
const LOOK: f64 = 0.005;
const LOOK_SECONDS: (f64, f64) = (0.1, 30.0);
/// A reserve stays on call for at least this many looks.
const HOLD: f64 = 10.0;

pub struct Deadline {
    given: f64,
    called_at: f64,
    at: f64,
    pause: f64,
    next: f64,
    is_pressed: bool,
    /// How many looks in a row have found it lost.
    lost: u32,
    is_told: bool,
}

impl Scheduler {
    pub(super) fn set_deadline(&mut self, at: Option<f64>) {
        let pause = at.map_or(0.0, |at| ((at - self.now) * LOOK).clamp(LOOK_SECONDS.0, LOOK_SECONDS.1));
        self.deadline = at.map(|at| Deadline {
            given: self.now,
            called_at: 0.0,
            at,
            pause,
            next: self.now,
            is_pressed: false,
            lost: 0,
            is_told: false,
        });
        if at.is_none() {
            self.reserves(true).into_iter().for_each(|id| self.dismiss(id));
        }
    }

    pub(super) fn time_to_deadline(&self) -> Option<f64> {
        self.deadline.as_ref().map(|deadline| deadline.at - self.now).filter(|&left| left > 0.0)
    }

    pub(super) fn is_pressed(&self) -> bool {
        self.deadline.as_ref().is_some_and(|deadline| deadline.is_pressed)
    }

    /// The chance of meeting the deadline, with the reserves if need be. None with no deadline or no prediction.
    pub fn chance(&mut self, now: f64, workload: &mut impl Workload) -> Option<f32> {
        self.deadline.as_ref()?;
        let spare = if self.time_to_deadline().is_some() { self.reserves(false) } else { Vec::new() };
        spare.iter().for_each(|id| self.resources[id.index()].called = Some(true));
        let left = self.forecast(now, workload);
        spare.iter().for_each(|id| self.resources[id.index()].called = Some(false));
        self.chance_within(left?)
    }

    fn chance_within(&self, left: Span) -> Option<f32> {
        let seconds = self.deadline.as_ref()?.at - self.now;
        let median = f64::from(left.median).max(1e-6);
        let edge = f64::from(if seconds > median { left.high } else { left.low }).max(1e-6);
        let deviation = ((edge / median).ln().abs() / 1.2816).max(0.03);
        Some((1.0 - Lifetime::new([(1.0, median.ln(), deviation)]).survival(seconds)) as f32)
    }

    /// Returns when to look again.
    pub(super) fn mind_deadline(&mut self, workload: &mut impl Workload) -> Option<f64> {
        let Deadline { given, called_at, at, next, pause, is_pressed, .. } = *self.deadline.as_ref()?;
        if self.now < next {
            return Some(next);
        }
        self.step_ids().for_each(|step| self.follow_hunch(step));
        let is_past = self.time_to_deadline().is_none();
        let mut outlook = self.prospect(workload);
        if is_past {
            self.reserves(true).into_iter().for_each(|id| self.dismiss(id));
        } else if outlook.is_some_and(|(chance, _)| chance > SAFE) && self.now > called_at + HOLD * pause {
            self.dismiss_one(workload);
        }
        let bar = CALL.0 + (CALL.1 - CALL.0) * (3.0 * (self.now - given) / (at - given)).min(1.0) as f32;
        while is_pressed && !is_past && outlook.is_some_and(|(chance, _)| chance < bar) && self.call_reserve() {
            outlook = self.prospect(workload);
        }
        let chance = if is_past { 0.0 } else { outlook.map_or(SAFE, |(chance, _)| chance) };
        let (is_sure, deadline) = (is_past || !self.is_guessing(), self.deadline.as_mut()?);
        deadline.is_pressed = chance < if is_pressed { SAFE } else { AT_RISK };
        deadline.lost = if chance < LOST && is_sure { deadline.lost + 1 } else { 0 };
        deadline.next = self.now + pause;
        // What was done about it takes a few looks to show.
        if deadline.lost > 5 && !std::mem::replace(&mut deadline.is_told, true) {
            let late = outlook.map(|(_, left)| left.median - (deadline.at - self.now) as f32);
            self.orders.push(Order::Tell(Notice::DeadlineLost { late }));
        }
        if self.is_pressed() && !is_pressed {
            self.rounds.has_news = true;
            self.review_everything();
        }
        Some(self.now + pause)
    }

    fn prospect(&mut self, workload: &mut impl Workload) -> Option<(f32, Span)> {
        let left = self.forecast(self.now, workload).or_else(|| self.least_time_left())?;
        Some((self.chance_within(left)?, left))
    }

    /// Whether there is no prediction for some running task.
    fn is_guessing(&self) -> bool {
        let is_blind =
            |step: StepId| self.steps[step.index()].learner.summary.count == 0 && self.hunch(step, false).is_none();
        self.step_ids().any(|step| self.counts(step).running > 0 && is_blind(step))
    }

    /// With nothing finished and no progress shown, every task takes at least as long as the oldest has so far.
    fn least_time_left(&self) -> Option<Span> {
        let age = self.attempts.values().filter_map(|attempt| Some(self.now - attempt.started?)).reduce(f64::max)?;
        let pending: u32 = self.step_ids().map(|step| self.counts(step).pending).sum();
        let cores = self.attempts.values().map(|attempt| f64::from(attempt.share.cores)).sum::<f64>();
        let speed = self.step_ids().map(|step| self.speed(step)).fold(cores, f64::max);
        let median = (age * f64::from(pending) * cores / self.attempts.len() as f64 / speed) as f32;
        let guess = self.latest_due(None) as f32;
        Some(Span {
            low: (median * 0.8).max(guess / 4.0),
            median: median.max(guess),
            high: (median * 1.25).max(guess * 3.0),
        })
    }

    fn reserves(&self, called: bool) -> Vec<ResourceId> {
        self.resource_ids().filter(|id| self.resources[id.index()].called == Some(called)).collect()
    }

    /// In the order of the spec. Returns whether there was one left.
    pub(super) fn call_reserve(&mut self) -> bool {
        let spare = self.reserves(false).into_iter().find(|_| self.time_to_deadline().is_some());
        let Some((id, deadline)) = spare.zip(self.deadline.as_mut()) else { return false };
        deadline.called_at = self.now;
        self.set_called(id, true);
        true
    }

    fn dismiss_one(&mut self, workload: &mut impl Workload) {
        let Some(&id) = self.reserves(true).last() else { return };
        self.resources[id.index()].called = Some(false);
        let is_needless = self.prospect(workload).is_some_and(|(chance, _)| chance > SAFE);
        self.resources[id.index()].called = Some(true);
        if is_needless {
            self.dismiss(id);
        }
    }

    fn dismiss(&mut self, id: ResourceId) {
        self.set_called(id, false);
        if std::mem::take(&mut self.resources[id.index()].is_announced) {
            self.orders.push(Order::Tell(Notice::Dismissed(id)));
        }
    }

    fn set_called(&mut self, id: ResourceId, called: bool) {
        self.resources[id.index()].called = Some(called);
        self.reconsider(id);
    }

    /// The user hears of a reserve when it is first used, since calling one costs nothing.
    pub(super) fn announce_reserve(&mut self, id: ResourceId) {
        let resource = &mut self.resources[id.index()];
        if resource.is_reserve() && !std::mem::replace(&mut resource.is_announced, true) {
            self.orders.push(Order::Tell(Notice::Called(id)));
        }
    }
}
