//! `sweepstake predict`: the scheduler's own predictors on anyone's history.

mod history;
mod wait;

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::ValueEnum;

use self::history::History;
use crate::behaviour::{Description, Feature, Run, Strategy};
use crate::facts::Usage;
use crate::report::console::say;
use crate::words;

/// Memory is learned in whole numbers, of these parts of the table's unit, so that gigabytes serve as well as bytes.
const PARTS: f64 = 4096.0;
/// Up to this many rows of a group are learned one by one; later ones in batches that grow with their number.
const ONE_BY_ONE: usize = 2048;

/// Predict each row of a table from the rows above it
///
/// Prints the table with the predictions added. A row whose target is empty is predicted and not learned. Every column
/// that no option names is a parameter.
#[derive(clap::Args)]
pub struct Args {
    /// A table with a header, oldest row first
    #[arg(value_name = "FILE.csv")]
    file: PathBuf,
    /// The column to predict
    #[arg(long, value_name = "COLUMN")]
    target: String,
    /// What the target is
    #[arg(long = "as", value_enum, default_value = "time")]
    quantity: Quantity,
    /// Columns that are not parameters
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Keep one description for each value of this column
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
    /// How run time is described
    #[arg(long, value_enum, default_value_t)]
    descriptions: Strategy,
    /// With --as memory: the user's figure, which is reserved while nothing is known. With --as wait: the time limit
    #[arg(long, value_name = "COLUMN")]
    request: Option<String>,
    /// With --as memory or wait: the run time, which is known only afterwards
    #[arg(long, value_name = "COLUMN")]
    seconds: Option<String>,
    /// With --as wait: when the job was submitted. A row is learned only once its job has started
    #[arg(long, value_name = "COLUMN")]
    submitted: Option<String>,
    #[command(flatten)]
    roles: wait::Roles,
    /// Leave text that a spreadsheet would run as a formula as it is
    #[arg(long)]
    verbatim: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Quantity {
    /// Adds `predicted`, `low` and `high`: the median and the 80% interval
    Time,
    /// Adds `reserved`: the reservations that would be tried until one holds
    Memory,
    /// Adds `predicted` and `bound`: the median and a 95% upper bound of the seconds in a batch queue
    Wait,
}

struct Group {
    description: Description,
    learned: usize,
    waiting: Vec<Run>,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        if self.quantity == Quantity::Time && (self.request.is_some() || self.seconds.is_some()) {
            bail!("--request and --seconds go with --as memory or --as wait");
        }
        if self.quantity != Quantity::Wait && (self.submitted.is_some() || self.roles.are_named()) {
            bail!("--submitted, --cores, --partition and --user go with --as wait");
        }
        match self.quantity {
            Quantity::Time => self.describe(&["predicted", "low", "high"])?,
            Quantity::Memory => self.describe(&["reserved"])?,
            Quantity::Wait => wait::predict(&self)?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn describe(&self, added: &[&str]) -> Result<()> {
        let history = History::read(self, added)?;
        let History { table, parameters, .. } = &history;
        let [targets, requests, seconds] =
            [Some(history.target), history.request, history.seconds].map(|column| history.amounts(column));
        let (targets, requests, seconds) = (targets?, requests?, seconds?);
        parameters.iter().for_each(|&column| history.warn_of_strays(column));
        let strategy = self.descriptions;
        let blank = Description::new(parameters.iter().map(|&column| table.header[column].clone()).collect(), strategy);
        let mut groups = HashMap::new();
        history.print(added, self.verbatim, |row| {
            let new_group = || Group { description: blank.clone(), learned: 0, waiting: Vec::new() };
            let group = groups.entry(history.by.map(|column| table.cell(row, column))).or_insert_with(new_group);
            let features = history.features(row);
            let target = targets[row].unwrap_or(0.0);
            let (answers, seconds, usage) = if self.quantity == Quantity::Time {
                (times(&group.description, &features), target, None)
            } else {
                let reserved = reservations(&group.description, &features, requests[row], targets[row]);
                let usage = Usage { peak_memory: (target * PARTS).ceil() as u64, ..Usage::default() };
                (vec![reserved], seconds[row].unwrap_or(0.0), Some(usage))
            };
            if target > 0.0 {
                group.learn(Run { key: row as u64, features, seconds, finished: true, usage, ..Run::default() });
            }
            answers
        })?;
        let zeros = targets.iter().filter(|&&target| target == Some(0.0)).count();
        if zeros > 0 {
            say(format!(
                "note: {} had a target of 0, from which nothing is learned",
                words::count(zeros as u64, "row")
            ));
        }
        Ok(())
    }
}

impl Group {
    fn learn(&mut self, run: Run) {
        self.waiting.push(run);
        if self.waiting.len() > self.learned.saturating_sub(ONE_BY_ONE) / 64 {
            self.description.learn(&self.waiting);
            self.learned += self.waiting.len();
            self.waiting.clear();
        }
    }
}

fn times(description: &Description, point: &[Feature]) -> Vec<String> {
    let time = description.time(point);
    let rounded = |seconds: f64| format!("{seconds:.5e}").parse().unwrap_or(seconds);
    let quantile = |share| time.as_ref().map(|time| Feature::Number(rounded(time.quantile(share))).to_string());
    [0.5, 0.1, 0.9].map(|share| quantile(share).unwrap_or_default()).into()
}

/// Only the first where the peak is not given. Before anything is learned, the request is tried and doubled.
fn reservations(description: &Description, point: &[Feature], request: Option<f64>, peak: Option<f64>) -> String {
    let next = |above: Option<f64>| {
        let learned = description.memory(point, above.map(|above| (above * PARTS).ceil() as u64));
        let learned = learned.map(|parts| parts as f64 / PARTS);
        // Up to a whole number, or for small ones to a thousandth.
        let learned = learned.map(|size| if size < 1000.0 { (size * 1000.0).ceil() / 1000.0 } else { size.ceil() });
        learned.or(above.map(|above| 2.0 * above)).or(request.filter(|&request| request > 0.0))
    };
    let tries = std::iter::successors(next(None), |&tried| (Some(tried) < peak).then(|| next(Some(tried)))?);
    tries.map(|size| size.to_string()).collect::<Vec<_>>().join(";")
}
