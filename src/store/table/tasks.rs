//! A row for each task.

use indexmap::IndexSet;

use super::metrics::Metrics;
use super::relay::{Outlet, Stop, makers, relay};
use super::typing::{self, Evidence};
use super::{BATCH, Cell, Column, Role, Table, Type, columns, id, position, seconds, text, whole};
use crate::facts::{StepId, Task};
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

    fn find_metrics(&mut self) -> Result<()> {
        let (mut names, mut evidence) = (std::mem::take(&mut self.metric_names), Vec::new());
        let take = |batch: &[(String, String)]| {
            let mut next = 0;
            for (name, value) in batch {
                let index = position(&names, name, next).unwrap_or_else(|| names.insert_full(name.clone()).0);
                evidence.resize_with(names.len(), || Evidence::new(Role::Metric));
                evidence[index].add(value);
                next = (index + 1) % names.len();
            }
            Ok::<_, Error>(())
        };
        if self.sweep.ledger.has_metrics() || self.metrics.has_patterns() {
            self.read(FIXED.len(), |found, batch| batch.extend(found.metrics), take)?;
        }
        self.metric_types = (0..names.len()).map(|at| evidence.get(at).map_or(Type::Text, Evidence::verdict)).collect();
        self.metric_names = names;
        Ok(())
    }

    /// Has `make` add about `width` items to a batch for each task, and gives `take` the batches in order.
    fn read<T: Send, E: From<Error>>(
        &self,
        width: usize,
        make: impl Fn(Found, &mut Vec<T>) + Sync,
        take: impl FnMut(&[T]) -> Result<(), E>,
    ) -> Result<(), E> {
        let rows = BATCH.div_ceil(width);
        let makers = if self.tasks.clone().nth(rows).is_some() { makers() } else { 1 };
        let make = |maker: usize, outlet: &mut Outlet<T>| -> Result<(), Stop> {
            let (mut reader, mut tasks) = (Reader::new(&self.sweep.folder), self.tasks.clone());
            let mut passed_over = maker * rows;
            while let Some(first) = tasks.nth(passed_over) {
                for task in [first].into_iter().chain(tasks.by_ref().take(rows - 1)) {
                    make(self.find(task, &mut reader)?, &mut outlet.batch);
                }
                outlet.send()?;
                passed_over = (makers - 1) * rows;
            }
            Ok(())
        };
        relay(makers, make, take)
    }

    fn find(&self, task: Task, reader: &mut Reader) -> Result<Found> {
        let (status, attempts, location) = self.sweep.gist(task);
        let mut attempt = location.map(|location| self.sweep.ledger.attempt_by(reader, location)).transpose()?;
        let metrics = attempt.as_mut().map(|attempt| self.metrics.take(self.sweep, task.step, attempt));
        Ok(Found { task, status, attempts, attempt, metrics: metrics.transpose()?.unwrap_or_default() })
    }

    fn fill(&self, Found { task, status, attempts, attempt, metrics }: Found, batch: &mut Vec<Cell>) {
        let start = batch.len();
        batch.resize(start + self.columns.len() - FIXED.len(), None);
        let (values, metric_cells) = batch[start..].split_at_mut(self.values);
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
        batch.extend([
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
        ]);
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
        self.read(width, |found, batch| self.fill(found, batch), |batch| batch.chunks(width).try_for_each(&mut visit))
    }
}
