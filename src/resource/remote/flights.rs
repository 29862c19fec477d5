//! The attempts that are out on a host, and the copying of their logs into the local pack.

use std::io;
use std::ops::Range;
use std::path::PathBuf;

use rustc_hash::FxHashMap;

use crate::facts::AttemptId;
use crate::host::clock::unix_now;
use crate::protocol::Report;
use crate::protocol::pack::{self, Stream};

pub struct Flights {
    /// From leaving for the host until being returned or acknowledged.
    all: FxHashMap<AttemptId, Flight>,
    pack: pack::Writer,
    /// Seconds by which our clock is ahead of the host's.
    pub skew: f64,
}

#[derive(Default)]
struct Flight {
    started: bool,
    /// The engine has been given its end.
    landed: bool,
    stopping: bool,
    /// In the host's pack.
    offset: u64,
    /// The pieces beyond it that are here already, after a copy that failed half way.
    ahead: usize,
    /// In ours.
    log: Range<u64>,
}

impl Flights {
    pub fn new(pack: PathBuf, adopted: &[AttemptId]) -> Flights {
        let all = adopted.iter().map(|attempt| (*attempt, Flight::default())).collect();
        Flights { all, pack: pack::Writer::new(pack), skew: 0.0 }
    }

    pub fn add(&mut self, attempt: AttemptId) {
        self.all.insert(attempt, Flight::default());
    }

    pub fn forget(&mut self, attempt: AttemptId) {
        self.all.remove(&attempt);
    }

    pub fn forget_all(&mut self) {
        self.all.clear();
    }

    pub fn mark_stopping(&mut self, attempt: AttemptId) {
        self.all.entry(attempt).and_modify(|flight| flight.stopping = true);
    }

    pub fn mark_landed(&mut self, attempt: AttemptId) {
        self.all.entry(attempt).and_modify(|flight| flight.landed = true);
    }

    pub fn any_in_the_air(&self) -> bool {
        self.all.values().any(|flight| !flight.landed)
    }

    /// Whether the engine has yet to acknowledge an end.
    pub fn any_landed(&self) -> bool {
        self.all.values().any(|flight| flight.landed)
    }

    pub fn running(&self) -> usize {
        self.all.values().filter(|flight| flight.started && !flight.landed).count()
    }

    /// Whether the piece of log that ends at this offset is still to be copied.
    pub fn lacks(&self, attempt: AttemptId, offset: u64) -> bool {
        self.all.get(&attempt).is_some_and(|flight| !flight.landed && flight.offset < offset)
    }

    pub fn stopping(&self) -> impl Iterator<Item = AttemptId> {
        self.all.iter().filter(|(_, flight)| flight.stopping).map(|(attempt, _)| *attempt)
    }

    /// As `Hello` lists them.
    pub fn outstanding(&self) -> Vec<(AttemptId, u64)> {
        self.all.iter().map(|(attempt, flight)| (*attempt, flight.offset)).collect()
    }

    pub fn copy_log(&mut self, attempt: AttemptId, pieces: &[(Stream, Vec<u8>)], offset: u64) -> io::Result<()> {
        let Some(flight) = self.all.get_mut(&attempt) else { return Ok(()) };
        for (stream, data) in pieces.iter().skip(flight.ahead) {
            let place = self.pack.append(attempt, *stream, data)?;
            flight.ahead += 1;
            flight.log = if flight.log.is_empty() { place } else { flight.log.start..place.end };
        }
        (flight.offset, flight.ahead) = (offset, flight.ahead - pieces.len());
        Ok(())
    }

    /// Puts a report into this machine's time and offsets. `None` for a repeat, or one about an attempt that is not ours.
    pub fn localise(&mut self, mut report: Report) -> Option<Report> {
        let Some(attempt) = report.attempt() else { return Some(report) };
        let flight = self.all.get_mut(&attempt).filter(|flight| !flight.landed)?;
        match &mut report {
            Report::Started { .. } if flight.started => return None,
            Report::Started { at, log_start, .. } => {
                (flight.started, *at, *log_start) = (true, (*at + self.skew).min(unix_now()), self.pack.end());
            }
            Report::Ended { log, .. } => *log = flight.log.clone(),
            _ => {}
        }
        Some(report)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_is_told_once_in_our_time_and_only_for_our_attempts() {
        let mut flights = Flights::new("/nowhere".into(), &[AttemptId(1)]);
        flights.skew = -30.0;
        let started = |id, at, log_start| Report::Started { attempt: AttemptId(id), at, log_start };
        assert_eq!(flights.localise(started(1, 100.0, 77)), Some(started(1, 70.0, 0)));
        assert_eq!(flights.localise(started(1, 100.0, 77)), None);
        assert_eq!(flights.localise(started(2, 100.0, 77)), None);
    }
}
