//! `sweepstake predict`: the scheduler's own predictors on anyone's history.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::ValueEnum;

use super::guarded_csv::GuardedCsv;
use crate::behaviour::{Description, Feature, Run, Strategy};
use crate::expr::suggest;
use crate::facts::Usage;
use crate::report::console::say;
use crate::report::words;
use crate::spec::table::Table;
use crate::spec::{Source, SpecError};

const MOST_PARAMETERS: usize = 200;
/// No time or memory is outside these, in any unit that people use.
const AMOUNTS: std::ops::RangeInclusive<f64> = 1e-9..=1e15;
/// Memory is learned in whole numbers, of these parts of the table's unit, so that gigabytes serve as well as bytes.
const PARTS: f64 = 4096.0;
/// Up to this many rows of a group are learned one by one; later ones in batches that grow with their number.
const ONE_BY_ONE: usize = 2048;

/// Predicts each row of a table from the rows above it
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
    /// With --as memory: the user's figure, which is reserved while nothing is known
    #[arg(long, value_name = "COLUMN")]
    request: Option<String>,
    /// With --as memory: the run time, which is known only afterwards
    #[arg(long, value_name = "COLUMN")]
    seconds: Option<String>,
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
}

/// The table, with its columns sorted into their roles and its numbers checked.
struct History {
    table: Table,
    parameters: Vec<usize>,
    by: Option<usize>,
    /// The columns that are printed again.
    kept: Vec<usize>,
    /// By row.
    targets: Vec<Option<f64>>,
    requests: Vec<Option<f64>>,
    seconds: Vec<Option<f64>>,
}

struct Group {
    description: Description,
    learned: usize,
    waiting: Vec<Run>,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        if self.quantity == Quantity::Time && (self.request.is_some() || self.seconds.is_some()) {
            bail!("--request and --seconds go with --as memory");
        }
        let added: &[&str] =
            if self.quantity == Quantity::Time { &["predicted", "low", "high"] } else { &["reserved"] };
        let history = self.read(added)?;
        let History { table, parameters, kept, .. } = &history;
        parameters.iter().for_each(|&column| warn_of_strays(table, column));
        let strategy = self.descriptions;
        let blank = Description::new(parameters.iter().map(|&column| table.header[column].clone()).collect(), strategy);
        let mut groups = HashMap::new();
        let mut out = GuardedCsv::new(self.verbatim);
        out.row(kept.iter().map(|&column| table.header[column].as_str()).chain(added.iter().copied()))?;
        for row in 0..table.len() {
            let new_group = || Group { description: blank.clone(), learned: 0, waiting: Vec::new() };
            let group = groups.entry(history.by.map(|column| table.cell(row, column))).or_insert_with(new_group);
            let run = history.run(row, self.quantity);
            let answers = match self.quantity {
                Quantity::Time => times(&group.description, &run.features),
                Quantity::Memory => {
                    vec![reservations(&group.description, &run.features, history.requests[row], history.targets[row])]
                }
            };
            out.row(kept.iter().map(|&column| table.cell(row, column)).chain(answers.iter().map(String::as_str)))?;
            if history.targets[row] > Some(0.0) {
                group.learn(run);
            }
        }
        out.finish()?;
        let zeros = history.targets.iter().filter(|&&target| target == Some(0.0)).count();
        if zeros > 0 {
            say(format!(
                "note: {} had a target of 0, from which nothing is learned",
                words::count(zeros as u64, "row")
            ));
        }
        Ok(ExitCode::SUCCESS)
    }

    fn read(&self, added: &[&str]) -> Result<History, SpecError> {
        let source = Source::read(&self.file)?;
        let table = Table::parse(&source)?;
        let on_header = |message: String| SpecError::on_line(&source, table.header_line, message);
        let mut named = Vec::new();
        let mut column = |name: &String| {
            let column = find(&table, name.trim()).ok_or_else(|| {
                let header = || table.header.iter().map(String::as_str);
                let exported = ["task_", "attempt_"].map(|prefix| format!("{prefix}{name}"));
                let nearest = header().find(|known| exported.iter().any(|one| one == known));
                let nearest = nearest.or_else(|| suggest(name, header()));
                on_header(format!("there is no column `{}`", words::printable(name)))
                    .maybe_help(nearest.map(|nearest| format!("did you mean `{}`?", words::printable(nearest))))
            })?;
            named.push(column);
            Ok::<_, SpecError>(column)
        };
        let ignored =
            self.ignore.iter().filter(|name| !name.is_empty()).map(&mut column).collect::<Result<Vec<_>, _>>()?;
        let target = column(&self.target)?;
        let [by, request, seconds] =
            [&self.by, &self.request, &self.seconds].map(|name| name.as_ref().map(&mut column).transpose());
        let (by, request, seconds) = (by?, request?, seconds?);
        if [by, request, seconds].contains(&Some(target)) {
            return Err(on_header("the target cannot also be the column of --by, --request or --seconds".into()));
        }
        let parameters: Vec<usize> = (0..table.header.len()).filter(|column| !named.contains(column)).collect();
        if parameters.len() > MOST_PARAMETERS {
            let message = format!("{} parameters pass the limit of {MOST_PARAMETERS}", parameters.len());
            return Err(on_header(message).help("leave some out with --ignore"));
        }
        let (clashing, kept): (Vec<_>, _) =
            (0..table.header.len()).partition(|&at| added.contains(&&*table.header[at]));
        if let Some(&clash) = clashing.iter().find(|&column| !ignored.contains(column) || *column == target) {
            let message = format!("there is already a column `{}`, which the prediction adds", table.header[clash]);
            return Err(on_header(message).help("rename it, or have it replaced by naming it in --ignore"));
        }
        let amounts = |column: Option<usize>| -> Result<Vec<_>, _> {
            (0..table.len()).map(|row| column.map_or(Ok(None), |column| amount(&source, &table, row, column))).collect()
        };
        let (targets, requests, seconds) = (amounts(Some(target))?, amounts(request)?, amounts(seconds)?);
        Ok(History { table, parameters, by, kept, targets, requests, seconds })
    }
}

