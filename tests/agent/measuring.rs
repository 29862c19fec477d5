//! Usage over the whole tree, file access, progress, and the memory guard.

use std::fs;

use sweepstake::facts::{Access, AttemptId, Exit, Sample, Share};
use sweepstake::protocol::{Launch, Report, Request};

use crate::rig::{Rig, script};

const MIB: u64 = 1 << 20;

/// A command that holds this much memory until it is killed: `dd` fills its buffer and finds no reader for it.
fn hog(mib: u64) -> String {
    format!("dd if=/dev/zero bs={mib}M count=1 iflag=fullblock | sleep 100")
}

fn samples(rig: &Rig, id: AttemptId) -> impl Iterator<Item = Sample> {
    rig.reports.iter().filter_map(move |report| match report {
        Report::Sampled { attempt, sample } if *attempt == id => Some(*sample),
        _ => None,
    })
}

async fn until_sample(rig: &mut Rig, id: AttemptId, wanted: impl Fn(&Sample) -> bool) -> Sample {
    rig.until(|rig| samples(rig, id).find(&wanted)).await
}

#[tokio::test]
async fn cpu_includes_children_that_nobody_waited_for() {
    let mut rig = Rig::new();
    let burn = "until read -a stat < /proc/$BASHPID/stat; (( stat[13] + stat[14] >= 20 )); do :; done";
    let both = format!("( ({burn}; touch done) & ); ({burn}); until test -e done; do sleep 0.1; done; sleep 0.3");
    let usage = rig.run(script(&both)).await.usage;
    assert!((0.39..0.6).contains(&usage.cpu_seconds) && usage.seconds > 0.49, "{usage:?}");
}

#[tokio::test]
async fn the_memory_of_concurrent_children_adds_up() {
    let mut rig = Rig::new();
    let id = rig.launch(script(&format!("{} & {}", hog(40), hog(60))));
    until_sample(&mut rig, id, |sample| sample.memory >= 100 * MIB).await;
    rig.send(Request::Stop(id));
    let peak = rig.end(id).await.usage.peak_memory;
    assert!((100 * MIB..120 * MIB).contains(&peak), "{peak}");
}

#[tokio::test]
async fn pages_shared_by_forks_count_once() {
    let mut rig = Rig::new();
    let fill = "printf -v big %20000000s x";
    let alone = rig.run(script(&format!("{fill}; sleep 0.1; true"))).await.usage.peak_memory;
    let forks = format!("{fill}; for i in 1 2 3 4 5 6 7 8; do (sleep 0.7; true) & done; wait");
    let together = rig.run(script(&forks)).await.usage.peak_memory;
    assert!(alone > 20_000_000 && together < alone + 30 * MIB, "{alone} alone, {together} together");
}

#[tokio::test]
async fn a_spike_between_looks_is_not_missed() {
    let mut rig = Rig::new();
    let end = rig.run(script("sleep 1; dd if=/dev/zero of=/dev/null bs=50M count=1; sleep 0.1")).await;
    assert!((50 * MIB..60 * MIB).contains(&end.usage.peak_memory), "{:?}", end.usage);
    assert!((1..=32).contains(&end.trace.samples.len()));
}

#[tokio::test]
async fn reads_and_writes_are_counted_apart_from_output() {
    let mut rig = Rig::new();
    let usage = rig.run(script("head -c 3000000 /dev/zero > data; head -c 1000000 data; true")).await.usage;
    assert!((4_000_000..4_200_000).contains(&usage.read), "{usage:?}");
    assert_eq!((usage.written, usage.output), (3_000_000, 1_000_000));
}

#[tokio::test]
async fn the_way_a_file_is_read_is_recognised() {
    let mut rig = Rig::new();
    let line = "x".repeat(99) + "\n";
    fs::write(rig.path("data"), line.repeat(4000)).unwrap();
    let scan = "for i in {1..20}; do dd bs=20000 count=1 of=/dev/null status=none; sleep 0.02; done < data";
    let lines = "while read -r line; do (( ++n % 150 )) || sleep 0.02; done < data";
    let again = format!("for pass in 1 2 3; do {lines}; done");
    for (text, access, read) in [
        (scan, Access::Sequential, 200_000..=440_000),
        (lines, Access::Sequential, 200_000..=440_000),
        (&again, Access::Repeated, 800_000..=1_300_000),
    ] {
        let files = rig.run(script(text)).await.trace.files;
        let file = files.iter().find(|file| file.path == "data").unwrap_or_else(|| panic!("{text}: {files:?}"));
        assert!(file.access == access && file.size == 400_000 && read.contains(&file.read), "{text}: {file:?}");
    }
}

#[tokio::test]
async fn progress_is_read_from_either_stream() {
    let mut rig = Rig::with(|settings| settings.steps[0].progress = Some(r"epoch (\d+)/(\d+)".into()));
    let id = rig
        .launch(script(r"echo epoch 1/4; until test -e go; do sleep 0.01; done; printf '\repoch 3/4' >&2; sleep 100"));
    until_sample(&mut rig, id, |sample| sample.progress == Some(0.25)).await;
    fs::write(rig.path("go"), "").unwrap();
    until_sample(&mut rig, id, |sample| sample.progress == Some(0.75)).await;
}

#[tokio::test]
async fn only_a_pure_steps_write_to_a_shared_file_is_reported() {
    for (pure, target, wanted) in [
        (true, "all.txt", vec!["all.txt"]),
        (false, "all.txt", vec![]),
        (true, "s.sweep/own", vec![]),
        (true, "__pycache__/m", vec![]),
    ] {
        let mut rig = Rig::with(|settings| settings.steps[0].pure = pure);
        fs::create_dir(rig.path("__pycache__")).unwrap();
        fs::write(rig.path("input"), "").unwrap();
        let id = rig.launch(script(&format!("(echo ready >&2; sleep 100; echo) >> {target} < input")));
        let ready = until_sample(&mut rig, id, |sample| sample.usage.output > 0).await;
        until_sample(&mut rig, id, |sample| sample.usage.seconds > ready.usage.seconds).await;
        let wrote = rig.reports.iter().filter_map(|report| match report {
            Report::Wrote { path, .. } => Some(path.as_str()),
            _ => None,
        });
        assert_eq!(wrote.collect::<Vec<_>>(), wanted, "{target}");
    }
}

#[tokio::test]
async fn the_guard_ends_the_cheapest_attempt_only_when_the_resource_is_full() {
    let mut rig = Rig::with(|settings| settings.capacity.memory = 150 * MIB);
    let modest = |text: &str| Launch { share: Share { cores: 1, gpus: 0, memory: MIB }, ..script(text) };
    let old = rig.launch(modest(&hog(90)));
    until_sample(&mut rig, old, |sample| sample.memory > 90 * MIB).await;
    let tiny = rig.launch(modest("sleep 100"));
    until_sample(&mut rig, old, |sample| sample.usage.seconds > 2.0).await;
    let young = rig.run(modest(&hog(90))).await;
    assert!(young.exit == Exit::OutOfMemory && young.usage.peak_memory > 50 * MIB, "{young:?}");
    rig.send(Request::Shutdown);
    assert_eq!([rig.end(old).await.exit, rig.end(tiny).await.exit], [Exit::Stopped, Exit::Stopped]);
}
