//! The predictor on made-up queues.

use super::*;

const HOUR: f64 = 3600.0;

fn request(partition: u64, cores: u32) -> Request {
    Request { partition, owner: 0, cores, limit: Some(HOUR) }
}

fn course(submitted: f64, wait: f64, run: f64) -> Course {
    Course { submitted, estimate: None, started: Some(submitted + wait), left: Some(submitted + wait + run) }
}

fn distance(predicted: f64, real: f64) -> f64 {
    ((predicted + 60.0) / (real + 60.0)).ln().abs()
}

#[test]
fn with_no_history_an_empty_queue_is_quick_and_a_stuck_one_is_slow() {
    let mut predictor = Predictor::default();
    let empty = predictor.predict(0.0, request(1, 4));
    assert!(empty.median < 10.0 && empty.bound > 30.0 && empty.bound < HOUR, "{empty:?}");
    for minute in 0..10 {
        predictor.submit(f64::from(minute) * 60.0, request(1, 4));
    }
    let [stuck, other] = [1, 2].map(|partition| predictor.predict(5.0 * HOUR, request(partition, 4)));
    assert!(
        stuck.median > HOUR && stuck.bound > 5.0 * HOUR && other.median < 0.1 * stuck.median,
        "{stuck:?} {other:?}"
    );
}

#[test]
fn a_job_that_has_waited_long_is_expected_to_wait_more() {
    let mut predictor = Predictor::default();
    let (ticket, _) = predictor.submit(0.0, request(1, 4));
    let left = [60.0, HOUR, 24.0 * HOUR].map(|now| predictor.remaining(now, ticket).unwrap().median);
    assert!(left.is_sorted() && left[0] > 10.0 && left[2] > 6.0 * HOUR, "{left:?}");
    predictor.start(25.0 * HOUR, ticket);
    assert_eq!(predictor.remaining(25.0 * HOUR, ticket), None);
}

#[test]
fn partitions_and_sizes_are_told_apart() {
    let (mut replay, mut random) = (Replay::default(), fastrand::Rng::with_seed(1));
    let usual = |partition, cores| if partition == 1 { 5.0 } else { 100.0 * f64::from(cores) };
    for job in 0..1500 {
        let (partition, cores) = (random.u64(1..3), [1, 8, 64][random.usize(..3)]);
        let wait = usual(partition, cores) * (0.8 + 0.4 * random.f64());
        replay.submit(request(partition, cores), course(f64::from(job) * 600.0, wait, 900.0));
    }
    for (partition, cores) in [(1, 1), (1, 64), (2, 1), (2, 8), (2, 64)] {
        let wait = replay.advance(9e5).predict(9e5, request(partition, cores));
        assert!(distance(wait.median, usual(partition, cores)) < 0.3, "{partition}, {cores}: {wait:?}");
    }
}

#[test]
fn the_state_of_the_queue_beats_the_last_wait_and_the_bound_holds() {
    let (mut replay, mut random) = (Replay::default(), fastrand::Rng::with_seed(2));
    // Four places, first come first served, with jobs that come in bursts.
    let (mut free_at, mut now, mut known) = ([0.0_f64; 4], 0.0, Vec::new());
    let (mut ours, mut last, mut held) = (0.0, 0.0, 0);
    for job in 0..3000 {
        now += if random.f64() < 0.85 { 1.0 } else { -6000.0 * random.f64().ln() };
        free_at.sort_by(f64::total_cmp);
        let (wait, run) = ((free_at[0] - now).max(0.0), HOUR * random.f64());
        free_at[0] = now + wait + run;
        let (_, predicted) = replay.submit(request(1, 1), course(now, wait, run));
        if job >= 1000 {
            ours += distance(predicted.median, wait);
            last += distance(known.iter().rev().find(|&&(start, _)| start <= now).map_or(0.0, |&(_, wait)| wait), wait);
            held += usize::from(wait <= predicted.bound);
        }
        known.push((now + wait, wait));
    }
    assert!(ours < 0.4 * last && (1860..1990).contains(&held), "{ours} against {last}; held {held} of 2000");
}

#[test]
fn an_estimate_is_believed_as_far_as_it_has_been_right() {
    let left_after = |estimate: fn(f64, f64) -> f64| {
        let (mut replay, mut random) = (Replay::default(), fastrand::Rng::with_seed(3));
        for job in 0..200 {
            let (now, wait) = (f64::from(job) * 1e5, 100.0 * 500.0_f64.powf(random.f64()));
            let estimate = Some((now, now + estimate(wait, 100.0 * 500.0_f64.powf(random.f64()))));
            replay.submit(request(1, 1), Course { estimate, ..course(now, wait, 60.0) });
        }
        let predictor = replay.advance(2e7);
        let (ticket, unaided) = predictor.submit(2e7, request(1, 1));
        predictor.expect(2e7, ticket, Some(2e7 + 160_000.0));
        let behind = predictor.predict(2e7, request(1, 2));
        (unaided.median, predictor.remaining(2e7, ticket).unwrap().median, behind.median)
    };
    let (_, left, behind) = left_after(|wait, _| 4.0 * wait);
    assert!(distance(left, 40_000.0) < 0.2 && distance(behind, 40_000.0) < 0.2, "{left}, {behind}");
    let (unaided, left, _) = left_after(|_, noise| noise);
    assert!(distance(left, unaided) < distance(left, 160_000.0) / 2.0, "{left}, unaided {unaided}");
}

#[test]
fn odd_jobs_and_events_out_of_order_leave_predictions_finite() {
    let (mut predictor, mut random) = (Predictor::default(), fastrand::Rng::with_seed(4));
    for job in 0..3000 {
        let now = [0.0, 1e11, 1e4 * random.f64()][random.usize(..3)];
        let limit = [None, Some(0.0), Some(1e15), Some(60.0)][random.usize(..4)];
        let request = Request { partition: random.u64(..2), owner: 0, cores: [0, 1, u32::MAX][job % 3], limit };
        let (_, wait) = predictor.submit(now, request);
        assert!(wait.median >= 0.0 && wait.bound >= wait.median && wait.bound.is_finite(), "{job}: {wait:?}");
        predictor.start(1e4 * random.f64(), Ticket(random.usize(..job + 2)));
        predictor.leave(now, Ticket(random.usize(..job + 2)));
    }
    let signs = signs::read(&predictor.queue, 0.0, &request(0, 1));
    assert!(predictor.learner.predict(&signs).survival(1.0) > 0.0);
}
