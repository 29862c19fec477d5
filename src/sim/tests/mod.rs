//! The scheduler's behaviour, shown in virtual time. Every run is also checked by the ledger.

mod failures;
mod invariants;
mod placement;
mod remote;
mod speculation;

use super::*;
use crate::behaviour::Feature;
use crate::facts::*;
use crate::scheduler::{Failure, Notice, Recollection, StepPlan, Workload};

#[derive(Clone)]
struct Point {
    seconds: f64,
    /// Its one parameter.
    size: f64,
    demand: Demand,
    peak_memory: u64,
    bad: bool,
    hangs_once: bool,
    only_on: Option<u32>,
    /// Which file of 20 MB it reads.
    file: Option<u8>,
}

/// A point whose parameter gives its run time away.
fn point(seconds: f64) -> Point {
    let demand = Demand { cores: 1, gpus: 0, memory: None, timeout: None, estimate: None };
    Point { seconds, size: seconds, demand, peak_memory: 0, bad: false, hangs_once: false, only_on: None, file: None }
}

/// By step and task.
struct Points(Vec<Vec<Point>>);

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
    choice: Choice,
}

struct Story {
    summary: Summary,
    launches: Vec<Launched>,
    failures: Vec<Failure>,
    remarks: Vec<Remark>,
    blamed: usize,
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
        Trial { scenario, points: Points(points) }
    }

    /// As if an earlier run had finished every point, on the resources in turn.
    fn remembering(mut self) -> Trial {
        let resources = (0..self.scenario.hosts.len() as u32).cycle();
        let won = |(point, resource): (&Point, u32)| recollection(point, resource, Outcome::Won);
        self.scenario.steps[0].past = self.points.0[0].iter().zip(resources).map(won).collect();
        self
    }

    fn run(&mut self) -> Story {
        let (mut launches, mut failures, mut remarks, mut blamed) = (Vec::new(), Vec::new(), Vec::new(), 0);
        let mut scheduler = self.scenario.scheduler();
        let summary = self.scenario.play(&mut scheduler, &mut self.points, |at, order| match *order {
            Order::Launch { task, resource, grounds, .. } => {
                launches.push(Launched { at, task, resource, choice: grounds.choice })
            }
            Order::Fail(_, ref failure) => failures.push(failure.clone()),
            Order::Note(_, remark) => remarks.push(remark),
            Order::Blame { .. } => blamed += 1,
            _ => {}
        });
        assert_eq!(summary.violations, [""; 0], "seed {}", self.scenario.seed);
        assert!(summary.seconds.is_some(), "seed {} never ends: {summary:?}", self.scenario.seed);
        Story { summary, launches, failures, remarks, blamed, scheduler }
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
