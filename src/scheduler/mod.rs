//! Every decision: what runs, where, when, and whether twice.
//!
//! A pure state machine. Events and the time go in; orders and one next wake-up come out. Placement follows Schopf's
//! three phases: `discover` finds the ready tasks and the resources that may run them, `select` pairs them by predicted
//! completion, and `execute` sees each attempt through, while `speculate` monitors it and `failures` judges its end.

mod agenda;
mod contest;
mod control;
mod deadline;
mod discover;
mod ending;
mod execute;
mod failures;
mod fitting;
mod forecast;
pub(crate) mod graph;
mod health;
mod hunch;
mod journey;
mod learner;
mod learning;
mod locality;
mod messages;
mod migrate;
mod monitor;
mod need;
mod notice;
mod odds;
mod pilots;
mod presence;
mod saves;
mod select;
mod setup;
mod speculate;
mod state;
mod supply;
mod tempo;
mod trials;
mod views;
mod walltime;
mod widths;
mod window;

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use self::agenda::Agenda;
use self::deadline::Deadline;
use self::ending::Opening;
use self::fitting::Tuition;
pub use self::fitting::{FitJob, Fitted};
use self::graph::{Graph, State};
pub use self::messages::*;
pub use self::notice::*;
use self::pilots::Rounds;
pub use self::setup::*;
use self::state::*;
pub use self::views::*;
use self::window::Window;
use crate::facts::*;
use crate::spec::{Policy, TaskOrder};

pub struct Scheduler {
    policy: Policy,
    now: f64,
    orders: Vec<Order>,
    graph: Graph,
    steps: Vec<Step>,
    resources: Vec<Resource>,
    /// The resources' distinct amounts of memory, ascending.
    memories: Vec<u64>,
    cores: usize,
    any_remote: bool,
    jobs: FxHashMap<Task, Job>,
    attempts: FxHashMap<AttemptId, Attempt>,
    next_attempt: AttemptId,
    window: Window,
    admitted: u64,
    /// The tasks in the window, by their largest file.
    waiting_for: BTreeMap<Content, BTreeSet<Task>>,
    /// Ready tasks that fit no resource unless one that has not answered is larger than was guessed.
    oversized: Vec<Task>,
    resized: bool,

    /// The resources with a free core: those to be offered work, and those that have declined all that there was.
    open: BTreeSet<Seat>,
    idle: BTreeSet<Seat>,
    /// Something has changed that may interest the idle ones.
    stirred: bool,
    /// Full resources that may hold more tasks ahead, and those that hold some.
    hungry: BTreeSet<ResourceId>,
    holding: BTreeSet<ResourceId>,
    claims: BTreeMap<Task, ResourceId>,
    alarms: Agenda<ResourceId>,

    reviews: Agenda<Task>,
    dues: Agenda<Task>,
    /// Sums over the running tasks of `rate` and of `rate * due`, which give their load at any time.
    running_rate: f64,
    running_moment: f64,
    urgent: Agenda<Task>,
    hopeful: Agenda<Task>,
    /// Running tasks that have not been looked at, because no slot was idle.
    unwatched: BTreeSet<Task>,
    /// Tasks with a replica that took an idle slot, and must give it back if work arrives.
    hedged: BTreeSet<Task>,
    /// Core seconds: of all attempts that have ended, and charged to `policy.waste`.
    spent: f64,
    wasted: f64,
    saved_seconds: f64,

    /// Of the running tasks that can save: when to look at each, and what those that should move would gain.
    visits: Agenda<Task>,
    restless: Agenda<Task>,
    /// Tasks whose attempts have ended after a save.
    saved: Vec<Task>,
    rounds: Rounds,
    deadline: Option<Deadline>,
    has_newcomer: bool,
    has_told_of_wait: bool,
    has_told_of_drain: bool,

    tuition: Tuition,
    opening: Opening,
    prepared: bool,
    /// By the user.
    halted: bool,
    /// Nothing more will start.
    closed: bool,
}

impl Scheduler {
    pub fn new(setup: Setup) -> Scheduler {
        let Setup { steps, links, resources, policy, keep_going, first_attempt, seed } = setup;
        let spread = (policy.order == TaskOrder::Learned).then_some(seed);
        let graph = Graph::new(steps.iter().map(|step| step.tasks), links, spread);
        let mut scheduler = Scheduler {
            now: 0.0,
            orders: Vec::new(),
            graph,
            steps: steps.into_iter().map(|plan| Step::new(plan, resources.len(), policy.descriptions)).collect(),
            memories: Vec::new(),
            cores: 0,
            any_remote: false,
            resources: Vec::new(),
            jobs: FxHashMap::default(),
            attempts: FxHashMap::default(),
            next_attempt: first_attempt,
            window: Window::default(),
            admitted: 0,
            waiting_for: BTreeMap::new(),
            oversized: Vec::new(),
            resized: false,
            open: BTreeSet::new(),
            idle: BTreeSet::new(),
            stirred: false,
            hungry: BTreeSet::new(),
            holding: BTreeSet::new(),
            claims: BTreeMap::new(),
            alarms: Agenda::default(),
            reviews: Agenda::default(),
            dues: Agenda::default(),
            running_rate: 0.0,
            running_moment: 0.0,
            urgent: Agenda::default(),
            hopeful: Agenda::default(),
            unwatched: BTreeSet::new(),
            hedged: BTreeSet::new(),
            spent: 0.0,
            wasted: 0.0,
            saved_seconds: 0.0,
            visits: Agenda::default(),
            restless: Agenda::default(),
            saved: Vec::new(),
            rounds: Rounds::default(),
            deadline: None,
            has_newcomer: false,
            has_told_of_wait: false,
            has_told_of_drain: false,
            tuition: Tuition::default(),
            opening: Opening::new(keep_going),
            prepared: false,
            halted: false,
            closed: false,
            policy,
        };
        resources.into_iter().for_each(|plan| _ = scheduler.add_resource(plan));
        scheduler
    }

