//! What it costs to read a sweep of a million finished tasks: `cargo bench --bench tables [FOLDER [TASKS]]`.
//!
//! The journal is made up, and written by the store's own writer. A FOLDER is kept, for trying other commands on.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sweepstake::engine::begin;
use sweepstake::facts::*;
use sweepstake::resource::Pool;
use sweepstake::space::Space;
use sweepstake::spec::{Outside, Overrides, Source, Spec};
use sweepstake::store::{End, Folder, Options, Record, Recorded, Start, Sweep};

use sweepstake::host::clock::unix_now;

const ROUNDS: usize = 3;
const RESOURCES: u32 = 4;
const CORES: u32 = 16;
/// Tasks finish in a random order within stretches of this many, as when the longest go first.
const STRETCH: usize = 4096;

const COMMANDS: [&str; 10] = [
    "status",
    "export -o out.csv",
    "export -o out.jsonl",
    "export -o out.parquet",
    "export -o out.sqlite",
    "export --attempts -o out.parquet",
    "report -o out.html",
    "stats",
    "stats --by solver,n",
    "stats --best loss",
];

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let scratch = tempfile::tempdir()?;
    let place = arguments.first().map_or(scratch.path().into(), PathBuf::from);
    if !place.join("s.sweep").exists() {
        make_sweep(&place, arguments.get(1).map_or(Ok(1_000_000), |tasks| tasks.parse())?)?;
    }
    let mut floor = None;
    println!("{:<36}{:>8}{:>9}{:>12}", format!("best of {ROUNDS}"), "time", "peak", "of `status`");
    for command in COMMANDS {
        let rounds = (0..ROUNDS).map(|_| measure(&place, command)).collect::<Result<Vec<_>>>()?;
        let (seconds, peak) = rounds.iter().fold((f64::MAX, 0.0_f64), |(a, b), round| (a.min(round.0), b.max(round.1)));
        println!("{command:<36}{seconds:>6.2} s{peak:>6.0} MB{:>12.1}", seconds / *floor.get_or_insert(seconds));
    }
    Ok(())
}

/// Seconds, and megabytes at the peak.
fn measure(place: &Path, command: &str) -> Result<(f64, f64)> {
    let words: Vec<&str> = command.split(' ').collect();
    let began = Instant::now();
    let mut child = Command::new(env!("CARGO_BIN_EXE_sweepstake"));
    let mut child = child.args(&words).current_dir(place).env("HOME", place).stdout(Stdio::null()).spawn()?;
    let mut peak = 0.0;
    let status = loop {
        let facts = fs::read_to_string(format!("/proc/{}/status", child.id()))?;
        let high = facts.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        peak = high.unwrap_or(peak);
        match child.try_wait()? {
            Some(status) => break status,
            None => std::thread::sleep(Duration::from_millis(5)),
        }
    };
    let seconds = began.elapsed().as_secs_f64();
    ensure!(status.success(), "`{command}` failed");
    words.iter().filter(|word| word.starts_with("out.")).try_for_each(|file| fs::remove_file(place.join(file)))?;
    Ok((seconds, peak * 1024.0 / 1e6))
}

