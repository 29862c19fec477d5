//! Hosts behind links: their files, their silences, and what an earlier run left on them.

use super::*;
use crate::scheduler::Event;

const FILE: u64 = 20_000_000;

/// Tasks that share `files` files, on hosts of two cores with links of these megabytes a second.
fn with_files(files: u8, each: usize, seconds: f64, links: &[f64]) -> Trial {
    let points = (0..files).flat_map(|file| vec![Point { file: Some(file), ..point(seconds) }; each]);
    let mut trial = Trial::new(points, &vec![2; links.len()]);
    trial.scenario.hosts.iter_mut().zip(links).for_each(|(host, link)| host.bandwidth = Some(link * 1e6));
    trial
}

#[test]
fn a_slow_link_does_not_hold_up_the_end_even_of_a_step_that_is_not_pure() {
    for pure in [true, false] {
        let mut trial = with_files(6, 8, 0.45, &[25.0, 25.0, 0.25]);
        trial.scenario.steps[0].pure = pure;
        let story = trial.run();
        assert!(story.seconds() < 9.0, "{:?}", story.summary);
    }
}

#[test]
fn tasks_that_share_a_file_go_to_one_place_and_the_next_file_is_sent_meanwhile() {
    let story = with_files(24, 12, 1.0, &[10.0; 4]).run();
    assert!(story.summary.bytes_sent <= 32 * FILE, "{} files were sent", story.summary.bytes_sent / FILE);
    // 36 s of work. Fetching only on demand would add 2 s for each of a host's six files.
    assert!(story.seconds() < 43.0, "{}", story.seconds());
}

#[test]
fn a_file_that_every_task_needs_reaches_every_host() {
    let story = with_files(1, 120, 1.0, &[10.0; 3]).run();
    assert!(story.summary.bytes_sent == 3 * FILE && story.seconds() < 23.0, "{:?}", story.summary);
}

#[test]
fn a_silent_host_is_overtaken_and_not_waited_for() {
    for at in [0.0002, 0.7] {
        let mut trial = Trial::new(vec![point(1.5); 18], &[2, 2, 2]);
        trial.scenario.hosts[0].silence = Some((at, f64::INFINITY));
        let story = trial.run();
        assert!(story.summary.done == 18 && story.seconds() < 7.7, "{:?}", story.summary);
    }
}

#[test]
fn a_step_that_is_not_pure_waits_for_a_silent_host_and_loses_no_work() {
    for cores in [&[2][..], &[2, 2]] {
        let mut trial = Trial::new(vec![point(1.5); 8], cores);
        (trial.scenario.hosts[0].silence, trial.scenario.steps[0].pure) = (Some((0.7, 60.0)), false);
        let story = trial.run();
        assert!(
            story.summary.done == 8 && story.summary.attempts == 8 && story.seconds() > 60.0,
            "{:?}",
            story.summary
        );
    }
}

fn launches(scheduler: &mut Scheduler, now: f64, points: &mut Points) -> Vec<(u32, u32)> {
    let mut orders = Vec::new();
    while scheduler.poll(now, points, &mut orders) == Some(now) {}
    let launch =
        |order| if let Order::Launch { task, resource, .. } = order { Some((task.index, resource.0)) } else { None };
    orders.into_iter().filter_map(launch).collect()
}

fn remote(points: impl IntoIterator<Item = Point>, cores: &[u32]) -> (Scheduler, Points) {
    let Trial { mut scenario, points } = Trial::new(points, cores);
    scenario.hosts.iter_mut().for_each(|host| host.bandwidth = Some(1e9));
    scenario.steps[0].pure = false;
    (scenario.scheduler(), points)
}

#[test]
fn an_adopted_attempt_is_not_started_again_unless_its_host_is_down() {
    for collected in [true, false] {
        let (mut scheduler, mut points) = remote([point(5.0)], &[1, 1]);
        let (attempt, task) = (AttemptId(99), Task { step: StepId(0), index: 0 });
        scheduler.adopt(attempt, task, ResourceId(0), Kind::First, Share { cores: 1, ..Share::default() }, &mut points);
        scheduler.handle(0.0, Event::ResourceUp(ResourceId(1)));
        assert_eq!(launches(&mut scheduler, 100.0, &mut points), []);
        if collected {
            let usage = Usage { seconds: 5.0, ..Usage::default() };
            scheduler.handle(101.0, Event::ResourceUp(ResourceId(0)));
            scheduler
                .handle(101.0, Event::Ended { attempt, exit: Exit::Code(0), usage, trace: Trace::default(), cause: 0 });
            scheduler.handle(101.0, Event::Published(task));
            assert!(launches(&mut scheduler, 101.0, &mut points).is_empty() && scheduler.is_finished());
        } else {
            scheduler.handle(101.0, Event::ResourceDown(ResourceId(0)));
            assert_eq!(launches(&mut scheduler, 101.0, &mut points), [(0, 1)]);
        }
    }
}

#[test]
fn a_task_too_wide_for_a_guessed_size_waits_for_the_real_one() {
    let mut wide = point(1.0);
    wide.demand.cores = 8;
    let (mut scheduler, mut points) = remote([wide], &[1]);
    assert!(launches(&mut scheduler, 0.0, &mut points).is_empty() && !scheduler.is_finished());
    scheduler.handle(1.0, Event::Resized(ResourceId(0), Share { cores: 16, gpus: 0, memory: 1 << 30 }));
    scheduler.handle(1.0, Event::ResourceUp(ResourceId(0)));
    assert_eq!(launches(&mut scheduler, 1.0, &mut points), [(0, 0)]);
}

#[test]
fn a_host_that_others_load_comes_second() {
    let (mut scheduler, mut points) = remote([point(1.0)], &[4, 4]);
    (0..2).for_each(|id| scheduler.handle(0.0, Event::ResourceUp(ResourceId(id))));
    scheduler.handle(0.0, Event::Load(ResourceId(0), 6.0));
    assert_eq!(launches(&mut scheduler, 0.0, &mut points), [(0, 1)]);
}
