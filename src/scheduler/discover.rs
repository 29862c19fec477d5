//! Schopf's first phase: which tasks are ready, what they need, and which resources may be used and meet those needs.

use super::graph::State;
use super::journey::Journey;
use super::state::*;
use super::window::{Priority, Reach};
use super::{Failure, Order, Scheduler, Workload};
use crate::behaviour::Feature;
use crate::behaviour::pace::{Levels, NEVER, PAR, STEP, slowness_of};
use crate::facts::*;
use crate::spec::TaskOrder;

/// The window grows past its usual size, up to this, while a resource finds nothing in it that it can run.
const WIDEST_WINDOW: usize = 32_768;
/// A long task is started in time only if it enters the window well before the end. So the window holds this many tasks
/// for each core, once they take more than this many seconds, which pays for predicting them again and again.
const DEEP_WINDOW: usize = 32;
const WORTH_RANKING: f64 = 1.0;
/// That depth stops at this many tasks, beyond which ranking them costs more than all else that the scheduler does.
const MOST_RANKED: usize = 6000;
/// How many tasks that are not ready one poll may pass over.
const PATIENCE: u32 = 200_000;
/// The quantiles of its pace by which a resource is ranked, and by which a slow one is given work.
const CAUTIOUS: f32 = 0.7;
const PESSIMISTIC: f32 = 0.88;
/// How far a chain is followed to rank its head.
const CHAIN_SIGHT: usize = 64;

impl Scheduler {
    /// Takes ready tasks into the window.
    pub(super) fn discover(&mut self, workload: &mut impl Workload) {
        if std::mem::take(&mut self.resized) {
            std::mem::take(&mut self.oversized).into_iter().for_each(|task| self.admit(task, true, workload));
        }
        let mut patience = PATIENCE;
        for step in self.step_ids() {
            let room = self.room_for(step);
            if room == 0 || !self.graph.may_have_ready(step) {
                continue;
            }
            let one_in = self.prediction_interval(step);
            for _ in 0..room {
                let Some(task) = self.graph.next_ready(step, &mut patience) else { break };
                self.admit(task, self.admitted.is_multiple_of(one_in), workload);
            }
        }
    }

    /// Whether a resource is idle although ready tasks may lie outside the window.
    pub(super) fn wants_more_tasks(&self) -> bool {
        let wanting = self.window.is_empty() || !self.idle.is_empty();
        wanting && self.step_ids().any(|step| self.room_for(step) > 0 && self.graph.may_have_ready(step))
    }

    /// How many of a step's tasks one poll may take in.
    fn room_for(&self, step: StepId) -> usize {
        let Step { learner, waiting, .. } = &self.steps[step.index()];
        let least = (2 * self.cores).clamp(512, WIDEST_WINDOW);
        let deep = if learner.summary.mean > WORTH_RANKING { DEEP_WINDOW * self.cores } else { 0 };
        let (usual, waiting) = (deep.min(MOST_RANKED).max(least), *waiting);
        if self.oversized.len() >= usual {
            return 0;
        }
        let unserved = |&(_, _, resource): &Seat| {
            let standing = self.standing(step, resource);
            let capacity = self.resources[resource.index()].capacity;
            standing.health.is_open() && !self.window.lanes().any(|(reach, _)| reach.covers(resource, capacity))
        };
        if waiting >= usual && self.idle.first().is_some_and(unserved) {
            return WIDEST_WINDOW.saturating_sub(waiting).min(least);
        }
        usual.saturating_sub(waiting).min(least)
    }

    /// While the end is far off, or tasks are brief, their order is of no account and only a sample is predicted.
    fn prediction_interval(&self, step: StepId) -> u64 {
        let Step { learner, waiting_load, speed, .. } = &self.steps[step.index()];
        let beyond_the_window = || self.backlog() - waiting_load / speed.max(1e-9);
        let tight = |resource: &Resource| {
            learner.largest_peak().saturating_mul(2 * u64::from(resource.capacity.cores)) > resource.capacity.memory
        };
        match learner.longest() {
            Some(_)
                if learner.largest_peak() > self.memories[0] / self.cores.max(1) as u64 / 2
                    && self.resources.iter().any(tight) =>
            {
                1
            }
            Some(_) if learner.is_brief() => 61,
            Some(longest) if beyond_the_window() > 4.0 * longest => 11,
            _ => 1,
        }
    }

    fn admit(&mut self, task: Task, predict: bool, workload: &mut impl Workload) {
        let job = self.new_job(task, predict, workload);
        let step = &mut self.steps[task.step.index()];
        let memory = step.learner.memory(job.features.as_deref());
        step.usual_load += (job.mean() * f64::from(job.share.cores) - step.usual_load) / 256.0;
        self.jobs.insert(task, job);
        self.refile(task, memory);
    }

