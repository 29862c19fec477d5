//! Whether a task that can save should move: to a faster resource, more cores or more memory, or off a reserve.

use super::Scheduler;
use super::journey::Destination;
use super::monitor::Live;
use super::state::*;
use crate::behaviour::pace::slowness_of;
use crate::facts::*;

/// A move must bring the time left down to this share; less will do when the deadline is at risk.
const CLEARLY: f64 = 0.7;
const CLEARLY_PRESSED: f64 = 0.88;
/// Programs vary by this much of their own accord.
const NATURAL_DRAG: f64 = 1.3;
/// A program that all but stops computing is more likely waiting than starved.
const WORST_STARVATION: f64 = 12.0;
/// The seconds that a restart is taken to cost until one has been measured, and the share of `grace` for a save.
const RESTART_SECONDS: f64 = 0.5;
const SAVE_SHARE: f64 = 0.1;
/// How many of the fastest resources a task considers, and how many tasks a free slot does.
const SIGHT: usize = 16;

/// How a running attempt is getting on.
#[derive(Clone, Copy)]
pub struct Stride {
    /// The seconds that it would still take where it is, and the slowness that it meets there now.
    pub stay: f64,
    pub slowness: f64,
    /// Otherwise nothing is known of how much work is left, and it is taken to be half done.
    pub is_measured: bool,
    /// The attempt itself has been seen to slow down.
    pub is_seen: bool,
}

impl Scheduler {
    /// The seconds at slowness 1 that an attempt has achieved in `elapsed`.
    pub(super) fn worked(&self, attempt: &Attempt, elapsed: f64) -> f64 {
        let steady = attempt.watch.as_ref().and_then(|watch| {
            Some(watch.progress.at_best().or_else(|| watch.computing()?.at_best())? / watch.latest.usage.seconds)
        });
        let lost = self.resources[attempt.resource.index()].lost_to_load(self.now) - attempt.lost_to_load;
        match steady {
            Some(share) => elapsed * share.min(1.0) / attempt.slowness,
            None => (elapsed - lost).max(0.0).min(elapsed / attempt.slowness),
        }
    }

    pub(super) fn stride(&self, task: Task, live: &Live) -> Stride {
        let (job, attempt) = (&self.jobs[&task], &self.attempts[&live.id]);
        let (watch, standing) = (attempt.watch.as_deref(), self.standing(task.step, live.resource));
        let reported = watch.and_then(|watch| {
            Some((1.0 - f64::from(watch.latest.progress?), watch.progress.best()?, watch.progress.drag()?))
        });
        let starved = watch.and_then(|watch| watch.computing()?.drag()).filter(|&drag| drag < WORST_STARVATION);
        // Load matters as far as the attempt gets less of its cores than it holds.
        let short =
            watch.and_then(|watch| Some(f64::from(attempt.share.cores) * watch.cpu.drag()? / watch.cpu.best()?));
        let crowded = short.filter(|&short| short < 4.0 * WORST_STARVATION).unwrap_or(1.0);
        let crowded = crowded.min(self.resources[live.resource.index()].crowding);
        let drag = reported.map(|(.., drag)| drag).or(starved);
        let slowness = match drag {
            Some(drag) if drag > NATURAL_DRAG => attempt.slowness * drag,
            // What the attempt shows of itself outweighs all but firm knowledge of its resource.
            Some(_) => attempt.slowness.max(slowness_of(standing.pace.now(self.now).quantile(0.2))),
            None => standing.slowness(),
        };
        let (slowness, is_seen) =
            (if crowded > NATURAL_DRAG { slowness.max(crowded) } else { slowness }, drag > Some(NATURAL_DRAG));
        if let Some((left, best, drag)) = reported {
            let stay = left.max(0.0) / best * if drag > NATURAL_DRAG { drag } else { 1.0 };
            // It may have been slow here from the start. After two moves, it is the program that has slowed.
            let known = job.journey.as_ref().filter(|journey| journey.fled.len() < 2).and_then(|journey| journey.whole);
            let compared = known.map_or(0.0, |whole| 1.0 / best / (whole * job.scale));
            return Stride {
                stay,
                slowness: if compared > slowness * NATURAL_DRAG { compared } else { slowness },
                is_measured: true,
                is_seen,
            };
        }
        let worked = self.worked(attempt, live.elapsed);
        let before = job.journey.as_ref().map_or(0.0, |journey| journey.done * job.scale);
        let work = job.work.as_ref().map_or(worked + before, |work| work.after(worked).median());
        let is_measured = self.steps[task.step.index()].learner.summary.count > 0;
        Stride { stay: work * slowness, slowness, is_measured, is_seen }
    }

