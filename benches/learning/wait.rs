//! The error of predicted queue waits against that of recent history, how often the bound holds, and the cost.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use sweepstake::behaviour::quantile;
use sweepstake::behaviour::wait::{Course, Replay, Request};
use sweepstake::facts::Wait;
use sweepstake::spec::table::Table;

const WARM_UP: usize = 1000;
const RECENT: usize = 200;

#[derive(Clone, Copy)]
struct Job {
    request: Request,
    submitted: f64,
    wait: f64,
    run: f64,
}

pub fn measure(tables: &[(String, Table)]) -> Result<()> {
    println!("\nMean |ln((predicted + 60 s) / (true + 60 s))| and how often the 95% bound holds, after {WARM_UP} jobs");
    for (name, table) in tables {
        let jobs = read(table)?;
        ensure!(jobs.len() > WARM_UP, "{name} needs more than {WARM_UP} rows");
        ensure!(jobs.is_sorted_by_key(|job| job.submitted), "{name} is not in the order of submission");
        let (error, held) = score(&jobs, ours(jobs.iter().copied()));
        let (baseline, its_held) = score(&jobs, recent_history(&jobs));
        let ratio = error / baseline;
        println!("{name:16} {error:.3} {held:.1}%; recent history {baseline:.3} {its_held:.1}%; ratio {ratio:.2}");
    }
    Ok(())
}

/// On a made-up log whose queue grows without end, so that nothing may depend on its length.
pub fn cost() {
    println!("\nMicroseconds to predict and learn one queue wait");
    for count in [10_000, 1_000_000] {
        let mut random = fastrand::Rng::with_seed(1);
        let jobs = (0..count).map(|index| {
            let (cores, limit) = (1 << random.u32(..7), f64::from(random.u32(1..100)) * 600.0);
            let request = Request { partition: random.u64(..4), owner: random.u64(..500), cores, limit: Some(limit) };
            let submitted = f64::from(index) * 10.0;
            Job { request, submitted, wait: random.f64() * submitted / 50.0, run: random.f64() * limit }
        });
        let began = Instant::now();
        std::hint::black_box(ours(jobs).map(|wait| wait.median).sum::<f64>());
        println!("{count:9} jobs  {:.1}", began.elapsed().as_secs_f64() * 1e6 / f64::from(count));
    }
}

fn read(table: &Table) -> Result<Vec<Job>> {
    let [submit, wait, run, cpus, limit] =
        ["submit", "wait", "run", "cpus", "requested_seconds"].map(|name| super::numbers(table, name));
    let (submit, wait, run, cpus, limit) = (submit?, wait?, run?, cpus?, limit?);
    let queue = table.column("queue").context("there is no column `queue`")?;
    let job = |row| {
        let partition = xxhash_rust::xxh3::xxh3_64(table.cell(row, queue).as_bytes());
        let request = Request { partition, owner: 0, cores: cpus[row] as u32, limit: Some(limit[row]) };
        Job { request, submitted: submit[row], wait: wait[row], run: run[row] }
    };
    Ok((0..table.len()).map(job).collect())
}

fn ours(jobs: impl Iterator<Item = Job>) -> impl Iterator<Item = Wait> {
    let mut replay = Replay::default();
    jobs.map(move |Job { request, submitted, wait, run }| {
        let (started, left) = (Some(submitted + wait), Some(submitted + wait + run));
        replay.submit(request, Course { submitted, estimate: None, started, left }).1
    })
}

/// The median and 95th percentile of the latest waits known in the job's queue.
fn recent_history(jobs: &[Job]) -> impl Iterator<Item = Wait> {
    let mut pending = BinaryHeap::<Reverse<(u64, usize)>>::new();
    let mut known: HashMap<u64, VecDeque<f64>> = HashMap::new();
    jobs.iter().enumerate().map(move |(index, job)| {
        while let Some(&Reverse((_, earlier))) = pending.peek().filter(|next| next.0.0 as f64 <= job.submitted) {
            pending.pop();
            let waits = known.entry(jobs[earlier].request.partition).or_default();
            waits.push_front(jobs[earlier].wait);
            waits.truncate(RECENT);
        }
        pending.push(Reverse(((job.submitted + job.wait).ceil() as u64, index)));
        let waits = known.entry(job.request.partition).or_default();
        let [median, bound] = [0.5, 0.95].map(|share| quantile(waits.iter().copied(), share).unwrap_or(0.0));
        Wait { median, bound }
    })
}

fn score(jobs: &[Job], predictions: impl Iterator<Item = Wait>) -> (f64, f64) {
    let (mut error, mut held) = (0.0, 0.0);
    for (job, predicted) in jobs.iter().zip(predictions).skip(WARM_UP) {
        error += ((predicted.median + 60.0) / (job.wait + 60.0)).ln().abs();
        held += f64::from(job.wait <= predicted.bound);
    }
    let count = (jobs.len() - WARM_UP) as f64;
    (error / count, 100.0 * held / count)
}