    /// Reserves memory for a task in hand and puts it into the window, if it fits anywhere.
    pub(super) fn refile(&mut self, task: Task, memory: Option<u64>) {
        let mut job = self.jobs.remove(&task).expect("only a task in hand is filed");
        let reserved = self.reserve(&mut job, memory);
        let awaited =
            || self.resources.iter().any(|resource| resource.remote && resource.presence == Presence::Awaited);
        match reserved {
            Err(_) if job.history.is_none() && awaited() => self.oversized.push(task),
            reserved => {
                self.jobs.insert(task, job);
                match reserved {
                    Ok(()) => self.enqueue(task),
                    Err(failure) => self.condemn(task, failure),
                }
            }
        }
    }

    pub(super) fn new_job(&mut self, task: Task, predict: bool, workload: &mut impl Workload) -> Job {
        let may_send =
            |resource: &Resource| resource.cache.is_some() || (resource.remote && resource.presence != Presence::Up);
        let mut files =
            if self.any_remote && self.resources.iter().any(may_send) { workload.files(task) } else { Vec::new() };
        files.sort_unstable_by_key(|&(_, size)| std::cmp::Reverse(size));
        let step = &self.steps[task.step.index()];
        let demand = workload.demand(task);
        let choices = demand.memory.map(|_| step.widths.choices()).unwrap_or_default();
        let memories =
            choices.into_iter().filter_map(|cores| Some((cores, workload.memory_on(task, cores)?))).collect();
        let allowed = step.restricted.then(|| self.resource_ids().map(|id| workload.allows(task, id)).collect());
        let features = predict.then(|| self.features(task, workload));
        let mut job = Job {
            phase: Phase::Parked,
            demand,
            memories,
            share: Share { cores: demand.cores.max(1), gpus: demand.gpus, memory: 0 },
            reach: Reach {
                step: task.step,
                cores: demand.cores.max(1),
                gpus: demand.gpus,
                memory: 0,
                allowed,
                avoid: Vec::new(),
            },
            files,
            turn: self.admitted as u32,
            priority: Priority::default(),
            features,
            whole: None,
            work: None,
            scale: 1.0,
            first_guess: None,
            rise: (0.0, 0.0),
            bound: 0.0,
            downstream: 0.0,
            attempts: Default::default(),
            review: None,
            due: None,
            rate: 0.0,
            urgent: None,
            hopeful: None,
            kept: None,
            history: None,
            journey: step.saving.map(|_| Box::new(Journey::new(workload.head_start(task)))),
        };
        job.predict(step.learner.work(job.features.as_deref(), demand.estimate));
        self.admitted += 1;
        job
    }

    /// A task's point, and then its fewest cores if it has a choice of them.
    pub(super) fn features(&self, task: Task, workload: &mut impl Workload) -> std::sync::Arc<[Feature]> {
        let mut features = workload.features(task);
        features.extend(self.steps[task.step.index()].widths.fewest().map(|cores| Feature::Number(cores.into())));
        features.into()
    }

    /// Sets the memory that a task reserves. A prediction, unlike a demand, never shuts it out of every resource.
    pub(super) fn reserve(&self, job: &mut Job, predicted: Option<u64>) -> Result<(), Failure> {
        let outgrown = job.history.as_ref().and_then(|history| history.outgrown);
        let least = job.demand.memory.unwrap_or(0).max(outgrown.map_or(0, |bytes| bytes + 1));
        let wanted = match outgrown {
            Some(bytes) => predicted.unwrap_or(bytes.saturating_mul(2)).max(bytes.saturating_add(bytes / 4)),
            // A byte at least, so that a task which reserves all of a resource has it to itself.
            None => job.demand.memory.or(predicted).unwrap_or(0).max(1),
        };
        job.reach.memory = 0;
        let mut largest = None;
        for (id, resource) in self.resource_ids().zip(&self.resources) {
            if job.reach.could_cover(id, resource.most()) {
                largest = largest.max(Some(resource.most().memory));
                if resource.most().memory >= wanted.max(least) {
                    break;
                }
            }
        }
        let Some(largest) = largest.filter(|&largest| largest >= least) else {
            let allowed = |id: &ResourceId| job.reach.allows(*id);
            let capacities = self.resource_ids().filter(allowed).map(|id| self.resources[id.index()].most());
            let needs = Share { memory: least, ..job.share };
            return Err(capacities
                .reduce(Share::at_least)
                .map_or(Failure::Unwanted, |largest| Failure::FitsNowhere { needs, largest }));
        };
        job.share.memory = wanted.clamp(least, largest);
        job.reach.memory = self.memories[self.memories.partition_point(|&memory| memory < job.share.memory)];
        Ok(())
    }

