//! `sweepstake predict --as wait`: replays a site's log through the predictor of queue waits.

use std::cell::Cell;
use std::hash::{Hash, Hasher};

use anyhow::{Result, ensure};
use jiff::tz::TimeZone;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::Args;
use super::history::{History, amount};
use crate::behaviour::Feature;
use crate::behaviour::wait::{Course, Replay, Request};
use crate::facts::Wait;
use crate::knowledge::logs::times;
use crate::report::console::say;
use crate::words;

const ADDED: [&str; 2] = ["predicted", "bound"];
/// A parameter that is new in most of this many first rows is an id, and says nothing of what jobs have in common.
const ROWS_TO_TELL_AN_ID: usize = 200;

// What logs call these columns, likeliest first, in lower case and without punctuation.
const CORES: &str = "cores cpus reqcpus ncpus alloccpus numcpus requestedcpus requestedcores ncores processors \
    requestedprocessors procs nprocs nproc reqprocs nodes nnodes reqnodes numnodes size";
const LIMIT: &str = "requestedseconds timelimit limitseconds limit requestedtime reqtime timerequested walltime \
    requestedwalltime reqwalltime wallclockreq requested request timelimitraw";
const PARTITION: &str = "partition queue queuename partitionname queuenumber class";
const USER: &str = "user username userid uid owner";

/// Columns that are otherwise found by their names.
#[derive(clap::Args)]
pub struct Roles {
    /// With --as wait: the cores asked for [default: a column named like cores or cpus]
    #[arg(long, value_name = "COLUMN")]
    cores: Option<String>,
    /// With --as wait: the partition [default: a column named like partition or queue]
    #[arg(long, value_name = "COLUMN")]
    partition: Option<String>,
    /// With --as wait: who submitted the job [default: a column named like user]
    #[arg(long, value_name = "COLUMN")]
    user: Option<String>,
}

impl Roles {
    pub fn are_named(&self) -> bool {
        self.cores.is_some() || self.partition.is_some() || self.user.is_some()
    }
}

pub fn predict(args: &Args) -> Result<()> {
    let history = History::read(args, &ADDED)?;
    let table = &history.table;
    let requests = requests(&history, &args.roles)?;
    let waits = amounts(&history, Some(history.target))?;
    let runs = amounts(&history, history.seconds)?;
    let zone = TimeZone::system();
    let help = "write seconds, or a time like 2024-03-01T14:30:00";
    let submissions = history
        .values(history.submitted, |text| times::moment(text, &zone).map(Some).ok_or(("is not a time", help)))?;

    let mut order: Vec<usize> = (0..table.len()).collect();
    if !submissions.is_sorted() {
        say("note: the rows are not in the order of submission; each is predicted from those submitted before it");
        order.sort_by(|&a, &b| submissions[a].partial_cmp(&submissions[b]).expect("times are numbers"));
    }
    let mut groups: FxHashMap<_, Vec<usize>> = FxHashMap::default();
    for row in order {
        groups.entry(history.by.map(|column| table.cell(row, column))).or_default().push(row);
    }
    let mut answers = vec![Wait::default(); table.len()];
    for rows in groups.into_values() {
        let (mut replay, mut last_start) = (Replay::default(), 0.0);
        for row in rows {
            let submitted = submissions[row].unwrap_or(last_start);
            let Some(wait) = waits[row] else {
                answers[row] = replay.advance(submitted).predict(submitted, requests[row]);
                continue;
            };
            last_start = submitted + wait;
            let left = last_start + runs[row].unwrap_or(0.0);
            let course = Course { submitted, estimate: None, started: Some(last_start), left: Some(left) };
            answers[row] = replay.submit(requests[row], course).1;
        }
    }
    let rounded = |seconds: f64| ((seconds * 10.0).ceil() / 10.0).to_string();
    history.print(&ADDED, args.verbatim, |row| vec![rounded(answers[row].median), rounded(answers[row].bound)])
}

/// By row. Logs write -1 for what is not known, or the difference from a time that is missing.
fn amounts(history: &History, column: Option<usize>) -> Result<Vec<Option<f64>>> {
    let negatives = Cell::new(0);
    let amounts = history.values(column, |text| match Feature::of(text) {
        Feature::Number(number) if number < 0.0 => {
            negatives.update(|count| count + 1);
            Ok(None)
        }
        _ if times::is_absent(text) => Ok(None),
        _ => times::duration(text).map_or_else(|| amount(text), |seconds| Ok(Some(seconds))),
    })?;
    if let Some(column) = column.filter(|_| negatives.get() > 0) {
        let (count, name) = (words::count(negatives.get(), "negative value"), &history.table.header[column]);
        say(format!("note: took {count} in column `{}` as not known", words::printable(name)));
    }
    Ok(amounts)
}

/// By row. Parameters with no role of their own count, with the user, toward which jobs are alike.
fn requests(history: &History, roles: &Roles) -> Result<Vec<Request>> {
    let table = &history.table;
    let plain = |column: usize| table.header[column].replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
    let guess = |names: &str| {
        names.split(' ').find_map(|name| history.parameters.iter().copied().find(|&column| plain(column) == name))
    };
    let role = |named: &Option<String>, names| {
        let column = named.as_ref().map(|name| history.column(name)).transpose()?;
        let is_outcome = column.is_some() && [Some(history.target), history.seconds].contains(&column);
        ensure!(!is_outcome, "the wait and the run time cannot be the column of --cores, --partition or --user");
        Ok(column.or_else(|| guess(names)))
    };
    let (cores, partition, user) =
        (role(&roles.cores, CORES)?, role(&roles.partition, PARTITION)?, role(&roles.user, USER)?);
    let limit = history.request.or_else(|| guess(LIMIT));
    ensure!(limit.is_none() || limit != history.seconds, "the run time cannot also be the column of --request");

    let has_role = |column: usize| [cores, limit, partition, user].contains(&Some(column));
    let mut others: Vec<usize> = history.parameters.iter().copied().filter(|&column| !has_role(column)).collect();
    if !others.is_empty() && (cores.is_none() || limit.is_none()) {
        let names = words::some_of(others.iter().map(|&column| &table.header[column]));
        say(format!("note: values of {names} count as categories; --cores and --request name the size of a request"));
    }
    others.retain(|&column| {
        let first = (0..table.len().min(ROWS_TO_TELL_AN_ID)).map(|row| table.cell(row, column));
        2 * first.clone().collect::<FxHashSet<_>>().len() <= first.len().max(ROWS_TO_TELL_AN_ID / 10)
    });
    others.extend(user);

    let hash = |row: usize, columns: &[usize]| {
        let mut hasher = FxHasher::default();
        columns.iter().for_each(|&column| table.cell(row, column).hash(&mut hasher));
        if columns.is_empty() { 0 } else { hasher.finish() }
    };
    let minutes = if limit.is_some_and(|column| plain(column) == "timelimitraw") { 60.0 } else { 1.0 };
    let sizes = amounts(history, cores)?.into_iter().zip(amounts(history, limit)?);
    let request = |(row, (cores, limit)): (usize, (Option<f64>, Option<f64>))| Request {
        partition: hash(row, partition.as_slice()),
        owner: hash(row, &others),
        cores: cores.map_or(1, |cores| cores.ceil() as u32),
        limit: limit.map(|limit| limit * minutes),
    };
    Ok(sizes.enumerate().map(request).collect())
}
