//! A row for each attempt, in the order of their ends.

use indexmap::IndexSet;

use super::{Cell, Column, Role, Table, cell, columns, fixed_columns, seconds};
use crate::facts::{Outcome, TaskId};
use crate::store::{Attempt, Error, Result, Sweep};

const FIXED: [(&str, Role); 11] = [
    ("task_id", Role::Text),
    ("attempt_kind", Role::Text),
    ("attempt_outcome", Role::Text),
    ("attempt_resource", Role::Text),
    ("attempt_start", Role::Number),
    ("attempt_seconds", Role::Number),
    ("attempt_cores", Role::Number),
    ("attempt_id", Role::Number),
    ("attempt_peak_memory_bytes", Role::Number),
    ("attempt_exit_code", Role::Number),
    ("task_step", Role::Text),
];

pub struct AttemptTable<'a, Wanted> {
    sweep: &'a mut Sweep,
    wanted: Wanted,
    values: IndexSet<String>,
    columns: Vec<Column>,
}

impl<'a, Wanted: Fn(TaskId) -> bool> AttemptTable<'a, Wanted> {
    /// Includes attempts of tasks that the spec no longer has.
    pub fn new(sweep: &'a mut Sweep, wanted: Wanted) -> Self {
        let now = sweep.space.steps().iter().flat_map(|step| &step.columns);
        let earlier = sweep.ledger.openings().flat_map(|opening| &opening.steps).flat_map(|step| &step.columns);
        let values: IndexSet<String> = now.chain(earlier).cloned().collect();
        let columns = columns(&values, Role::Value).chain(fixed_columns(&FIXED)).collect();
        AttemptTable { sweep, wanted, values, columns }
    }
}

impl<Wanted: Fn(TaskId) -> bool> Table for AttemptTable<'_, Wanted> {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn for_each<E: From<Error>>(&mut self, mut visit: impl FnMut(&[Cell]) -> Result<(), E>) -> Result<(), E> {
        let mut row = Vec::new();
        let (sweep, wanted) = (&*self.sweep, &self.wanted);
        sweep.for_each_attempt(|attempt| {
            if !wanted(attempt.start.id) {
                return Ok(());
            }
            let Attempt { opening, start, end, .. } = &attempt;
            row.clear();
            row.resize(self.values.len(), None);
            for (name, value) in opening.values(start) {
                if let Some(column) = self.values.get_index_of(name) {
                    row[column] = Some(value.into());
                }
            }
            row.extend([
                cell(start.id),
                Some(start.kind.name().into()),
                Some(sweep.outcome(&attempt).map_or("running", Outcome::name).into()),
                Some(opening.resource_name(start.resource).into()),
                seconds(start.at),
                seconds(sweep.seconds(&attempt)),
                cell(start.share.cores),
                cell(start.attempt),
                end.as_ref().and_then(|end| cell(end.usage.peak_memory)),
                end.as_ref().and_then(|end| end.exit_code()).and_then(cell),
                opening.step(start.place).map(|step| step.name.as_str().into()),
            ]);
            visit(&row)
        })
    }
}
