//! What the scheduler costs beside its rivals, before the first task of a huge sweep, and while tasks are long.

use std::fs;
use std::process::Child;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sweepstake::host::process::{Pid, peak_resident};

use crate::Args;
use crate::rig::{Cost, Rig, median, slots};

const TASKS: u32 = 10_000;
/// GNU parallel is so much slower that it gets fewer.
const PARALLEL_TASKS: u32 = 1_000;
const ROUNDS: usize = 3;

pub fn rivals(args: &Args) -> Result<()> {
    let round = |_| {
        let (rig, slots) = (Rig::new(args)?, slots().to_string());
        rig.write_spec(&format!("parameters: {{i: 1..{TASKS}}}\nrun: /bin/true {{{{i}}}}"))?;
        fs::write(rig.path("many"), "1\n".repeat(TASKS as usize))?;
        fs::write(rig.path("fewer"), "1\n".repeat(PARALLEL_TASKS as usize))?;
        let rate = |tasks: u32, cost: Result<Cost>| cost.map_or(f64::NAN, |cost| f64::from(tasks) / cost.seconds);
        Ok([
            rig.floor_rate(TASKS)?,
            f64::from(TASKS) / rig.time(&["run", "s.yaml"])?.seconds,
            rate(TASKS, rig.time_other("xargs", &["-a", "many", "-n1", "-P", &slots, "/bin/true"])),
            rate(PARALLEL_TASKS, rig.time_other("parallel", &["-a", "fewer", "-j", &slots, "/bin/true"])),
        ])
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect::<Result<_>>()?;
    println!("| On {} slots | Tasks a second | Of the floor |\n|---|---|---|", slots());
    for (index, name) in ["the floor", "Sweepstake", "xargs", "GNU parallel"].into_iter().enumerate() {
        let (rates, ratios) = rounds.iter().map(|round| (round[index], round[index] / round[0])).unzip();
        println!("| {name} | {:.0} | {:.2} |", median(rates), median(ratios));
    }
    Ok(())
}

/// The engine and its agents, which the owner file names.
fn processes(rig: &Rig) -> Result<Vec<Pid>> {
    let owner: serde_json::Value = serde_json::from_slice(&fs::read(rig.path("s.sweep/journal/000001.owner"))?)?;
    let all = owner["agents"].as_array().into_iter().flatten().chain([&owner["engine"]]);
    all.map(|process| Ok(process["pid"].as_u64().context("the owner file lacks a process")? as Pid)).collect()
}

fn stop(rig: &Rig, mut run: Child) -> Result<()> {
    rig.sweepstake(&["stop", "s.yaml"]).status()?;
    Ok(run.wait().map(drop)?)
}

pub fn start(rig: &Rig) -> Result<()> {
    rig.write_spec("parameters: {a: 1..1000, b: 1..100, c: 1..100}\nrun: touch began; sleep 0.01")?;
    let (began, mut run) = (Instant::now(), rig.sweepstake(&["run", "s.yaml"]).spawn()?);
    while !rig.path("began").exists() {
        ensure!(run.try_wait()?.is_none(), "the run ended before its first task");
        std::thread::sleep(Duration::from_millis(1));
    }
    let first = began.elapsed().as_secs_f64();
    std::thread::sleep(Duration::from_secs(3));
    let peak = processes(rig).map(|all| all.into_iter().filter_map(peak_resident).sum::<u64>());
    stop(rig, run)?;
    println!("ten million points: first task after {first:.3} s, {} MB with the agent", peak? / 1_000_000);
    println!("`plan --only` of those: {}", rig.time(&["plan", "s.yaml", "--only", "c == 7"])?);
    Ok(())
}

pub fn watch(rig: &Rig) -> Result<()> {
    const WINDOW: Duration = Duration::from_secs(10);
    rig.write_spec("parameters: {i: 1..128}\npure: true\nrun: sleep 600")?;
    let run = rig.sweepstake(&["run", "s.yaml", "-j", "128"]).spawn()?;
    let ticks = |pid| -> Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
        let times = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(2);
        Ok(times.map(str::parse::<f64>).sum::<Result<f64, _>>()?)
    };
    let [before, after] = [(); 2].map(|()| {
        std::thread::sleep(WINDOW);
        processes(rig)?.into_iter().map(ticks).sum::<Result<f64>>()
    });
    stop(rig, run)?;
    let share = (after? - before?) / rustix::param::clock_ticks_per_second() as f64 / WINDOW.as_secs_f64();
    println!("watching 128 long tasks: {:.1}% of a core with the agent", 100.0 * share);
    Ok(())
}
