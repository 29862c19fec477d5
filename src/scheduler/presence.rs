//! Resources that come, go, change size or fall silent, and attempts that an earlier run left on them.

use std::collections::BTreeSet;

use super::graph::State;
use super::state::*;
use super::{Scheduler, Workload};
use crate::facts::*;

/// The seconds for which a resource that has not answered yet is counted on.
const FIRST_CONTACT_SECONDS: f64 = 15.0;
/// The seconds for which a sweep that has nowhere to run waits for a host that it has lost.
const RETURN_SECONDS: f64 = 300.0;
/// Other people's load is believed up to this factor; what it really costs is learned from attempts.
const HEAVIEST_LOAD: f64 = 12.0;

impl Scheduler {
    /// Takes over an attempt that an earlier run launched. Only before the first poll, and after `mark_done`.
    pub fn adopt(
        &mut self,
        attempt: AttemptId,
        task: Task,
        id: ResourceId,
        kind: Kind,
        share: Share,
        workload: &mut impl Workload,
    ) {
        if self.graph.state(task) == State::Resting {
            let mut job = self.new_job(task, true, workload);
            // What fits nowhere any more may still finish where it is.
            self.reserve(&mut job, Some(share.memory)).ok();
            job.phase = Phase::Racing;
            self.jobs.insert(task, job);
            self.graph.set(task, State::Running);
        }
        let resource = &mut self.resources[id.index()];
        if resource.presence != Presence::Silent {
            (resource.presence, resource.lost_at) = (Presence::Silent, Some(FIRST_CONTACT_SECONDS));
            self.alarms.set(id, &mut resource.alarm, resource.lost_at);
        }
        self.book(attempt, Attempt::new(task, id, kind, share, self.now));
        match self.jobs.get(&task) {
            Some(job) => self.expect(task, Some((job.mean(), id))),
            None => self.stop(attempt),
        }
    }

    pub(super) fn resource_up(&mut self, id: ResourceId) {
        if !self.pilot_arrived(id) {
            return;
        }
        self.resources[id.index()].lost_at = None;
        self.set_presence(id, Presence::Up);
        self.announce_distrust(id);
        self.review_resource(id);
        self.visit_resource(id);
    }

    pub(super) fn resource_silent(&mut self, id: ResourceId) {
        if self.resources[id.index()].presence == Presence::Up {
            self.set_presence(id, Presence::Silent);
            self.write_off(id);
        }
    }

    pub(super) fn resource_down(&mut self, id: ResourceId) {
        self.set_presence(id, Presence::Down);
        self.forget_transfers(id);
        for attempt in self.resources[id.index()].attempts.clone() {
            match self.attempts[&attempt].started {
                Some(start) => {
                    let usage = Usage { seconds: self.now - start, ..Usage::default() };
                    self.ended(attempt, Exit::LinkLost, usage, Trace::default(), 0);
                }
                None => self.returned(attempt),
            }
        }
        self.pilot_gone(id);
        self.resources[id.index()].term = None;
        self.settle_all();
    }

    pub(super) fn set_presence(&mut self, id: ResourceId, presence: Presence) {
        let resource = &mut self.resources[id.index()];
        if std::mem::replace(&mut resource.presence, presence) == Presence::Up && presence != Presence::Up {
            resource.lost_at = Some(self.now);
        }
        self.refile_resource(id);
    }

    /// Follows a change in whether the user's policy lets a resource be used.
    pub(super) fn reconsider(&mut self, id: ResourceId) {
        self.refile_resource(id);
        self.visit_resource(id);
        if !self.resources[id.index()].is_permitted() {
            self.recall(id);
        }
        self.rounds.has_news = true;
    }

    fn refile_resource(&mut self, id: ResourceId) {
        if let Some(task) = self.resources[id.index()].claim.take() {
            self.claims.remove(&task);
        }
        self.rerank_for_all_steps(id);
        self.reseat(id);
        self.narrow_waiting();
        self.resized = true;
    }

