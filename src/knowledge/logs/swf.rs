//! The jobs in a log in the Standard Workload Format of the Parallel Workloads Archive.

use std::collections::BTreeMap;

use super::{Reading, shown};
use crate::knowledge::jobs::SECONDS;
use crate::knowledge::{Job, Pseudonyms};
use crate::spec::{Source, SpecError};

const FIELDS: usize = 18;
const CANCELLED: f64 = 5.0;

/// What the comments say.
#[derive(Default)]
struct Preamble<'a> {
    computer: &'a str,
    /// The Unix time from which submissions are counted.
    origin: f64,
    /// Names by number.
    queues: BTreeMap<&'a str, &'a str>,
    partitions: BTreeMap<&'a str, &'a str>,
}

pub fn fits(text: &str) -> bool {
    let is_record = |line: &str| {
        line.split_whitespace().count() >= FIELDS / 2
            && line.split_whitespace().take(4).all(|n| n.parse::<f64>().is_ok())
    };
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.clone().next().is_some_and(|line| line.starts_with(';'))
        || lines.find(|line| !line.starts_with([';', '#'])).is_some_and(is_record)
}

pub fn read(source: &Source, users: &Pseudonyms, mut reading: Reading) -> Result<Reading, SpecError> {
    let mut preamble = Preamble::default();
    for (text, line) in source.text.lines().map(str::trim).zip(1..).filter(|(text, _)| !text.is_empty()) {
        let outcome = match text.strip_prefix([';', '#']) {
            Some(comment) => preamble.note(comment),
            None => preamble.record(text, users, &mut reading),
        };
        outcome.map_err(|why| SpecError::on_line(source, line, why))?;
    }
    Ok(reading)
}

/// Nothing for -1, which stands for unknown.
fn number(text: &str, meaning: &str) -> Result<Option<f64>, String> {
    let number = text.parse::<f64>().ok().filter(|number| number.abs() < SECONDS.end / 4.0);
    let number = number.ok_or_else(|| format!("the {meaning}, `{}`, is not a number within range", shown(text)))?;
    Ok((number >= 0.0).then_some(number))
}

impl<'a> Preamble<'a> {
    fn note(&mut self, comment: &'a str) -> Result<(), String> {
        let Some((label, value)) = comment.split_once(':') else { return Ok(()) };
        let mut words = value.split_whitespace();
        match label.trim().to_lowercase().as_str() {
            "computer" => self.computer = value.trim(),
            "unixstarttime" => self.origin = number(words.next().unwrap_or("0"), "UnixStartTime")?.unwrap_or(0.0),
            "queue" => self.queues.extend(words.next().zip(words.next())),
            "partition" => self.partitions.extend(words.next().zip(words.next())),
            _ => {}
        }
        Ok(())
    }

    fn record(&self, text: &str, users: &Pseudonyms, reading: &mut Reading) -> Result<(), String> {
        let fields: Vec<&str> = text.split_whitespace().collect();
        let [id, submit, wait, run, given, _, _, asked, limit, _, status, user, _, _, queue, partition, _, _, ..] =
            fields[..]
        else {
            return Err(format!("a job in the Standard Workload Format has {FIELDS} fields, not {}", fields.len()));
        };
        let status = number(status, "status")?;
        // These are the parts of a job that was swapped out, which has a line of its own too.
        if status.is_some_and(|status| (2.0..=4.0).contains(&status)) {
            return Ok(());
        }
        let (submit, wait, run) = (number(submit, "submit time")?, number(wait, "wait")?, number(run, "run time")?);
        let cores = [number(asked, "number of processors")?, number(given, "number of processors")?];
        let limit = number(limit, "requested time")?.filter(|&limit| limit > 0.0);
        // What Slurm calls a partition is a queue here, in the logs that have both.
        let (names, place) = if queue == "-1" { (&self.partitions, partition) } else { (&self.queues, queue) };
        let job = submit.zip(wait).map(|(submit, wait)| {
            let (submitted, run) = (self.origin + submit, run.unwrap_or(0.0));
            Job {
                id: id.into(),
                partition: names.get(place).copied().unwrap_or(if place == "-1" { "" } else { place }).into(),
                user: if user == "-1" { 0 } else { users.of(user) },
                cores: cores.into_iter().flatten().find(|&cores| cores >= 1.0).map_or(1, |cores| cores as u32),
                limit,
                submitted,
                started: (status != Some(CANCELLED) || run > 0.0).then_some(submitted + wait),
                seen: submitted + wait + run,
                ..Job::default()
            }
        });
        reading.add(self.computer, job);
        Ok(())
    }
}
