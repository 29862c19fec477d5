//! The time and memory that learning and remembering take, up to a million runs.

use std::hint::black_box;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use fastrand::Rng;
use sweepstake::behaviour::{Description, Feature, Run, Strategy};
use sweepstake::facts::{AttemptId, FileSet, Outcome, ResourceId, StepId, Usage};
use sweepstake::knowledge::{Attempt, Details, Knowledge, Program, Recorder, Subject};

const MILLION: u64 = 1_000_000;

pub fn measure() -> Result<()> {
    println!("Learning: runs, their typical seconds, runs in a batch");
    for (runs, seconds, batch) in [(240, 0.4, 1), (10_000, 60.0, 1), (MILLION / 10, 1e-3, 1000), (MILLION, 1e-3, 1000)]
    {
        let mut description =
            Description::new(["n", "solver", "tol", "seed"].map(String::from).into(), Strategy::Mutating);
        let (mut random, mut spent) = (Rng::with_seed(1), 0.0);
        for first in (0..runs).step_by(batch) {
            let batch: Vec<Run> = (first..).take(batch).map(|key| run(key, seconds, &mut random)).collect();
            spent += timed(|| description.learn(&batch)).1;
        }
        let point = run(0, seconds, &mut random).features;
        let (_, asking) = timed(|| (0..1000).for_each(|_| drop(black_box(description.time(&point)))));
        println!(
            "{runs:8} {seconds:6} {batch:5}: {spent:6.3} s, {:6.1} µs a run, {:.0} µs a prediction, peak of the process {}",
            spent / runs as f64 * 1e6,
            asking * 1e3,
            peak_memory()?
        );
    }
    remember()
}

fn remember() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let base = Knowledge::at(folder.path().into());
    let program = Program::new("solve {{n}}", &FileSet::default(), Path::new("/"));
    let steps = vec![Subject { step: "run".into(), program: program.clone() }];
    let mut recorder = Recorder::new(base.clone(), "bench", steps, vec![("local".into(), "host".into())]);
    let (step, resource, usage) = (StepId(0), ResourceId(0), Usage::default());
    let (finished, recording) = timed(|| {
        for n in 0..MILLION {
            let attempt =
                Attempt { id: AttemptId(n), step, resource, time: n as f64, cores: 1, outcome: Outcome::Won, usage };
            recorder
                .record(attempt, || Details { parameters: vec![("n".into(), n.to_string())], ..Details::default() });
        }
        recorder.finish()
    });
    finished?;
    let (found, recalling) = timed(|| base.recall(&program, "another"));
    let files = walkdir::WalkDir::new(folder.path()).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
    let bytes: u64 = files.filter(|file| file.is_file()).map(|file| file.len()).sum();
    let (records, milliseconds) = (found.items.len(), recalling * 1e3);
    println!(
        "Knowledge: a million attempts in {recording:.3} s and {bytes} bytes; {records} recalled in {milliseconds:.2} ms"
    );
    Ok(())
}

fn run(key: u64, typical: f64, random: &mut Rng) -> Run {
    let (n, solver, tol) = (f64::from(random.u8(2..8)), random.usize(..4), f64::from(random.u8(1..3)));
    let seconds = typical * n * n / 50.0 * [0.4, 1.0, 1.6, 2.5][solver] * tol * (0.3 * random.f64()).exp();
    let peak_memory = (n * n * (1e7 + 1e5 * random.f64())) as u64;
    let usage =
        Usage { seconds, cpu_seconds: 0.9 * seconds, peak_memory, read: 4096, written: 0, output: 50 * n as u64 };
    let solver = Feature::of(["cg", "gmres", "amg", "direct"][solver]);
    let features = vec![Feature::Number(n), solver, Feature::Number(tol), Feature::Number(key as f64)];
    Run { key, features, seconds, finished: true, usage: Some(usage), ..Run::default() }
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64())
}

fn peak_memory() -> Result<String> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    Ok(status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM in /proc")?.trim().to_owned())
}
