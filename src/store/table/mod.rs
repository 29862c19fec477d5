//! A sweep as a table, row by row, for `export` and for steps that gather.

mod attempts;
mod metrics;
mod tasks;
mod typing;

use std::collections::HashSet;

use compact_str::{CompactString, ToCompactString};
use indexmap::IndexSet;

pub use attempts::AttemptTable;
pub use tasks::TaskTable;
pub use typing::{Type, is_unbounded};

use super::error::Error;
use crate::facts::TaskId;

/// About so many cells are made at a time.
const BATCH: usize = 32 << 10;

/// `None` where a row has nothing for a column.
pub type Cell = Option<CompactString>;

/// No two of a table have the same name.
pub struct Column {
    pub name: String,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// A parameter or derived value, whose spelling tells tasks apart.
    Value,
    Metric,
    Text,
    Number,
}

pub trait Table {
    fn columns(&self) -> &[Column];

    /// By column.
    fn types(&self) -> Result<Vec<Type>, Error>;

    /// May be called again for another pass.
    fn for_each<E: From<Error>>(&mut self, visit: impl FnMut(&[Cell]) -> Result<(), E>) -> Result<(), E>;
}

/// The columns of `before`, then `names`, then `fixed`. One of `names` that is taken gets `prefix` in front.
fn columns<'a>(
    before: impl IntoIterator<Item = &'a String>,
    (names, role, prefix): (&IndexSet<String>, Role, &str),
    fixed: &[(&str, Type)],
) -> Vec<Column> {
    let mut all: Vec<_> = before.into_iter().map(|name| Column { name: name.clone(), role: Role::Value }).collect();
    let mut taken: HashSet<String> = all.iter().map(|column| column.name.clone()).collect();
    taken.extend(fixed.iter().map(|&(name, _)| name.to_owned()));
    for name in names {
        let mut heading = name.clone();
        while taken.contains(&heading) || (heading != *name && names.contains(&heading)) {
            heading.insert_str(0, prefix);
        }
        taken.insert(heading.clone());
        all.push(Column { name: heading, role });
    }
    let role = |kind| if kind == Type::Text { Role::Text } else { Role::Number };
    all.extend(fixed.iter().map(|&(name, kind)| Column { name: name.into(), role: role(kind) }));
    all
}

/// Rows mostly have the same names in the same order, so a guess spares hashing them.
fn position(names: &IndexSet<String>, name: &str, guess: usize) -> Option<usize> {
    if names.get_index(guess).is_some_and(|known| known == name) { Some(guess) } else { names.get_index_of(name) }
}

fn text(text: &str) -> Cell {
    Some(text.into())
}

fn whole(number: impl ToCompactString) -> Cell {
    Some(number.to_compact_string())
}

/// As `Display` has it, in a fifth of the time.
fn id(id: TaskId) -> Cell {
    let digits = id.0.map(|byte| [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]));
    CompactString::from_utf8(digits.as_flattened()).ok()
}

/// To the microsecond.
fn seconds(seconds: f64) -> Cell {
    let micros = (seconds * 1e6).round() as u64;
    let mut text = (micros / 1_000_000).to_compact_string();
    text.push('.');
    text.push_str(&(1_000_000 + micros % 1_000_000).to_compact_string()[1..]);
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_are_spelled_as_elsewhere() {
        let task = TaskId(std::array::from_fn(|at| at as u8 * 15));
        assert_eq!(id(task).unwrap(), task.to_string());
        assert_eq!(
            [0.0, 61.000_05, 0.999_999_9].map(|time| seconds(time).unwrap()),
            ["0.000000", "61.000050", "1.000000"]
        );
    }
}
