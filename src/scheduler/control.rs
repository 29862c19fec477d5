//! What the user changes while a sweep runs.

use super::state::*;
use super::{ResourcePlan, Scheduler, Workload};
use crate::facts::*;
use crate::spec::{Policy, TaskOrder};

impl Scheduler {
    /// Like the first ones, it is waited for until it is up or down.
    pub fn add_resource(&mut self, plan: ResourcePlan) -> ResourceId {
        let id = ResourceId(self.resources.len() as u32);
        self.resources.push(Resource::new(&plan, self.now));
        self.steps
            .iter_mut()
            .for_each(|step| step.standings.resize_with(step.standings.len().max(id.index() + 1), Standing::default));
        self.cores += plan.capacity.cores as usize;
        self.any_remote |= plan.remote;
        self.memories.extend([plan.capacity.memory]);
        self.memories.sort_unstable();
        self.memories.dedup();
        self.rounds.places.extend(plan.pilot.map(|_| id));
        (self.rounds.has_news, self.has_newcomer) = (true, true);
        id
    }

    /// Asks anew where the tasks in hand may run.
    pub(super) fn welcome_newcomers(&mut self, workload: &mut impl Workload) {
        if !std::mem::take(&mut self.has_newcomer) {
            return;
        }
        self.regrade_memory();
        let mut restricted: Vec<Task> =
            self.jobs.keys().copied().filter(|task| self.steps[task.step.index()].restricted).collect();
        restricted.sort_unstable();
        for task in restricted {
            let is_waiting = self.jobs[&task].phase == Phase::Waiting;
            is_waiting.then(|| self.dequeue(task));
            self.job(task).reach.allowed = Some(self.resource_ids().map(|id| workload.allows(task, id)).collect());
            is_waiting.then(|| self.enqueue(task));
        }
    }

    /// A task's reach has its memory rounded up to what some resource has, which would shut out a new, smaller one.
    pub(super) fn regrade_memory(&mut self) {
        let regraded = |(&task, job): (&Task, &Job)| {
            let grade = *self.memories.get(self.memories.partition_point(|&memory| memory < job.share.memory))?;
            (grade < job.reach.memory).then_some((task, grade))
        };
        let mut tasks: Vec<_> = self.jobs.iter().filter_map(regraded).collect();
        tasks.sort_unstable();
        for (task, grade) in tasks {
            let is_waiting = self.jobs[&task].phase == Phase::Waiting;
            is_waiting.then(|| self.dequeue(task));
            self.job(task).reach.memory = grade;
            is_waiting.then(|| self.enqueue(task));
        }
    }

    pub(super) fn set_policy(&mut self, policy: Policy) {
        let old = std::mem::replace(&mut self.policy, policy);
        if old.descriptions != self.policy.descriptions {
            self.steps.iter_mut().for_each(|step| step.learner.adopt_strategy(self.policy.descriptions));
        }
        if old.order != self.policy.order {
            self.graph.reorder((self.policy.order == TaskOrder::Learned).then_some(self.admitted));
            for task in self.window.tasks().collect::<Vec<_>>() {
                self.dequeue(task);
                self.enqueue(task);
            }
        }
        if old.replicas > self.policy.replicas {
            self.step_ids().for_each(|step| self.limit_attempts(step, 1 + self.policy.replicas as usize));
        }
        self.review_everything();
    }

    pub(super) fn review_everything(&mut self) {
        for task in self.dues.latest_first().map(|(_, task)| task).collect::<Vec<_>>() {
            self.review_at(task, self.now);
            self.visit_at(task, Some(self.now));
        }
        self.stirred = true;
    }

    pub(super) fn drain(&mut self, id: ResourceId) {
        self.resources[id.index()].is_drained = true;
        self.reconsider(id);
    }

    pub(super) fn restore(&mut self, id: ResourceId) {
        self.resources[id.index()].is_drained = false;
        self.step_ids().for_each(|step| self.standing_mut(step, id).health.forgive());
        self.reconsider(id);
    }
}
