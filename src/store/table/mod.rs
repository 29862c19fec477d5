//! A sweep as a table, row by row, for `export` and for steps that gather.

mod attempts;
mod metrics;
mod tasks;

use compact_str::{CompactString, format_compact};

pub use attempts::AttemptTable;
pub use tasks::TaskTable;

use super::error::Error;

/// `None` where a row has nothing for a column.
pub type Cell = Option<CompactString>;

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

    /// May be called again for another pass.
    fn for_each<E: From<Error>>(&mut self, visit: impl FnMut(&[Cell]) -> Result<(), E>) -> Result<(), E>;
}

fn columns<'a>(names: impl IntoIterator<Item = &'a String>, role: Role) -> impl Iterator<Item = Column> {
    names.into_iter().map(move |name| Column { name: name.clone(), role })
}

fn fixed_columns(columns: &[(&str, Role)]) -> impl Iterator<Item = Column> {
    columns.iter().map(|&(name, role)| Column { name: name.into(), role })
}

fn cell(value: impl std::fmt::Display) -> Cell {
    Some(format_compact!("{value}"))
}

/// To the microsecond.
fn seconds(seconds: f64) -> Cell {
    let micros = (seconds * 1e6).round() as u64;
    Some(format_compact!("{}.{:06}", micros / 1_000_000, micros % 1_000_000))
}
