//! Having attempts save checkpoints, and carrying their tasks on from there.

use super::journey::{Destination, Parting};
use super::monitor::Live;
use super::state::*;
use super::{Notice, Order, Scheduler, Workload};
use crate::facts::*;

/// A task that can save is looked at after this share of its age, within these seconds.
const VISIT: f64 = 0.05;
const VISIT_SECONDS: (f64, f64) = (0.1, 60.0);

impl Scheduler {
    pub(super) fn visit_at(&mut self, task: Task, time: Option<f64>) {
        if let Some(journey) = self.jobs.get_mut(&task).and_then(|job| job.journey.as_mut()) {
            self.visits.set(task, &mut journey.visit, time);
        }
    }

    /// Has the tasks on a resource that can save looked at now.
    pub(super) fn visit_resource(&mut self, id: ResourceId) {
        for attempt in self.resources[id.index()].attempts.clone() {
            let task = self.attempts[&attempt].task;
            if self.jobs.get(&task).is_some_and(|job| job.phase == Phase::Racing) {
                self.visit_at(task, Some(self.now));
            }
        }
    }

    /// A program that saves by itself need not be interrupted for `every`.
    pub fn note_own_save(&mut self, now: f64, id: AttemptId) {
        self.attempts.get_mut(&id).into_iter().for_each(|attempt| attempt.saved = Some(now));
    }

    pub(super) fn visit_due(&mut self) {
        while let Some(task) = self.visits.due(self.now) {
            self.visit_at(task, None);
            self.follow_hunch(task.step);
            self.visit(task);
        }
    }

    fn visit(&mut self, task: Task) {
        let live = self.live(task);
        let (Some(saving), Some(leader)) = (self.steps[task.step.index()].saving, self.leader(&live)) else { return };
        if self.jobs[&task].is_parting() {
            return;
        }
        let resource = &self.resources[leader.resource.index()];
        let start = self.attempts[&leader.id].saved.unwrap_or(leader.moment.start);
        let mut next = self.now + (leader.elapsed * VISIT).clamp(VISIT_SECONDS.0, VISIT_SECONDS.1);
        if resource.presence == Presence::Up {
            let is_deaf = self.is_deaf(task);
            let every = saving.every.zip(self.jobs[&task].journey.as_ref()).filter(|_| !is_deaf);
            let periodic = every.map_or(f64::INFINITY, |(every, journey)| start + journey.stretch(every));
            let closing = self.last_moment_to_save(leader.resource, saving);
            if closing <= self.now {
                return self.save(task, leader, Pause::Closing, None);
            } else if resource.is_drained && !is_deaf {
                return self.save(task, leader, Pause::Drained, None);
            } else if periodic <= self.now {
                let cores = self.jobs[&task].share.cores;
                let here = Destination { resource: leader.resource, cores, held: Share::default() };
                return self.save(task, leader, Pause::Periodic, Some(here));
            }
            next = next.min(periodic).min(closing);
            if live.len() == 1 {
                self.consider_moving(task, leader);
            }
        }
        self.visit_at(task, Some(next));
    }

    /// The attempt that has got furthest, as far as can be told.
    fn leader(&self, live: &[Live]) -> Option<Live> {
        let progress = |attempt: &Live| self.attempts[&attempt.id].watch.as_ref()?.latest.progress;
        live.iter().copied().reduce(|best, other| if progress(&other) > progress(&best) { other } else { best })
    }

    /// Whether asking a task to save would probably only end it.
    pub(super) fn is_deaf(&self, task: Task) -> bool {
        let Step { saves, failed_saves, .. } = self.steps[task.step.index()];
        failed_saves > 1 + saves || self.jobs[&task].journey.as_ref().is_none_or(|journey| journey.is_deaf)
    }

    pub(super) fn save(&mut self, task: Task, attempt: Live, reason: Pause, next: Option<Destination>) {
        if let Some(Destination { resource, held, .. }) = next {
            self.set_aside(resource, held);
        }
        let job = self.jobs.get_mut(&task).expect("a task that runs is in hand");
        self.urgent.set(task, &mut job.urgent, None);
        self.hopeful.set(task, &mut job.hopeful, None);
        let journey = job.journey();
        self.restless.set(task, &mut journey.restless, None);
        journey.parting = Some(Parting { attempt: attempt.id, reason, since: self.now, next });
        self.orders.push(Order::Save(attempt.id));
    }