    pub(super) fn resize(&mut self, id: ResourceId, capacity: Share) {
        let old = std::mem::replace(&mut self.resources[id.index()].capacity, capacity);
        if old == capacity {
            return;
        }
        self.cores = self.cores + capacity.cores as usize - old.cores as usize;
        let memories: BTreeSet<u64> =
            self.resources.iter().flat_map(|resource| [resource.capacity.memory, resource.most().memory]).collect();
        self.memories = memories.into_iter().collect();
        // Leaving the rankings and entering them again counts its new cores.
        let presence = std::mem::replace(&mut self.resources[id.index()].presence, Presence::Awaited);
        self.rerank_for_all_steps(id);
        self.set_presence(id, presence);
        for task in self.window.tasks().collect::<Vec<_>>() {
            self.dequeue(task);
            let memory = self.steps[task.step.index()].learner.memory(self.jobs[&task].features.as_deref());
            self.refile(task, memory);
        }
        self.regrade_memory();
    }

    pub(super) fn note_load(&mut self, id: ResourceId, cores: f64) {
        let resource = &mut self.resources[id.index()];
        resource.crowded_out = (resource.lost_to_load(self.now), self.now);
        resource.crowding = (1.0 + cores.max(0.0) / f64::from(resource.capacity.cores.max(1))).min(HEAVIEST_LOAD);
        self.rerank_for_all_steps(id);
    }

    /// Run time on a resource over that on a typical one, at the step that it has run most. None until a task has
    /// finished there, or one has been seen to slow down.
    pub fn slowness(&self, id: ResourceId) -> Option<f64> {
        let standings = self.steps.iter().map(|step| &step.standings[id.index()]);
        let standing = standings.max_by_key(|standing| (standing.shown.is_some(), standing.health.successes))?;
        let measured = standing.pace.latest().filter(|_| standing.health.successes > 0).map(|levels| levels.median());
        standing.shown.map(|shown| shown.slowness).or(measured)
    }

    /// The factor by which other people's load is taken to slow a resource.
    pub fn crowding(&self, id: ResourceId) -> f64 {
        self.resources[id.index()].crowding
    }

    fn rerank_for_all_steps(&mut self, id: ResourceId) {
        for step in self.step_ids() {
            self.rerank(step, id);
        }
    }

    /// Whether a resource has been silent for long enough that its attempts are not counted on.
    pub(super) fn is_unheard(&self, id: ResourceId) -> bool {
        let resource = &self.resources[id.index()];
        resource.presence == Presence::Silent && resource.lost_at.is_some_and(|lost| lost <= self.now)
    }

    /// Has the pure tasks of a silent resource run elsewhere. Those that it has begun may yet win.
    pub(super) fn write_off(&mut self, id: ResourceId) {
        if !self.is_unheard(id) {
            return;
        }
        for attempt in self.resources[id.index()].attempts.clone() {
            let Attempt { task, started, .. } = self.attempts[&attempt];
            if started.is_none() && self.may_replicate(task.step) && self.jobs.contains_key(&task) {
                self.stop(attempt);
                self.job(task).attempts.retain(|other| *other != attempt);
                self.carry_on(task);
            }
        }
        self.review_resource(id);
    }

    /// Whether a resource takes tasks now, or is likely to in a moment.
    pub(super) fn is_counted_on(&self, id: ResourceId) -> bool {
        let resource = &self.resources[id.index()];
        match resource.presence {
            _ if !resource.is_permitted() => false,
            Presence::Up => true,
            Presence::Awaited => self.now < resource.added + FIRST_CONTACT_SECONDS,
            Presence::Silent | Presence::Down => false,
        }
    }

    /// A resource that is worth waiting for when there is no other.
    pub(super) fn absentee(&self) -> Option<ResourceId> {
        self.resource_ids().filter(|id| self.resources[id.index()].is_permitted()).find(|&id| {
            if self.stage(id).is_some() {
                return self.expects_pilot(id);
            }
            let Resource { presence, remote, lost_at, .. } = self.resources[id.index()];
            presence == Presence::Awaited || (remote && lost_at.is_some_and(|lost| self.now < lost + RETURN_SECONDS))
        })
    }

    /// Whether there is no attempt to wait for. A silent host is not waited for to confirm a stop.
    pub(super) fn is_quiet(&self) -> bool {
        let silent = |attempt: &Attempt| self.resources[attempt.resource.index()].presence == Presence::Silent;
        self.attempts.values().all(|attempt| silent(attempt) && (attempt.stopping || self.halted))
    }
}
