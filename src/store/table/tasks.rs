//! A row for each task.

use indexmap::{IndexMap, IndexSet};

use super::metrics::Metrics;
use super::typing::{self, Evidence};
use super::{BATCH, Cell, Column, Role, Table, Type, columns, id, position, seconds, text, whole};
use crate::facts::{StepId, Task};
use crate::store::relay::in_batches;
use crate::store::{Attempt, Error, Reader, Result, Status, Sweep};

const FIXED: [(&str, Type); 10] = [
    ("task_id", Type::Text),
    ("task_step", Type::Text),
    ("task_status", Type::Text),
    ("task_attempts", Type::Integer),
    ("task_resource", Type::Text),
    ("task_seconds", Type::Float),
    ("task_cpu_seconds", Type::Float),
    ("task_peak_memory_bytes", Type::Integer),
    ("task_exit_code", Type::Integer),
    ("task_out", Type::Text),
];

pub struct TaskTable<'a, Tasks> {
    sweep: &'a Sweep,
    tasks: Tasks,
    columns: Vec<Column>,
    /// By step: the column of each of its values.
    value_columns: Vec<Vec<usize>>,
    values: usize,
    metric_names: IndexSet<String>,
    metric_types: Vec<Type>,
    metrics: Metrics,
}

/// What is known of a task.
struct Found {
    task: Task,
    status: Status,
    attempts: u32,
    attempt: Option<Attempt>,
    metrics: Vec<(String, String)>,
}

impl<'a, Tasks: Iterator<Item = Task> + Clone + Sync> TaskTable<'a, Tasks> {
    /// `tasks` are of `steps`.
    pub fn new(sweep: &'a Sweep, steps: &[StepId], tasks: Tasks) -> Result<Self> {
        let space = &sweep.space;
        let chosen = || steps.iter().map(|step| &space.steps()[step.index()]);
        let parameters = chosen().flat_map(|step| &step.columns[..step.parameters]);
        let values: IndexSet<&String> = parameters.chain(chosen().flat_map(|step| &step.columns)).collect();
        let columns_of = |names: &Vec<String>| names.iter().filter_map(|name| values.get_index_of(name)).collect();
        let mut table = TaskTable {
            sweep,
            tasks,
            columns: Vec::new(),
            value_columns: space.steps().iter().map(|step| columns_of(&step.columns)).collect(),
            values: values.len(),
            metric_names: chosen().flat_map(|step| &step.metrics).map(|(name, _)| name.clone()).collect(),
            metric_types: Vec::new(),
            metrics: Metrics::new(space),
        };
        table.find_metrics()?;
        // Programs often print their parameters among their results.
        table.columns = columns(values, (&table.metric_names, Role::Metric, "metric_"), &FIXED);
        Ok(table)
    }

    /// Their names, in the order in which the rows have them, and their types.
    fn find_metrics(&mut self) -> Result<()> {
        let mut all: IndexMap<String, Evidence> = IndexMap::new();
        let look = |tasks: &[Task], batch: &mut Vec<_>| {
            let (mut names, mut seen) = (IndexSet::new(), Vec::new());
            self.read(tasks, |row, found| {
                for (place, (name, value)) in found.metrics.into_iter().enumerate() {
                    let index = position(&names, &name, place).unwrap_or_else(|| names.insert_full(name).0);
                    seen.resize_with(names.len(), || ((row, place), Evidence::new(Role::Metric)));
                    let (first, evidence) = &mut seen[index];
                    *first = (row, place).min(*first);
                    evidence.add(&value);
                }
            })?;
            batch.extend(seen.into_iter().zip(names).map(|((first, evidence), name)| (first, name, evidence)));
            batch.sort_unstable_by_key(|&(first, ..)| first);
            Ok(())
        };
        if self.sweep.ledger.has_metrics() || self.metrics.has_patterns() {
            in_batches::<_, _, Error>(self.tasks.clone(), BATCH / FIXED.len(), look, |batch| {
                for (_, name, evidence) in batch {
                    all.entry(name.clone()).or_insert_with(|| Evidence::new(Role::Metric)).merge(evidence);
                }
                Ok(())
            })?;
        }
        self.metric_names.extend(all.keys().cloned());
        self.metric_types =
            self.metric_names.iter().map(|name| all.get(name).map_or(Type::Text, Evidence::verdict)).collect();
        Ok(())
    }