    /// Takes in the end of an attempt if it was a save, or an attempt at one. Returns whether it was.
    pub(super) fn parted(&mut self, id: AttemptId, attempt: &Attempt, exit: &Exit, usage: Usage) -> bool {
        let (task, now) = (attempt.task, self.now);
        let Some(journey) = &self.jobs[&task].journey else { return false };
        let asked = journey.parting.filter(|parting| parting.attempt == id);
        if *exit != Exit::Saved
            && (asked.is_none() || matches!(exit, Exit::LinkLost | Exit::OutOfMemory | Exit::TimedOut))
        {
            return false;
        }
        let (worked, scale) = (self.worked(attempt, usage.seconds), self.jobs[&task].scale);
        let tempo = attempt.watch.as_ref().map(|watch| &watch.progress);
        let whole = tempo.and_then(|tempo| tempo.best()).map(|rate| 1.0 / rate / attempt.slowness / scale);
        let job = self.job(task);
        job.history().lost_links = 0;
        let journey = job.journey();
        journey.last = Some(attempt.resource);
        let unasked = Parting { attempt: id, reason: Pause::Closing, since: now, next: None };
        let reason = journey.parting.get_or_insert(unasked).reason;
        job.history().again = Some(if *exit == Exit::Saved { Choice::Continued(reason) } else { Choice::Unsaved });
        if *exit == Exit::Saved {
            let journey = job.journey();
            (journey.done, journey.saves) = (journey.done + worked / scale, journey.saves + 1);
            journey.whole = whole.or(journey.whole);
            journey.save_takes = asked.map(|parting| now - parting.since).or(journey.save_takes);
            journey.restart_takes = tempo.and_then(|tempo| tempo.lead_in()).or(journey.restart_takes);
            self.steps[task.step.index()].saves += 1;
            self.jobs[&task].attempts.clone().into_iter().for_each(|rival| self.stop(rival));
        } else {
            self.turn_deaf(task);
            self.note_cut_off(task, attempt, usage.seconds);
        }
        true
    }

    fn turn_deaf(&mut self, task: Task) {
        self.job(task).journey().is_deaf = true;
        let step = &mut self.steps[task.step.index()];
        step.failed_saves += 1;
        self.orders.extend((step.failed_saves == 1).then_some(Order::Tell(Notice::NotSaved(task))));
    }

    /// Gives up what was kept free for a task, and stops looking after it.
    pub(super) fn end_parting(&mut self, task: Task) -> Option<Parting> {
        let journey = self.jobs.get_mut(&task)?.journey.as_mut()?;
        self.visits.set(task, &mut journey.visit, None);
        self.restless.set(task, &mut journey.restless, None);
        let parting = journey.parting.take()?;
        if let Some(Destination { resource, held, .. }) = parting.next {
            self.give_back(resource, held);
        }
        Some(parting)
    }

    /// Starts again, or queues, the tasks whose attempts have all ended after a save.
    pub(super) fn continue_saved(&mut self, workload: &mut impl Workload) {
        for task in std::mem::take(&mut self.saved) {
            let Some(Parting { reason, next, .. }) = self.end_parting(task) else { continue };
            self.leave_race(task);
            let (head, job) = (workload.head_start(task), self.job(task));
            let before = std::mem::replace(&mut job.journey().head, head);
            let choice = job.history().again.unwrap_or(Choice::Continued(reason));
            // A program that starts over each time would never finish between two saves.
            let progress = |head: Option<super::HeadStart>| head?.progress;
            let stalled = progress(head).zip(progress(before)).is_some_and(|(now, before)| now <= before);
            if stalled && !job.journey().is_deaf && reason == Pause::Periodic {
                self.turn_deaf(task);
            }
            if let Some(failure) = self.outlasts_everything(task) {
                self.condemn(task, failure);
                continue;
            }
            self.set_width(task, None);
            match reason {
                Pause::Memory { expected } => self.refile(task, Some(expected)),
                _ => self.enqueue(task),
            }
            if let Some(Destination { resource, cores, .. }) = next.filter(|next| self.is_ready_for(task, next)) {
                self.dequeue(task);
                self.set_width(task, Some(cores));
                self.begin(task, resource, choice);
            }
        }
    }

    fn is_ready_for(&self, task: Task, next: &Destination) -> bool {
        let (job, resource) = (&self.jobs[&task], &self.resources[next.resource.index()]);
        !self.closed
            && job.phase == Phase::Waiting
            && resource.takes_work()
            && resource.free().holds(self.share_on(job, next.cores))
            && self.has_time(job, next.resource)
    }
}
