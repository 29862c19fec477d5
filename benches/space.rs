//! What it costs to load large spaces and to reach their tasks, beside plain code that does the least that is needed.
//!
//! Each case runs in a process of its own, so that its peak memory is its own.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use sweepstake::facts::{StepId, Task};
use sweepstake::space::Space;
use sweepstake::spec::{Outside, Overrides, Source, Spec};

const ROWS: u32 = 1_000_000;
const ROUNDS: usize = 3;

struct Case {
    name: &'static str,
    spec: &'static str,
    /// What the load is compared with.
    floor: Option<(&'static str, Work)>,
}

type Work = fn(&Path) -> Result<()>;

const CASES: [Case; 8] = [
    Case {
        name: "grid of a billion",
        spec: "parameters: {a: 1..1000, b: 1..1000, c: 1..1000}\nrun: p {{a}} {{b}} {{c}}",
        floor: None,
    },
    Case {
        name: "the same, `where` on two axes",
        spec: "parameters: {a: 1..1000, b: 1..1000, c: 1..1000}\nwhere: a < c\nrun: p {{a}} {{b}} {{c}}",
        floor: None,
    },
    Case {
        name: "`where` on 10 million points",
        spec: "parameters: {a: 1..1000, b: 1..100, c: 1..100}\nwhere: (a + b * c) % 7 < 3\nrun: p {{a}} {{b}} {{c}}",
        floor: Some(("a compiled loop", compiled_filter)),
    },
    Case {
        name: "the same with decimals and text",
        spec: "parameters: {a: 1..1000, k: [cg, gmres], x: 0.001..5 by 0.001}\nwhere: k == 'cg' or a * x < 99.5\nrun: p {{a}} {{k}} {{x}}",
        floor: None,
    },
    Case {
        name: "the same on one decimal range",
        spec: "parameters: {x: 0.000001..10 by 0.000001}\nwhere: x * x < 49.5\nrun: p {{x}}",
        floor: None,
    },
    Case {
        name: "table of a million rows",
        spec: "table: t.csv\nrun: p {{id}} {{path}} {{rate}} {{kind}}",
        floor: Some(("reading its records", read_records)),
    },
    Case {
        name: "pipeline of a million tasks",
        spec: "parameters: {n: 1..1000, seed: 1..1000}\nsteps:\n  mesh: {per: [n], run: 'm {{n}}'}\n  \
               solve: {needs: [mesh], run: 's {{mesh.out}} {{seed}}'}\n  \
               total: {per: [seed], needs: [solve], run: 't {{solve.table}}'}",
        floor: None,
    },
    Case {
        name: "Sobol sample in 3 dimensions",
        spec: "parameters:\n  x: uniform(0, 1)\n  y: loguniform(1e-5, 1)\n  z: normal(0, 1)\nsample: 100000\nrun: p {{args()}}",
        floor: None,
    },
];

fn main() -> Result<()> {
    if let [_, flag, case, folder] = &std::env::args().collect::<Vec<_>>()[..]
        && flag == "--case"
    {
        return measure(&CASES[case.parse::<usize>()?], Path::new(folder));
    }
    let folder = tempfile::tempdir()?;
    let mut table = BufWriter::new(File::create(folder.path().join("t.csv"))?);
    writeln!(table, "id,path,rate,kind")?;
    (0..ROWS).try_for_each(|row| writeln!(table, "{row},data/s{row:07}.fq,0.{:03},k{}", row % 997, row % 7))?;
    table.flush()?;
    println!("{:<32}{:>12}{:>10}{:>9}{:>14}", format!("best of {ROUNDS}"), "tasks", "load", "peak", "task and id");
    for (number, case) in CASES.iter().enumerate() {
        let status =
            Command::new(std::env::current_exe()?).args(["--case", &number.to_string()]).arg(folder.path()).status()?;
        ensure!(status.success(), "the case `{}` failed", case.name);
    }
    Ok(())
}

fn measure(case: &Case, folder: &Path) -> Result<()> {
    let source = Source { name: "bench.yaml".into(), text: case.spec.into(), folder: folder.into() };
    let load = || Ok(Space::new(Spec::load(&source, &Overrides::default(), &mut Outside::live())?)?);
    let space: Result<Space> = load();
    let (space, peak) = (space?, peak_megabytes()?);
    let seconds = best(|| load().map(drop))?;

    const VISITS: u32 = 100_000;
    let (step, largest) = (0..).zip(space.steps()).max_by_key(|(_, step)| step.tasks).context("a spec has a step")?;
    let scattered = |visit: u32| Task { step: StepId(step), index: visit.wrapping_mul(0x9e37_79b9) % largest.tasks };
    let visits = best(|| {
        (0..VISITS).for_each(|visit| _ = black_box(space.bind(scattered(visit)).id()));
        Ok(())
    })?;

    let tasks: u64 = space.steps().iter().map(|step| u64::from(step.tasks)).sum();
    let nanoseconds = visits * 1e9 / f64::from(VISITS);
    print!("{:<32}{tasks:>12}{seconds:>8.3} s{peak:>6.0} MB{nanoseconds:>11.0} ns", case.name);
    if let Some((name, floor)) = case.floor {
        print!("   load is {:.1} times {name}", seconds / best(|| floor(folder))?);
    }
    println!();
    Ok(())
}

fn best(work: impl Fn() -> Result<()>) -> Result<f64> {
    (0..ROUNDS).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        work().map(|()| best.min(start.elapsed().as_secs_f64()))
    })
}

fn peak_megabytes() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(line.trim().trim_end_matches(" kB").parse::<f64>()? * 1024.0 / 1e6)
}

fn compiled_filter(_: &Path) -> Result<()> {
    let keeps = |index: &u32| (index / 10_000 + 1 + (index / 100 % 100 + 1) * (index % 100 + 1)) % 7 < 3;
    black_box((0..black_box(10_000_000)).filter(keeps).collect::<Vec<u32>>());
    Ok(())
}

fn read_records(folder: &Path) -> Result<()> {
    let (mut reader, mut record) = (csv::Reader::from_path(folder.join("t.csv"))?, csv::StringRecord::new());
    while reader.read_record(&mut record)? {
        black_box(&record);
    }
    Ok(())
}
