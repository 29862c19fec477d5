//! Replicas: when they start, when they do not, and what they achieve.

use super::*;
use crate::sim::races::{Course, Field, TROUBLES, race};
use crate::spec::TaskOrder;

fn with_bad_pool(slowness: f64) -> Trial {
    let mut trial = Trial::new(vec![point(0.2); 24], &[4, 2]);
    trial.scenario.hosts[1].slowness = slowness;
    trial
}

#[test]
fn replicas_overtake_the_stragglers_of_a_bad_pool() {
    let story = with_bad_pool(200.0).run();
    assert!(story.seconds() < 1.6 && story.summary.replicas_won == 2, "{:?}", story.summary);
    assert!(story.scheduler.gains().saved_seconds > 0.0);
}

#[test]
fn a_step_that_is_not_pure_gets_no_replica_and_is_told_what_it_missed() {
    let mut trial = with_bad_pool(20.0);
    trial.scenario.steps[0].pure = false;
    let story = trial.run();
    let missed = story.scheduler.gains().missed[0];
    assert_eq!((story.summary.attempts, missed.stragglers), (24, 2));
    assert!((4.0..8.0).contains(&missed.seconds), "{missed:?}");
    assert!(story.remarks.iter().any(|remark| matches!(remark, Remark::HeldBack { obstacle: Obstacle::NotPure, .. })));
}

#[test]
fn the_policy_limits_replicas_and_their_waste() {
    let mut trial = with_bad_pool(20.0);
    trial.scenario.policy.replicas = 0;
    assert_eq!(trial.run().summary.replicas, 0);

    let mut trial = with_bad_pool(200.0);
    trial.scenario.policy.waste = 0.0;
    let story = trial.run();
    let first_replica = story.launches.iter().position(|launch| matches!(launch.choice, Choice::Replica { .. }));
    assert_eq!(first_replica, Some(24), "only idle slots are free of charge");
}

#[test]
fn with_nothing_known_idle_slots_replicate_blindly_but_only_elsewhere() {
    let mut trial = Trial::new([point(100.0)], &[1, 1]);
    trial.scenario.hosts[0].slowness = 10.0;
    assert!(trial.run().seconds() < 101.0);
    assert_eq!(Trial::new([point(100.0)], &[8]).run().summary.replicas, 0);
}

#[test]
fn a_point_that_is_known_to_be_long_is_left_alone() {
    for seed in 0..5 {
        let mut trial = Trial::new([0.1, 0.2, 0.4, 0.8, 4.0].repeat(3).into_iter().map(point), &[4, 4]).remembering();
        (trial.scenario.seed, trial.scenario.startup, trial.scenario.noise) = (seed, 0.02, 0.02);
        let story = trial.run();
        assert_eq!(story.summary.replicas, 0, "seed {seed}");
        assert!(story.remarks.iter().any(|remark| matches!(remark, Remark::LeftAlone { .. })));
    }
}

#[test]
fn a_point_that_is_long_against_all_prediction_costs_little() {
    let mut points = vec![point(1.0); 400];
    points[100].seconds = 60.0;
    let mut trial = Trial::new(points, &[2, 2]);
    trial.scenario.policy.order = TaskOrder::Listed;
    let story = trial.run();
    assert!(story.summary.used - story.summary.useful < 15.0, "{:?}", story.summary);
}

#[test]
fn a_long_task_that_hangs_is_replicated_as_soon_as_it_holds_up_the_end() {
    let mut trial = Trial::new([100.0; 4].into_iter().chain([2.0; 300]).map(point), &[4, 4]).remembering();
    for index in [0, 10, 20, 30, 40] {
        trial.points.0[0][index].hangs_once = true;
    }
    let story = trial.run();
    assert!(story.seconds() < 212.0, "{}", story.seconds());
}

#[test]
fn a_hang_is_seen_from_its_silence_on_a_single_resource() {
    let mut random = fastrand::Rng::with_seed(1);
    let points = (0..40).map(|index| Point { size: index.into(), ..point([0.2, 0.4, 1.5][random.usize(..3)]) });
    let mut trial = Trial::new(points, &[2]);
    (trial.scenario.signs, trial.scenario.policy.order) = (Visible::Cpu, TaskOrder::Listed);
    trial.points.0[0][7].hangs_once = true;
    let story = trial.run();
    let starts: Vec<&Launched> = story.launches.iter().filter(|launch| launch.task.index == 7).collect();
    assert!(
        matches!(starts[1].choice, Choice::Replica { symptom: Symptom::Silent { .. }, .. }),
        "{:?}",
        starts[1].choice
    );
    assert!(starts[1].at - starts[0].at < 2.5 && story.summary.replicas <= 2, "{:?}", story.summary);
}

#[test]
fn a_hang_that_nothing_can_end_is_pointed_out_once() {
    let mut trial = Trial::new(vec![point(1.0); 20], &[2]);
    (trial.scenario.steps[0].pure, trial.scenario.policy.order) = (false, TaskOrder::Listed);
    trial.points.0[0][12].hangs_once = true;
    let summary = trial.scenario.run(&mut trial.points);
    assert!(summary.seconds.is_none() && matches!(summary.notices[..], [Notice::Overdue { .. }]), "{summary:?}");
}

#[test]
fn a_failed_replica_does_not_fail_its_task() {
    let mut trial = Trial::new([point(10.0)], &[1, 1]);
    trial.scenario.hosts[1].black_hole = Some(0.0);
    let story = trial.run();
    assert!(story.summary.done == 1 && story.summary.failures[1] == 1 && story.seconds() < 10.1, "{:?}", story.summary);
}

#[test]
fn it_is_half_as_far_from_the_ideal_as_the_best_published_rule() {
    let (mut ours, mut theirs) = (0.0, [0.0; RIVALS.len()]);
    for (seed, (_, trouble)) in (1..).zip(TROUBLES) {
        let mut course = Course::study(144, seed);
        let scenario = race(&mut course, Field { hosts: 4, cores: 3, seconds: 60.0 }, trouble, seed);
        let ideal = scenario.ideal(&mut course);
        let excess = |summary: Summary| (summary.seconds.unwrap_or(f64::INFINITY) / ideal).ln();
        ours += excess(scenario.run(&mut course));
        for (sum, (_, rule)) in theirs.iter_mut().zip(RIVALS) {
            *sum += excess(scenario.run_rival(rule, &mut course));
        }
    }
    assert!(theirs.iter().all(|&theirs| ours < theirs / 2.0), "{ours} against {theirs:?}");
}