    /// Moves a task now, or lists it for the next free slot, if that pays.
    pub(super) fn consider_moving(&mut self, task: Task, live: Live) {
        let stride = self.stride(task, &live);
        self.show_pace(task, &live, stride);
        self.expect(task, Some((stride.stay, live.resource)));
        if self.is_deaf(task) {
            return;
        }
        if let Some(expected) = self.will_outgrow(task, &live, stride) {
            let outgrown = self.resources[live.resource.index()].capacity.memory;
            self.job(task).history().outgrown = Some(outgrown);
            return self.save(task, live, Pause::Memory { expected }, None);
        }
        // Slots that waiting tasks have not had their chance at are handed out by `move_to`.
        let places = self.idle.iter().take(SIGHT).map(|&(.., id)| id).chain([live.resource]);
        let best = places.filter_map(|id| self.offer(task, &live, stride, id)).min_by(|a, b| a.1.total_cmp(&b.1));
        if let Some((next, seconds)) = best {
            return self.depart(task, live, stride, next, seconds);
        }
        let fastest = self.usable(&self.jobs[&task].reach).next().map_or(1.0, |(_, slowness)| slowness);
        let elsewhere = stride.stay / stride.slowness * fastest + self.cost_of_stopping(task);
        let gain = self.is_clearly_earlier(task, elsewhere, stride.stay).then_some(stride.stay - elsewhere);
        let journey = self.jobs.get_mut(&task).expect("a task that runs is in hand").journey();
        self.restless.set(task, &mut journey.restless, gain);
        if gain.is_some() {
            // It gets a faster slot when one comes free, or else once the waiting tasks have theirs.
            let free = self.dues.first().map_or(0.0, |(due, _)| due - self.now).max(0.0);
            let wait = if self.holds_up_end(task, stride) { free } else { free.max(self.backlog()) };
            let seconds = (wait + elsewhere * (1.0 - wait / stride.stay)).min(stride.stay).max(1e-9);
            let load = stride.stay / stride.slowness * f64::from(self.jobs[&task].share.cores);
            self.expect_at_rate(task, Some((seconds, load / seconds)));
        }
    }

    /// Lets other tasks profit from what an attempt has found out about its resource by slowing down, or recovering.
    fn show_pace(&mut self, task: Task, live: &Live, stride: Stride) {
        let Some(watch) = self.attempts.get_mut(&live.id).and_then(|attempt| attempt.watch.as_mut()) else { return };
        watch.has_slowed |= stride.is_seen;
        if watch.has_slowed {
            let resource = &mut self.resources[live.resource.index()];
            // A load that has just risen has not had its full effect yet.
            let crowding = resource.crowding.min(stride.slowness).max(1.0);
            let shown = Shown { slowness: stride.slowness, crowding, at: self.now, until: self.now + stride.stay };
            self.alarms.set(live.resource, &mut resource.alarm, Some(shown.until));
            self.standing_mut(task.step, live.resource).shown = Some(shown);
            self.take_pace(task.step, live.resource);
        }
    }

    /// Drops what was shown of a resource too long ago, or before an attempt that began at `since` and did well.
    pub(super) fn forget_shown(&mut self, id: ResourceId, since: f64) {
        for step in self.step_ids() {
            let now = self.now;
            if self.standing_mut(step, id).shown.take_if(|shown| shown.until <= now || shown.at < since).is_some() {
                self.take_pace(step, id);
            }
        }
    }

    /// Gives a free slot to the task that gains most by moving there. `rival` is a waiting task that could use it.
    pub(super) fn move_to(&mut self, id: ResourceId, rival: Option<Task>) -> bool {
        let taker = self.restless.latest_first().take(SIGHT).find_map(|(_, task)| {
            let [live] = self.live(task)[..] else { return None };
            let stride = self.stride(task, &live);
            // The longer work goes first, as among waiting tasks.
            let is_ahead = |rival: Task| {
                let (job, rival) = (&self.jobs[&task], &self.jobs[&rival]);
                self.holds_up_end(task, stride)
                    && stride.stay / stride.slowness + job.downstream > 0.8 * (rival.mean() + rival.downstream)
            };
            let offer = self.offer(task, &live, stride, id).filter(|_| rival.is_none_or(is_ahead));
            offer.map(|(next, seconds)| (task, live, stride, next, seconds))
        });
        taker.map(|(task, live, stride, next, seconds)| self.depart(task, live, stride, next, seconds)).is_some()
    }

    fn holds_up_end(&self, task: Task, stride: Stride) -> bool {
        let end = self.backlog().min(self.time_to_deadline().unwrap_or(f64::INFINITY));
        stride.stay + self.jobs[&task].downstream > end
    }

