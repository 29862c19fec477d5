//! The published rules that the scheduler is compared with. Each takes tasks in their listed order.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::scenario::Scenario;
use super::world::World;
use super::{Driver, Sweep};
use crate::facts::*;
use crate::scheduler::graph::{Graph, State};
use crate::scheduler::{Event, Failure, Order};

/// How a free slot is used once no task is waiting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// Not at all: GNU parallel, job arrays, HyperQueue.
    Queue,
    /// Workqueue with replication: for a second copy of anything.
    Wqr,
    /// Once `quantile` of the tasks are done, for what has run `multiplier` times as long as their median.
    Spark { quantile: f64, multiplier: f64 },
    /// For the slow task with most time left, which it is told exactly, on any but the least productive resource.
    Late,
}

/// LATE's cap on replicas, as a share of all slots.
const LATE_CAP: f64 = 0.2;
/// Medians are taken over about this many runs.
const MEDIAN_OF: usize = 1024;

struct Copy {
    task: Task,
    resource: ResourceId,
    share: Share,
    start: f64,
}

pub struct Rival<'a> {
    rule: Rule,
    scenario: &'a Scenario,
    graph: Graph,
    waiting: VecDeque<Task>,
    free: Vec<Share>,
    /// The resources with a free core, the emptiest first.
    open: BTreeSet<(std::cmp::Reverse<u32>, ResourceId)>,
    copies: BTreeMap<AttemptId, Copy>,
    /// The attempts of each task that has no result yet.
    racing: BTreeMap<Task, Vec<AttemptId>>,
    failures: BTreeMap<Task, u32>,
    durations: Vec<f64>,
    wins: Vec<u32>,
    next_attempt: AttemptId,
    next_look: f64,
    orders: Vec<Order>,
}

impl Rival<'_> {
    pub fn new(rule: Rule, scenario: &Scenario) -> Rival<'_> {
        Rival {
            rule,
            scenario,
            graph: Graph::new(scenario.steps.iter().map(|step| step.tasks), scenario.links.clone(), None),
            waiting: VecDeque::new(),
            free: vec![Share::default(); scenario.hosts.len()],
            open: BTreeSet::new(),
            copies: BTreeMap::new(),
            racing: BTreeMap::new(),
            failures: BTreeMap::new(),
            durations: Vec::new(),
            wins: vec![0; scenario.hosts.len()],
            next_attempt: AttemptId(0),
            next_look: 0.0,
            orders: Vec::new(),
        }
    }

    fn set_free(&mut self, id: ResourceId, free: Share) {
        let old = std::mem::replace(&mut self.free[id.index()], free);
        self.open.remove(&(std::cmp::Reverse(old.cores), id));
        self.open.extend((free.cores > 0).then_some((std::cmp::Reverse(free.cores), id)));
    }

    fn ended(&mut self, attempt: AttemptId, exit: &Exit, seconds: f64) {
        let Some(Copy { task, resource, share, .. }) = self.copies.remove(&attempt) else { return };
        self.set_free(resource, self.free[resource.index()].plus(share));
        let Some(mut others) = self.racing.remove(&task) else {
            return self.orders.push(Order::Conclude { attempt, outcome: Outcome::Lost });
        };
        others.retain(|&other| other != attempt);
        let outcome = if exit.is_success() { Outcome::Won } else { Outcome::Failed(Fault::Command) };
        self.orders.push(Order::Conclude { attempt, outcome });
        if exit.is_success() {
            self.durations.push(seconds);
            self.wins[resource.index()] += 1;
            self.orders.extend(others.into_iter().map(Order::Stop));
        } else if !others.is_empty() {
            self.racing.insert(task, others);
            self.failures.entry(task).or_default();
        } else {
            let failures = self.failures.entry(task).or_default();
            *failures += u32::from(*exit != Exit::LinkLost);
            match self.scenario.steps[task.step.index()].retries {
                Retries::UpTo(retries) if *failures <= retries => self.waiting.push_back(task),
                _ => self.fail(task, Failure::Attempt(attempt)),
            }
        }
    }

    fn fail(&mut self, task: Task, failure: Failure) {
        self.graph.set(task, State::Failed);
        self.graph.doom(task);
        self.orders.push(Order::Fail(task, failure));
    }

    /// Starts a task on the emptiest resource that has room for it and is not `barred`.
    fn place(&mut self, now: f64, task: Task, sweep: &mut impl Sweep, barred: [Option<ResourceId>; 2]) -> bool {
        let (share, restricted) = (share_of(task, sweep), self.scenario.steps[task.step.index()].restricted);
        let mut open = self.open.iter().map(|&(_, id)| id).filter(|&id| !barred.contains(&Some(id)));
        let Some(resource) =
            open.find(|&id| self.free[id.index()].holds(share) && (!restricted || sweep.allows(task, id)))
        else {
            return false;
        };
        let attempt = self.next_attempt;
        self.next_attempt.0 += 1;
        self.set_free(resource, self.free[resource.index()].minus(share));
        self.copies.insert(attempt, Copy { task, resource, share, start: now });
        let racing = self.racing.entry(task).or_default();
        racing.push(attempt);
        let kind = if racing.len() > 1 { Kind::Replica } else { Kind::First };
        let grounds = Grounds { choice: Choice::Listed, predicted: None };
        self.orders.push(Order::Launch { attempt, task, resource, kind, share, grounds });
        true
    }

    /// The attempts that the rule would copy, best first.
    fn stragglers(&self, world: &World) -> Vec<AttemptId> {
        let alone = self.racing.iter().filter(|(task, copies)| {
            copies.len() == 1 && self.scenario.steps[task.step.index()].pure && !self.failures.contains_key(task)
        });
        let mut alone: Vec<AttemptId> = alone.map(|(_, copies)| copies[0]).collect();
        alone.sort_unstable();
        match self.rule {
            Rule::Queue => alone.clear(),
            Rule::Wqr => {}
            Rule::Spark { quantile, multiplier } => {
                let tasks: f64 = self.scenario.steps.iter().map(|step| f64::from(step.tasks)).sum();
                let ripe = self.durations.len() as f64 >= quantile * tasks;
                let limit = if ripe { multiplier * median(&self.durations) } else { f64::INFINITY };
                alone.retain(|attempt| world.now - self.copies[attempt].start > limit);
            }
            Rule::Late => {
                let foreseen = |attempt: &AttemptId| world.foresee(*attempt).unwrap_or_default();
                let running = self.copies.keys().map(|attempt| foreseen(attempt).1);
                let usual = median(&self.durations.iter().copied().chain(running).collect::<Vec<_>>());
                alone.retain(|attempt| foreseen(attempt).1 > usual);
                alone.sort_by(|a, b| foreseen(b).0.total_cmp(&foreseen(a).0));
                let slots: f64 = self.scenario.hosts.iter().map(|host| f64::from(host.capacity.cores)).sum();
                let replicas = self.racing.values().filter(|copies| copies.len() > 1).count();
                alone.truncate(((LATE_CAP * slots).ceil() as usize).saturating_sub(replicas));
            }
        }
        alone
    }

    fn steps(&self) -> impl Iterator<Item = StepId> + use<> {
        (0..self.scenario.steps.len() as u16).map(StepId)
    }
}

