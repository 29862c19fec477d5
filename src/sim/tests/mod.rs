//! The scheduler's behaviour, shown in virtual time. Every run is also checked by the ledger.

mod failures;
mod invariants;
mod long_jobs;
mod pilots;
mod placement;
mod remote;
mod speculation;

use super::*;
use crate::behaviour::Feature;
use crate::facts::*;
use crate::scheduler::{Failure, Notice, PilotPlan, Recollection, Saving, StepPlan, Workload};

#[derive(Clone)]
struct Point {
    seconds: f64,
    /// Its one parameter.
    size: f64,
    demand: Demand,
    peak_memory: u64,
    bad: bool,
    hangs_once: bool,
    leaks: bool,
    only_on: Option<u32>,
    /// Which file of 20 MB it reads.
    file: Option<u8>,
}

/// A point whose parameter gives its run time away.
fn point(seconds: f64) -> Point {
    let demand = Demand { cores: 1, gpus: 0, memory: None, timeout: None, estimate: None };
    Point {
        seconds,
        size: seconds,
        demand,
        peak_memory: 0,
        bad: false,
        hangs_once: false,
        leaks: false,
        only_on: None,
        file: None,
    }
}

/// By step and task, and whether more cores make them faster.
struct Points(Vec<Vec<Point>>, bool);

impl Points {
    fn at(&self, task: Task) -> &Point {
        &self.0[task.step.index()][task.index as usize]
    }
}

impl Workload for Points {
    fn features(&mut self, task: Task) -> Vec<Feature> {
        vec![Feature::Number(self.at(task).size)]
    }

    fn demand(&mut self, task: Task) -> Demand {
        self.at(task).demand
    }

    fn files(&mut self, task: Task) -> Vec<([u8; 16], u64)> {
        self.at(task).file.iter().map(|&file| ([file; 16], 20_000_000)).collect()
    }

    fn allows(&mut self, task: Task, resource: ResourceId) -> bool {
        self.at(task).only_on.is_none_or(|only| only == resource.0)
    }
}

impl Sweep for Points {
    fn seconds(&mut self, task: Task) -> f64 {
        self.at(task).seconds
    }

    fn peak_memory(&mut self, task: Task) -> u64 {
        self.at(task).peak_memory
    }

    /// A fifth of every task is serial, and more than four cores only get in each other's way.
    fn scale(&self, cores: u32) -> f64 {
        if self.1 { 0.2 + 0.8 / f64::from(cores.min(4)) } else { 1.0 }
    }

    fn leaks(&mut self, task: Task) -> bool {
        self.at(task).leaks
    }

    fn hangs(&mut self, task: Task) -> bool {
        std::mem::take(&mut self.0[task.step.index()][task.index as usize].hangs_once)
    }

    fn is_bad(&mut self, task: Task) -> bool {
        self.at(task).bad
    }
}

struct Trial {
    scenario: Scenario,
    points: Points,
}

struct Launched {
    at: f64,
    task: Task,
    resource: ResourceId,
    cores: u32,
    choice: Choice,
}

struct Story {
    summary: Summary,
    launches: Vec<Launched>,
    failures: Vec<Failure>,
    remarks: Vec<Remark>,
    blamed: usize,
    requests: Vec<(f64, ResourceId, Allocation)>,
    releases: Vec<(f64, ResourceId)>,
    scheduler: Scheduler,
}

impl Trial {
    fn new(points: impl IntoIterator<Item = Point>, cores: &[u32]) -> Trial {
        Trial::of_steps(vec![points.into_iter().collect()], cores)
    }

    fn of_steps(points: Vec<Vec<Point>>, cores: &[u32]) -> Trial {
        let stage = |points: &Vec<Point>| StepPlan {
            restricted: points.iter().any(|point| point.only_on.is_some()),
            ..new_step(points.len() as u32, vec!["size".into()])
        };
        let hosts = cores.iter().copied().map(Host::with_cores).collect();
        let mut scenario = Scenario::new(points.iter().map(stage).collect(), hosts, 1);
        scenario.wire.latency = 0.0005;
        Trial { scenario, points: Points(points, false) }
    }

    /// As if an earlier run had finished every point, on the resources in turn.
    fn remembering(mut self) -> Trial {
        let resources = (0..self.scenario.hosts.len() as u32).cycle();
        let won = |(point, resource): (&Point, u32)| recollection(point, resource, Outcome::Won);
        self.scenario.steps[0].past = self.points.0[0].iter().zip(resources).map(won).collect();
        self
    }

    /// Its step is not pure, saves in 2 s when asked, and prints its progress.
    fn saving(mut self, every: Option<f64>) -> Trial {
        (self.scenario.steps[0].pure, self.scenario.steps[0].saving) = (false, Some(Saving { grace: 10.0, every }));
        (self.scenario.signs, self.scenario.save_seconds) = (Visible::Progress, 2.0);
        self
    }

    /// Adds a queue of so many places, whose wait is known.
    fn queue(mut self, places: usize, cores: u32, longest: f64, wait: f64) -> Trial {
        let plan = PilotPlan { queue: ResourceId(self.scenario.hosts.len() as u32), longest };
        let batch = Some(Batch { plan, wait, predicted: Wait { median: wait, bound: wait } });
        self.scenario.hosts.extend(vec![Host { batch, ..Host::with_cores(cores) }; places]);
        self
    }

    fn run(&mut self) -> Story {
        let (mut launches, mut failures, mut remarks, mut blamed) = (Vec::new(), Vec::new(), Vec::new(), 0);
        let (mut scheduler, mut requests, mut releases) = (self.scenario.scheduler(), Vec::new(), Vec::new());
        let summary = self.scenario.play(&mut scheduler, &mut self.points, |at, order| match *order {
            Order::Launch { task, resource, grounds, share, .. } => {
                launches.push(Launched { at, task, resource, cores: share.cores, choice: grounds.choice })
            }
            Order::Fail(_, ref failure) => failures.push(failure.clone()),
            Order::Note(_, remark) => remarks.push(remark),
            Order::Blame { .. } => blamed += 1,
            Order::Acquire(id, allocation) => requests.push((at, id, allocation)),
            Order::Release(id) => releases.push((at, id)),
            _ => {}
        });
        assert_eq!(summary.violations, [""; 0], "seed {}", self.scenario.seed);
        assert!(summary.seconds.is_some(), "seed {} never ends: {summary:?}", self.scenario.seed);
        Story { summary, launches, failures, remarks, blamed, requests, releases, scheduler }
    }
}

impl Story {
    fn seconds(&self) -> f64 {
        self.summary.seconds.unwrap()
    }

    fn told(&self, wanted: impl Fn(&Notice) -> bool) -> bool {
        self.summary.notices.iter().any(wanted)
    }
}

fn recollection(point: &Point, resource: u32, outcome: Outcome) -> Recollection {
    Recollection {
        features: vec![Feature::Number(point.size)],
        resource: Some(ResourceId(resource)),
        outcome,
        usage: Usage { seconds: point.seconds, peak_memory: point.peak_memory, ..Usage::default() },
        trace: Trace::default(),
        cores: 1,
        this_sweep: true,
    }
}
