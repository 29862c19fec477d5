//! The experiment of Othman, Dew, Djemame and Gourlay: long jobs with a deadline, on resources whose load rises mid-run.

use super::{Host, Scenario, Sweep, Visible, new_step};
use crate::behaviour::Feature;
use crate::facts::*;
use crate::scheduler::{Saving, Workload};

/// The deadline is this many times what the clairvoyant scheduler takes.
const SLACK: f64 = 1.25;

pub struct Experiment {
    pub scenario: Scenario,
    /// The seconds that each task takes on an unloaded resource.
    tasks: Vec<f64>,
}

impl Workload for &[f64] {
    fn features(&mut self, task: Task) -> Vec<Feature> {
        vec![Feature::Number(task.index.into())]
    }

    fn demand(&mut self, _: Task) -> Demand {
        Demand { cores: 1, gpus: 0, memory: None, timeout: None, estimate: None }
    }

    fn allows(&mut self, _: Task, _: ResourceId) -> bool {
        true
    }
}

impl Sweep for &[f64] {
    fn seconds(&mut self, task: Task) -> f64 {
        self[task.index as usize]
    }
}

impl Experiment {
    /// From 4 to 16 resources of one core and up to 3 in reserve, with from a third as many tasks to half as many again,
    /// of 2 to 4 hours each. Each resource outside the reserve has an even chance of becoming 2 to 10 times slower.
    pub fn new(seed: u64, signs: Visible) -> Experiment {
        let mut random = fastrand::Rng::with_seed(seed);
        let (own, reserves) = (random.usize(4..=16), random.usize(0..=3));
        let tasks: Vec<f64> = (0..random.usize(own / 3..=own * 3 / 2)).map(|_| 7200.0 * (1.0 + random.f64())).collect();
        let host = |place| {
            let load = (7200.0 * (0.1 + 0.9 * random.f64()), 2.0 + 8.0 * random.f64());
            Host { reserve: place >= own, load: (place < own && random.bool()).then_some(load), ..Host::with_cores(1) }
        };
        let mut step = new_step(tasks.len() as u32, vec!["case".into()]);
        (step.pure, step.saving) = (false, Some(Saving { grace: 120.0, every: None }));
        let mut scenario = Scenario::new(vec![step], (0..own + reserves).map(host).collect(), seed);
        (scenario.signs, scenario.save_seconds, scenario.startup) = (signs, 20.0, 10.0);
        let mut experiment = Experiment { scenario, tasks };
        experiment.scenario.deadline = Some(experiment.clairvoyant() * SLACK);
        experiment
    }

    /// The finish time of a scheduler that knows every run time and every load to come, uses the reserves from the
    /// start, and pays for each move: the best of a few list schedules.
    pub fn clairvoyant(&self) -> f64 {
        let mut longest_first = self.tasks.clone();
        longest_first.sort_by(|a, b| b.total_cmp(a));
        [false, true].map(|moves| self.list_schedule(&longest_first, moves)).into_iter().fold(f64::INFINITY, f64::min)
    }

    /// Puts each task where it ends soonest; with `moves`, it may begin on a resource and leave it as its load rises.
    fn list_schedule(&self, tasks: &[f64], moves: bool) -> f64 {
        let Scenario { hosts, save_seconds, startup, .. } = &self.scenario;
        let end = |host: &Host, start: f64, work: f64| match host.load {
            Some((at, factor)) if start + work > at => at.max(start) + (work - (at - start).max(0.0)) * factor,
            _ => start + work,
        };
        let mut free = vec![0.0f64; hosts.len()];
        for work in tasks.iter().map(|work| work + startup) {
            let mut plans = Vec::new();
            for (last, host) in hosts.iter().enumerate() {
                plans.push((end(host, free[last], work), last, None));
                for (first, (at, _)) in hosts.iter().enumerate().filter_map(|(first, host)| Some((first, host.load?))) {
                    let rest = work - (at - free[first]) + startup;
                    if moves && first != last && free[first] < at && rest > *startup {
                        plans.push((
                            end(host, free[last].max(at + save_seconds), rest),
                            last,
                            Some((first, at + save_seconds)),
                        ));
                    }
                }
            }
            let (finish, last, before) = plans.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are hosts");
            free[last] = finish;
            before.inspect(|&(first, until)| free[first] = until);
        }
        free.into_iter().fold(0.0, f64::max)
    }

    /// The finish time over the deadline.
    pub fn lateness(&self, adapts: bool) -> f64 {
        let mut scenario = self.scenario.clone();
        let deadline = scenario.deadline.expect("the experiment has one");
        if !adapts {
            (scenario.deadline, scenario.steps[0].saving) = (None, None);
        }
        let summary = scenario.run(&mut &self.tasks[..]);
        assert_eq!(summary.violations, [""; 0], "seed {}", scenario.seed);
        summary.seconds.map_or(f64::INFINITY, |seconds| seconds / deadline)
    }
}
