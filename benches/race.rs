//! The scheduler against published rules, in the simulator, and what simulating costs at scale.
//!
//! `cargo bench --bench race [-- FOLDER]`. The folder holds measured sweeps: CSV files whose last column is seconds.
//! `PARTS=races,shapes,scale` chooses parts, and `SEEDS` how often each race is run.

use std::path::Path;
use std::time::Instant;

use sweepstake::behaviour::Feature;
use sweepstake::sim::races::{Course, Field, Measured, TROUBLES, Trouble, race};
use sweepstake::sim::{RIVALS, Rule, Scenario, Summary, Visible};
use sweepstake::spec::Source;
use sweepstake::spec::table::Table;

const STANDARD: Field = Field { hosts: 4, cores: 4, seconds: 6.0 };
const TASKS: u32 = 240;

/// Finish time over the ideal, and the share of slot time wasted, for the scheduler and then each rival.
type Row = Vec<(f64, f64)>;

fn main() -> anyhow::Result<()> {
    let wanted = |part: &str| std::env::var("PARTS").map_or(true, |parts| parts.split(',').any(|other| other == part));
    let seeds = std::env::var("SEEDS").map_or(Ok(5), |seeds| seeds.parse())?;
    let folder = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    if wanted("races") {
        races(folder.as_deref().map_or(Ok(Vec::new()), |folder| read_sweeps(Path::new(folder)))?, seeds);
    }
    if wanted("shapes") {
        shapes(seeds);
    }
    if wanted("scale") {
        scale();
    }
    Ok(())
}

fn read_sweeps(folder: &Path) -> anyhow::Result<Vec<(String, Measured)>> {
    let mut paths = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<anyhow::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "csv"));
    paths.sort();
    let read = |path: &std::path::PathBuf| {
        let table = Table::parse(&Source::read(path)?)?;
        let last = table.header.len() - 1;
        let point =
            |row| Ok(((0..last).map(|at| Feature::of(table.cell(row, at))).collect(), table.cell(row, last).parse()?));
        let points = (0..table.len()).map(point).collect::<anyhow::Result<_>>()?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok((name, Measured { columns: table.header[..last].to_vec(), points }))
    };
    paths.iter().map(read).collect()
}

fn races(measured: Vec<(String, Measured)>, seeds: u64) {
    heading(&format!("{TASKS} tasks on 4 resources of 4 cores, {seeds} seeds"));
    let sweeps =
        std::iter::once(("made-up", None)).chain(measured.iter().map(|(name, sweep)| (name.as_str(), Some(sweep))));
    let (mut all, mut slowed) = (Vec::new(), Vec::new());
    for (name, measured) in sweeps {
        for (fault, trouble) in TROUBLES {
            let contest = |seed: u64| {
                let seed = seed * 100 + trouble as u64;
                let sample = |measured: &Measured| Course::measured(measured.sample(TASKS as usize, seed));
                let mut course = measured.map_or_else(|| Course::study(TASKS, seed), sample);
                contest(&race(&mut course, STANDARD, trouble, seed), &mut course)
            };
            let rows: Vec<Row> = (1..=seeds).map(contest).collect();
            print_row(&format!("{name} {fault}"), &rows);
            if !matches!(trouble, Trouble::None | Trouble::Hang) {
                slowed.extend(rows.clone());
            }
            all.extend(rows);
        }
    }
    print_row("all but even and hang", &slowed);
    print_row("all", &all);
    let worst = all.iter().map(|row| row[0].0 / row[2].0).fold(0.0, f64::max);
    let behind = all.iter().filter(|row| row[0].0 > 1.1 * row[2].0).count();
    println!("over a tenth slower than WQR in {behind} of {} races; at worst {worst:.2} of its time\n", all.len());
}

fn shapes(seeds: u64) {
    heading(&format!("other shapes, over all faults, {seeds} seeds or one for the largest"));
    let shapes = [
        ("20 tasks, 4x4 cores", 20, STANDARD, Visible::Nothing),
        ("1 resource, CPU seen", TASKS, Field { hosts: 1, cores: 16, seconds: 60.0 }, Visible::Cpu),
        ("tasks of a day", TASKS, Field { seconds: 15.0 * 86_400.0, ..STANDARD }, Visible::Nothing),
        ("  with CPU seen", TASKS, Field { seconds: 15.0 * 86_400.0, ..STANDARD }, Visible::Cpu),
        ("  with progress", TASKS, Field { seconds: 15.0 * 86_400.0, ..STANDARD }, Visible::Progress),
        ("5,000, 40x8 cores", 5_000, Field { hosts: 40, cores: 8, seconds: 3600.0 }, Visible::Nothing),
        ("100,000, 250x4 cores", 100_000, Field { hosts: 250, cores: 4, seconds: 3600.0 }, Visible::Nothing),
    ];
    for (name, tasks, field, signs) in shapes {
        let mut rows = Vec::new();
        for seed in 1..=if tasks > 1000 { 1 } else { seeds } {
            for (_, trouble) in TROUBLES {
                let mut course = Course::study(tasks, seed);
                rows.push(contest(&Scenario { signs, ..race(&mut course, field, trouble, seed) }, &mut course));
            }
        }
        print_row(name, &rows);
    }
    println!();
}

fn scale() {
    let mut course = Course::study(1_000_000, 1);
    let scenario = race(&mut course, Field { hosts: 1000, cores: 4, seconds: 36_000.0 }, Trouble::Mixed, 1);
    let clock = Instant::now();
    let summary = scenario.run(&mut course);
    let took = clock.elapsed().as_secs_f64();
    let (time, waste) = score(&summary, scenario.ideal(&mut course));
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown").trim();
    println!("a million tasks on 1,000 resources, mixed faults: {time:.3} of the ideal, {:.1}% waste", waste * 100.0);
    println!("simulated in {took:.1} s; peak memory {peak}");
}

/// The rivals are given no overhead at all.
fn contest(scenario: &Scenario, course: &mut Course) -> Row {
    let ideal = scenario.ideal(course);
    let bare = Scenario { startup: 0.0, wire: Default::default(), signs: Visible::Nothing, ..scenario.clone() };
    let rules = [None].into_iter().chain(RIVALS.map(|(_, rule)| Some(rule)));
    let run = |rule: Option<Rule>| match rule {
        Some(rule) => bare.run_rival(rule, course),
        None => scenario.run(course),
    };
    rules.map(run).map(|summary| score(&summary, ideal)).collect()
}

fn score(summary: &Summary, ideal: f64) -> (f64, f64) {
    assert!(summary.violations.is_empty(), "{:?}", summary.violations);
    (summary.seconds.unwrap_or(f64::INFINITY) / ideal, summary.waste())
}

fn heading(title: &str) {
    println!("Finish time over the ideal (geometric mean) and slot time wasted: {title}");
    let names = ["Sweepstake"].into_iter().chain(RIVALS.map(|(name, _)| name));
    println!("{:26}{}", "", names.map(|name| format!("{name:>14}")).collect::<String>());
}

fn print_row(label: &str, rows: &[Row]) {
    let cell = |column: usize| {
        let mean = |of: fn((f64, f64)) -> f64| rows.iter().map(|row| of(row[column])).sum::<f64>() / rows.len() as f64;
        let (time, waste) = (mean(|(time, _)| time.ln()).exp(), mean(|(_, waste)| waste));
        if time.is_finite() { format!("{time:8.3} {:4.1}%", waste * 100.0) } else { format!("{:>14}", "never ends") }
    };
    println!("{label:26}{}", (0..=RIVALS.len()).map(cell).collect::<String>());
}