/// One task in a hundred is won by a replica, and one in a thousand fails, so the sweep has no seal.
fn make_sweep(place: &Path, tasks: u32) -> Result<()> {
    fs::create_dir_all(place)?;
    let seeds = tasks.div_ceil(10_000);
    let text = format!(
        "parameters:\n  solver: [cg, gmres, jacobi, lu]\n  n: 1..50\n  rate: 0.01..0.5 by 0.01\n  seed: 1..{seeds}\n\
         run: solve {{{{args()}}}}\n"
    );
    fs::write(place.join("s.yaml"), text)?;
    let (source, mut outside) = (Source::read(place.join("s.yaml"))?, Outside::live());
    let space = Arc::new(Space::new(Spec::load(&source, &Overrides::default(), &mut outside)?)?);
    let mut sweep = Sweep::open(Folder::open(&place.join("s.sweep"))?, space.clone(), &source.folder)?;
    let capacity = Share { cores: CORES, gpus: 0, memory: 64 << 30 };
    let pools: Vec<_> =
        (0..RESOURCES).map(|n| Pool { name: format!("node{n}"), capacity, ..Pool::default() }).collect();
    let (_claim, mut journal, _) = begin(&mut sweep, &pools)?;
    Recorded::write(&Recorded::new(source, Options::default()).news(&sweep.folder, &outside)?)?;

    let (mut random, mut order, began) = (fastrand::Rng::with_seed(1), space.tasks().collect::<Vec<_>>(), unix_now());
    order.chunks_mut(STRETCH).for_each(|stretch| random.shuffle(stretch));
    for resource in (0..RESOURCES).map(ResourceId) {
        journal.append(&Record::Resource { resource, at: began, state: "up".into() });
    }
    let (mut free_at, mut attempts) = ([began; (RESOURCES * CORES) as usize], 0);
    for task in order {
        let bound = space.bind(task);
        let [n, rate] = [1, 2].map(|column| bound.values()[column].as_ref().and_then(|v| v.number()).unwrap_or(1.0));
        let outcomes: &[_] = match random.u32(..1000) {
            0 => &[(Kind::First, Outcome::Failed(Fault::Command))],
            1..=10 => &[(Kind::First, Outcome::Lost), (Kind::Replica, Outcome::Won)],
            _ => &[(Kind::First, Outcome::Won)],
        };
        for &(kind, outcome) in outcomes {
            let slot = (0..free_at.len()).min_by(|&a, &b| free_at[a].total_cmp(&free_at[b])).unwrap_or(0);
            let (median, has_failed) = (0.2 + n as f32 / 20.0, matches!(outcome, Outcome::Failed(_)));
            let seconds = f64::from(median) * (0.8 + 0.45 * random.f64());
            attempts += 1;
            let start = Start {
                attempt: AttemptId(attempts),
                id: bound.id(),
                place: task,
                values: bound.values().iter().map(|value| value.as_ref().map(|value| value.as_str().into())).collect(),
                recipe: sweep.recipes.without_files(task, &bound)?,
                input_bytes: None,
                has_out: false,
                kind,
                grounds: Grounds {
                    choice: Choice::Longest,
                    predicted: Some(Span { low: median * 0.85, median, high: median * 1.2 }),
                },
                resource: ResourceId(slot as u32 / CORES),
                share: Share { cores: 1, ..Share::default() },
                at: free_at[slot],
                log_start: 0,
            };
            free_at[slot] += seconds + 0.01;
            let loss = (rate - 0.2).powi(2) + 1.0 / n + 0.01 * random.f64();
            let metrics = [("loss".into(), loss.to_string()), ("steps".into(), random.u32(10..5000).to_string())];
            let peak_memory = (n as u64) << 22 | random.u64(..1 << 22);
            let end = End {
                outcome,
                exit: Exit::Code(has_failed.into()),
                complaint: if has_failed { "error: the matrix is singular".into() } else { String::new() },
                usage: Usage { seconds, cpu_seconds: seconds * 0.97, peak_memory, ..Usage::default() },
                trace: Trace::default(),
                metrics: if outcome == Outcome::Won { metrics.into() } else { Vec::new() },
                log: 0..0,
            };
            journal.append(&Record::Started(start.clone()));
            journal.append(&Record::Ended(start, end));
            if has_failed {
                journal.append(&Record::Failed { id: bound.id(), place: task, why: None });
            }
        }
        if attempts % 1024 == 0 {
            journal.flush()?;
        }
    }
    journal.append(&Record::Closed { at: free_at.into_iter().fold(began, f64::max), seconds_saved_by_replicas: 0.0 });
    Ok(journal.sync()?)
}
