//! Tells a new scheduler about a sweep: its tasks, its resources and its past.

use super::adopt::Inheritance;
use super::experience::Experience;
use super::hashing::Guesses;
use super::pilots::{Queues, resource_plan};
use crate::behaviour::Feature;
use crate::facts::{Allocation, Demand, ResourceId, Share, Span, Task, Wait};
use crate::resource::Pool;
use crate::scheduler::{HeadStart, Saving, Scheduler, Setup, StepPlan, Workload};
use crate::space::Step;
use crate::spec::Checkpointing;
use crate::store::{Checkpoint, Inputs, Outstanding, Result, Selection, Status, Sweep};

/// The feature that follows a step's own columns where it has `inputs`.
pub const INPUT_BYTES: &str = "input_bytes";

/// Answers the scheduler's questions about single tasks.
pub struct Tasks {
    pub sweep: Sweep,
    pub pools: Vec<Pool>,
    pub(super) queues: Queues,
    pub(super) guesses: Guesses,
    /// By resource: what `requires` sees.
    attributes: Vec<Vec<(String, String)>>,
}

pub struct Briefing {
    pub tasks: Tasks,
    pub scheduler: Scheduler,
    pub(super) experience: Experience,
    pub(super) inheritance: Inheritance,
}

impl Briefing {
    /// Stale tasks count as still to do.
    pub fn new(sweep: Sweep, pools: Vec<Pool>, selection: &Selection) -> Result<Briefing> {
        Briefing::for_run(sweep, pools, selection, false, Inheritance::default())
    }

    pub fn for_run(
        sweep: Sweep,
        pools: Vec<Pool>,
        selection: &Selection,
        keep_going: bool,
        mut inheritance: Inheritance,
    ) -> Result<Briefing> {
        let space = sweep.space.clone();
        let mut tasks = Tasks::new(sweep, pools);
        let mut experience = Experience::open(&mut tasks);
        let steps = plans(&mut tasks, &mut experience)?;
        let mut scheduler = Scheduler::new(Setup {
            steps,
            links: space.links().to_vec(),
            resources: tasks.pools.iter().map(|pool| resource_plan(&tasks.pools, pool)).collect(),
            policy: space.spec().policy.clone(),
            keep_going,
            first_attempt: tasks.sweep.ledger.next_attempt(),
            seed: tasks.sweep.ledger.end().0.0.into(),
        });
        let done = tasks.sweep.known().filter(|&(_, status)| status == Status::Done);
        done.for_each(|(task, _)| scheduler.mark_done(task));
        for (Outstanding { start, .. }, resource) in &mut inheritance.attempts {
            // `--stale keep` may have settled its task since it was found.
            *resource = resource.filter(|_| tasks.sweep.status(start.place) != Status::Done);
            if let Some(resource) = *resource {
                scheduler.adopt(start.attempt, start.place, resource, start.kind, start.share, &mut tasks);
            }
        }
        if !selection.is_everything() {
            let left_out =
                space.tasks().filter(|&task| !selection.holds(task) && tasks.sweep.status(task) != Status::Done);
            left_out.for_each(|task| scheduler.exclude(task));
        }
        Ok(Briefing { tasks, scheduler, experience, inheritance })
    }

    pub fn tasks_left(&self) -> u64 {
        let counts = self.tasks.sweep.space.step_ids().map(|step| self.scheduler.counts(step));
        counts.map(|counts| u64::from(counts.pending) + u64::from(counts.running) + u64::from(counts.skipped)).sum()
    }

    /// How long the tasks that are left would take, from what is known before any of them runs.
    pub fn forecast(&mut self) -> Option<Span> {
        self.scheduler.fit_now();
        self.scheduler.forecast(0.0, &mut self.tasks)
    }
}

/// The steps as a scheduler is told of them, each with its past.
pub fn step_plans(tasks: &mut Tasks) -> Result<Vec<StepPlan>> {
    let mut experience = Experience::open(tasks);
    plans(tasks, &mut experience)
}

fn plans(tasks: &mut Tasks, experience: &mut Experience) -> Result<Vec<StepPlan>> {
    let space = tasks.sweep.space.clone();
    let mut steps = Vec::new();
    for (id, step) in space.step_ids().zip(space.steps()) {
        let columns = feature_names(step);
        steps.push(StepPlan {
            tasks: step.tasks,
            pure: step.pure,
            retries: step.retries,
            restricted: step.restricted,
            widths: step.widths.clone(),
            saving: step.checkpoint.map(|Checkpointing { grace, every, .. }| Saving { grace, every }),
            past: experience.recall(id, &columns, tasks)?,
            columns,
        });
    }
    Ok(steps)
}

