//! Writes a table in the formats that have types, a row at a time.

pub mod jsonl;
pub mod parquet;
pub mod sqlite;

use std::io;

use crate::store::{self, Type};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("{0}")]
    Write(String),
    /// Kept whole, so that a closed pipe is recognised.
    #[error("the output failed")]
    Io(#[from] io::Error),
    #[error("`{0}` does not fit the type of its column; the sweep changed while it was being read")]
    Unfit(String),
}

/// A cell as its column's type has it.
enum Datum<'a> {
    Integer(i64),
    Float(f64),
    Boolean(bool),
    Text(&'a str),
}

impl Datum<'_> {
    fn of(text: &str, kind: Type) -> Result<Datum<'_>, Error> {
        let datum = match kind {
            Type::Integer => text.parse().ok().map(Datum::Integer),
            Type::Float => text.parse().ok().map(Datum::Float),
            Type::Boolean => Some(Datum::Boolean(text.eq_ignore_ascii_case("true"))),
            Type::Text => Some(Datum::Text(text)),
        };
        datum.ok_or_else(|| Error::Unfit(crate::words::printable(text).into()))
    }
}
