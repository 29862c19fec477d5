//! Whether to race a replica against a running attempt, where, and when to give an attempt up.

use super::monitor::{Live, SHORTEST_PAUSE};
use super::odds::Odds;
use super::select::ALIKE;
use super::state::*;
use super::{Order, Scheduler, tune};
use crate::behaviour::pace::{JITTER, Levels, slowness_of};
use crate::facts::*;

/// How many of the most deserving tasks a free slot considers.
const SIGHT: usize = 6;

/// The case for a replica on one resource.
struct Case {
    /// That it finishes clearly first.
    chance: f32,
    /// It is worth more than waiting work.
    urgent: bool,
    /// It is worth an idle slot.
    hopeful: bool,
    /// Its predicted run time.
    seconds: f64,
}

impl Scheduler {
    pub(super) fn may_replicate(&self, step: StepId) -> bool {
        self.steps[step.index()].pure && self.policy.replicas > 0
    }

    /// Takes in what a task's attempts have shown by lasting this long, and decides what follows from it.
    pub(super) fn review(&mut self, task: Task) {
        self.unwatched.remove(&task);
        let mut live = self.live(task);
        if live.is_empty() {
            return;
        }
        for attempt in &live {
            self.observe_running(task, attempt);
        }
        let target = self.target(task);
        let shared = target.filter(|target| live.iter().any(|attempt| attempt.resource == *target));
        let mut odds = self.odds(task, &live, shared);
        if self.give_up_one(task, &live, &odds) {
            live = self.live(task);
            odds = self.odds(task, &live, shared);
        }
        self.learn_from_overdue(task, &live[0], &odds);

        let case = target.map(|target| self.case(task, &live, &odds, target));
        let remaining = odds.remaining(live[0].elapsed.max(odds.work(0.9)) * 50.0);
        match (&case, target) {
            (Some(case), Some(target)) if case.urgent && self.may_replicate(task.step) => {
                self.expect(task, Some((case.seconds.min(remaining), target)));
            }
            _ => self.expect(task, Some((remaining, live[live.len() - 1].resource))),
        }
        self.file(task, &live, case);

        let youngest = live[live.len() - 1].elapsed;
        let pause = (tune("PAUSE", 0.1) * youngest.max(odds.work(0.1).min(remaining))).max(SHORTEST_PAUSE);
        self.review_at(task, self.now + pause);
    }

    /// Lists a task among those that deserve a replica, or says why it gets none.
    fn file(&mut self, task: Task, live: &[Live], case: Option<Case>) {
        let (Live { id: attempt, elapsed, .. }, now) = (live[0], self.now);
        let obstacle = self.obstacle(task);
        let job = self.jobs.get_mut(&task).expect("a task under review is in hand");
        let wanted = case.as_ref().filter(|_| obstacle.is_none());
        let wanted = wanted.filter(|_| job.history.as_ref().is_none_or(|history| history.calm_until <= now));
        let worth = |case: &Case| f64::from(case.chance) * (case.seconds + job.downstream);
        let (urgent, hopeful) = (wanted.filter(|case| case.urgent), wanted.filter(|case| case.hopeful));
        let (urgent, hopeful) = (urgent.map(worth), hopeful.map(worth));
        self.stirred |= hopeful.is_some() && self.window.len() < self.cores;
        self.urgent.set(task, &mut job.urgent, urgent);
        self.hopeful.set(task, &mut job.hopeful, hopeful);

        let Some(case) = case else { return };
        match obstacle {
            Some(obstacle) if case.urgent => {
                if obstacle == Obstacle::NotPure {
                    job.history().forgone.get_or_insert(now + case.seconds);
                }
                self.hold_back(task, live[0], obstacle);
            }
            None if !case.hopeful && live.len() == 1 && !self.idle.is_empty() && self.window.is_empty() => {
                if !std::mem::replace(&mut job.history().left_alone, true) {
                    let remark = Remark::LeftAlone { attempt, elapsed: elapsed as f32, chance: case.chance };
                    self.orders.push(Order::Note(task, remark));
                }
            }
            _ => {}
        }
    }

    fn obstacle(&self, task: Task) -> Option<Obstacle> {
        if !self.steps[task.step.index()].pure {
            Some(Obstacle::NotPure)
        } else {
            (self.jobs[&task].attempts.len() > self.policy.replicas as usize).then_some(Obstacle::ReplicaLimit)
        }
    }

    fn hold_back(&mut self, task: Task, attempt: Live, obstacle: Obstacle) {
        if !std::mem::replace(&mut self.job(task).history().held_back, true) {
            let remark = Remark::HeldBack { attempt: attempt.id, elapsed: attempt.elapsed as f32, obstacle };
            self.orders.push(Order::Note(task, remark));
        }
    }