fn feature_names(step: &Step) -> Vec<String> {
    step.columns.iter().cloned().chain(step.has_inputs.then(|| INPUT_BYTES.into())).collect()
}

fn attributes(pool: &Pool) -> Vec<(String, String)> {
    let known = [
        ("name", pool.name.clone()),
        ("host", pool.host.clone()),
        ("cores", pool.capacity.cores.to_string()),
        ("gpus", pool.capacity.gpus.to_string()),
        ("memory", pool.capacity.memory.to_string()),
    ];
    known.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(pool.attributes.iter().cloned()).collect()
}

impl Tasks {
    pub fn new(sweep: Sweep, pools: Vec<Pool>) -> Tasks {
        let (queues, guesses) = Default::default();
        Tasks { sweep, attributes: pools.iter().map(attributes).collect(), pools, queues, guesses }
    }

    pub fn resource_names(&self) -> Vec<String> {
        self.pools.iter().map(|pool| pool.name.clone()).collect()
    }

    /// After `pools` has grown.
    pub(super) fn describe_newcomers(&mut self) {
        self.attributes.extend(self.pools[self.attributes.len()..].iter().map(attributes));
    }

    /// A host has said what it has.
    pub(super) fn resize(&mut self, resource: ResourceId, capacity: Share) {
        let pool = &mut self.pools[resource.index()];
        pool.capacity = capacity;
        self.attributes[resource.index()] = attributes(pool);
    }

    pub(super) fn inputs(&mut self, task: Task) -> Result<Inputs> {
        self.sweep.recipes.inputs(task, &self.sweep.space.bind(task))
    }

    pub(super) fn input_bytes(&mut self, task: Task) -> Option<u64> {
        let Sweep { space, recipes, .. } = &mut self.sweep;
        space.steps()[task.step.index()].has_inputs.then_some(())?;
        recipes.tracker.input_bytes(&space.bind(task).inputs().ok()?)
    }
}

impl Workload for Tasks {
    fn features(&mut self, task: Task) -> Vec<Feature> {
        let bound = self.sweep.space.bind(task);
        let feature =
            |value: &Option<_>| value.as_ref().map_or(Feature::Absent, |value| Feature::of(AsRef::as_ref(value)));
        let mut features: Vec<_> = bound.values().iter().map(feature).collect();
        drop(bound);
        if self.sweep.space.steps()[task.step.index()].has_inputs {
            features.push(self.input_bytes(task).map_or(Feature::Absent, |bytes| Feature::Number(bytes as f64)));
        }
        features
    }

    fn files(&mut self, task: Task) -> Vec<([u8; 16], u64)> {
        // Slurm's nodes see our files, so their tasks need not be hashed before they are launched.
        if self.pools.iter().all(|pool| pool.reach.is_none() || pool.node.is_some()) {
            return Vec::new();
        }
        self.contents(task)
    }

    fn head_start(&mut self, task: Task) -> Option<HeadStart> {
        let Checkpoint { work, progress, bytes, .. } = self.sweep.checkpoint(task)?;
        Some(HeadStart { seconds: work.usage.seconds, progress, bytes })
    }

    fn wait(&mut self, resource: ResourceId, allocation: Allocation) -> Wait {
        self.queue_wait(resource, None, allocation)
    }

    // An error in these two comes up again when the task is launched, and fails it there with the reason.

    fn demand(&mut self, task: Task) -> Demand {
        let least = Demand { cores: 1, gpus: 0, memory: None, timeout: None, estimate: None };
        self.sweep.space.bind(task).demand().unwrap_or(least)
    }

    fn memory_on(&mut self, task: Task, cores: u32) -> Option<u64> {
        self.sweep.space.bind(task).demand_at(cores).ok()?.memory
    }

    fn allows(&mut self, task: Task, resource: ResourceId) -> bool {
        self.meets_requirements(task, resource).unwrap_or(true)
    }
}

impl Tasks {
    pub(super) fn meets_requirements(&self, task: Task, resource: ResourceId) -> Result<bool> {
        Ok(self.sweep.space.bind(task).fits(&self.attributes[resource.index()])?)
    }
}