impl History {
    fn run(&self, row: usize, quantity: Quantity) -> Run {
        let cells = self.parameters.iter().map(|&column| self.table.cell(row, column));
        let features = cells.map(|text| if text.is_empty() { Feature::Absent } else { Feature::of(text) }).collect();
        let target = self.targets[row].unwrap_or(0.0);
        let (seconds, usage) = match quantity {
            Quantity::Time => (target, None),
            Quantity::Memory => {
                let usage = Usage { peak_memory: (target * PARTS).ceil() as u64, ..Usage::default() };
                (self.seconds[row].unwrap_or(0.0), Some(usage))
            }
        };
        Run { key: row as u64, features, seconds, finished: true, usage, ..Run::default() }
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

/// Letter case is ignored where that leaves no doubt.
fn find(table: &Table, name: &str) -> Option<usize> {
    let mut alike = (0..table.header.len()).filter(|&column| table.header[column].eq_ignore_ascii_case(name));
    table.column(name).or(alike.next().filter(|_| alike.next().is_none()))
}

/// Text among a parameter's numbers may be meant, as `auto` is, or may be a number that was not understood.
fn warn_of_strays(table: &Table, column: usize) {
    let is_number = |text: &str| matches!(Feature::of(text), Feature::Number(_));
    let filled = (0..table.len()).map(|row| (row, table.cell(row, column))).filter(|(_, text)| !text.is_empty());
    let mut strays = filled.clone().filter(|(_, text)| !is_number(text));
    let are_few = 4 * strays.clone().count() <= filled.count();
    if let Some((row, text)) = strays.find(|(_, text)| are_few || is_number(&text.replace(',', "."))) {
        let (line, cell) = (table.line(row), quote(table, row, column));
        let hint = if text.contains(',') { "; write numbers like 1234.5" } else { "" };
        say(format!("warning: line {line}: {cell} is not a number, so it counts as a category{hint}"));
    }
}

fn quote(table: &Table, row: usize, column: usize) -> String {
    let shown: String = table.cell(row, column).chars().take(40).collect();
    format!("`{}` in column `{}`", words::printable(&shown), words::printable(&table.header[column]))
}

fn amount(source: &Source, table: &Table, row: usize, column: usize) -> Result<Option<f64>, SpecError> {
    let text = table.cell(row, column);
    let (problem, help) = match Feature::of(text) {
        _ if text.is_empty() => return Ok(None),
        Feature::Number(number) if number == 0.0 || AMOUNTS.contains(&number) => return Ok(Some(number)),
        Feature::Number(number) if number < 0.0 => ("is negative", "leave the cell empty if the value is not known"),
        Feature::Number(_) => ("is out of range", "amounts from 1e-9 to 1e15 are understood"),
        _ => ("is not a number", "write it like 1234.5, with no unit, or leave the cell empty if it is not known"),
    };
    let message = format!("{} {problem}", quote(table, row, column));
    Err(SpecError::on_line(source, table.line(row), message).help(help))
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