    /// Whether an attempt of the task has run on a resource. What slowed that one may well slow the next.
    fn has_tried(&self, task: Task, resource: ResourceId) -> bool {
        let job = &self.jobs[&task];
        job.attempts.iter().any(|attempt| self.attempts[attempt].resource == resource)
            || job.history.iter().flat_map(|history| &history.stopped).any(|&(stopped, ..)| stopped == resource)
    }

    /// The resource on which a replica would run fastest: one that the task has not tried, unless all are far slower.
    fn target(&self, task: Task) -> Option<ResourceId> {
        let reach = &self.jobs[&task].reach;
        let (fastest, best) = self.usable(reach).next()?;
        let mut near = self.usable(reach).take_while(|&(_, slowness)| slowness < best * 3.0);
        Some(near.find(|&(resource, _)| !self.has_tried(task, resource)).map_or(fastest, |(resource, _)| resource))
    }

    fn case(&self, task: Task, live: &[Live], odds: &Odds, target: ResourceId) -> Case {
        let (job, learner) = (&self.jobs[&task], &self.steps[task.step.index()].learner);
        let slowness = self.standing(task.step, target).slowness();
        let fresh = |work: f64| work * slowness * 1.2 + 4.0 * JITTER;
        let chance = odds.all_outlast(fresh);
        let seconds = odds.work(0.5) * slowness;

        // The end of the sweep, as far as this task can put it off.
        let end = self.backlog().max(self.latest_due(Some(task)) * tune("OTHERS", 0.8)) - job.downstream;
        let late = odds.all_outlast(|work| fresh(work).max(end));
        // An attempt on a slow resource that will end in time is doing its share; one that has stalled is not.
        let own =
            live.iter().map(|attempt| self.standing(task.step, attempt.resource).slowness()).fold(slowness, f64::max);
        let futile = odds.all_outlast(|work| fresh(work).max((work * own).min(end)));
        // The less time is left for a second start, the less sure one must be.
        let pressure = (odds.work(0.7) * slowness * 2.0 / end.max(1e-9)).min(1.0);
        let needed = tune("URGENT", 0.6) + (tune("PRESSED", 0.3) - tune("URGENT", 0.6)) * pressure;
        let urgent = f64::from(futile) > needed;

        let gamble = if self.has_tried(task, target) {
            0.35
        } else if learner.has_seen_stragglers() {
            tune("HEDGE", 0.08)
        } else {
            0.2
        };
        let urgent = urgent && f64::from(chance) > gamble;
        Case { chance, urgent, hopeful: urgent || f64::from(late) > gamble, seconds }
    }

    /// Starts the most deserving replica that a resource can take. With `displacing`, waiting work could use the slot.
    pub(super) fn replicate_on(&mut self, id: ResourceId, displacing: bool) -> bool {
        self.replicate(id, displacing, self.resources[id.index()].free())
    }

    /// Where brief tasks are held ahead no slot ever comes free, so a replica queues like them.
    pub(super) fn replicate_ahead(&mut self, id: ResourceId) -> bool {
        self.replicate(id, true, self.resources[id.index()].capacity)
    }

    fn replicate(&mut self, id: ResourceId, displacing: bool, room: Share) -> bool {
        let list = if displacing { &self.urgent } else { &self.hopeful };
        let takes = |&task: &Task| {
            let (job, standing) = (&self.jobs[&task], self.standing(task.step, id));
            let fair = |target| {
                let best = self.standing(task.step, target).slowness();
                let in_time = || job.mean() * standing.slowness() < job.mean() * best + self.backlog();
                (self.has_tried(task, target) || !self.has_tried(task, id))
                    && (standing.slowness() <= best * ALIKE || (standing.slowness() < best * 3.0 && in_time()))
            };
            room.holds(job.share)
                && standing.health.is_open()
                && job.reach.covers(id, self.resources[id.index()].capacity)
                && self.obstacle(task).is_none()
                && self.target(task).is_some_and(fair)
        };
        let tasks: Vec<Task> =
            list.latest_first().map(|(_, task)| task).take(8 * SIGHT).filter(takes).take(SIGHT).collect();
        tasks.into_iter().any(|task| self.try_replica(task, id, displacing))
    }

    fn try_replica(&mut self, task: Task, id: ResourceId, displacing: bool) -> bool {
        let live = self.live(task);
        if live.is_empty() || self.jobs[&task].attempts.iter().any(|attempt| self.attempts[attempt].started.is_none()) {
            return false;
        }
        let odds = self.odds(task, &live, live.iter().any(|attempt| attempt.resource == id).then_some(id));
        let case = self.case(task, &live, &odds, id);
        if !(if displacing { case.urgent } else { case.hopeful }) {
            return false;
        }
        let stake = f64::from(1.0 - case.chance) * case.seconds * f64::from(self.jobs[&task].share.cores);
        if displacing && self.wasted + stake > self.policy.waste * self.slot_time() {
            self.hold_back(task, live[0], Obstacle::WasteLimit);
            return false;
        }
        let symptom = self.symptom(task, &live[0], id);
        let choice =
            Choice::Replica { original: live[0].id, elapsed: live[0].elapsed as f32, chance: case.chance, symptom };
        let replica = self.launch(task, id, Kind::Replica, choice);
        if displacing {
            self.wasted += stake;
            self.attempts.entry(replica).and_modify(|attempt| attempt.stake = Some(stake));
        } else if !case.urgent {
            self.hedged.insert(task);
        }
        self.file(task, &live, None);
        true
    }

