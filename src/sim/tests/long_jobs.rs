//! Checkpoints, moves, the choice of cores, deadlines, and a user who changes things.

use super::*;
use crate::sim::othman::Experiment;
use crate::spec::TaskOrder;

fn loaded(cores: &[u32], signs: Visible) -> Trial {
    let mut trial = Trial::new([point(10_000.0)], cores).saving(None);
    (trial.scenario.hosts[0].load, trial.scenario.signs) = (Some((2000.0, 8.0)), signs);
    trial
}

fn places(story: &Story) -> Vec<u32> {
    story.launches.iter().map(|launch| launch.resource.0).collect()
}

#[test]
fn a_task_leaves_a_loaded_resource_whatever_it_shows() {
    for signs in [Visible::Progress, Visible::Cpu, Visible::Nothing] {
        let story = loaded(&[1, 1], signs).run();
        assert_eq!(places(&story), [0, 1], "{signs:?}");
        assert!(story.seconds() < 10_600.0, "{signs:?}: {}", story.seconds());
    }
}

#[test]
fn a_task_does_not_bounce_when_everywhere_is_loaded() {
    let mut trial = loaded(&[1, 1, 1], Visible::Progress);
    (trial.scenario.hosts[1].load, trial.scenario.hosts[2].load) = (Some((3000.0, 8.0)), Some((4000.0, 8.0)));
    let story = trial.run();
    assert!(story.summary.migrations <= 3, "{:?}", places(&story));
}

#[test]
fn a_move_that_costs_more_than_it_gains_is_not_made() {
    let mut trial = loaded(&[1, 1], Visible::Progress);
    trial.scenario.hosts[0].load = Some((9999.0, 3.0));
    assert_eq!(places(&trial.run()), [0]);
}

#[test]
fn periodic_saves_bound_what_a_crash_loses() {
    let mut trial = Trial::new([point(10_000.0)], &[1, 1]).saving(Some(1000.0));
    trial.scenario.hosts[0].crash = Some((7500.0, f64::INFINITY));
    let story = trial.run();
    assert!(story.seconds() < 10_600.0, "{}", story.seconds());
    assert_eq!(story.summary.migrations, 0);
}

#[test]
fn a_program_that_never_saves_is_interrupted_once() {
    let mut trial = Trial::new([point(10_000.0)], &[1]).saving(Some(1000.0));
    trial.scenario.save_seconds = 100.0;
    let story = trial.run();
    assert_eq!((story.summary.done, story.summary.attempts), (1, 2));
    assert!(story.told(|notice| matches!(notice, Notice::NotSaved(_))));
    assert_eq!(story.launches[1].choice, Choice::Unsaved);
}

#[test]
fn a_task_moves_before_its_memory_outgrows_the_resource() {
    let mut trial = Trial::new([Point { peak_memory: 8 << 30, leaks: true, ..point(10_000.0) }], &[1, 1]).saving(None);
    (trial.scenario.hosts[0].capacity.memory, trial.scenario.hosts[1].capacity.memory) = (4 << 30, 16 << 30);
    let story = trial.run();
    assert_eq!((places(&story), story.summary.failures.iter().sum::<u64>()), (vec![0, 1], 0));
    assert!(story.seconds() < 10_100.0);
}

#[test]
fn a_drained_resource_hands_on_its_tasks_and_takes_new_ones_once_restored() {
    let mut trial = Trial::new(vec![point(1000.0); 6], &[1, 1]).saving(None);
    trial.scenario.commands = vec![(500.0, Command::Drain(ResourceId(0))), (2200.0, Command::Restore(ResourceId(0)))];
    let story = trial.run();
    let on_first: Vec<f64> =
        story.launches.iter().filter(|launch| launch.resource.0 == 0).map(|launch| launch.at).collect();
    assert!(on_first.len() > 1 && on_first[1..].iter().all(|&at| at >= 2200.0), "{on_first:?}");
    assert!(story.summary.used < 6010.0);
}

#[test]
fn a_sweep_whose_only_resource_is_drained_waits_for_it() {
    let mut trial = Trial::new(vec![point(10.0); 6], &[1]);
    trial.scenario.commands = vec![(15.0, Command::Drain(ResourceId(0))), (500.0, Command::Restore(ResourceId(0)))];
    let story = trial.run();
    assert_eq!((story.summary.done, &story.summary.notices[..]), (6, &[Notice::AllDrained][..]));
}

fn with_widths(points: Vec<Point>) -> Trial {
    let mut trial = Trial::new(points, &[8]);
    (trial.scenario.steps[0].widths, trial.scenario.steps[0].pure, trial.points.1) = (vec![1, 2, 4, 8], false, true);
    trial
}

