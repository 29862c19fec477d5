//! Writes a table as JSON lines.

use std::io::{self, Write};

use super::Error;
use crate::store::{Table, Type, is_unbounded};

const BUFFER: usize = 64 << 10;

/// Numbers keep their spelling, and what a row lacks is null. JSON can give NaN and the infinities only as text.
pub fn write(table: &mut impl Table, mut to: impl Write) -> Result<(), Error> {
    let (types, mut lines) = (table.types()?, Vec::with_capacity(2 * BUFFER));
    let key = |(index, name)| format!("{}{}:", if index == 0 { '{' } else { ',' }, serde_json::json!(name));
    let keys: Vec<String> = table.columns().iter().map(|column| &column.name).enumerate().map(key).collect();
    table.for_each::<Error>(|row| {
        for ((key, kind), cell) in keys.iter().zip(&types).zip(row) {
            lines.extend_from_slice(key.as_bytes());
            match (cell.as_deref(), kind) {
                (None, _) => lines.extend_from_slice(b"null"),
                (Some(text), Type::Boolean) => lines.extend(text.bytes().map(|byte| byte.to_ascii_lowercase())),
                (Some(text), Type::Integer | Type::Float) if !is_unbounded(text) => lines.extend(text.as_bytes()),
                (Some(text), _) => serde_json::to_writer(&mut lines, text).map_err(io::Error::from)?,
            }
        }
        lines.extend_from_slice(b"}\n");
        if lines.len() >= BUFFER {
            to.write_all(&lines)?;
            lines.clear();
        }
        Ok(())
    })?;
    Ok(to.write_all(&lines).and_then(|()| to.flush())?)
}
