//! Black holes, bad points, memory and lost resources.

use super::*;

const MIB: u64 = 1 << 20;

fn with_black_hole() -> Trial {
    let mut trial = Trial::new(vec![point(0.05); 200], &[4, 4]);
    trial.scenario.hosts[1].black_hole = Some(0.0);
    trial
}

fn some_bad(count: u32, is_bad: impl Fn(u32) -> bool) -> Vec<Point> {
    (0..count).map(|index| Point { bad: is_bad(index), ..point(0.05) }).collect()
}

fn shut_out(notice: &Notice) -> bool {
    matches!(notice, Notice::ShutOut { .. })
}

#[test]
fn a_black_hole_is_shut_out_and_what_it_ate_is_refunded() {
    let story = with_black_hole().run();
    assert_eq!(story.summary.done, 200);
    assert!(story.summary.failures[1] <= 10 && story.blamed as u64 >= story.summary.failures[1]);
    assert!(story.told(shut_out));
}

#[test]
fn two_black_holes_do_not_bear_each_other_out() {
    let mut trial = Trial::new(vec![point(30.0); 60], &[4, 4, 4]);
    trial.scenario.hosts[..2].iter_mut().for_each(|host| host.black_hole = Some(0.0));
    assert_eq!(trial.run().summary.done, 60);
}

#[test]
fn a_remembered_black_hole_gets_one_probe_and_is_restored_if_that_succeeds() {
    let mut trial = with_black_hole();
    trial.scenario.steps[0].past = vec![recollection(&point(0.003), 1, Outcome::Failed(Fault::Resource)); 4];
    let story = trial.run();
    assert_eq!((story.summary.done, story.summary.failures[1]), (200, 1));

    trial.scenario.hosts[1].black_hole = None;
    let story = trial.run();
    assert!(story.summary.won[1] > 80 && story.told(|notice| matches!(notice, Notice::Restored(_))));
}

#[test]
fn bad_points_condemn_no_resource_and_are_seldom_tried_twice() {
    for (seed, listed) in (0..12).zip([false, true].into_iter().cycle()) {
        let mut trial = Trial::new(
            some_bad(90, |index| if seed < 8 { index % 3 == 0 } else { (30..60).contains(&index) }),
            &[2, 2],
        );
        (trial.scenario.seed, trial.scenario.noise, trial.scenario.steps[0].pure) = (seed, 0.1, false);
        if listed {
            trial.scenario.policy.order = crate::spec::TaskOrder::Listed;
        }
        let story = trial.run();
        let Summary { done, failed, attempts, ref won, .. } = story.summary;
        assert_eq!((done, failed), (60, 30));
        assert!(
            attempts <= 102 && won.iter().all(|&won| won >= 20) && !story.told(shut_out),
            "seed {seed}: {:?}",
            story.summary
        );
    }
}

#[test]
fn a_failure_on_the_only_resource_is_the_commands_and_uses_its_retries() {
    for (retries, attempts) in [(Retries::UpTo(0), 12), (Retries::UpTo(2), 20), (Retries::Never, 12)] {
        let mut trial = Trial::new(some_bad(12, |index| index % 3 == 0), &[2]);
        (trial.scenario.steps[0].retries, trial.scenario.steps[0].pure) = (retries, false);
        let story = trial.run();
        assert_eq!((story.summary.failed, story.summary.attempts), (4, attempts));
    }
}

#[test]
fn retries_never_forbids_a_trial_elsewhere_yet_starves_a_black_hole() {
    let mut trial = with_black_hole();
    (trial.scenario.steps[0].retries, trial.scenario.steps[0].pure) = (Retries::Never, false);
    let story = trial.run();
    assert_eq!(story.summary.attempts, 200);
    assert!(story.summary.failed <= 12, "{:?}", story.summary);
}

#[test]
fn a_sweep_that_fails_everywhere_stops_unless_told_to_keep_going() {
    for cores in [&[2][..], &[2, 2], &[2, 2, 2, 2]] {
        let mut trial = Trial::new(some_bad(500, |_| true), cores);
        let story = trial.run();
        assert!(
            story.told(|notice| matches!(notice, Notice::AllFailing { .. })) && story.summary.attempts < 60,
            "{:?}",
            story.summary
        );
        trial.scenario.keep_going = true;
        let story = trial.run();
        assert!(story.summary.failed == 500 && story.summary.attempts < 560, "{:?}", story.summary);
        assert!(story.seconds() < 20.0);
    }
}

#[test]
fn a_resource_that_goes_down_loses_no_task() {
    let mut trial = Trial::new(vec![point(1.0); 40], &[4, 4]);
    (trial.scenario.hosts[0].crash, trial.scenario.steps[0].pure) = (Some((2.5, f64::INFINITY)), false);
    let story = trial.run();
    assert_eq!((story.summary.done, story.summary.attempts), (40, 44));
}

