//! What a link makes of the steward's messages, from the first greeting on.

use std::path::PathBuf;
use std::time::Instant;

use super::line::Event;
use super::link::{Link, Stage, Standing, lease_with_margin};
use crate::facts::{AttemptId, Share};
use crate::host::clock::unix_now;
use crate::protocol::pack::Stream;
use crate::protocol::{Report, Request, Settings};
use crate::resource::wire::{FromSteward, Hello, ToSteward};
use crate::resource::{Arrival, Reach, Sighting, Site};
use crate::staging::mirrored;

/// A smaller change of load, in cores, is not worth telling.
const NOTABLE_LOAD: f64 = 0.25;

impl Link {
    pub fn hear(&mut self, event: Event) {
        match event {
            Event::Opened => self.greet(),
            Event::Failed(_) if std::mem::take(&mut self.is_relieving) => self.call_successor(),
            Event::Failed(why) => self.fail(why),
            Event::Heard(messages) => {
                self.quiet = 0.0;
                self.announce();
                for message in messages {
                    if let Err(why) = self.take(message) {
                        return self.fail(why);
                    }
                }
            }
        }
    }

    fn greet(&mut self) {
        let Reach { cores, memory, gpus, want_gpus, ref remote } = self.reach;
        self.quiet = 0.0;
        self.line.post(&ToSteward::Hello(Hello {
            resource: self.settings.resource.clone(),
            cores,
            memory,
            gpus,
            want_gpus,
            env: self.settings.env.clone(),
            lease: remote.lease,
            cache_bytes: remote.cache,
            outstanding: self.flights.outstanding(),
        }));
        let requests = self.flights.stopping().map(Request::Stop).chain(self.shut_down_at.map(|_| Request::Shutdown));
        let requests = requests.chain(self.shipper.saving().map(Request::Save));
        requests.for_each(|request| self.line.post(&ToSteward::Request(request)));
    }

    fn take(&mut self, message: FromSteward) -> Result<(), String> {
        match message {
            FromSteward::Welcome { capacity, survey, clock, stamp } => {
                (self.stage, self.flights.skew) = (Stage::Welcomed(capacity), unix_now() - clock);
                self.renew_lease(stamp);
                self.shipper.connect(-self.flights.skew);
                if !self.is_pilot {
                    Sighting::note(&self.reach.remote.route, survey);
                }
            }
            FromSteward::Refusal(why) => {
                self.refusals += 1;
                return Err(why);
            }
            FromSteward::Beat { stamp, load } => {
                self.renew_lease(stamp);
                if self.standing == Standing::Up && (load - self.load).abs() >= NOTABLE_LOAD {
                    self.load = load;
                    self.arrivals.push(Arrival::Load(load));
                }
            }
            FromSteward::Report(report) => {
                if let Report::Started { .. } = report {
                    self.refusals = 0;
                }
                self.flights.localise(report).into_iter().for_each(|report| self.shipper.report(report));
            }
            FromSteward::Log { attempt, pieces, offset } => {
                self.line.post(&ToSteward::Credit(pieces.iter().map(|(_, data)| data.len()).sum()));
                // The host sends it again on the next connection.
                self.copy_log(attempt, &pieces, offset)?;
            }
            FromSteward::Files(message) => self.shipper.receive(message),
        }
        Ok(())
    }

    pub(super) fn copy_log(
        &mut self,
        attempt: AttemptId,
        pieces: &[(Stream, Vec<u8>)],
        offset: u64,
    ) -> Result<(), String> {
        let copied = self.flights.copy_log(attempt, pieces, offset);
        copied.map_err(|error| format!("its output cannot be written to {}: {error}", self.settings.pack.display()))
    }

    fn renew_lease(&mut self, stamp: f64) {
        self.lease_ends = Instant::now() + lease_with_margin(self.reach.remote.lease);
        self.line.post(&ToSteward::Echo(stamp));
        if let Some(closes_at) = self.closes_at {
            self.line.post(&ToSteward::Closing(closes_at.saturating_duration_since(Instant::now()).as_secs_f64()));
        }
    }

    /// It is now known whether the host sees our files.
    pub fn configure(&mut self, prefix: Option<PathBuf>) {
        let Stage::Welcomed(capacity) = self.stage else { return };
        let there = |path: &PathBuf| prefix.as_ref().map_or_else(|| path.clone(), |prefix| mirrored(prefix, path));
        let (folder, sweep_folder) = (there(&self.settings.folder), there(&self.settings.sweep_folder));
        let settings = Settings { folder, sweep_folder, ..self.settings.clone() };
        self.line.post(&ToSteward::Request(Request::Configure(settings)));
        self.stage = Stage::Ready(Site { capacity, prefix });
        self.announce();
    }

    fn announce(&mut self) {
        if let Stage::Ready(site) = &self.stage
            && self.standing != Standing::Up
            && !self.is_past_last_call()
        {
            self.standing = Standing::Up;
            if self.line.is_to_elder() {
                return self.arrivals.push(Arrival::Elder);
            }
            // It may have been resized since its welcome.
            let capacity = Share { cores: self.reach.cores.unwrap_or(site.capacity.cores), ..site.capacity };
            self.arrivals.push(Arrival::Up(Site { capacity, ..site.clone() }));
        }
    }
}
