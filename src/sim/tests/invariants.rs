//! Random sweeps on random resources, with every kind of fault at once.

use fastrand::Rng;

use super::*;
use crate::space::Link;
use crate::spec::TaskOrder;

const GIB: u64 = 1 << 30;

fn random_points(random: &mut Rng, hosts: u32, scale: f64) -> Vec<Point> {
    let [bad, wide, hungry, picky, hasty] = [(); 5].map(|()| [0.0, 0.0, 0.1, 0.5][random.usize(..4)]);
    let point = |_| {
        let mut point = point(scale * f64::from(random.u32(1..6)));
        point.seconds *= 0.8 + 0.4 * random.f64();
        point.bad = random.f64() < bad;
        point.demand.cores = if random.f64() < wide { random.u32(2..6) } else { 1 };
        point.demand.timeout = (random.f64() < hasty).then_some(scale * 4.0);
        point.peak_memory = if random.f64() < hungry { random.u64(GIB..5 * GIB) } else { GIB / 16 };
        point.file = random.bool().then(|| random.u8(..5));
        point.only_on = (random.f64() < picky).then(|| random.u32(..=hosts));
        point
    };
    (0..[1, 5, 15, 40][(bad * 10.0 + wide * 20.0 + hasty * 10.0) as usize % 4]).map(point).collect()
}

fn random_trial(seed: u64) -> Trial {
    let mut random = Rng::with_seed(seed);
    let scale = [0.001, 0.3, 5000.0][random.usize(..3)];
    let cores: Vec<u32> = (0..random.u32(1..6)).map(|_| random.u32(1..5)).collect();
    let points = (0..random.u32(1..4)).map(|_| random_points(&mut random, cores.len() as u32, scale)).collect();
    let mut trial = Trial::of_steps(points, &cores);
    let scenario = &mut trial.scenario;
    for host in &mut scenario.hosts {
        let when = random.f64() * scale * 20.0;
        host.capacity.memory = GIB << random.u32(1..4);
        match random.u32(..10) {
            0 => host.slowness = 8.0,
            1 => host.turn = Some((when, 20.0)),
            2 => host.black_hole = Some(if random.bool() { 0.0 } else { when }),
            3 => host.crash = Some((when, f64::INFINITY)),
            4 => host.crash = Some((when, scale * 5.0)),
            5 => host.silence = Some((when, scale * 30.0 * random.f64())),
            6 => host.bandwidth = Some(20e6 / scale / [0.1, 3.0, 100.0][random.usize(..3)]),
            _ => {}
        }
    }
    for (step, stage) in (0..).map(StepId).zip(scenario.steps.clone()) {
        let retries = [Retries::Never, Retries::UpTo(0), Retries::UpTo(0), Retries::UpTo(2)][random.usize(..4)];
        (scenario.steps[step.index()].pure, scenario.steps[step.index()].retries) = (random.bool(), retries);
        if step.0 > 0 && random.u32(..4) > 0 {
            let (from, groups) = (StepId(random.u16(..step.0)), random.u32(1..8));
            let sources = (0..scenario.steps[from.index()].tasks).map(|index| Some(index % groups));
            scenario.links.push(Link::new(from, step, sources, (0..stage.tasks).map(|index| Some(index % groups))));
        }
        if random.u32(..5) == 0 {
            let previous = (0..stage.tasks).map(|index| (index % 4 > 0).then(|| index - 1));
            scenario.links.push(Link::new(step, step, (0..stage.tasks).map(Some), previous));
        }
    }
    scenario.policy.replicas = random.u32(..3);
    scenario.policy.order = if random.u32(..4) == 0 { TaskOrder::Listed } else { TaskOrder::Learned };
    scenario.signs = [Visible::Nothing, Visible::Cpu, Visible::Progress][random.usize(..3)];
    scenario.wire = Wire { latency: scale / 100.0, disorder: if random.bool() { 0.15 } else { 0.0 } };
    (scenario.stalls, scenario.noise, scenario.keep_going, scenario.seed) = (0.05, 0.05, true, seed);
    trial
}

