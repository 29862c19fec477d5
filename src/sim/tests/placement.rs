//! What runs when and where.

use super::*;
use crate::space::Link;
use crate::spec::TaskOrder;

fn growing(count: u32) -> impl Iterator<Item = Point> {
    (1..=count).map(|size| point(f64::from(size)))
}

fn repeated(sizes: u32, count: u32) -> Vec<Point> {
    (0..count).map(|index| point(f64::from(1 + index % sizes))).collect()
}

#[test]
fn the_listed_order_is_kept_when_asked_for() {
    let mut trial = Trial::new(growing(30), &[3]).remembering();
    (trial.scenario.policy.order, trial.scenario.policy.replicas) = (TaskOrder::Listed, 0);
    assert!(trial.run().launches.iter().map(|launch| launch.task.index).eq(0..30));
}

#[test]
fn the_first_wave_is_spread_out_and_then_the_longest_go_first() {
    let mut trial = Trial::new(growing(64), &[8]);
    let story = trial.run();
    let mut quarters: Vec<u32> = story.launches[..8].iter().map(|launch| launch.task.index / 16).collect();
    quarters.sort_unstable();
    quarters.dedup();
    assert_eq!(quarters.len(), 4);
    assert!(story.seconds() < 1.04 * trial.scenario.ideal(&mut trial.points));
}

#[test]
fn the_long_tasks_of_a_sweep_of_thousands_start_early_too() {
    let points = (0..3000).map(|index| point(if index % 50 == 7 { 400.0 } else { 20.0 + f64::from(index % 5) }));
    let mut trial = Trial::new(points, &[32; 4]);
    let story = trial.run();
    assert!(story.seconds() < 1.1 * trial.scenario.ideal(&mut trial.points), "{}", story.seconds());
}

#[test]
fn estimates_order_a_sweep_of_which_nothing_is_known() {
    let estimated =
        growing(10).map(|point| Point { demand: Demand { estimate: Some(point.seconds), ..point.demand }, ..point });
    assert_eq!(Trial::new(estimated, &[1]).run().launches[0].task.index, 9);
}

#[test]
fn the_head_of_a_long_chain_starts_before_longer_tasks_that_lead_nowhere() {
    let mut trial = Trial::new([vec![point(3.0); 12], vec![point(2.0); 10]].concat(), &[3]).remembering();
    let previous = (0..22).map(|index| (index > 12).then(|| index - 1));
    trial.scenario.links.push(Link::new(StepId(0), StepId(0), (0..22).map(Some), previous));
    let story = trial.run();
    assert!(story.launches[0].task.index == 12 && matches!(story.launches[0].choice, Choice::CriticalPath { .. }));
    assert!(story.seconds() < 22.0, "{}", story.seconds());
}

#[test]
fn a_slow_resource_works_without_holding_up_the_end() {
    let mut trial = Trial::new(repeated(8, 160), &[4, 4]);
    (trial.scenario.hosts[1].slowness, trial.scenario.steps[0].pure) = (5.0, false);
    let story = trial.run();
    assert!(
        story.summary.won[1] > 10 && story.seconds() < 1.08 * trial.scenario.ideal(&mut trial.points),
        "{:?}",
        story.summary
    );
}

#[test]
fn many_slow_resources_are_not_left_idle_for_one_fast_slot() {
    let mut trial = Trial::new(vec![point(10.0); 100], &[1, 20, 20]);
    (trial.scenario.hosts[0].slowness, trial.scenario.steps[0].pure) = (0.5, false);
    assert!(trial.run().seconds() < 31.0);
}

#[test]
fn a_wide_task_is_not_starved_by_narrow_ones() {
    let mut points: Vec<Point> = (0..200).map(|index| point(1.0 + f64::from(index % 7) / 10.0)).collect();
    points[20].demand.cores = 4;
    let mut trial = Trial::new(points, &[4]);
    trial.scenario.policy.order = TaskOrder::Listed;
    let story = trial.run();
    assert!(story.launches.iter().find(|launch| launch.task.index == 20).unwrap().at < 10.0);
}

#[test]
fn a_resource_finds_its_few_tasks_among_thousands_that_it_may_not_run() {
    let only = |index: u32| Point { only_on: Some(u32::from(index >= 1995)), ..point(0.01) };
    let mut trial = Trial::new((0..2000).map(only), &[1, 1]);
    trial.scenario.policy.order = TaskOrder::Listed;
    assert!(trial.run().launches.iter().find(|launch| launch.resource.0 == 1).unwrap().at < 0.1);
}

#[test]
fn brief_tasks_are_held_ahead_so_that_no_slot_waits_for_a_round_trip() {
    let mut trial = Trial::new(vec![point(0.0006); 10_000], &[2]);
    (trial.scenario.wire.latency, trial.scenario.steps[0].pure) = (0.002, false);
    let story = trial.run();
    assert!(story.seconds() < 3.0 * 1.04, "{}", story.seconds());
}

#[test]
fn held_tasks_are_recalled_from_a_resource_that_has_become_slow() {
    let mut trial = Trial::new(vec![point(0.001); 3000], &[2, 2]);
    (trial.scenario.hosts[0].turn, trial.scenario.steps[0].pure) = (Some((0.5, 1000.0)), false);
    assert!(trial.run().seconds() < 2.7);
}

#[test]
fn the_forecast_from_an_earlier_run_holds_the_time_that_the_sweep_takes() {
    for (points, cores) in [(repeated(8, 120), 8), (vec![point(10.0); 5], 4), (repeated(4, 3000), 64)] {
        let mut trial = Trial::new(points, &[cores]);
        assert_eq!(trial.scenario.scheduler().forecast(0.0, &mut trial.points), None);
        let mut trial = trial.remembering();
        trial.scenario.steps[0].past.truncate(120);
        let mut scheduler = trial.scenario.scheduler();
        scheduler.fit_now();
        let Span { low, high, .. } = scheduler.forecast(0.0, &mut trial.points).unwrap();
        let took = trial.run().seconds() as f32;
        assert!(low <= took && took <= high && high < 2.5 * low, "{took} is not within {low} to {high}");
    }
}
