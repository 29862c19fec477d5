//! The true run times of a simulated sweep: from a table of measurements, from what has been learned, or estimated.

use std::collections::BTreeMap;

use super::Sweep;
use crate::behaviour::{Description, Feature, Run, Strategy};
use crate::facts::*;
use crate::scheduler::{Content, Workload};
use crate::spec::table::Table;
use crate::spec::{Source, SpecError};

/// The names under which a table may give its seconds; the second is `export`'s.
const SECONDS: [&str; 2] = ["seconds", "task_seconds"];
const STEP: [&str; 2] = ["step", "task_step"];
/// The most rows that a description is learned from, for the points that a table does not list.
const LEARNED_ROWS: usize = 2000;

/// The rows of a table that belong to one step.
pub struct Measurements {
    /// The places, among the step's columns, of those that the table has.
    shared: Vec<usize>,
    /// By the text of their shared values.
    rows: BTreeMap<String, Vec<f64>>,
    description: Description,
}

fn key(point: &[Feature]) -> String {
    format!("{point:?}")
}

impl Measurements {
    /// For each step, given by its name and columns; None for one that has no row.
    pub fn read(source: &Source, steps: &[(&str, &[String])]) -> Result<Vec<Option<Measurements>>, SpecError> {
        let table = Table::parse(source)?;
        let find = |names: [&str; 2]| names.into_iter().rev().find_map(|name| table.column(name));
        let target = find(SECONDS).ok_or_else(|| {
            SpecError::new(format!("{} has no column `seconds`", source.name))
                .note(format!("its columns are: {}", table.header.join(", ")))
        })?;
        let mut timed = Vec::new();
        let done = |row| table.column("task_status").is_none_or(|status| table.cell(row, status) == "done");
        for row in (0..table.len()).filter(|&row| done(row) && !table.cell(row, target).is_empty()) {
            let text = table.cell(row, target);
            let seconds = text.parse().ok().filter(|seconds| (0.0..1e10).contains(seconds));
            let error = || SpecError::on_line(source, table.line(row), format!("`{text}` is not a number of seconds"));
            timed.push((row, f64::max(seconds.ok_or_else(error)?, 1e-4)));
        }
        let of_step = |&(name, columns): &(&str, &[String])| {
            let own = find(STEP).filter(|&step| !columns.contains(&table.header[step]));
            let rows = timed.iter().filter(|(row, _)| own.is_none_or(|step| table.cell(*row, step) == name));
            Measurements::new(&table, columns, &rows.copied().collect::<Vec<_>>())
        };
        Ok(steps.iter().map(of_step).collect())
    }

    fn new(table: &Table, columns: &[String], timed: &[(usize, f64)]) -> Option<Measurements> {
        let places = columns.iter().enumerate().filter_map(|(place, name)| Some((place, table.column(name)?)));
        let (shared, cells): (Vec<usize>, Vec<usize>) = places.unzip();
        let feature = |text: &str| if text.is_empty() { Feature::Absent } else { Feature::of(text) };
        let point = |row| cells.iter().map(|&column| feature(table.cell(row, column))).collect::<Vec<_>>();
        let mut rows = BTreeMap::<String, Vec<f64>>::new();
        for &(row, seconds) in timed {
            rows.entry(key(&point(row))).or_default().push(seconds);
        }
        // Shuffled, because a description follows change, and would take a sorted table for a job that changes.
        let mut random = fastrand::Rng::with_seed(0);
        let mut sample = random.choose_multiple(timed, LEARNED_ROWS);
        random.shuffle(&mut sample);
        let run = |&(row, seconds): &(usize, f64)| Run {
            key: row as u64,
            features: point(row),
            seconds,
            finished: true,
            ..Run::default()
        };
        let mut description =
            Description::new(shared.iter().map(|&place| columns[place].clone()).collect(), Strategy::Multiple);
        description.learn(&sample.into_iter().map(run).collect::<Vec<_>>());
        (!timed.is_empty()).then_some(Measurements { shared, rows, description })
    }

    /// The seconds of a row with the point's values, or else a prediction, and which of the two it is.
    fn draw(&self, features: &[Feature], luck: f64) -> Option<(f64, Origin)> {
        let point: Vec<Feature> = self.shared.iter().map(|&place| features[place].clone()).collect();
        match self.rows.get(&key(&point)) {
            Some(times) => Some((times[(luck * times.len() as f64) as usize], Origin::Measured)),
            None => Some((self.description.time(&point)?.quantile(luck), Origin::Interpolated)),
        }
    }
}

/// Where a task's run time came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Measured,
    /// Predicted from the table's other rows.
    Interpolated,
    Learned,
    Estimated,
}

/// A workload with a run time drawn for every task.
pub struct Drawn<'a, W> {
    workload: &'a mut W,
    /// By step and task.
    seconds: Vec<Vec<f32>>,
    pub origins: BTreeMap<Origin, u64>,
}

/// What is known of one step's run times.
pub struct Evidence {
    pub tasks: u32,
    pub measurements: Option<Measurements>,
    pub description: Description,
}

impl<'a, W: Workload> Drawn<'a, W> {
    /// Fails with a step of which nothing is known.
    pub fn new(workload: &'a mut W, steps: &[Evidence], seed: u64) -> Result<Drawn<'a, W>, StepId> {
        let (mut random, mut origins) = (fastrand::Rng::with_seed(seed), BTreeMap::new());
        let mut seconds = Vec::new();
        for (step, Evidence { tasks, measurements, description }) in (0..).map(StepId).zip(steps) {
            let draw = |index| {
                // The far tails of a prediction are doubt rather than times that occur.
                let (task, luck) = (Task { step, index }, 0.005 + 0.99 * random.f64());
                let features = workload.features(task);
                let (seconds, origin) = (measurements.as_ref().and_then(|table| table.draw(&features, luck)))
                    .or_else(|| Some((description.time(&features)?.quantile(luck), Origin::Learned)))
                    .or_else(|| Some((workload.demand(task).estimate?, Origin::Estimated)))
                    .ok_or(step)?;
                *origins.entry(origin).or_default() += 1;
                Ok(seconds as f32)
            };
            seconds.push((0..*tasks).map(draw).collect::<Result<_, StepId>>()?);
        }
        Ok(Drawn { workload, seconds, origins })
    }
}

impl<W: Workload> Workload for Drawn<'_, W> {
    fn features(&mut self, task: Task) -> Vec<Feature> {
        self.workload.features(task)
    }

    fn demand(&mut self, task: Task) -> Demand {
        self.workload.demand(task)
    }

    fn files(&mut self, task: Task) -> Vec<(Content, u64)> {
        self.workload.files(task)
    }

    fn allows(&mut self, task: Task, resource: ResourceId) -> bool {
        self.workload.allows(task, resource)
    }
}

impl<W: Workload> Sweep for Drawn<'_, W> {
    fn seconds(&mut self, task: Task) -> f64 {
        self.seconds[task.step.index()][task.index as usize].into()
    }
}