/// `SEEDS` in the environment runs more.
#[test]
fn every_task_ends_once_and_nothing_is_over_booked_whatever_goes_wrong() {
    for seed in 0..std::env::var("SEEDS").map_or(150, |seeds| seeds.parse().unwrap()) {
        let mut trial = random_trial(seed);
        let story = trial.run();
        let counts: Vec<_> =
            (0..trial.scenario.steps.len() as u16).map(|step| story.scheduler.counts(StepId(step))).collect();
        let sum = |of: fn(&crate::scheduler::Counts) -> u32| u64::from(counts.iter().map(of).sum::<u32>());
        assert_eq!(
            (sum(|counts| counts.done), sum(|counts| counts.failed)),
            (story.summary.done, story.summary.failed),
            "seed {seed}"
        );
        assert_eq!(sum(|counts| counts.running), 0, "seed {seed}");
        let stranded = story.told(|notice| matches!(notice, Notice::Stranded { .. }));
        assert_eq!(sum(|counts| counts.pending) > 0, stranded, "seed {seed}");
        let sound = |host: &Host| host.black_hole.is_none() && host.crash.is_none();
        let timeouts = trial.points.0.iter().flatten().any(|point| point.demand.timeout.is_some());
        assert!(!stranded || timeouts || !trial.scenario.hosts.iter().all(sound), "seed {seed}");
    }
}

/// The same faults, with pilots, reserves, checkpoints, choices of cores, a deadline and a user who interferes.
fn adaptive_trial(seed: u64) -> Trial {
    let (mut trial, mut random) = (random_trial(seed), Rng::with_seed(!seed));
    let scale = trial.scenario.wire.latency * 100.0;
    for _ in 0..random.u32(..3) {
        let (longest, wait) = (scale * [4.0, 30.0, 1e4][random.usize(..3)], scale * 10.0 * random.f64());
        trial = trial.queue(random.usize(1..4), random.u32(1..9), longest.max(60.0), wait);
    }
    let scenario = &mut trial.scenario;
    for (id, host) in (0..).map(ResourceId).zip(&mut scenario.hosts) {
        let at = random.f64() * scale * 20.0;
        match random.u32(..8) {
            0 => host.reserve = true,
            1 | 2 => host.load = Some((at, 6.0)),
            3 => scenario.commands.extend([(at, Command::Drain(id)), (at * 2.0, Command::Restore(id))]),
            _ => {}
        }
    }
    for (step, points) in scenario.steps.iter_mut().zip(&trial.points.0) {
        step.saving = random.bool().then(|| Saving { grace: scale / 5.0, every: random.bool().then_some(scale) });
        if random.bool() && points.iter().all(|point| point.demand.cores == 1) {
            step.widths = vec![1, 2, 4];
        }
    }
    let policy = crate::spec::Policy { replicas: 1, order: TaskOrder::Listed, ..scenario.policy.clone() };
    scenario.commands.push((scale * 8.0, Command::Policy(policy)));
    scenario.save_seconds = scale * if random.u32(..4) == 0 { 1.0 } else { 0.05 };
    scenario.deadline = random.bool().then(|| scale * 60.0 * random.f64());
    trial.points.1 = true;
    trial
}

#[test]
fn the_promises_hold_while_the_scheduler_adapts() {
    for seed in 0..std::env::var("SEEDS").map_or(100, |seeds| seeds.parse().unwrap()) {
        let story = adaptive_trial(seed).run();
        assert!(story.scheduler.is_finished(), "seed {seed}");
    }
}

#[test]
fn no_good_task_is_lost_while_one_resource_stays_sound() {
    for seed in 0..std::env::var("SEEDS").map_or(60, |seeds| seeds.parse().unwrap()) {
        let mut trial = random_trial(seed);
        trial.points.0.iter_mut().flatten().for_each(|other| *other = point(other.seconds));
        trial.scenario.steps.iter_mut().for_each(|step| step.retries = Retries::UpTo(0));
        trial.scenario.hosts.push(Host::with_cores(2));
        assert_eq!(trial.run().summary.done, trial.scenario.tasks().count() as u64, "seed {seed}");
    }
}

#[test]
fn a_seed_gives_the_same_run_every_time() {
    for seed in 0..10 {
        assert_eq!(random_trial(seed).run().summary, random_trial(seed).run().summary);
    }
}

#[test]
fn the_rivals_keep_the_same_promises() {
    for seed in 0..40 {
        let mut trial = random_trial(seed);
        for (name, rule) in RIVALS {
            let summary = trial.scenario.run_rival(rule, &mut trial.points);
            assert_eq!(summary.violations, [""; 0], "{name}, seed {seed}");
        }
    }
}