    /// What a resource has free for a task just now, and the seconds to its finish there, if that is worth a move.
    fn offer(&self, task: Task, live: &Live, stride: Stride, id: ResourceId) -> Option<(Destination, f64)> {
        let (job, resource) = (&self.jobs[&task], &self.resources[id.index()]);
        let (journey, is_here) = (job.journey.as_ref()?, id == live.resource);
        let own = if is_here { job.share } else { Share::default() };
        let room = resource.free().plus(own);
        // Cores that waiting tasks want are not taken for a mere speed-up.
        let most = if self.window.is_empty() { room.cores } else { room.cores.min(job.share.cores) };
        let (cores, scale) = self.steps[task.step.index()].widths.fastest(most).unwrap_or((job.share.cores, 1.0));
        let share = self.share_on(job, cores);
        // It stays away from a resource for as long as that would have taken to finish it.
        let is_shunned = journey.fled.iter().any(|&(fled, until)| fled == id && self.now < until);
        if !(resource.takes_work()
            && room.holds(share)
            && job.reach.covers(id, resource.capacity)
            && self.standing(task.step, id).health.is_open()
            && (is_here || !is_shunned)
            && self.has_time(job, id))
        {
            return None;
        }
        let slowness = if is_here { stride.slowness } else { self.standing(task.step, id).slowness() };
        let bytes = journey.head.map_or(0, |head| head.bytes);
        let travel = if is_here { 0.0 } else { self.transfer(live.resource, bytes) + self.transfer(id, bytes) };
        let work = stride.stay / stride.slowness * scale / job.scale;
        let seconds = self.cost_of_stopping(task) + travel + self.staging(job, id) + work * slowness;
        let spares_reserve = !is_here
            && !resource.is_reserve()
            && self.resources[live.resource.index()].called == Some(false)
            && stride.is_measured
            && stride.stay > 10.0 * (seconds - work * slowness)
            && self.time_to_deadline().is_some_and(|left| (seconds + job.downstream) * 2.0 < left);
        let next = Destination { resource: id, cores, held: share.minus(own) };
        (spares_reserve || self.is_clearly_earlier(task, seconds, stride.stay)).then_some((next, seconds))
    }

    /// Each move makes the next one harder to justify.
    fn is_clearly_earlier(&self, task: Task, moved: f64, stay: f64) -> bool {
        let moves = self.jobs[&task].journey.as_ref().map_or(0, |journey| journey.moves);
        let clearly = if self.is_pressed() { CLEARLY_PRESSED } else { CLEARLY };
        moved < stay * clearly * 0.9f64.powi(moves as i32) && stay - moved > 2.0 * self.cost_of_stopping(task)
    }

    /// The seconds of a save and a restart.
    pub(super) fn cost_of_stopping(&self, task: Task) -> f64 {
        let grace = self.steps[task.step.index()].saving.map_or(0.0, |saving| saving.grace);
        let Some(journey) = &self.jobs[&task].journey else { return 0.0 };
        let lead_in =
            || self.jobs[&task].attempts.iter().find_map(|id| self.attempts[id].watch.as_ref()?.progress.lead_in());
        journey.save_takes.unwrap_or(grace * SAVE_SHARE)
            + journey.restart_takes.or_else(lead_in).unwrap_or(RESTART_SECONDS)
    }

    fn depart(&mut self, task: Task, live: Live, stride: Stride, next: Destination, seconds: f64) {
        let (now, stay, moved) = (self.now, stride.stay as f32, seconds as f32);
        let journey = self.job(task).journey();
        journey.moves += 1;
        let reason = if next.resource == live.resource {
            Pause::Wider { stay, moved }
        } else if moved >= stay * CLEARLY_PRESSED as f32 {
            Pause::Spared
        } else {
            journey.fled.push((live.resource, now + stride.stay));
            Pause::Faster { stay, moved }
        };
        self.save(task, live, reason, Some(next));
        self.expect(task, Some((seconds, next.resource)));
    }

    /// The peak that an attempt is heading for, if that is more than its resource has and another has more.
    fn will_outgrow(&self, task: Task, live: &Live, stride: Stride) -> Option<u64> {
        let (job, watch) = (&self.jobs[&task], self.attempts[&live.id].watch.as_ref()?);
        let (has, uses) = (self.resources[live.resource.index()].capacity.memory, watch.latest.usage.peak_memory);
        let growth = watch.memory.best()? / watch.memory.drag().filter(|&drag| drag < 3.0)?;
        // A curve that is far from the limit has time to level off.
        let is_near = uses as f64 + growth * (live.elapsed / 4.0 + 3.0 * self.cost_of_stopping(task)) > has as f64;
        let expected = uses.saturating_add((growth * stride.stay) as u64);
        let is_larger = |id: ResourceId| {
            let resource = &self.resources[id.index()];
            resource.is_obtainable() && resource.most().memory > has && job.reach.could_cover(id, resource.most())
        };
        (is_near && expected > has && self.resource_ids().any(is_larger)).then_some(expected)
    }
}