    /// For a task that an earlier run finished. Only before the first poll or forecast.
    pub fn mark_done(&mut self, task: Task) {
        if self.graph.state(task) != State::Done {
            self.graph.complete(task, false);
            self.opening.pass();
        }
    }

    /// Leaves a task out of this run, unless it is done. Only before the first poll or forecast.
    pub fn exclude(&mut self, task: Task) {
        if self.graph.state(task) == State::Resting {
            self.graph.set(task, State::Excluded);
        }
    }

    /// `now` counts seconds from any moment before the first call. The orders come with the next poll.
    pub fn handle(&mut self, now: f64, event: Event) {
        self.now = self.now.max(now);
        self.rounds.has_news |= !matches!(event, Event::Sampled { .. } | Event::Load(..) | Event::Traffic { .. });
        match event {
            Event::ResourceUp(resource) => self.resource_up(resource),
            Event::ResourceDown(resource) => self.resource_down(resource),
            Event::Resized(resource, capacity) => self.resize(resource, capacity),
            Event::Mirrored(resource) => _ = self.resources[resource.index()].cache.get_or_insert_default(),
            Event::Silent(resource) => self.resource_silent(resource),
            Event::Load(resource, cores) => self.note_load(resource, cores),
            Event::Traffic { resource, bytes_per_second, held, evicted } => {
                self.note_traffic(resource, bytes_per_second, held, evicted)
            }
            Event::Identified(hashes) => self.identify(&hashes),
            Event::Started { attempt, at } => self.started(attempt, at),
            Event::Sampled { attempt, sample } => self.sampled(attempt, sample),
            Event::Ended { attempt, exit, usage, trace, cause } => self.ended(attempt, exit, usage, trace, cause),
            Event::Returned(attempt) => self.returned(attempt),
            Event::Published(task) => self.published(task),
            Event::Impure(step) => self.impure(step),
            Event::Fitted(fitted, cpu_seconds) => self.fitted(fitted, cpu_seconds),
            Event::Closing(resource, at) => self.note_closing(resource, at),
            Event::Queued(resource, allocation, wait) => self.pilot_queued(resource, allocation, wait),
            Event::Barred(resource) => self.bar(resource),
            Event::Drain(resource) => self.drain(resource),
            Event::Restore(resource) => self.restore(resource),
            Event::Policy(policy) => self.set_policy(policy),
            Event::Deadline(at) => self.set_deadline(at),
            Event::Halt => {
                self.halted = true;
                self.close();
            }
        }
    }

    /// Decides, once for each batch of events. Returns the time by which it must be called again.
    pub fn poll(&mut self, now: f64, workload: &mut impl Workload, orders: &mut Vec<Order>) -> Option<f64> {
        self.now = self.now.max(now);
        self.prepare();
        self.welcome_newcomers(workload);
        self.continue_saved(workload);
        let mut timers = [None; 6];
        if !self.closed && !self.is_recalling_past() {
            timers[0] = self.mind_deadline(workload);
        }
        let unfinished = !self.closed && !self.is_recalling_past() && self.decide(workload);
        if !unfinished && (self.closed || !self.is_recalling_past()) {
            timers[1] = self.provision(workload);
        }
        if !self.closed {
            timers[2..].copy_from_slice(&[
                self.reviews.next(),
                self.alarms.next(),
                self.visits.next(),
                self.request_fit(),
            ]);
        }
        let wake = if unfinished { Some(self.now) } else { timers.into_iter().flatten().reduce(f64::min) };
        orders.append(&mut self.orders);
        wake
    }

    /// Nothing more will start, and nothing runs but what is being stopped on silent hosts.
    pub fn is_finished(&self) -> bool {
        let settled = |step| {
            let counts = self.graph.counts(step);
            counts.running == 0 && (self.closed || counts.pending == 0)
        };
        let published = || self.jobs.values().all(|job| job.phase != Phase::Won);
        self.orders.is_empty()
            && if self.step_ids().all(settled) {
                self.is_quiet()
            } else {
                self.halted && self.is_quiet() && published()
            }
    }

    pub fn counts(&self, step: StepId) -> Counts {
        self.graph.counts(step)
    }

    /// Returns whether there is more to decide at once.
    fn decide(&mut self, workload: &mut impl Workload) -> bool {
        self.review_due(workload);
        self.visit_due();
        self.discover(workload);
        self.select();
        if self.window.is_empty() {
            self.settle_all();
        }
        if self.wants_more_tasks() || self.stirred {
            return true;
        }
        self.use_idle_slots() || self.break_deadlock()
    }

    fn prepare(&mut self) {
        if !std::mem::replace(&mut self.prepared, true) {
            self.graph.doom_excluded();
            self.measure_paths();
        }
    }

    fn step_ids(&self) -> impl DoubleEndedIterator<Item = StepId> + use<> {
        (0..self.steps.len() as u16).map(StepId)
    }

    fn resource_ids(&self) -> impl Iterator<Item = ResourceId> + use<> {
        (0..self.resources.len() as u32).map(ResourceId)
    }

    fn standing(&self, step: StepId, resource: ResourceId) -> &Standing {
        &self.steps[step.index()].standings[resource.index()]
    }

    fn standing_mut(&mut self, step: StepId, resource: ResourceId) -> &mut Standing {
        &mut self.steps[step.index()].standings[resource.index()]
    }

    fn job(&mut self, task: Task) -> &mut Job {
        self.jobs.get_mut(&task).expect("a task stays in hand while anything refers to it")
    }
}
