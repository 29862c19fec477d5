//! Ending races between attempts of one task: giving up the hopeless, and learning from the beaten.

use super::monitor::Live;
use super::odds::Odds;
use super::state::*;
use super::{Order, Scheduler};
use crate::behaviour::pace::{JITTER, Levels, slowness_of};
use crate::facts::*;

/// The chance of being first below which an attempt yields a slot that is wanted, or is given up in any case.
const ORIGINAL_YIELDS: f64 = 0.15;
const ORIGINAL_LOST: f64 = 0.03;
const REPLICA_YIELDS: f64 = 0.2;
const REPLICA_LOST: f64 = 0.01;

impl Scheduler {
    /// Stops the attempt that has next to no chance of being first, if there is one.
    pub(super) fn give_up_one(&mut self, task: Task, live: &[Live], odds: &Odds) -> bool {
        // An attempt that is out of touch costs nothing to keep, and its link may come back.
        if live.len() < 2 || live.iter().any(|attempt| self.is_unheard(attempt.resource)) {
            return false;
        }
        let mut chances: Vec<(f32, usize)> = odds.wins().into_iter().zip(0..).collect();
        chances.sort_by(|a, b| a.0.total_cmp(&b.0));
        let ((chance, last), (_, first)) = (chances[0], chances[live.len() - 1]);
        // A replica that was worth displacing work is not dropped on a wobble of the prediction.
        let usual = self.jobs[&task].mean() * self.standing(task.step, live[last].resource).slowness();
        let young = live[last].elapsed < usual / 2.0;
        let contended =
            self.is_wanted(live[last].resource) && !(young && self.attempts[&live[last].id].stake.is_some());
        let hopeless = match (last, contended) {
            (0, _) if self.steps[task.step.index()].retries == Retries::Never => 0.0,
            (0, true) => ORIGINAL_YIELDS,
            (0, false) => ORIGINAL_LOST,
            (_, true) if self.steps[task.step.index()].learner.has_seen_stragglers() => REPLICA_YIELDS / 2.0,
            (_, true) => REPLICA_YIELDS,
            (_, false) => REPLICA_LOST,
        };
        // Each attempt given up makes it likelier that the point is simply long.
        let earlier =
            self.jobs[&task].history.as_ref().filter(|_| last == 0).map_or(0, |history| history.stopped.len());
        if f64::from(chance) >= hopeless / (1 + earlier * earlier) as f64 {
            return false;
        }
        let Live { id, resource, moment, elapsed } = live[last];
        self.stop(id);
        let now = self.now;
        let history = self.job(task).history();
        history.stopped.extend((last == 0 || !young).then_some((resource, moment, elapsed)));
        history.sacrificed |= last == 0 && history.stopped.len() <= 3;
        if last > 0 {
            history.calm_until = now + elapsed.max(usual) / 4.0;
        }
        self.orders.push(Order::Note(task, Remark::GivenUp { attempt: id, rival: live[first].id, chance }));
        true
    }

    /// Whether a waiting task would take a slot of this resource.
    fn is_wanted(&self, id: ResourceId) -> bool {
        let resource = &self.resources[id.index()];
        resource.seat.is_none_or(|seat| resource.claim.is_some() || !self.idle.contains(&seat))
            && self.window.lanes().any(|(reach, _)| reach.covers(id, resource.capacity))
    }

    /// Work is waiting, so replicas that only took idle slots must justify themselves. Returns whether there are any.
    pub(super) fn reconsider_hedges(&mut self) -> bool {
        let hedged = std::mem::take(&mut self.hedged);
        hedged.iter().for_each(|&task| self.review_at(task, self.now));
        !hedged.is_empty()
    }

    /// Learns what the attempts that a winner beat say of their resources, and counts what the race gained.
    pub(super) fn review_finish(&mut self, winner: &Attempt, seconds: f64) {
        let task = winner.task;
        let job = &self.jobs[&task];
        let step = &mut self.steps[task.step.index()];
        let forgone = job.history.as_ref().and_then(|history| history.forgone);
        step.on_time |=
            forgone.is_none() && job.work.as_ref().is_some_and(|work| seconds < 1.3 * work.high() + 4.0 * JITTER);
        if job.attempts.is_empty() && job.history.is_none() {
            return;
        }
        if let Some(forgone) = forgone.filter(|&at| at < self.now && step.on_time) {
            step.stragglers += 1;
            step.missed_seconds += self.now - forgone;
        }
        let mut beaten = job.history.as_ref().map_or(Vec::new(), |history| history.stopped.clone());
        beaten.extend(
            self.live(task)
                .iter()
                .filter(|attempt| !self.is_unheard(attempt.resource))
                .map(|attempt| (attempt.resource, attempt.moment, attempt.elapsed)),
        );
        let levels = self.standing(task.step, winner.resource).pace.now(self.now - seconds);
        let work = Work::around(seconds / levels.median(), levels.doubt().hypot(0.08));
        let mut saved = f64::INFINITY;
        for &(resource, moment, elapsed) in &beaten {
            let age = self.now - moment.start;
            let before = self.standing(task.step, resource).pace.at(moment, false);
            let learner = &mut self.steps[task.step.index()].learner;
            let risks = learner.risks();
            if elapsed > work.median() * 1.5 + 4.0 * JITTER {
                learner.count_straggler(elapsed > work.median() * before.median() * 1.5);
            }
            self.observe(task.step, resource, moment, Levels::evidence(&work.lifetime, elapsed, false, risks));
            saved = saved.min(self.time_to_go(&work, &before.with_luck(risks.stall), age) - age);
        }
        if winner.kind == Kind::Replica && saved.is_finite() {
            self.saved_seconds += saved.max(0.0);
        }
    }

    /// The median run time of an attempt that had lasted `elapsed`, leaving out that it might never have ended.
    fn time_to_go(&self, work: &Work, factors: &Levels, elapsed: f64) -> f64 {
        let time = |level| work.median() * slowness_of(level);
        let finite = &factors.0[..factors.0.len() - 1];
        let left = || finite.iter().enumerate().filter(|&(level, _)| time(level) > elapsed);
        let mut half = left().map(|(_, weight)| weight).sum::<f32>() / 2.0;
        let median = left().find(|&(_, weight)| {
            half -= weight;
            half <= 0.0
        });
        median.map_or(elapsed, |(level, _)| time(level))
    }

    /// The step's attempts must no longer overlap, so each task keeps only its oldest.
    pub(super) fn impure(&mut self, step: StepId) {
        if std::mem::replace(&mut self.steps[step.index()].pure, false) {
            self.limit_attempts(step, 1);
        }
    }

    /// Stops all but the oldest attempts of each task.
    pub(super) fn limit_attempts(&mut self, step: StepId, most: usize) {
        let racing: Vec<Task> =
            self.dues.latest_first().map(|(_, task)| task).filter(|task| task.step == step).collect();
        for task in racing {
            let mut going = self.jobs[&task].attempts.clone();
            going.retain(|attempt| !self.attempts[attempt].stopping);
            going.into_iter().skip(most).for_each(|attempt| self.stop(attempt));
            self.review_at(task, self.now);
        }
    }
}
