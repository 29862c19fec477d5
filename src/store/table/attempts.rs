//! A row for each attempt, in the order of their ends, and then for those that have none.

use indexmap::IndexSet;

use super::{Cell, Column, Role, Table, Type, columns, id, position, seconds, text, typing, whole};
use crate::facts::{Outcome, TaskId};
use crate::store::{Attempt, Error, Reader, Record, Result, Sweep};

const FIXED: [(&str, Type); 11] = [
    ("task_id", Type::Text),
    ("attempt_kind", Type::Text),
    ("attempt_outcome", Type::Text),
    ("attempt_resource", Type::Text),
    ("attempt_start", Type::Float),
    ("attempt_seconds", Type::Float),
    ("attempt_cores", Type::Integer),
    ("attempt_id", Type::Integer),
    ("attempt_peak_memory_bytes", Type::Integer),
    ("attempt_exit_code", Type::Integer),
    ("task_step", Type::Text),
];

pub struct AttemptTable<'a, Wanted> {
    sweep: &'a Sweep,
    wanted: Wanted,
    values: IndexSet<String>,
    columns: Vec<Column>,
}

impl<'a, Wanted: Fn(TaskId) -> bool + Sync> AttemptTable<'a, Wanted> {
    /// Includes attempts of tasks that the spec no longer has.
    pub fn new(sweep: &'a Sweep, wanted: Wanted) -> Self {
        let now = sweep.space.steps().iter().flat_map(|step| &step.columns);
        let earlier = sweep.ledger.openings().flat_map(|opening| &opening.steps).flat_map(|step| &step.columns);
        let values: IndexSet<String> = now.chain(earlier).cloned().collect();
        let columns = columns([], (&values, Role::Value, "parameter_"), &FIXED);
        AttemptTable { sweep, wanted, values, columns }
    }

    /// Gives `take` each row, of which `more` adds what follows the values.
    fn read<const MORE: usize, E: From<Error>>(
        &self,
        more: impl Fn(&Attempt) -> [Cell; MORE] + Sync,
        mut take: impl FnMut(&[Cell]) -> Result<(), E>,
    ) -> Result<(), E> {
        let add = |attempt: Attempt, batch: &mut Vec<Cell>| {
            if (self.wanted)(attempt.start.id) {
                self.add_values(&attempt, batch);
                batch.extend(more(&attempt));
            }
        };
        let mut take = |batch: &[Cell]| batch.chunks((self.values.len() + MORE).max(1)).try_for_each(&mut take);
        let ended = |run, record, batch: &mut Vec<Cell>| {
            if let Record::Ended(start, end) = record {
                add(self.sweep.ledger.attempt_of(run, start, Some(end)), batch);
            }
        };
        self.sweep.ledger.replay().in_batches(ended, &mut take)?;
        let (mut reader, mut unended) = (Reader::new(&self.sweep.folder), Vec::new());
        for &(_, location) in self.sweep.ledger.unended().values() {
            add(self.sweep.ledger.attempt_by(&mut reader, location)?, &mut unended);
        }
        take(&unended)
    }

    fn add_values(&self, attempt: &Attempt, batch: &mut Vec<Cell>) {
        let start = batch.len();
        batch.resize(start + self.values.len(), None);
        for (guess, (name, value)) in attempt.opening.values(&attempt.start).enumerate() {
            if let Some(column) = position(&self.values, name, guess) {
                batch[start + column] = text(value);
            }
        }
    }

    fn fixed(&self, attempt: &Attempt) -> [Cell; FIXED.len()] {
        let Attempt { opening, start, end, .. } = attempt;
        [
            id(start.id),
            text(start.kind.name()),
            text(self.sweep.outcome(attempt).map_or("running", Outcome::name)),
            text(opening.resource_name(start.resource)),
            seconds(start.at),
            seconds(self.sweep.seconds(attempt)),
            whole(start.share.cores),
            whole(start.attempt.0),
            end.as_ref().and_then(|end| whole(end.usage.peak_memory)),
            end.as_ref().and_then(|end| end.exit_code()).and_then(whole),
            opening.step(start.place).and_then(|step| text(&step.name)),
        ]
    }
}

impl<Wanted: Fn(TaskId) -> bool + Sync> Table for AttemptTable<'_, Wanted> {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn types(&self) -> Result<Vec<Type>> {
        let values = typing::of_values::<Error>(self.values.len(), |evidence| {
            let take = |row: &[Cell]| {
                evidence
                    .iter_mut()
                    .zip(row)
                    .for_each(|(evidence, cell)| cell.iter().for_each(|text| evidence.add(text)));
                Ok(())
            };
            self.read(|_| [], take)
        })?;
        Ok(values.into_iter().chain(FIXED.map(|(_, kind)| kind)).collect())
    }

    fn for_each<E: From<Error>>(&mut self, visit: impl FnMut(&[Cell]) -> Result<(), E>) -> Result<(), E> {
        self.read(|attempt| self.fixed(attempt), visit)
    }
}