    /// Visits each task with its index, in the journal's order, which lets records be read many at a time.
    fn read(&self, tasks: &[Task], mut visit: impl FnMut(usize, Found)) -> Result<()> {
        let mut gists: Vec<_> = tasks.iter().map(|&task| self.sweep.gist(task)).enumerate().collect();
        gists.sort_unstable_by_key(|&(_, (.., location))| location);
        let mut reader = Reader::new(&self.sweep.folder);
        for (row, (status, attempts, location)) in gists {
            let task = tasks[row];
            let mut attempt = location.map(|at| self.sweep.ledger.attempt_by(&mut reader, at)).transpose()?;
            let metrics = attempt.as_mut().map(|attempt| self.metrics.take(self.sweep, task.step, attempt));
            let metrics = metrics.transpose()?.unwrap_or_default();
            visit(row, Found { task, status, attempts, attempt, metrics });
        }
        Ok(())
    }

    fn fill(&self, Found { task, status, attempts, attempt, metrics }: Found, row: &mut [Cell]) {
        let (values, rest) = row.split_at_mut(self.values);
        let Some((metric_cells, fixed)) = rest.split_last_chunk_mut::<{ FIXED.len() }>() else { return };
        for (guess, (name, value)) in metrics.iter().enumerate() {
            if let Some(index) = position(&self.metric_names, name, guess) {
                metric_cells[index] = text(value);
            }
        }
        let bound = self.sweep.space.bind(task);
        for (&column, value) in self.value_columns[task.step.index()].iter().zip(bound.values()) {
            values[column] = value.as_ref().and_then(|value| text(value.as_str()));
        }
        let attempt = attempt.as_ref();
        let end = attempt.and_then(|attempt| attempt.end.as_ref());
        let usage = attempt.and_then(Attempt::total);
        *fixed = [
            id(bound.id()),
            text(&self.sweep.space.steps()[task.step.index()].name),
            text(status.name()),
            whole(attempts),
            attempt.and_then(|attempt| text(attempt.opening.resource_name(attempt.start.resource))),
            usage.and_then(|usage| seconds(usage.seconds)),
            usage.and_then(|usage| seconds(usage.cpu_seconds)),
            usage.and_then(|usage| whole(usage.peak_memory)),
            end.and_then(|end| end.exit_code()).and_then(whole),
            attempt.and_then(|attempt| self.sweep.out(task, attempt)).and_then(|path| text(&path.to_string_lossy())),
        ];
    }
}

impl<Tasks: Iterator<Item = Task> + Clone + Sync> Table for TaskTable<'_, Tasks> {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn types(&self) -> Result<Vec<Type>> {
        let values = typing::of_values::<Error>(self.values, |evidence| {
            for task in self.tasks.clone() {
                let bound = self.sweep.space.bind(task);
                for (&column, value) in self.value_columns[task.step.index()].iter().zip(bound.values()) {
                    value.as_ref().inspect(|value| evidence[column].add(value.as_str()));
                }
            }
            Ok(())
        })?;
        Ok([&values[..], &self.metric_types, &FIXED.map(|(_, kind)| kind)].concat())
    }

    fn for_each<E: From<Error>>(&mut self, mut visit: impl FnMut(&[Cell]) -> Result<(), E>) -> Result<(), E> {
        let width = self.columns.len();
        let make = |tasks: &[Task], batch: &mut Vec<Cell>| {
            batch.resize_with(tasks.len() * width, || None);
            self.read(tasks, |row, found| self.fill(found, &mut batch[row * width..][..width]))
        };
        in_batches(self.tasks.clone(), BATCH.div_ceil(width), make, |batch| {
            batch.chunks(width).try_for_each(&mut visit)
        })
    }
}
