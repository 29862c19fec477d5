//! Read-only SQL over a copy of the knowledge base in memory.

use std::fmt::Debug;

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ToSql, params};

use super::{Contents, Error, Log, Session};
use crate::behaviour::Feature;
use crate::facts::Outcome;

const SCHEMA: &str = "
    CREATE TABLE totals (program TEXT, program_id TEXT, sweep TEXT, step TEXT, time REAL, resource TEXT, host TEXT,
        won INTEGER, lost INTEGER, failed INTEGER, interrupted INTEGER, seconds REAL, won_seconds REAL,
        cpu_seconds REAL, peak_memory_bytes INTEGER);
    CREATE TABLE failures (program TEXT, program_id TEXT, sweep TEXT, step TEXT, time REAL, resource TEXT, host TEXT,
        fault TEXT, cause TEXT, count INTEGER);
    CREATE TABLE attempts (program TEXT, program_id TEXT, sweep TEXT, step TEXT, time REAL, resource TEXT, host TEXT,
        attempt INTEGER, parameters TEXT, cores INTEGER, outcome TEXT, fault TEXT, cause TEXT, seconds REAL,
        cpu_seconds REAL, peak_memory_bytes INTEGER, read_bytes INTEGER, written_bytes INTEGER, output_bytes INTEGER);
    CREATE TABLE files (attempt INTEGER, path TEXT, size_bytes INTEGER, read_bytes INTEGER, access TEXT);
    CREATE TABLE waits (cluster TEXT, partition TEXT, job TEXT, user TEXT, cores INTEGER, limit_seconds REAL,
        submitted REAL, started REAL, last_seen REAL, wait_seconds REAL, estimated_start REAL);";

pub struct Database(Connection);

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Error {
        Error::Sql(error.to_string())
    }
}

impl Database {
    pub fn new(contents: &Contents) -> Result<Database, Error> {
        let database = Database(Connection::open_in_memory()?);
        database.0.execute_batch(SCHEMA)?;
        database.0.execute_batch("BEGIN")?;
        let mut attempts = 0;
        for session in &contents.sessions {
            database.load(session, &mut attempts)?;
        }
        contents.logs.iter().try_for_each(|log| database.load_log(log))?;
        database.0.execute_batch("COMMIT; PRAGMA query_only = ON")?;
        Ok(database)
    }

    /// Hands the column names and then each row to `emit`, as text. NULL is empty.
    pub fn query<E: From<Error>>(&self, sql: &str, mut emit: impl FnMut(&[String]) -> Result<(), E>) -> Result<(), E> {
        let tables = |error| Error::Sql(format!("{error}\nthe tables are attempts, totals, failures, files and waits"));
        let mut statement = self.0.prepare(sql).map_err(tables)?;
        let columns = statement.column_count();
        // SQLite counts ATTACH as read-only although it can create a file. It returns no columns.
        if !statement.readonly() || columns == 0 {
            return Err(Error::Sql("only a query that reads, such as SELECT, is allowed".into()).into());
        }
        emit(&statement.column_names().map(String::from).collect::<Vec<_>>())?;
        let mut rows = statement.query([]).map_err(Error::from)?;
        while let Some(row) = rows.next().map_err(Error::from)? {
            emit(&(0..columns).map(|column| spell(row.get_ref_unwrap(column))).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    fn load(&self, session: &Session, attempts: &mut i64) -> rusqlite::Result<()> {
        let id = session.program.id();
        let origin = params![session.program.name, id, session.sweep, session.step];
        for tally in &session.tallies {
            let place = params![session.time, tally.resource, tally.host];
            let counts = params![whole(tally.won), whole(tally.lost), whole(tally.failed), whole(tally.interrupted)];
            let used = params![tally.seconds, tally.won_seconds, tally.cpu_seconds, whole(tally.peak_memory)];
            self.insert("totals", &[origin, place, counts, used])?;
            for (fault, cause, count) in &tally.causes {
                self.insert("failures", &[origin, place, params![word(fault), cause, whole(*count)]])?;
            }
        }
        for record in &session.records {
            *attempts += 1;
            let (outcome, fault) = match record.outcome {
                Outcome::Failed(fault) => ("failed".to_owned(), Some(word(fault))),
                outcome => (word(outcome), None),
            };
            let usage = record.usage;
            let place = params![record.time, record.resource, record.host];
            let end = params![*attempts, object(&record.parameters), record.cores, outcome, fault, record.cause];
            let time = params![usage.seconds, usage.cpu_seconds];
            let sizes = params![whole(usage.peak_memory), whole(usage.read), whole(usage.written), whole(usage.output)];
            self.insert("attempts", &[origin, place, end, time, sizes])?;
            for file in &record.trace.files {
                let row = params![*attempts, file.path, whole(file.size), whole(file.read), word(file.access)];
                self.insert("files", &[row])?;
            }
        }
        Ok(())
    }

    fn load_log(&self, log: &Log) -> rusqlite::Result<()> {
        for job in &log.jobs {
            let user = (job.user != 0).then(|| format!("u{:08x}", job.user));
            let request = params![log.cluster, job.partition.as_str(), job.id.as_str(), user, job.cores, job.limit];
            let estimate = job.estimate.map(|(_, start)| start);
            self.insert("waits", &[request, params![job.submitted, job.started, job.seen, job.wait(), estimate]])?;
        }
        Ok(())
    }

    fn insert(&self, table: &str, parts: &[&[&dyn ToSql]]) -> rusqlite::Result<()> {
        let row = parts.concat();
        let statement = format!("INSERT INTO {table} VALUES (?{})", ",?".repeat(row.len() - 1));
        self.0.prepare_cached(&statement)?.execute(row.as_slice()).map(drop)
    }
}

fn whole(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

fn word(variant: impl Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

/// Numbers that JSON can spell as they were typed are numbers, so that they compare as such.
fn object(parameters: &[(String, String)]) -> String {
    let member = |(name, value): &(String, String)| {
        let is_number = matches!(Feature::of(value), Feature::Number(_)) && value.parse::<serde_json::Number>().is_ok();
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        format!("{}:{}", quoted(name), if is_number { value.clone() } else { quoted(value) })
    };
    format!("{{{}}}", parameters.iter().map(member).collect::<Vec<_>>().join(","))
}

fn spell(value: ValueRef) -> String {
    match value {
        ValueRef::Null => String::new(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => number.to_string(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into_owned(),
    }
}
