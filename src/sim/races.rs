//! The standard races: sweeps with known run times, on resources of which some misbehave.

use super::scenario::normal;
use super::{Host, Scenario, Sweep, Wire, new_step};
use crate::behaviour::Feature;
use crate::facts::*;
use crate::scheduler::{StepPlan, Workload};

/// A sweep of one step that is given point by point.
#[derive(Clone)]
pub struct Measured {
    pub columns: Vec<String>,
    pub points: Vec<(Vec<Feature>, f64)>,
}

impl Measured {
    /// An even random choice of its points, in their order.
    pub fn sample(&self, count: usize, seed: u64) -> Measured {
        let mut chosen = fastrand::Rng::with_seed(seed).choose_multiple(0..self.points.len(), count);
        chosen.sort_unstable();
        Measured {
            columns: self.columns.clone(),
            points: chosen.into_iter().map(|row| self.points[row].clone()).collect(),
        }
    }
}

/// The points of a race, and the factor on all their times.
pub struct Course {
    points: Points,
    scale: f64,
}

enum Points {
    Measured(Measured),
    /// Made up on demand, so that millions take no memory.
    Study {
        tasks: u32,
        seed: u64,
        costs: [f64; 4],
        power: f64,
    },
}

const SIZES: [f64; 6] = [64.0, 96.0, 128.0, 192.0, 256.0, 384.0];
const SOLVERS: [&str; 4] = ["jacobi", "cg", "multigrid", "lu"];
const DIGITS: [f64; 2] = [4.0, 8.0];

impl Course {
    pub fn measured(measured: Measured) -> Course {
        Course { points: Points::Measured(measured), scale: 1.0 }
    }

    /// A solver study, listed from small to large as people list them: its times span a factor of about 400.
    pub fn study(tasks: u32, seed: u64) -> Course {
        let (mut random, mut costs) = (fastrand::Rng::with_seed(seed), [0.4, 1.0, 1.6, 2.5]);
        random.shuffle(&mut costs);
        Course { points: Points::Study { tasks, seed, costs, power: 1.7 + 0.6 * random.f64() }, scale: 1.0 }
    }

    fn stage(&self) -> StepPlan {
        match &self.points {
            Points::Measured(measured) => new_step(measured.points.len() as u32, measured.columns.clone()),
            Points::Study { tasks, .. } => new_step(*tasks, ["n", "solver", "digits", "seed"].map(String::from).into()),
        }
    }
}

/// The size, solver, precision and repetition of a study's task.
fn study_point(tasks: u32, index: u32) -> (f64, usize, f64, u32) {
    let cells = (SIZES.len() * SOLVERS.len() * DIGITS.len()) as u64;
    let cell = (u64::from(index) * cells / u64::from(tasks)) as usize;
    let repetition = index % tasks.div_ceil(cells as u32);
    (
        SIZES[cell / DIGITS.len() / SOLVERS.len()],
        cell / DIGITS.len() % SOLVERS.len(),
        DIGITS[cell % DIGITS.len()],
        repetition,
    )
}

impl Workload for Course {
    fn features(&mut self, task: Task) -> Vec<Feature> {
        match &self.points {
            Points::Measured(measured) => measured.points[task.index as usize].0.clone(),
            Points::Study { tasks, .. } => {
                let (size, solver, digits, repetition) = study_point(*tasks, task.index);
                let solver = Feature::Text(SOLVERS[solver].into());
                vec![Feature::Number(size), solver, Feature::Number(digits), Feature::Number(repetition.into())]
            }
        }
    }

    fn demand(&mut self, _task: Task) -> Demand {
        Demand { cores: 1, gpus: 0, memory: None, timeout: None, estimate: None }
    }

    fn allows(&mut self, _task: Task, _resource: ResourceId) -> bool {
        true
    }
}

impl Sweep for Course {
    fn seconds(&mut self, task: Task) -> f64 {
        self.scale
            * match &self.points {
                Points::Measured(measured) => measured.points[task.index as usize].1,
                Points::Study { tasks, seed, costs, power } => {
                    let (size, solver, digits, _) = study_point(*tasks, task.index);
                    let mut random = fastrand::Rng::with_seed(seed.rotate_left(32) ^ u64::from(task.index));
                    size.powf(*power) * costs[solver] * digits * (0.1 * normal(&mut random)).exp()
                }
            }
    }
}

/// What goes wrong. A fault of a resource strikes one in four, or each of a few.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    None,
    /// 6 to 10 times slower.
    SlowHost,
    /// 4% of attempts take 8 to 25 times as long.
    Stalls,
    /// Becomes 10 times slower, between 30% and 60% of the way.
    Degrade,
    /// From such a time, nothing that starts there ends.
    Hang,
    /// Stalls, a slow resource, one that degrades, and one that is twice as slow.
    Mixed,
}

pub const TROUBLES: [(&str, Trouble); 6] = [
    ("even", Trouble::None),
    ("slow-host", Trouble::SlowHost),
    ("stalls", Trouble::Stalls),
    ("degrade", Trouble::Degrade),
    ("hang", Trouble::Hang),
    ("mixed", Trouble::Mixed),
];

/// The size of a race.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub hosts: usize,
    pub cores: u32,
    /// How long it would take with every resource healthy.
    pub seconds: f64,
}

/// Scales a course to a field and lays on the trouble. The overheads are those of real processes on one machine.
pub fn race(course: &mut Course, field: Field, trouble: Trouble, seed: u64) -> Scenario {
    let mut scenario = Scenario::new(vec![course.stage()], vec![Host::with_cores(field.cores); field.hosts], seed);
    course.scale = 1.0;
    course.scale = field.seconds / scenario.ideal(course);
    (scenario.startup, scenario.wire) = (0.006, Wire { latency: 0.001, disorder: 0.0 });

    let mut random = fastrand::Rng::with_seed(seed ^ trouble as u64);
    let mixed = trouble == Trouble::Mixed;
    for (place, host) in scenario.hosts.iter_mut().enumerate().filter(|_| field.hosts > 1) {
        let turn = field.seconds * (0.3 + 0.3 * random.f64());
        match (place % 4, trouble) {
            (0, Trouble::SlowHost) | (2, Trouble::Mixed) => host.slowness = 6.0 + 4.0 * random.f64(),
            (0, Trouble::Degrade | Trouble::Mixed) => host.turn = Some((turn, 10.0)),
            (0, Trouble::Hang) => host.turn = Some((turn, f64::INFINITY)),
            (3, Trouble::Mixed) => host.slowness = 2.0,
            _ => {}
        }
    }
    random.shuffle(&mut scenario.hosts);
    scenario.stalls = if mixed || trouble == Trouble::Stalls { 0.04 } else { 0.0 };
    scenario
}
