//! Looks at made-up queues, in sweeps that share a knowledge base.

use tempfile::TempDir;

use super::*;
use crate::facts::Share;

const ASKED: Allocation = Allocation { share: Share { cores: 4, gpus: 0, memory: 0 }, seconds: 600.0 };

fn base() -> (TempDir, Knowledge) {
    let folder = TempDir::new().unwrap();
    let base = Knowledge::at(folder.path().join("knowledge"));
    (folder, base)
}

fn open(base: &Knowledge, cluster: &str) -> Waits {
    Waits::in_base(Ok(base.clone()), cluster, "me")
}

fn job(id: u32, partition: &str, submitted: f64, started: Option<f64>) -> QueuedJob {
    let (id, partition, user) = (id.to_string(), partition.into(), "somebody-else".into());
    QueuedJob { id, partition, user, cores: 4, limit: Some(600.0), submitted, started, expected_start: None }
}

/// Looks every 100 s at a queue where `slow` keeps each job for 1,000 s and `quick` for none.
fn watch(waits: &mut Waits, looks: std::ops::Range<u32>) {
    for now in looks.map(|look| f64::from(look) * 100.0) {
        let shown = (0..200).filter_map(|id| {
            let (partition, wait) = [("quick", 0.0), ("slow", 1000.0)][id as usize % 2];
            let submitted = f64::from(id) * 1000.0;
            let started = Some(submitted + wait).filter(|&start| start <= now);
            (submitted..submitted + wait + 500.0).contains(&now).then(|| job(id, partition, submitted, started))
        });
        waits.observe(now, &shown.collect::<Vec<_>>());
    }
}

#[test]
fn what_one_sweep_saw_guides_the_next_on_that_cluster_only() {
    let (_folder, base) = base();
    let mut first = open(&base, "Alpha");
    watch(&mut first, 0..2010);
    assert!(first.finish().is_empty());
    let (mut next, elsewhere) = (open(&base, "alpha"), open(&base, "beta"));
    for _ in ["before a look", "after one"] {
        let [quick, slow] = ["quick", "slow"].map(|partition| next.predict(202_000.0, partition, ASKED).median);
        assert!(quick < 30.0 && (600.0..1500.0).contains(&slow), "{quick}, {slow}");
        next.observe(202_000.0, &[]);
    }
    assert!(elsewhere.predict(202_000.0, "slow", ASKED).median < 30.0);
}

#[test]
fn jobs_that_several_sweeps_saw_are_kept_once_and_without_names() {
    let (folder, base) = base();
    for looks in [0..15, 12..100, 0..100] {
        let mut waits = open(&base, "alpha");
        watch(&mut waits, looks);
        waits.finish();
    }
    let jobs = base.jobs("alpha").items;
    let expected: Vec<_> = [Some(0.0), Some(1000.0)].into_iter().cycle().take(9).chain([None]).collect();
    assert_eq!(jobs.iter().map(Job::wait).collect::<Vec<_>>(), expected);
    assert!(jobs.iter().all(|job| job.user != 0 && job.user == jobs[0].user));
    for file in walkdir::WalkDir::new(&folder).into_iter().flatten().filter(|entry| entry.path().is_file()) {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).contains("somebody"));
    }
}

#[test]
fn what_is_left_of_a_wait_follows_the_estimate_and_ends_with_the_start() {
    let (_folder, base) = base();
    let mut waits = open(&base, "alpha");
    waits.observe(1.0, &[job(7, "p", 0.0, None)]);
    let unaided = waits.remaining(1.0, "7").unwrap();
    waits.observe(2.0, &[QueuedJob { expected_start: Some(7200.0), ..job(7, "p", 0.0, None) }]);
    let aided = waits.remaining(2.0, "7").unwrap();
    assert!(unaided.median < 30.0 && aided.median > 600.0 && aided.bound >= 7198.0, "{unaided:?}, {aided:?}");
    waits.observe(50.0, &[job(7, "p", 0.0, Some(40.0))]);
    assert_eq!((waits.remaining(50.0, "7"), waits.remaining(50.0, "8")), (Some(Wait::default()), None));
    waits.observe(90.0, &[job(7, "p", 80.0, None)]);
    assert!(waits.remaining(90.0, "7").unwrap().median > 0.0, "a requeued job waits again");
}

#[test]
fn time_spent_out_of_sight_is_no_part_of_a_wait() {
    let (_folder, base) = base();
    let mut waits = open(&base, "alpha");
    waits.observe(9000.0, &[]);
    waits.observe(9030.0, &[job(1, "p", 0.0, Some(9020.0))]);
    waits.finish();
    assert_eq!(base.jobs("alpha").items[0].wait(), Some(20.0));
}

#[test]
fn a_base_that_cannot_be_written_costs_only_a_warning() {
    let (_folder, base) = base();
    std::fs::write(base.path(), "").unwrap();
    let mut waits = open(&base, "alpha");
    watch(&mut waits, 0..1000);
    assert!(waits.predict(1e5, "slow", ASKED).median > 300.0);
    assert!(!waits.finish().is_empty());
}
