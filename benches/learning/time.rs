//! The error of predicted run times on rows that were held back, and how often the 80% interval holds them.

use anyhow::{Result, ensure};
use sweepstake::behaviour::{Description, Feature, Run, Strategy};
use sweepstake::spec::table::Table;

const KNOWN: [usize; 3] = [15, 50, 200];
const ASKED: usize = 500;
const SPLITS: u64 = 10;

pub fn measure(tables: &[(String, Table)]) -> Result<()> {
    println!("\nMean |ln(predicted / true)| and the share inside the 80% interval, after {KNOWN:?} runs");
    for (name, table) in tables {
        let (targets, parameters): (Vec<_>, Vec<_>) =
            (0..table.header.len()).partition(|&column| table.header[column].starts_with("seconds"));
        for target in targets.into_iter().map(|column| &table.header[column]) {
            let run = |(row, seconds)| {
                let features = parameters.iter().map(|&column| Feature::of(table.cell(row, column))).collect();
                Run { key: row as u64, features, seconds, finished: true, ..Run::default() }
            };
            let runs: Vec<Run> = super::numbers(table, target)?.into_iter().enumerate().map(run).collect();
            ensure!(runs.len() > KNOWN[2], "{name} needs more than {} rows", KNOWN[2]);
            let columns = parameters.iter().map(|&column| table.header[column].clone()).collect();
            print!("{:28}", name.clone() + &target["seconds".len()..]);
            for (error, inside) in score(&Description::new(columns, Strategy::Mutating), runs) {
                print!("  {error:6.3} {:3.0}%", 100.0 * inside);
            }
            println!();
        }
    }
    Ok(())
}

fn score(blank: &Description, mut runs: Vec<Run>) -> [(f64, f64); KNOWN.len()] {
    let mut scores = [(0.0, 0.0); KNOWN.len()];
    for split in 0..SPLITS {
        fastrand::Rng::with_seed(1000 + split).shuffle(&mut runs);
        let asked = &runs[KNOWN[2]..runs.len().min(KNOWN[2] + ASKED)];
        let weight = 1.0 / (asked.len() as f64 * SPLITS as f64);
        let (mut description, mut learned) = (blank.clone(), 0);
        for (known, (error, inside)) in KNOWN.into_iter().zip(&mut scores) {
            runs[learned..known].chunks(1).for_each(|run| description.learn(run));
            learned = known;
            for run in asked {
                let time = description.time(&run.features).expect("runs have finished");
                *error += weight * (time.median() / run.seconds).ln().abs();
                *inside += weight * f64::from((0.1..=0.9).contains(&time.survival(run.seconds)));
            }
        }
    }
    scores
}