    /// The core seconds that the sweep has used, with half of those that it is predicted still to use.
    fn slot_time(&self) -> f64 {
        self.spent + self.backlog() * self.cores as f64 / 2.0
    }

    fn symptom(&self, task: Task, original: &Live, target: ResourceId) -> Symptom {
        let own = self.standing(task.step, original.resource).slowness();
        let slowness = own / self.standing(task.step, target).slowness();
        let work = self.jobs[&task].work.as_ref();
        let progress = self.progress(original.id).filter(|progress| progress.share < 0.8);
        match (work, progress) {
            _ if self.liveliness(original.id) < 0.5 => Symptom::Silent { seconds: self.silence(original.id) as f32 },
            _ if slowness > ALIKE => Symptom::SlowResource { slowness: slowness as f32 },
            (Some(work), _) if original.elapsed > work.median() * own => {
                Symptom::Overdue { expected: (work.median() * own) as f32 }
            }
            (Some(_), Some(progress)) => Symptom::SlowProgress { done: progress.share as f32 },
            _ => Symptom::Unknown,
        }
    }

    /// Stops the attempt that has next to no chance of being first, if there is one.
    fn give_up_one(&mut self, task: Task, live: &[Live], odds: &Odds) -> bool {
        if live.len() < 2 {
            return false;
        }
        let mut chances: Vec<(f32, usize)> = (0..live.len()).map(|which| (odds.wins(which), which)).collect();
        chances.sort_by(|a, b| a.0.total_cmp(&b.0));
        let ((chance, last), (_, first)) = (chances[0], chances[live.len() - 1]);
        let contended = self.is_wanted(live[last].resource);
        let hopeless = match (last, contended) {
            (0, _) => tune("LOST", 0.1),
            (_, true) => tune("YIELD", 0.2),
            (_, false) => tune("DROP", 0.03),
        };
        // Each attempt given up makes it likelier that the point is simply long.
        let earlier = self.jobs[&task].history.as_ref().map_or(0, |history| history.stopped.len());
        if f64::from(chance) >= hopeless / (1 + earlier * earlier) as f64 {
            return false;
        }
        let Live { id, resource, moment, elapsed } = live[last];
        self.stop(id);
        let now = self.now;
        let history = self.job(task).history();
        history.stopped.push((resource, moment, elapsed));
        if last > 0 {
            history.calm_until = now + elapsed;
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
        if job.attempts.is_empty() && job.history.is_none() {
            return;
        }
        if let Some(forgone) = job.history.as_ref().and_then(|history| history.forgone).filter(|&at| at < self.now) {
            let step = &mut self.steps[task.step.index()];
            step.stragglers += 1;
            step.missed_seconds += self.now - forgone;
        }
        let mut beaten = job.history.as_ref().map_or(Vec::new(), |history| history.stopped.clone());
        beaten.extend(self.live(task).iter().map(|attempt| (attempt.resource, attempt.moment, attempt.elapsed)));
        let levels = self.standing(task.step, winner.resource).pace.now(self.now - seconds);
        let work = Work::around(seconds / levels.median(), levels.doubt().hypot(0.08));
        let mut saved = f64::INFINITY;
        for &(resource, moment, elapsed) in &beaten {
            let before = self.standing(task.step, resource).pace.at(moment, false);
            let learner = &mut self.steps[task.step.index()].learner;
            let risks = learner.risks();
            if elapsed > work.median() * 1.5 + 4.0 * JITTER {
                learner.count_straggler(elapsed > work.median() * before.median() * 1.5);
            }
            self.observe(task.step, resource, moment, Levels::evidence(&work.lifetime, elapsed, false, risks));
            saved =
                saved.min(self.time_to_go(&work, &before.with_luck(risks.stall), elapsed) - (self.now - moment.start));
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
        if !std::mem::replace(&mut self.steps[step.index()].pure, false) {
            return;
        }
        let racing: Vec<Task> =
            self.dues.latest_first().map(|(_, task)| task).filter(|task| task.step == step).collect();
        for task in racing {
            let mut going = self.jobs[&task].attempts.clone();
            going.retain(|attempt| !self.attempts[attempt].stopping);
            going.into_iter().skip(1).for_each(|attempt| self.stop(attempt));
            self.review_at(task, self.now);
        }
    }
}
