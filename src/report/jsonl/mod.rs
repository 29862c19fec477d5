//! Writes a table as JSON lines.

mod typing;

use std::io::{self, Write};

use crate::store::{self, Table};
use typing::Type;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("cannot write the table")]
    Write(#[from] io::Error),
}

/// Numbers keep their spelling, and what a row lacks is null.
pub fn write(table: &mut impl Table, mut to: impl Write) -> Result<(), Error> {
    let types = typing::types(table)?;
    let keys: Vec<String> =
        table.columns().iter().map(|column| format!("{}:", serde_json::json!(column.name))).collect();
    table.for_each::<Error>(|row| {
        for (index, cell) in row.iter().enumerate() {
            to.write_all(if index == 0 { b"{" } else { b"," })?;
            to.write_all(keys[index].as_bytes())?;
            match (cell.as_deref(), types[index]) {
                (None, _) => to.write_all(b"null")?,
                (Some(text), Type::Boolean) => to.write_all(text.to_ascii_lowercase().as_bytes())?,
                (Some(text), Type::Number) if typing::is_number(text) => to.write_all(text.as_bytes())?,
                (Some(text), _) => serde_json::to_writer(&mut to, text).map_err(io::Error::from)?,
            }
        }
        Ok(to.write_all(b"}\n")?)
    })?;
    Ok(to.flush()?)
}