#[test]
fn tasks_run_narrow_while_many_wait_and_wide_at_the_tail() {
    let story = with_widths(vec![point(100.0); 42]).run();
    let cores: Vec<u32> = story.launches.iter().map(|launch| launch.cores).collect();
    assert_eq!((&cores[..40], &cores[40..]), (&[1; 40][..], &[4, 4][..]));
}

#[test]
fn the_last_tasks_wait_for_cores_that_come_free_one_by_one() {
    for (tasks, rounds) in [(42, 5.0), (10, 1.0)] {
        let story = with_widths((0..tasks).map(|index| point(100.0 + f64::from(index % 8) / 4.0)).collect()).run();
        let last: Vec<_> = story.launches.iter().rev().take(2).map(|launch| (launch.at, launch.cores)).collect();
        assert!(story.seconds() < rounds * 102.0 + 65.0, "{tasks} took {} s: {last:?}", story.seconds());
    }
}

#[test]
fn the_last_task_does_not_wait_long_for_cores_that_stay_taken() {
    let mut trial = with_widths((0..9).map(|index| point(if index == 0 { 100.0 } else { 1000.0 })).collect());
    trial.scenario.policy.order = TaskOrder::Listed;
    assert!(trial.run().launches[8].at < 130.0);
}

#[test]
fn a_long_sweep_learns_which_cores_buy_nothing() {
    let story = with_widths(vec![point(100.0); 1001]).run();
    let on_all = story.launches[..990].iter().filter(|launch| launch.cores == 8).count();
    assert!((1..=2).contains(&on_all), "{on_all}");
    assert!(story.launches.last().unwrap().cores < 8);
    assert!(story.seconds() < 1.025 * 1001.0 * 100.0 / 8.0, "{}", story.seconds());
}

#[test]
fn a_task_that_can_save_takes_the_cores_that_come_free() {
    let points = (0..8).map(|index| point(if index == 0 { 10_000.0 } else { 500.0 })).collect();
    let story = with_widths(points).saving(None).run();
    assert!(story.seconds() < 5000.0, "{}", story.seconds());
}

fn with_reserve(mut trial: Trial, deadline: f64) -> Trial {
    trial.scenario.hosts.last_mut().unwrap().reserve = true;
    trial.scenario.deadline = Some(deadline);
    trial
}

#[test]
fn the_reserve_is_used_only_as_far_as_the_deadline_needs_it() {
    let run = |deadline| with_reserve(Trial::new(vec![point(100.0); 200], &[4, 16]), deadline).run();
    assert_eq!(run(7000.0).summary.won[1], 0);
    let story = run(3500.0);
    assert!(story.seconds() < 3500.0 && story.summary.won[1] < 130, "{:?}", story.summary);
    assert!(story.told(|notice| matches!(notice, Notice::Dismissed(_))));
}

#[test]
fn attempts_that_have_just_begun_do_not_have_the_reserve_dismissed() {
    let mut trial = with_reserve(Trial::new(vec![point(600.0); 20], &[1, 8]).saving(None), 2400.0);
    let mut dismissed = None;
    trial.scenario.play(&mut trial.scenario.scheduler(), &mut trial.points, |at, order| {
        dismissed = dismissed.or(matches!(order, Order::Tell(Notice::Dismissed(_))).then_some(at));
    });
    assert!(dismissed.is_none_or(|at| at > 600.0), "{dismissed:?}");
}

#[test]
fn a_loaded_task_moves_to_the_reserve_only_to_save_the_deadline() {
    assert_eq!(places(&with_reserve(loaded(&[1, 1], Visible::Progress), 200_000.0).run()), [0]);
    let story = with_reserve(loaded(&[1, 1], Visible::Progress), 20_000.0).run();
    assert!(places(&story) == [0, 1] && story.seconds() < 20_000.0);
}

#[test]
fn a_hopeless_deadline_is_told_early_and_the_sweep_goes_on() {
    let mut trial = Trial::new(vec![point(100.0); 200], &[4]);
    trial.scenario.deadline = Some(2000.0);
    let mut told = None;
    let summary = trial.scenario.play(&mut trial.scenario.scheduler(), &mut trial.points, |at, order| {
        told = told.or(matches!(order, Order::Tell(Notice::DeadlineLost { .. })).then_some(at));
    });
    assert!(summary.done == 200 && told.is_some_and(|at| at < 300.0), "{told:?}");
}

#[test]
fn adapting_meets_far_more_deadlines_than_not() {
    let met = |adapts| (0..20).filter(|&seed| Experiment::new(seed, Visible::Progress).lateness(adapts) <= 1.0).count();
    let (adapting, not) = (met(true), met(false));
    assert!(adapting >= 17 && not <= 10, "{adapting} and {not}");
}
