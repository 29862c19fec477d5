//! A row for each task.

use indexmap::IndexSet;

use super::metrics::Metrics;
use super::{Cell, Column, Role, Table, cell, columns, fixed_columns, seconds};
use crate::facts::{StepId, Task};
use crate::store::{Error, Result, Sweep};

const FIXED: [(&str, Role); 10] = [
    ("task_id", Role::Text),
    ("task_step", Role::Text),
    ("task_status", Role::Text),
    ("task_attempts", Role::Number),
    ("task_resource", Role::Text),
    ("task_seconds", Role::Number),
    ("task_cpu_seconds", Role::Number),
    ("task_peak_memory_bytes", Role::Number),
    ("task_exit_code", Role::Number),
    ("task_out", Role::Text),
];

pub struct TaskTable<'a, Tasks> {
    sweep: &'a mut Sweep,
    tasks: Tasks,
    columns: Vec<Column>,
    /// By step: the column of each of its values.
    value_columns: Vec<Vec<usize>>,
    values: usize,
    metric_names: IndexSet<String>,
    metrics: Metrics,
}

impl<'a, Tasks: Iterator<Item = Task> + Clone> TaskTable<'a, Tasks> {
    /// `tasks` are of `steps`.
    pub fn new(sweep: &'a mut Sweep, steps: &[StepId], tasks: Tasks) -> Result<Self> {
        let space = sweep.space.clone();
        let chosen = || steps.iter().map(|step| &space.steps()[step.index()]);
        let parameters = chosen().flat_map(|step| &step.columns[..step.parameters]);
        let values: IndexSet<&String> = parameters.chain(chosen().flat_map(|step| &step.columns)).collect();
        let columns_of = |names: &Vec<String>| names.iter().filter_map(|name| values.get_index_of(name)).collect();

        let metrics = Metrics::new(&space);
        let mut metric_names: IndexSet<_> =
            chosen().flat_map(|step| &step.metrics).map(|(name, _)| name.clone()).collect();
        if sweep.ledger.has_metrics() {
            for task in tasks.clone() {
                let end = sweep.deciding(task)?.and_then(|attempt| attempt.end);
                metric_names.extend(end.into_iter().flat_map(|end| end.metrics).map(|(name, _)| name));
            }
        }

        let mut all: Vec<Column> = columns(values.iter().copied(), Role::Value).collect();
        for name in &metric_names {
            // Programs often print their parameters among their results.
            let is_taken = |name: &String| all.iter().any(|c| c.name == *name) || FIXED.iter().any(|c| c.0 == name);
            let mut heading = name.clone();
            while is_taken(&heading) || (heading != *name && metric_names.contains(&heading)) {
                heading.insert_str(0, "metric_");
            }
            all.push(Column { name: heading, role: Role::Metric });
        }
        all.extend(fixed_columns(&FIXED));
        let value_columns = space.steps().iter().map(|step| columns_of(&step.columns)).collect();
        Ok(TaskTable { sweep, tasks, columns: all, value_columns, values: values.len(), metric_names, metrics })
    }

    fn fill(&mut self, task: Task, row: &mut Vec<Cell>) -> Result<()> {
        row.clear();
        row.resize(self.columns.len() - FIXED.len(), None);
        let mut attempt = self.sweep.deciding(task)?;
        if let Some(attempt) = &mut attempt {
            for (name, value) in self.metrics.take(&self.sweep.folder, task.step, attempt)? {
                if let Some(index) = self.metric_names.get_index_of(&name) {
                    row[self.values + index] = Some(value.into());
                }
            }
        }
        let bound = self.sweep.space.bind(task);
        for (&column, value) in self.value_columns[task.step.index()].iter().zip(bound.values()) {
            row[column] = value.as_ref().and_then(cell);
        }
        let attempt = attempt.as_ref();
        let end = attempt.and_then(|attempt| attempt.end.as_ref());
        row.extend([
            cell(bound.id()),
            Some(self.sweep.space.steps()[task.step.index()].name.as_str().into()),
            Some(self.sweep.status(task).name().into()),
            cell(self.sweep.entry(task).map_or(0, |entry| entry.attempts)),
            attempt.map(|attempt| attempt.opening.resource_name(attempt.start.resource).into()),
            end.and_then(|end| seconds(end.usage.seconds)),
            end.and_then(|end| seconds(end.usage.cpu_seconds)),
            end.and_then(|end| cell(end.usage.peak_memory)),
            end.and_then(|end| end.exit_code()).and_then(cell),
            attempt.and_then(|attempt| self.sweep.out(task, attempt)).and_then(|path| cell(path.display())),
        ]);
        Ok(())
    }
}

impl<Tasks: Iterator<Item = Task> + Clone> Table for TaskTable<'_, Tasks> {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn for_each<E: From<Error>>(&mut self, mut visit: impl FnMut(&[Cell]) -> Result<(), E>) -> Result<(), E> {
        let mut row = Vec::new();
        for task in self.tasks.clone() {
            self.fill(task, &mut row)?;
            visit(&row)?;
        }
        Ok(())
    }
}