    /// Puts a task in hand into the window.
    pub(super) fn enqueue(&mut self, task: Task) {
        let step = &mut self.steps[task.step.index()];
        let job = self.jobs.get_mut(&task).expect("only a task in hand is queued");
        let listed = self.policy.order == TaskOrder::Listed;
        let chained = if listed { 0 } else { self.graph.chained_after(task, CHAIN_SIGHT) };
        job.downstream = step.downstream + chained as f64 * step.usual_seconds;
        // A wide task left to the end would find no narrow ones to run beside it.
        let cores = f64::from(job.share.cores);
        let rank = if !job.reach.avoid.is_empty() {
            f64::INFINITY
        } else if listed {
            task.step.0.into()
        } else if step.learner.is_exploring() && job.demand.estimate.is_none() {
            step.usual_seconds * cores + job.downstream
        } else {
            // The high end puts a point that may be long ahead of one that is known to be middling.
            job.work.as_ref().map_or(step.usual_seconds, |work| work.high()) * cores + job.downstream
        };
        let turn = if listed { task.index } else { job.turn };
        job.priority = Priority::new(rank, u64::from(task.step.0) << 32 | u64::from(turn));
        job.phase = Phase::Waiting;
        step.waiting += 1;
        step.waiting_seconds += job.mean();
        step.waiting_load += job.mean() * f64::from(job.share.cores);
        if let Some(&(file, _)) = job.files.first() {
            self.waiting_for.entry(file).or_default().insert(task);
        }
        self.stirred |= self.window.insert(&job.reach, job.priority, task);
        self.graph.set(task, State::Ready);
    }

    /// Takes a task out of the window.
    pub(super) fn dequeue(&mut self, task: Task) {
        let step = &mut self.steps[task.step.index()];
        let job = self.jobs.get_mut(&task).expect("only a task in hand is queued");
        self.window.remove(&job.reach, job.priority);
        if let Some((file, _)) = job.files.first()
            && self.waiting_for.get_mut(file).is_some_and(|tasks| tasks.remove(&task) && tasks.is_empty())
        {
            self.waiting_for.remove(file);
        }
        job.phase = Phase::Parked;
        step.waiting -= 1;
        step.waiting_seconds -= job.mean();
        step.waiting_load -= job.mean() * f64::from(job.share.cores);
        if let Some(resource) = self.claims.remove(&task) {
            self.resources[resource.index()].claim = None;
            self.reseat(resource);
        }
    }

    pub(super) fn fail(&mut self, task: Task, failure: Failure) {
        self.jobs.remove(&task);
        self.graph.set(task, State::Failed);
        self.graph.doom(task);
        self.orders.push(Order::Fail(task, failure));
        self.count_failed(task);
    }

    /// Works out, for each step, the longest path through those that need it.
    pub(super) fn measure_paths(&mut self) {
        for step in self.step_ids().rev() {
            let path = |next: StepId| {
                let next_step = &self.steps[next.index()];
                if self.graph.counts(next).pending == 0 { 0.0 } else { next_step.usual_seconds + next_step.downstream }
            };
            self.steps[step.index()].downstream = self.graph.dependants(step).map(path).fold(0.0, f64::max);
        }
    }

    /// The resources that are up, in good standing and within reach, each with its slowness, fastest first.
    pub(super) fn usable<'a>(&'a self, reach: &'a Reach) -> impl Iterator<Item = (ResourceId, f64)> + 'a {
        let ranking = self.steps[reach.step.index()].ranking.iter();
        let within = ranking.filter(|(_, resource)| reach.covers(*resource, self.resources[resource.index()].capacity));
        within.map(|&(level, resource)| (resource, slowness_of(level)))
    }

    /// Brings a resource's rank for a step up to date. Returns whether it seems much faster or slower than before.
    pub(super) fn rerank(&mut self, step: StepId, id: ResourceId) -> bool {
        let Step { standings, ranking, speed, .. } = &mut self.steps[step.index()];
        let (standing, resource) = (&mut standings[id.index()], &mut self.resources[id.index()]);
        // The load that its attempts have met is in their run times already.
        let (levels, factor) = match standing.shown {
            Some(shown) => (Levels::only(PAR), shown.slowness * resource.crowding / shown.crowding),
            None => (standing.pace.now(self.now), resource.crowding / resource.measured_crowding),
        };
        let shift = (factor.ln() / STEP) as isize;
        let read = |share| levels.quantile(share).saturating_add_signed(shift).min(NEVER);
        let level = read(CAUTIOUS);
        standing.worst = read(PESSIMISTIC);
        let usable = resource.takes_work() && standing.health.is_open();
        if level == standing.level && usable == (standing.speed > 0.0) {
            return false;
        }
        let moved = level.abs_diff(standing.level) > 1;
        self.stirred |= moved || usable != (standing.speed > 0.0);
        ranking.remove(&(standing.level, id));
        ranking.extend(usable.then_some((level, id)));
        *speed -= standing.speed;
        (standing.level, resource.level) = (level, level);
        standing.speed = if usable { f64::from(resource.capacity.cores.max(1)) / slowness_of(level) } else { 0.0 };
        *speed += standing.speed;
        self.reseat(id);
        moved
    }

    /// Files a resource among those to be offered work, if it has a free core.
    pub(super) fn reseat(&mut self, id: ResourceId) {
        let resource = &mut self.resources[id.index()];
        if let Some(seat) = resource.seat.take() {
            self.open.remove(&seat);
            self.idle.remove(&seat);
        }
        if resource.takes_work() && resource.free().cores > 0 {
            let fullness = u64::from(resource.booked.cores) * 1024 / u64::from(resource.capacity.cores);
            resource.seat = Some((resource.level, fullness as u32, id));
            self.open.extend(resource.seat);
        }
    }
}
