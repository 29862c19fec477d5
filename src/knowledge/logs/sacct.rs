//! The jobs in the output of Slurm's `sacct`.

use jiff::tz::TimeZone;

use super::columns::Header;
use super::{Reading, SACCT_COMMAND, shown, times};
use crate::knowledge::{Job, Pseudonyms};
use crate::spec::{Source, SpecError};

const MOMENT: &str = "a time such as 2024-03-01T14:30:00";
/// Smaller numbers are not Unix seconds, but perhaps a spreadsheet's days.
const EARLIEST: f64 = 1e8;
const DURATION: &str = "a duration such as 1-02:30:00";

struct Row<'a> {
    names: &'a [String],
    cells: &'a [&'a str],
    zone: &'a TimeZone,
}

pub fn read(source: &Source, header: Header, users: &Pseudonyms, mut reading: Reading) -> Result<Reading, SpecError> {
    let has = |names: &[&str]| header.names.iter().any(|name| names.contains(&name.as_str()));
    let needed = [("JobID", has(&["jobid", "jobidraw"])), ("Submit", has(&["submit"])), ("Start", has(&["start"]))];
    let missing: Vec<&str> = needed.iter().filter(|(_, is_there)| !is_there).map(|(name, _)| *name).collect();
    if !missing.is_empty() {
        let message = format!("waits cannot be read without {}", missing.join(" and "));
        return Err(SpecError::on_line(source, header.line, message).help(format!("use: {SACCT_COMMAND}")));
    }
    let (zone, mut unfinished, mut latest) = (TimeZone::system(), Vec::new(), 0.0_f64);
    let mut has_steps = false;
    header.rows(source, |cells| {
        let row = Row { names: &header.names, cells, zone: &zone };
        if row.is_step() {
            has_steps = true;
            return Ok(());
        }
        let (cluster, job) = (row.text(&["cluster"]), row.job(users)?);
        latest = job.as_ref().map_or(latest, |job| latest.max(job.seen));
        match job {
            Some(job) if row.is_unfinished() => unfinished.push((cluster.to_owned(), job)),
            job => reading.add(cluster, job),
        }
        Ok(())
    })?;
    for (cluster, job) in unfinished {
        reading.add(&cluster, Some(Job { seen: latest, ..job }));
    }
    if has_steps && reading.jobs + reading.skipped == 0 {
        let message = format!("{} holds no jobs, only steps, whose ids have a dot", source.name);
        return Err(SpecError::new(message).help(format!("use: {SACCT_COMMAND}")));
    }
    Ok(reading)
}

impl Row<'_> {
    fn cell(&self, name: &str) -> Option<&str> {
        Some(self.cells[self.names.iter().position(|known| known == name)?])
    }

    /// The first of these that is filled.
    fn text(&self, names: &[&str]) -> &str {
        names.iter().filter_map(|name| self.cell(name)).find(|text| !text.is_empty()).unwrap_or_default()
    }

    fn value(&self, name: &str, expected: &str, parse: impl Fn(&str) -> Option<f64>) -> Result<Option<f64>, String> {
        let text = self.cell(name).filter(|text| !times::is_absent(text));
        let refuse = |text: &str| match text.ends_with('+') {
            true => cut_short(name, text),
            false => format!("`{}` in column {name} is not {expected}", shown(text)),
        };
        text.map(|text| parse(text).ok_or_else(|| refuse(text))).transpose()
    }

    fn moment(&self, name: &str) -> Result<Option<f64>, String> {
        self.value(name, MOMENT, |text| times::moment(text, self.zone).filter(|&time| time > EARLIEST))
    }

    /// From the column of this name, or from its raw form, which counts in these seconds.
    fn duration(&self, name: &str, raw: &str, unit: f64) -> Result<Option<f64>, String> {
        let raw = self.value(raw, "a whole number", |text| Some(f64::from(text.parse::<u32>().ok()?) * unit))?;
        raw.map_or_else(|| self.value(name, DURATION, times::duration), |seconds| Ok(Some(seconds)))
    }

    /// Where a step's id is cut short before its dot, it still has no partition.
    fn is_step(&self) -> bool {
        let id = self.text(&["jobid", "jobidraw"]);
        id.contains('.') || (id.ends_with('+') && self.cell("partition") == Some(""))
    }

    /// Only the start of a state is sure to be there: `CANCELLED by 1000` may be cut short.
    fn is_in_state(&self, state: &str) -> bool {
        self.text(&["state"]).get(..state.len()).is_some_and(|start| start.eq_ignore_ascii_case(state))
    }

    fn is_unfinished(&self) -> bool {
        match self.cell("end") {
            Some(end) => end.eq_ignore_ascii_case("Unknown"),
            None => self.is_in_state("PENDING") || self.is_in_state("RUNNING"),
        }
    }

    fn job(&self, users: &Pseudonyms) -> Result<Option<Job>, String> {
        let id = self.text(&["jobid", "jobidraw"]);
        let id = if id.ends_with('+') { self.cell("jobidraw").unwrap_or(id) } else { id };
        if !id.starts_with(|letter: char| letter.is_ascii_digit()) {
            return Err(format!("`{}` is not a job's id", shown(id)));
        }
        // The tasks of an array that have yet to start stand in one row, which is no job of its own.
        if id.contains('[') {
            return Ok(None);
        }
        if id.ends_with('+') {
            return Err(cut_short("jobid", id));
        }
        let (submit, eligible) = (self.moment("submit")?, self.moment("eligible")?);
        let (start, end) = (self.moment("start")?, self.moment("end")?);
        // Older versions give a job that was cancelled in the queue its end as its start.
        let never_ran = self.is_in_state("PENDING") || (self.is_in_state("CANCELLED") && start == end);
        let started = start.filter(|_| !never_ran);
        let elapsed = self.duration("elapsed", "elapsedraw", 1.0)?;
        let limit = self.duration("timelimit", "timelimitraw", 60.0)?;
        let mut cores = 1;
        for name in ["nnodes", "alloccpus", "ncpus", "reqcpus"] {
            cores = self.value(name, "a count", count)?.filter(|&count| count >= 1.0).map_or(cores, |n| n as u32);
        }
        let was_never_free = self.cell("eligible").is_some() && eligible.is_none() && started.is_none();
        let Some(submitted) = submit.filter(|&time| !was_never_free && started.is_none_or(|start| start >= time))
        else {
            return Ok(None);
        };
        let free = eligible.unwrap_or(submitted).min(started.unwrap_or(f64::MAX)).max(submitted);
        Ok(Some(Job {
            id: id.into(),
            partition: self.text(&["partition"]).into(),
            user: users.of(self.text(&["user", "uid"])),
            cores,
            limit,
            submitted,
            held: free - submitted,
            started,
            seen: end.or(started.map(|start| start + elapsed.unwrap_or(0.0))).unwrap_or(submitted),
            estimate: None,
        }))
    }
}

/// Large counts are shortened, as in `2K`.
fn count(text: &str) -> Option<f64> {
    let (digits, unit) = text.strip_suffix('K').map_or((text, 1.0), |digits| (digits, 1024.0));
    digits.parse::<f64>().ok().map(|count| count * unit).filter(|count| (0.0..4e9).contains(count))
}

fn cut_short(name: &str, text: &str) -> String {
    format!("`{}` was cut short; use sacct --parsable2, or widen the column as in {name}%30", shown(text))
}