#[test]
fn the_sweep_ends_with_a_notice_when_no_resource_is_left() {
    let mut trial = with_black_hole();
    trial.scenario.hosts[0].crash = Some((1.0, f64::INFINITY));
    let story = trial.run();
    assert!(
        story.told(|notice| matches!(notice, Notice::Stranded { .. })) && story.summary.failed <= 1,
        "{:?}",
        story.summary
    );
}

fn hogs(sizes: &[u64]) -> Trial {
    let hog = |&size: &u64| Point { size: size as f64, peak_memory: size * MIB, ..point(1.0) };
    let mut trial = Trial::new(sizes.iter().map(hog), &[8]);
    (trial.scenario.hosts[0].capacity.memory, trial.scenario.steps[0].pure) = (1024 * MIB, false);
    trial
}

#[test]
fn a_task_that_runs_out_of_memory_runs_again_with_more_and_the_next_run_knows() {
    let sizes = [20, 100, 400].repeat(6);
    let mut trial = hogs(&sizes);
    trial.scenario.steps[0].retries = Retries::Never;
    let story = trial.run();
    assert!(story.summary.done == 18 && story.summary.attempts > 18, "{:?}", story.summary);
    assert_eq!(hogs(&sizes).remembering().run().summary.attempts, 18);
}

#[test]
fn a_task_that_fits_nowhere_fails_with_the_figures() {
    let mut trial = hogs(&[10, 2000, 10]);
    trial.points.0[0][2].demand.cores = 9;
    let story = trial.run();
    let words: Vec<_> = story.failures.iter().map(|failure| failure.words()).collect();
    assert_eq!(story.summary.done, 1);
    assert!(words[0].contains("9 cores") && words[1].contains("1.0 GiB"), "{words:?}");
}

#[test]
fn a_trial_on_a_slow_or_hung_resource_does_not_hold_up_the_end() {
    for (seed, slowness) in (0..8).zip([20.0, f64::INFINITY].into_iter().cycle()) {
        let mut trial = Trial::new((0..24).map(|index| Point { bad: index == 5, ..point(2.0) }), &[4, 2]);
        (trial.scenario.hosts[1].turn, trial.scenario.seed) = (Some((0.0, slowness)), seed);
        let story = trial.run();
        assert!(story.summary.failed == 1 && story.seconds() < 22.0, "seed {seed}: {:?}", story.summary);
    }
}

#[test]
fn bad_points_do_not_cover_for_a_black_hole() {
    for seed in 0..std::env::var("SEEDS").map_or(96, |seeds| seeds.parse().unwrap()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (count, one_in, pure) = ([12, 40][random.usize(..2)], random.u32(2..8), random.bool());
        let cores: Vec<u32> = (0..random.u32(2..4)).map(|_| random.u32(1..5)).collect();
        let mut points = some_bad(count, |index| index % one_in == 1);
        let bad_seconds = [0.002, 0.05][random.usize(..2)];
        points.iter_mut().filter(|point| point.bad).for_each(|point| point.seconds = bad_seconds);
        let good = points.iter().filter(|point| !point.bad).count() as u64;
        let mut trial = Trial::new(points, &cores);
        trial.scenario.hosts[random.usize(..cores.len())].black_hole = Some(0.0);
        (trial.scenario.seed, trial.scenario.steps[0].pure, trial.scenario.mute_failures) = (seed, pure, random.bool());
        let story = trial.run();
        assert_eq!(story.summary.done, good, "seed {seed}: {:?}", story.summary);
    }
}

#[test]
fn two_black_holes_are_found_beside_long_tasks_with_or_without_trials() {
    for (retries, at_least) in [(Retries::UpTo(0), 150), (Retries::Never, 120)] {
        let mut trial = Trial::new(vec![point(3.0); 150], &[4, 4, 4]);
        trial.scenario.hosts[1..].iter_mut().for_each(|host| host.black_hole = Some(0.0));
        (trial.scenario.steps[0].retries, trial.scenario.steps[0].pure) = (retries, false);
        let story = trial.run();
        assert!(story.summary.done >= at_least && story.told(shut_out), "{:?}", story.summary);
    }
}

#[test]
fn a_remembered_black_hole_that_is_mended_takes_over_from_a_new_one() {
    let mut trial = with_black_hole();
    trial.scenario.steps[0].past = vec![recollection(&point(0.003), 0, Outcome::Failed(Fault::Resource)); 4];
    assert_eq!(trial.run().summary.done, 200);
}

#[test]
fn the_only_resource_that_fits_is_neither_paused_nor_held_to_its_past() {
    let mut points = some_bad(20, |index| index < 6);
    points.iter_mut().for_each(|point| point.only_on = Some(1));
    let mut trial = Trial::new(points, &[2, 2]);
    trial.scenario.policy.order = crate::spec::TaskOrder::Listed;
    trial.scenario.steps[0].past = vec![recollection(&point(0.003), 1, Outcome::Failed(Fault::Resource)); 4];
    let story = trial.run();
    assert!(story.summary.done == 14 && story.seconds() < 1.0, "{:?}", story.summary);
}
