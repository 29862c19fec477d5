//! One connection to the engine, and the sending of logs over it at the pace that it can take.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::charges::Charges;
use super::quarters::Quarters;
use crate::facts::{AttemptId, Exit};
use crate::protocol::Report;
use crate::protocol::pack::{self, Stream};
use crate::resource::Pool;
use crate::resource::wire::{FromSteward, Wire};

/// Bytes of one attempt's log that are sent before the next has its turn.
const TURN: usize = 16 << 10;
/// Bytes of logs that may always be in flight: an eighth of a second at 2 Mbit.
const LEAST_WINDOW: usize = 32 << 10;
/// The end of an attempt that was stopped waits this many ticks for its log, and then goes without the rest.
const STOPPED_PATIENCE: u32 = 8;
const CUT_SHORT: &[u8] = b"\nsweepstake: this attempt was stopped before the rest of its output could be fetched\n";

pub struct Session {
    pub wire: Wire,
    pub pool: Pool,
    /// Attempts that the engine listed and that never began here.
    pub unknown: Vec<AttemptId>,
    /// Reports are held back until the engine has sent its settings.
    pub is_ready: bool,
    pub has_shut_down: bool,
    pub beat_at: f64,
    /// Attempts that may have more log to send, in turn.
    behind: IndexSet<AttemptId, FxBuildHasher>,
    in_flight: usize,
    /// Bytes of logs that arrived during this tick, and during the one before.
    arrived: (usize, usize),
}

impl Session {
    pub fn new(wire: Wire, pool: Pool, unknown: Vec<AttemptId>) -> Session {
        let (behind, arrived) = (IndexSet::default(), (0, 0));
        Session {
            wire,
            pool,
            unknown,
            is_ready: false,
            has_shut_down: false,
            beat_at: 0.0,
            behind,
            in_flight: 0,
            arrived,
        }
    }

    /// Tells all that an engine may have missed.
    pub fn catch_up(&mut self, charges: &Charges) {
        self.is_ready = true;
        std::mem::take(&mut self.unknown).into_iter().for_each(|attempt| self.tell(Report::Returned(attempt), charges));
        let stories = charges.0.values().flat_map(|charge| &charge.story);
        for report in stories.chain(charges.0.values().flat_map(|charge| &charge.end)) {
            self.tell(report.clone(), charges);
        }
    }

    /// An end waits for its attempt's log, and for no other's.
    pub fn tell(&mut self, report: Report, charges: &Charges) {
        match report {
            _ if !self.is_ready => {}
            Report::Ended { attempt, log, .. } if !log.is_empty() => drop(self.behind.insert(attempt)),
            Report::Ended { attempt, .. } => {
                self.behind.shift_remove(&attempt);
                if let Some(end) = charges.0.get(&attempt).and_then(|charge| charge.end.clone()) {
                    self.wire.post(&FromSteward::Report(end));
                }
            }
            report => self.wire.post(&FromSteward::Report(report)),
        }
    }

    pub fn credit(&mut self, bytes: usize) {
        self.in_flight = self.in_flight.saturating_sub(bytes);
        self.arrived.0 += bytes;
    }

    pub fn tick(&mut self, charges: &mut Charges) {
        self.arrived = (0, self.arrived.0);
        self.behind.retain(|&attempt| {
            let Some(charge) = charges.0.get_mut(&attempt) else { return false };
            let Some(end @ Report::Ended { exit: Exit::Stopped, log, .. }) = &charge.end else { return true };
            charge.ticks_waited += 1;
            if charge.ticks_waited >= STOPPED_PATIENCE {
                let pieces = vec![(Stream::Stderr, CUT_SHORT.to_vec())];
                self.in_flight += CUT_SHORT.len();
                self.wire.post(&FromSteward::Log { attempt, pieces, offset: log.end });
                self.wire.post(&FromSteward::Report(end.clone()));
            }
            charge.ticks_waited < STOPPED_PATIENCE
        });
        if self.is_ready {
            self.behind.extend(charges.unended(|charge| charge.is_running()));
        }
    }

    pub fn send_logs(&mut self, charges: &mut Charges, quarters: &Quarters) {
        while self.in_flight < LEAST_WINDOW + self.arrived.0.max(self.arrived.1) / 2
            && let Some(attempt) = self.behind.shift_remove_index(0)
        {
            let Some(charge) = charges.0.get_mut(&attempt) else { continue };
            let range = match &charge.end {
                Some(Report::Ended { log, .. }) => charge.offset.max(log.start)..log.end,
                _ => charge.offset..u64::MAX,
            };
            let (mut pieces, mut size) = (Vec::new(), 0);
            let gather = |stream: Stream, data: &[u8]| {
                pieces.push((stream, data.to_vec()));
                size += data.len();
                Ok(size < TURN)
            };
            // A pack that cannot be read costs the log, and not the result.
            let Ok(offset) = pack::visit(&quarters.pack(charge.agent), attempt, &Stream::BOTH, range, gather) else {
                charge.end.iter().for_each(|end| self.wire.post(&FromSteward::Report(end.clone())));
                continue;
            };
            charge.offset = offset;
            if size > 0 {
                self.in_flight += size;
                self.wire.post(&FromSteward::Log { attempt, pieces, offset });
            }
            if size >= TURN {
                self.behind.insert(attempt);
            } else if let Some(end) = &charge.end {
                self.wire.post(&FromSteward::Report(end.clone()));
            }
        }
    }
}
