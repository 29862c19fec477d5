//! Whether to race a replica against a running attempt, and where.

use super::monitor::{Live, SHORTEST_PAUSE};
use super::odds::Odds;
use super::select::ALIKE;
use super::state::*;
use super::{Notice, Order, Scheduler};
use crate::behaviour::pace::{JITTER, Moment, slowness_of};
use crate::facts::*;

/// How many of the most deserving tasks a free slot considers.
const SIGHT: usize = 6;
/// How likely an attempt must be futile for its replica to displace waiting work, long before the end and near it.
const SURE_EARLY: f64 = 0.6;
const SURE_LATE: f64 = 0.3;
/// The same for an overdue attempt whose replica would outlast all other work: waiting then holds up every slot, while
/// a needless replica holds one, and only until the original ends.
const SURE_CRITICAL: f64 = 0.12;
/// How likely an attempt must be to hold up the end for its replica to take an idle slot: at first, once replicas have
/// been winning, when there is no sound prediction, and where the replica would share its resource.
const GAMBLE: f64 = 0.35;
const GAMBLE_PROVEN: f64 = 0.08;
const GAMBLE_BLIND: f64 = 0.02;
const GAMBLE_SAME_RESOURCE: f64 = 0.35;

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
        self.chase_launches(task);
        let mut live = self.live(task);
        if live.is_empty() || self.jobs[&task].is_parting() {
            return;
        }
        for attempt in &live {
            if !self.is_unheard(attempt.resource) {
                self.observe_running(task, attempt);
            }
            if let Some(Attempt { stake: Some(stake), share, .. }) = self.attempts.get_mut(&attempt.id) {
                let more = (attempt.elapsed * f64::from(share.cores) / 2.0 - *stake).max(0.0);
                (*stake, self.wasted) = (*stake + more, self.wasted + more);
            }
        }
        if self.abandon_trial(task, &live[0]) {
            return;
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
        let timeout =
            self.jobs[&task].demand.timeout.map_or(f64::INFINITY, |timeout| timeout - live[live.len() - 1].elapsed);
        // A pilot that is out of touch is soon back or given up, and then its task runs anew.
        let is_adrift = |attempt: &Live| self.is_unheard(attempt.resource) && self.stage(attempt.resource).is_some();
        let horizon = if live.iter().all(is_adrift) { 2.0 } else { 50.0 };
        let remaining = odds.remaining(live[0].elapsed.max(odds.work(0.9)) * horizon).min(timeout.max(0.0));
        self.warn_of_hang(task, &live[0]);
        match (&case, target) {
            (Some(case), Some(target)) if case.urgent && self.may_replicate(task.step) => {
                self.expect(task, Some((case.seconds.min(remaining), target)));
            }
            // Its visits keep track of that.
            _ if live.len() == 1 && self.jobs[&task].journey.is_some() => {}
            _ => self.expect(task, Some((remaining, live[live.len() - 1].resource))),
        }
        self.file(task, &live, case);

        let youngest = live[live.len() - 1].elapsed;
        let haste = match self.backlog() {
            backlog if backlog > 10.0 * odds.work(0.9) => 0.3,
            backlog if backlog > odds.work(0.5) => 0.1,
            _ => 0.04,
        };
        let pause = (haste * youngest.max(odds.work(0.1).min(remaining))).max(SHORTEST_PAUSE);
        self.review_at(task, self.now + pause);
    }

    /// Says once for each step that an attempt which nothing will ever end seems to hang.
    fn warn_of_hang(&mut self, task: Task, attempt: &Live) {
        let job = &self.jobs[&task];
        let Some(expected) = job.first_guess.filter(|_| job.demand.timeout.is_none() && !self.may_replicate(task.step))
        else {
            return;
        };
        let late = job.work.as_ref().is_some_and(|work| attempt.elapsed > 10.0 * work.high().min(2.0 * expected) + 5.0);
        if late && !std::mem::replace(&mut self.steps[task.step.index()].warned, true) {
            let (elapsed, expected) = (attempt.elapsed as f32, expected as f32);
            self.orders.push(Order::Tell(Notice::Overdue { task, resource: attempt.resource, elapsed, expected }));
        }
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
        // Hundreds of idle resources are not asked again about a long shot that they have declined.
        let news = job.hopeful.is_none() || urgent.is_some() || self.idle.len() <= 32;
        self.stirred |= hopeful.is_some() && news && self.window.len() < self.cores;
        self.urgent.set(task, &mut job.urgent, urgent);
        self.hopeful.set(task, &mut job.hopeful, hopeful);

        let Some(case) = case else { return };
        match obstacle {
            Some(obstacle) if case.urgent => {
                if obstacle == Obstacle::NotPure {
                    job.history().forgone.get_or_insert(now + case.seconds);
                }
                // With no prediction at all, nothing shows that it is late.
                if job.work.is_some() {
                    self.hold_back(task, live[0], obstacle);
                }
            }
            None if !case.hopeful && live.len() == 1 && !self.idle.is_empty() && self.window.is_empty() => {
                let first = !std::mem::replace(&mut job.history().left_alone, true);

                let remark = Remark::LeftAlone { attempt, elapsed: elapsed as f32, chance: case.chance };
                self.orders.extend(first.then_some(Order::Note(task, remark)));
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
            || self.overstayed(task).any(|stopped| stopped == resource)
    }

    /// Where attempts were given up that had run for longer than they should, by what is known now.
    fn overstayed(&self, task: Task) -> impl Iterator<Item = ResourceId> {
        let job = &self.jobs[&task];
        let late = move |&&(resource, _, elapsed): &&(ResourceId, Moment, f64)| {
            elapsed > 1.3 * job.mean() * self.standing(task.step, resource).slowness()
        };
        job.history.iter().flat_map(|history| &history.stopped).filter(late).map(|&(resource, ..)| resource)
    }

    /// The resource on which a replica would run fastest: one that the task has not tried, unless all are far slower.
    fn target(&self, task: Task) -> Option<ResourceId> {
        let reach = &self.jobs[&task].reach;
        let (fastest, best) = self.usable(reach).next()?;
        let tries = self.jobs[&task].attempts.len() + self.overstayed(task).count();
        // After two stalls on the good resources, every other replica tries a slow one.
        let tolerated = best * if tries.is_multiple_of(2) { 14.0 } else { 3.0 };
        let mut near = self.usable(reach).take_while(|&(_, slowness)| slowness < tolerated);
        Some(near.find(|&(resource, _)| !self.has_tried(task, resource)).map_or(fastest, |(resource, _)| resource))
    }

    fn case(&self, task: Task, live: &[Live], odds: &Odds, target: ResourceId) -> Case {
        let (job, learner) = (&self.jobs[&task], &self.steps[task.step.index()].learner);
        let slowness = self.standing(task.step, target).slowness();
        let staging = self.staging(job, target);
        let fresh = |work: f64| work * slowness * 1.2 + staging + 4.0 * JITTER;
        let chance = odds.all_outlast(fresh);
        let seconds = odds.work(0.5) * slowness + staging;

        // The end of the sweep, as far as this task can put it off.
        let end = self.backlog().max(self.latest_due(Some(task)) * 0.8) - job.downstream;
        let late = odds.all_outlast(|work| fresh(work).max(end));
        // An attempt on a slow resource that will end in time is doing its share; one that has stalled is not.
        let own =
            live.iter().map(|attempt| self.standing(task.step, attempt.resource).slowness()).fold(slowness, f64::max);
        let futile = odds.all_outlast(|work| fresh(work).max((work * own).min(end)));
        // The less time is left for a second start, the less sure one must be.
        let pressure = if self.is_pressed() { 1.0 } else { (odds.work(0.7) * slowness * 2.0 / end.max(1e-9)).min(1.0) };
        let is_overdue = |attempt: &Live| {
            let slowness = self.standing(task.step, attempt.resource).slowness();
            job.work.as_ref().is_some_and(|work| attempt.elapsed > work.median() * slowness)
        };
        let is_critical = seconds > end && learner.has_seen_stragglers() && live.iter().all(is_overdue);
        let needed = if is_critical { SURE_CRITICAL } else { SURE_EARLY + (SURE_LATE - SURE_EARLY) * pressure };
        let urgent = f64::from(futile) > needed;

        let gamble = if self.has_tried(task, target) {
            GAMBLE_SAME_RESOURCE
        } else if job.first_guess.is_none_or(|first| live[0].elapsed > 2.0 * first + 0.1) {
            // The prediction has failed, so an idle slot is used as if there were none.
            GAMBLE_BLIND
        } else if learner.has_seen_stragglers() || self.is_pressed() {
            GAMBLE_PROVEN
        } else {
            GAMBLE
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
        // A far slower resource is a last resort, which is not needed while better ones are being given new work.
        let outclassed = |step: &Step| {
            !step.restricted
                && step
                    .ranking
                    .first()
                    .is_some_and(|&(best, _)| step.standings[id.index()].slowness() >= 3.0 * slowness_of(best))
        };
        if list.first().is_none() || (self.window.len() > 8 * self.cores.min(32) && self.steps.iter().all(outclassed)) {
            return false;
        }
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
                && self.is_affordable(job, id)
                && self.has_time(job, id)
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
        let stake = odds.wasted(case.seconds, case.chance) * f64::from(self.jobs[&task].share.cores);
        // Until a replica has paid off, many late attempts more likely mean a wrong prediction, which one replica shows.
        let proven = self.steps[task.step.index()].learner.has_seen_stragglers();
        let share = if proven || case.chance > 0.85 || self.is_pressed() { 1.0 } else { 0.12 };
        let budget = self.policy.waste * self.slot_time();
        if displacing && (self.wasted + stake > budget || self.wasted > budget * share) {
            self.hold_back(task, live[0], Obstacle::WasteLimit);
            // Its next review lists it again.
            self.urgent.set(task, &mut self.jobs.get_mut(&task).expect("it is in a race").urgent, None);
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

    /// The core seconds that the sweep has used, with those that it is predicted still to use.
    fn slot_time(&self) -> f64 {
        self.spent + self.backlog() * self.cores as f64
    }

    fn symptom(&self, task: Task, original: &Live, target: ResourceId) -> Symptom {
        let own = self.standing(task.step, original.resource).slowness();
        let slowness = own / self.standing(task.step, target).slowness();
        let work = self.jobs[&task].work.as_ref();
        let progress = self.progress(original.id).filter(|progress| progress.share < 0.8);
        match (work, progress) {
            _ if self.is_unheard(original.resource) => Symptom::OutOfTouch,
            _ if self.liveliness(original.id) < 0.5 => Symptom::Silent { seconds: self.silence(original.id) as f32 },
            _ if slowness > ALIKE => Symptom::SlowResource { slowness: slowness as f32 },
            (Some(work), _) if original.elapsed > work.median() * own => {
                Symptom::Overdue { expected: (work.median() * own) as f32 }
            }
            (Some(_), Some(progress)) => Symptom::SlowProgress { done: progress.share as f32 },
            _ => Symptom::Unknown,
        }
    }
}
