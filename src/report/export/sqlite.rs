//! Writes a table into an SQLite database, in one transaction.

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;

use rusqlite::types::{Null, ValueRef};
use rusqlite::{Connection, OpenFlags, Statement};

use super::{Datum, Error};
use crate::store::{Cell, Column, Role, Table, Type};
use crate::words::{count, printable, some_of};

/// What SQLite takes in one table, unless it was built for more.
const MOST_COLUMNS: usize = 2000;

/// What the table is called, and the column that tells its rows apart.
#[derive(Clone, Copy)]
pub struct Naming {
    pub table: &'static str,
    pub key: &'static str,
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Error {
        Error::Write(error.to_string())
    }
}

pub fn is_database(path: &Path) -> bool {
    let mut header = [0; 16];
    let mut read = || std::fs::File::open(path)?.read_exact(&mut header);
    path.is_file() && read().is_ok() && header == *b"SQLite format 3\0"
}

/// Fills an empty file that nobody else sees yet. It takes no locks, which some cluster file systems lack.
pub fn create(table: &mut impl Table, naming: Naming, draft: &Path) -> Result<Vec<String>, Error> {
    let database = Connection::open_with_flags_and_vfs(std::path::absolute(draft)?, flags(), "unix-none")?;
    database.execute_batch("PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
    fill(table, naming, database)
}

/// Replaces this table in a database, and leaves the others.
pub fn update(table: &mut impl Table, naming: Naming, path: &Path) -> Result<Vec<String>, Error> {
    fill(table, naming, Connection::open_with_flags(std::path::absolute(path)?, flags())?)
}

fn flags() -> OpenFlags {
    OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX
}

/// Gives a note on each way in which the database differs from the table.
fn fill(table: &mut impl Table, naming: Naming, mut database: Connection) -> Result<Vec<String>, Error> {
    let (types, mut notes) = (table.types()?, Vec::new());
    let (names, parts) = (distinct_names(table.columns(), &mut notes), split(table.columns(), naming.key));
    let part_name = |part| if part == 0 { naming.table.into() } else { format!("{}_more_{part}", naming.table) };
    // With foreign keys on, dropping a table would delete the rows of others that refer to it.
    database.execute_batch("PRAGMA foreign_keys = OFF")?;
    let transaction = database.transaction()?;
    for name in (0..).map(part_name) {
        if !transaction.table_exists(None, name.as_str())? {
            break;
        }
        transaction.execute_batch(&format!("DROP TABLE {name}"))?;
    }
    let mut inserts = Vec::new();
    for (name, columns) in (0..).map(part_name).zip(&parts) {
        let definitions: Vec<_> = columns.iter().map(|&at| definition(&names[at], types[at])).collect();
        transaction.execute_batch(&format!("CREATE TABLE {name} ({})", definitions.join(", ")))?;
        inserts.push(transaction.prepare(&format!("INSERT INTO {name} VALUES (?{})", ",?".repeat(columns.len() - 1)))?);
    }
    let mut nans = 0;
    table.for_each::<Error>(|row| {
        inserts.iter_mut().zip(&parts).try_for_each(|(statement, part)| insert(statement, part, row, &types, &mut nans))
    })?;
    drop(inserts);
    transaction.commit()?;
    if parts.len() > 1 {
        let (more, key) = (some_of((1..parts.len()).map(part_name)), naming.key);
        notes.push(format!("SQLite takes {MOST_COLUMNS} columns in a table, so the rest are in {more}; join on {key}"));
    }
    notes.extend((nans > 0).then(|| format!("SQLite has no NaN, so it holds NULL in {}", count(nans, "such cell"))));
    Ok(notes)
}

fn insert(
    statement: &mut Statement,
    part: &[usize],
    row: &[Cell],
    types: &[Type],
    nans: &mut u64,
) -> Result<(), Error> {
    for (place, &column) in (1..).zip(part) {
        let Some(text) = &row[column] else {
            statement.raw_bind_parameter(place, Null)?;
            continue;
        };
        let value = match Datum::of(text, types[column])? {
            Datum::Integer(number) => ValueRef::Integer(number),
            Datum::Boolean(truth) => ValueRef::Integer(truth.into()),
            Datum::Text(text) => ValueRef::Text(text.as_bytes()),
            Datum::Float(number) => {
                *nans += u64::from(number.is_nan());
                ValueRef::Real(number)
            }
        };
        statement.raw_bind_parameter(place, value)?;
    }
    Ok(statement.raw_execute().map(drop)?)
}

fn definition(name: &str, kind: Type) -> String {
    let kind = match kind {
        Type::Integer => "INTEGER",
        Type::Float => "REAL",
        Type::Boolean => "BOOLEAN",
        Type::Text => "TEXT",
    };
    format!("\"{}\" {kind}", name.replace('"', "\"\""))
}

fn is_own(column: &Column) -> bool {
    matches!(column.role, Role::Text | Role::Number)
}

/// SQLite ignores the case of names, and ends them at a NUL. Our own columns keep theirs, and so does the first of others.
fn distinct_names(columns: &[Column], notes: &mut Vec<String>) -> Vec<String> {
    let folded = |column: &Column| column.name.to_ascii_lowercase();
    let wanted: HashSet<String> = columns.iter().map(folded).collect();
    let mut taken: HashSet<String> = columns.iter().filter(|column| is_own(column)).map(folded).collect();
    let mut renamed = Vec::new();
    let mut name_of = |column: &Column| {
        if is_own(column) || (!column.name.contains('\0') && taken.insert(folded(column))) {
            return column.name.clone();
        }
        let mut names = (2..).map(|number| format!("{}_{number}", column.name.replace('\0', "_")));
        let mut is_free = |folded: String| !wanted.contains(&folded) && taken.insert(folded);
        let name = names.find(|name| is_free(name.to_ascii_lowercase())).unwrap_or_default();
        renamed.push(format!("`{}` is `{}`", printable(&column.name), printable(&name)));
        name
    };
    let names = columns.iter().map(&mut name_of).collect();
    notes
        .extend((!renamed.is_empty()).then(|| format!("SQLite cannot tell some names apart, so {}", some_of(renamed))));
    names
}

/// The columns of each table. The first has our own, and each of the others begins with the key.
fn split(columns: &[Column], key: &str) -> Vec<Vec<usize>> {
    let (own, others): (Vec<usize>, Vec<usize>) = (0..columns.len()).partition(|&at| is_own(&columns[at]));
    let (first, rest) = others.split_at(others.len().min(MOST_COLUMNS - own.len()));
    let key: Vec<usize> = own.iter().copied().filter(|&at| columns[at].name == key).collect();
    let more = rest.chunks(MOST_COLUMNS - 1).map(|chunk| [&key, chunk].concat());
    [[first, &own].concat()].into_iter().chain(more).collect()
}