impl Driver for Rival<'_> {
    fn handle(&mut self, _now: f64, event: Event) {
        match event {
            Event::ResourceUp(id) => {
                let there = self.copies.values().filter(|copy| copy.resource == id);
                self.set_free(
                    id,
                    there.fold(self.scenario.hosts[id.index()].capacity, |free, copy| free.minus(copy.share)),
                );
            }
            Event::ResourceDown(id) => {
                let there = self.copies.iter().filter(|(_, copy)| copy.resource == id).map(|(&attempt, _)| attempt);
                for attempt in there.collect::<Vec<_>>() {
                    self.ended(attempt, &Exit::LinkLost, 0.0);
                }
                self.set_free(id, Share::default());
            }
            Event::Ended { attempt, exit, usage, .. } => self.ended(attempt, &exit, usage.seconds),
            Event::Returned(attempt) => self.ended(attempt, &Exit::LinkLost, 0.0),
            Event::Published(task) => self.graph.complete(task, true),
            _ => {}
        }
    }

    fn poll(&mut self, world: &World, sweep: &mut impl Sweep, orders: &mut Vec<Order>) -> Option<f64> {
        while !self.open.is_empty() {
            let fresh = |graph: &mut Graph, step| graph.next_ready(step, &mut { u32::MAX });
            let next = self.waiting.pop_front().or_else(|| self.steps().find_map(|step| fresh(&mut self.graph, step)));
            let Some(task) = next else { break };
            if self.place(world.now, task, sweep, [None; 2]) {
                continue;
            }
            let (share, restricted) = (share_of(task, sweep), self.scenario.steps[task.step.index()].restricted);
            let mut hosts = (0..).map(ResourceId).zip(&self.scenario.hosts);
            if hosts.any(|(id, host)| host.capacity.holds(share) && (!restricted || sweep.allows(task, id))) {
                self.waiting.push_front(task);
                break;
            }
            self.fail(task, Failure::Unwanted);
        }
        let idle =
            self.rule != Rule::Queue && self.waiting.is_empty() && !self.open.is_empty() && !self.copies.is_empty();
        // Large sweeps are looked over only at intervals, as the real systems do.
        if idle && (self.copies.len() <= 64 || world.now >= self.next_look) {
            let laggard = (0..).map(ResourceId).zip(&self.wins).min_by_key(|(_, wins)| **wins).map(|(id, _)| id);
            for attempt in self.stragglers(world) {
                let Copy { task, resource, .. } = self.copies[&attempt];
                self.place(world.now, task, sweep, [Some(resource), laggard.filter(|_| self.rule == Rule::Late)]);
            }
            let youngest = self.copies.last_key_value().map_or(0.0, |(_, copy)| world.now - copy.start);
            self.next_look = world.now + (median(&self.durations).max(youngest) / 20.0).max(0.001);
        }
        orders.append(&mut self.orders);
        idle.then_some(self.next_look)
    }

    fn is_finished(&self) -> bool {
        self.copies.is_empty() && self.steps().all(|step| self.graph.counts(step).pending == 0)
    }
}

fn share_of(task: Task, sweep: &mut impl Sweep) -> Share {
    let demand = sweep.demand(task);
    Share { cores: demand.cores, gpus: demand.gpus, memory: demand.memory.unwrap_or(0) }
}

fn median(values: &[f64]) -> f64 {
    let mut sample: Vec<f64> = values.iter().copied().step_by(values.len() / MEDIAN_OF + 1).collect();
    sample.sort_by(f64::total_cmp);
    sample.get(sample.len() / 2).copied().unwrap_or(0.0)
}
