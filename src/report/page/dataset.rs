//! The results of one step by column, as its charts need them.

use compact_str::CompactString;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::scale::Unit;
use crate::facts::{StepId, Task};
use crate::store::{Cell, Column, Error, Result, Role, Status, Sweep, Table, TaskTable};

/// Beyond so many tasks, or tasks times charts, the charts are of a random sample.
const MOST_ROWS: usize = 200_000;
const MOST_WORK: usize = 40_000_000;
pub const MOST_PAIRS: usize = 15;
const MOST_PARAMETERS: usize = 50;
const MOST_METRICS: usize = 100;
/// So many of the highest and of the lowest of each measure are found among all tasks.
const EXTREMES: usize = 10;
pub const ABSENT: u32 = u32::MAX;

pub struct Dataset {
    pub done: usize,
    /// How many of those are in the columns.
    pub rows: usize,
    /// Only those that vary.
    pub parameters: Vec<Parameter>,
    /// Metrics that are numbers, then time and memory.
    pub measures: Vec<Measure>,
    /// Whether there were more parameters or metrics than are read.
    pub is_narrowed: bool,
}

#[derive(Default)]
pub struct Parameter {
    pub name: String,
    /// Its values, in the spec's order.
    pub levels: IndexSet<CompactString, FxBuildHasher>,
    /// By row: an index into `levels`, or [`ABSENT`].
    pub codes: Vec<u32>,
}

pub struct Measure {
    pub name: String,
    pub unit: Unit,
    /// By row; NaN where there is no finite number.
    pub values: Vec<f64>,
    /// The lowest first.
    pub lowest: Vec<(f64, Task)>,
    /// Negated, so the highest first.
    pub highest: Vec<(f64, Task)>,
}

/// The plain name and the unit of a column that measures a task.
pub fn measured(column: &Column) -> Option<(&str, Unit)> {
    match (column.role, column.name.as_str()) {
        (Role::Metric, name) => Some((name, Unit::Plain)),
        (Role::Value, _) => None,
        (_, "task_seconds") => Some(("run time", Unit::Seconds)),
        (_, "task_cpu_seconds") => Some(("CPU time", Unit::Seconds)),
        (_, "task_peak_memory_bytes") => Some(("peak memory", Unit::Bytes)),
        _ => None,
    }
}

impl Dataset {
    pub fn of(sweep: &Sweep, step: StepId) -> Result<Dataset> {
        let is_done = |&(task, status): &(Task, Status)| task.step == step && status == Status::Done;
        let tasks: Vec<Task> = sweep.known().filter(is_done).map(|(task, _)| task).collect();
        let mut table = TaskTable::new(sweep, &[step], tasks.iter().copied())?;
        let with = |role: Role| table.columns().iter().enumerate().filter(move |(_, column)| column.role == role);
        let is_narrowed = with(Role::Value).count() > MOST_PARAMETERS || with(Role::Metric).count() > MOST_METRICS;
        let parameter =
            |(at, column): (usize, &Column)| (at, Parameter { name: column.name.clone(), ..Default::default() });
        let mut parameters: Vec<_> = with(Role::Value).take(MOST_PARAMETERS).map(parameter).collect();
        let usage = table.columns().iter().enumerate().filter(|(_, column)| column.role != Role::Metric);
        let measure = |(at, column): (usize, &Column)| {
            let (name, unit) = measured(column)?;
            Some((at, Measure { name: name.into(), unit, values: Vec::new(), lowest: Vec::new(), highest: Vec::new() }))
        };
        let mut measures: Vec<_> = with(Role::Metric).take(MOST_METRICS).chain(usage).filter_map(measure).collect();

        let pairs = (parameters.len() * parameters.len().saturating_sub(1) / 2).min(MOST_PAIRS);
        let charts = measures.len() * (parameters.len() + pairs) + 8 * parameters.len();
        let chance = MOST_ROWS.min(MOST_WORK / charts.max(1)) as f64 / tasks.len() as f64;
        let (mut rng, mut order, mut rows) = (fastrand::Rng::with_seed(0), tasks.iter(), 0);
        table.for_each::<Error>(|row| {
            let (task, is_kept) = (*order.next().expect("there is a row for each task"), rng.f64() < chance);
            measures.iter_mut().for_each(|(at, measure)| measure.add(task, &row[*at], is_kept));
            if is_kept {
                parameters.iter_mut().for_each(|(at, parameter)| parameter.add(&row[*at]));
                rows += 1;
            }
            Ok(())
        })?;
        let parameters =
            parameters.into_iter().map(|(_, parameter)| parameter).filter(|it| it.levels.len() > 1).collect();
        let measures = measures.into_iter().map(|(_, measure)| measure).filter(|it| !it.lowest.is_empty()).collect();
        Ok(Dataset { done: tasks.len(), rows, parameters, measures, is_narrowed })
    }
}

impl Parameter {
    pub fn add(&mut self, cell: &Cell) {
        let code = cell.as_ref().map(|text| match self.levels.get_index_of(text) {
            Some(known) => known,
            None => self.levels.insert_full(text.clone()).0,
        });
        self.codes.push(code.map_or(ABSENT, |code| code as u32));
    }
}

impl Measure {
    fn add(&mut self, task: Task, cell: &Cell, is_kept: bool) {
        let value = cell.as_ref().and_then(|text| text.trim().parse::<f64>().ok()).filter(|value| value.is_finite());
        if is_kept {
            self.values.push(value.unwrap_or(f64::NAN));
        }
        let Some(value) = value else { return };
        for (least, value) in [(&mut self.lowest, value), (&mut self.highest, -value)] {
            if least.get(EXTREMES - 1).is_none_or(|&(last, _)| value < last) {
                least.insert(least.partition_point(|&(other, _)| other <= value), (value, task));
                least.truncate(EXTREMES);
            }
        }
    }

    pub fn range(&self) -> (f64, f64) {
        (self.lowest[0].0, -self.highest[0].0)
    }
}
