//! Pilot jobs and wall time.

use super::*;

const HOUR: f64 = 3600.0;

fn like(count: usize, seconds: f64) -> Vec<Point> {
    vec![point(seconds); count]
}

#[test]
fn pilots_follow_the_work_and_are_given_back_as_it_runs_out() {
    let few = Trial::new(like(3, 100.0), &[]).queue(10, 8, HOUR, 5.0).run();
    assert_eq!(few.requests.iter().map(|(.., job)| job.share.cores).collect::<Vec<_>>(), [3]);

    let many = Trial::new((0..400).map(|i| point(50.0 + f64::from(i))), &[]).queue(10, 8, 4.0 * HOUR, 5.0).run();
    assert_eq!((many.summary.done, many.summary.jobs), (400, 10));
    assert!(many.summary.useful > 0.85 * many.summary.allocated, "{:?}", many.summary);
    assert!(many.releases.len() >= 8);
}

#[test]
fn a_known_sweep_asks_for_the_time_and_memory_that_it_needs() {
    let points = vec![Point { peak_memory: 1 << 30, ..point(1000.0) }; 16];
    let story = Trial::new(points, &[]).queue(2, 4, 48.0 * HOUR, 5.0).remembering().run();
    for (_, _, Allocation { share, seconds }) in story.requests {
        assert!((2000.0..2.0 * HOUR).contains(&seconds), "{seconds}");
        assert!((4 << 30..8 << 30).contains(&share.memory), "{share:?}");
    }
    assert_eq!(story.summary.jobs, 2);
}

#[test]
fn nothing_is_queued_for_work_that_would_be_done_before_it_starts() {
    let story = Trial::new(like(40, 10.0), &[4]).queue(4, 8, HOUR, 600.0).remembering().run();
    assert_eq!(story.summary.jobs, 0);
    let story = Trial::new(like(400, 100.0), &[4]).queue(4, 8, HOUR, 600.0).remembering().run();
    assert!(story.seconds() < 2000.0, "{}", story.seconds());
}

#[test]
fn a_doubtful_wait_is_hedged_and_the_loser_cancelled() {
    let trial = || Trial::new(like(4, 100.0), &[]).queue(1, 4, HOUR, 10.0).queue(1, 4, HOUR, 60.0).remembering();
    assert_eq!(trial().run().summary.jobs, 1);

    let mut doubtful = trial();
    let batch = doubtful.scenario.hosts[0].batch.as_mut().unwrap();
    (batch.wait, batch.predicted.bound) = (5000.0, 9000.0);
    let story = doubtful.run();
    assert!(story.seconds() < 170.0, "{}", story.seconds());
    assert!(story.releases.iter().any(|&(at, id)| id == ResourceId(0) && at < 62.0), "{:?}", story.releases);
}

#[test]
fn a_wait_that_was_predicted_wrongly_is_hedged_later() {
    let mut trial = Trial::new(like(4, 100.0), &[]).queue(1, 4, HOUR, 10.0).queue(1, 4, HOUR, 60.0).remembering();
    trial.scenario.hosts[0].batch.as_mut().unwrap().wait = 50_000.0;
    assert!(trial.run().seconds() < 250.0);
}

#[test]
fn no_task_starts_where_it_would_be_cut_off() {
    let story = Trial::new(like(24, 1000.0), &[]).queue(1, 4, HOUR, 5.0).remembering().run();
    assert_eq!((story.summary.done, story.summary.attempts), (24, 24));
    assert!(story.summary.jobs > 1);
}

#[test]
fn a_task_that_outgrows_its_pilot_gets_a_longer_one_using_no_retry() {
    let mut trial = Trial::new(like(8, 100.0), &[]).queue(1, 8, 10.0 * HOUR, 5.0).remembering();
    trial.scenario.steps[0].pure = false;
    trial.points.0[0][3].seconds = 4000.0;
    let story = trial.run();
    assert_eq!((story.summary.done, story.summary.failed), (8, 0));
    assert!(story.requests.is_sorted_by(|a, b| a.2.seconds < b.2.seconds), "{:?}", story.requests);
}

#[test]
fn a_task_longer_than_every_limit_fails_once_or_saves_its_way_through() {
    let trial = || Trial::new(like(1, 3.5 * HOUR), &[]).queue(2, 4, HOUR, 200.0);
    let mut plain = trial();
    plain.scenario.steps[0].pure = false;
    let story = plain.run();
    assert_eq!((&story.failures[..], story.summary.attempts), (&[Failure::TooLong { limit: 3600.0 }][..], 1));

    let story = trial().saving(None).run();
    assert_eq!((story.summary.done, story.summary.migrations), (1, 3));
    // Each successor has queued while the one before was running.
    assert!(story.seconds() < 3.5 * HOUR + 500.0, "{}", story.seconds());

    let mut deaf = trial().saving(None);
    deaf.scenario.save_seconds = 1000.0;
    assert_eq!(deaf.run().failures, [Failure::TooLong { limit: 3600.0 }]);
}

#[test]
fn inside_an_allocation_what_would_not_finish_is_left_for_the_next() {
    let mut trial = Trial::new(like(40, 1000.0), &[4]).remembering();
    trial.scenario.hosts[0].closes = Some(HOUR);
    let story = trial.run();
    assert_eq!((story.summary.done, story.summary.attempts), (12, 12));
    assert!(story.told(|notice| *notice == Notice::OutOfTime { tasks: 28 }));
}

#[test]
fn a_pilot_is_kept_for_the_next_step_of_a_pipeline() {
    let mut trial = Trial::of_steps(vec![like(4, 100.0), like(4, 100.0)], &[]).queue(1, 4, HOUR, 500.0);
    trial.scenario.links.push(crate::space::Link::new(StepId(0), StepId(1), [Some(0); 4], [Some(0); 4]));
    assert_eq!(trial.run().summary.jobs, 1);
}
