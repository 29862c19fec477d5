//! What the steward does about each message, report and tick.

use super::charges::{Charge, Fate, lost};
use super::clocks::now;
use super::door::Caller;
use super::session::Session;
use super::{Steward, TICK};
use crate::facts::{AttemptId, ResourceId};
use crate::host::clock::unix_now;
use crate::host::load;
use crate::protocol::{Launch, Report, Request, Settings};
use crate::resource::Arrival;
use crate::resource::wire::{FromSteward, HOPELESS, SILENCE, ToSteward};
use crate::staging::Depot;

impl Steward {
    pub(super) fn admit(&mut self, caller: Caller) {
        let Caller { number, mut wire, hello, messages, pool, survey } = caller;
        // A connection that was given up can still deliver its `Hello` when the network heals.
        if number < self.latest_caller || self.tenancy.as_ref().is_some_and(|tenancy| tenancy.is_evicted) {
            return;
        }
        self.hang_up();
        let (mut unknown, strays) = self.charges.reconcile(&hello.outstanding);
        strays.into_iter().for_each(|attempt| self.stop(attempt, Fate::Disowned));
        if self.depot.is_none() {
            // These were given to a steward that has gone, and its attempts with it.
            for attempt in unknown.drain(..) {
                let story = vec![Report::Started { attempt, at: unix_now(), log_start: 0 }];
                self.charges.0.insert(attempt, Charge { story, end: Some(lost(attempt)), ..Charge::default() });
            }
            let parcels = self.parcels.clone();
            let send = move |message| drop(parcels.send(message));
            self.depot = Some(Depot::start(self.quarters.premises(hello.cache_bytes), send));
        }
        wire.post(&FromSteward::Welcome { capacity: pool.capacity, survey, clock: unix_now(), stamp: now() });
        self.lease.set_length(hello.lease, now());
        (self.latest_caller, self.is_dismissed) = (number, false);
        self.session = Some(Session::new(wire, pool, unknown));
        self.hear(messages);
    }

    pub(super) fn hang_up(&mut self) {
        self.session = None;
        self.recall_waiting();
    }

    pub(super) fn hear(&mut self, messages: Vec<ToSteward>) {
        self.lease.heard_at = now();
        for message in messages {
            match message {
                ToSteward::Request(request) => self.obey(request),
                ToSteward::Acknowledge(attempt) => drop(self.charges.0.remove(&attempt)),
                ToSteward::Echo(stamp) => self.lease.renew(stamp),
                ToSteward::Closing(left) => self.tenancy.iter_mut().for_each(|job| job.term.ends_at = now() + left),
                ToSteward::Credit(bytes) => self.session.iter_mut().for_each(|session| session.credit(bytes)),
                ToSteward::Files(message) => {
                    if let Some(depot) = &self.depot {
                        depot.receive(message);
                    }
                }
                ToSteward::Farewell if self.tenancy.is_none() && self.charges.are_worth_keeping() => {
                    return self.hang_up();
                }
                ToSteward::Farewell => self.is_dismissed = true,
                ToSteward::Hello(_) => {}
            }
        }
    }

    fn obey(&mut self, request: Request) {
        match request {
            Request::Configure(settings) => self.configure(settings),
            Request::Launch(launch) => self.launch(launch),
            Request::Recall(attempt) | Request::Save(attempt) => self.pass_on(attempt, &request),
            Request::Stop(attempt) => self.stop(attempt, Fate::Stopped),
            Request::Suspend | Request::Resume => {}
            Request::Resize(cores) => {
                self.session.iter_mut().for_each(|session| session.pool.capacity.cores = cores);
                self.crew.resize(cores);
            }
            Request::Shutdown => {
                self.session.iter_mut().for_each(|session| session.has_shut_down = true);
                self.recall_waiting();
                let wanted = self.charges.0.values_mut().filter(|charge| charge.fate == Fate::Wanted);
                wanted.filter(|charge| charge.end.is_none()).for_each(|charge| charge.fate = Fate::Stopped);
                self.crew.shut_down();
            }
        }
    }

    fn configure(&mut self, settings: Settings) {
        let Some(session) = &mut self.session else { return };
        session.catch_up(&self.charges);
        let settings = Settings { capacity: session.pool.capacity, gpu_ids: session.pool.gpu_ids.clone(), ..settings };
        if !session.has_shut_down
            && let Err(error) = self.crew.configure(settings, &self.quarters)
        {
            session.wire.post(&FromSteward::Refusal(error.to_string()));
        }
    }

    fn launch(&mut self, launch: Launch) {
        let is_possible = !self.lease.has_run_out(now()) && !self.charges.0.contains_key(&launch.attempt);
        let Some((agent, pure)) = self.crew.for_step(launch.step).filter(|_| is_possible) else {
            return self.post(&FromSteward::Report(Report::Returned(launch.attempt)));
        };
        let grace = launch.checkpoint.as_ref().map(|checkpoint| checkpoint.grace);
        self.charges.0.insert(launch.attempt, Charge { agent, share: launch.share, pure, grace, ..Charge::default() });
        self.crew.launch(agent, launch, &self.charges);
    }

    fn stop(&mut self, attempt: AttemptId, fate: Fate) {
        self.charges.0.entry(attempt).and_modify(|charge| charge.fate = fate);
        self.pass_on(attempt, &Request::Stop(attempt));
    }

    fn recall_waiting(&mut self) {
        for attempt in self.charges.unended(Charge::is_waiting) {
            self.pass_on(attempt, &Request::Recall(attempt));
        }
    }

    fn pass_on(&mut self, attempt: AttemptId, request: &Request) {
        if self.crew.withdraw(attempt) {
            self.report(Report::Returned(attempt));
        } else if let Some(charge) = self.charges.0.get(&attempt) {
            self.crew.send(charge.agent, request);
        }
    }

    pub(super) fn receive(&mut self, agent: ResourceId, arrival: Arrival) {
        match arrival {
            Arrival::Reports(reports) => {
                for report in reports {
                    let report = match &mut self.tenancy {
                        Some(tenancy) => tenancy.screen(report),
                        None => Some(report),
                    };
                    report.into_iter().for_each(|report| self.report(report));
                }
            }
            Arrival::Closed(why) => {
                let mut orphans = self.charges.unended(|charge| charge.agent == agent);
                orphans.retain(|&attempt| !self.tenancy.as_ref().is_some_and(|tenancy| tenancy.holds(attempt)));
                for attempt in orphans {
                    // The agent may have died before it could report the start.
                    let charge = &self.charges.0[&attempt];
                    let is_harmless = charge.pure && charge.is_waiting();
                    self.report(if is_harmless { Report::Returned(attempt) } else { lost(attempt) });
                }
                // The next connection starts another.
                if self.crew.bury(agent) {
                    self.post(&FromSteward::Refusal(self.quarters.last_complaint().unwrap_or(why)));
                }
            }
            _ => {}
        }
    }

    pub(super) fn report(&mut self, report: Report) {
        if !self.charges.note(&report) {
            return;
        }
        // Unless it is in the bequest, the attempt will count as cut off with the job.
        if let Report::Returned(attempt) = report
            && self.tenancy.is_some()
            && self.is_alone(now())
        {
            self.charges.0.insert(attempt, Charge { end: Some(report.clone()), ..Charge::default() });
        }
        if let Some(session) = &mut self.session {
            match report {
                Report::Returned(attempt) if !session.is_ready => session.unknown.push(attempt),
                report => session.tell(report, &self.charges),
            }
        }
    }

    pub(super) fn post(&mut self, message: &FromSteward) {
        self.session.iter_mut().for_each(|session| session.wire.post(message));
    }

    pub(super) fn is_alone(&self, now: f64) -> bool {
        self.session.is_none() || now - self.lease.heard_at > SILENCE
    }

    /// Ends the attempts whose lease is over. Shortly before that, or the job's end, it has them save if no engine will.
    fn mind_terms(&mut self, now: f64) {
        let gap = now - std::mem::replace(&mut self.ticked_at, now);
        // Slurm does not count the time for which it has suspended a job.
        self.tenancy.iter_mut().filter(|_| gap > SILENCE).for_each(|job| job.term.ends_at += gap);
        let is_alone = self.is_alone(now);
        for attempt in self.charges.unended(|charge| charge.fate == Fate::Wanted) {
            let Some(charge) = self.charges.0.get_mut(&attempt) else { continue };
            let lease = self.lease.term(charge.pure);
            let term = self.tenancy.as_ref().map_or(lease, |job| job.term);
            if now > lease.ends_at {
                self.stop(attempt, Fate::Lapsed);
            } else if charge.grace.take_if(|grace| is_alone && now > term.last_moment_to_save(*grace)).is_some() {
                self.pass_on(attempt, &Request::Save(attempt));
            }
        }
    }

    pub(super) fn tick(&mut self) {
        let now = now();
        self.mind_terms(now);
        if now - self.lease.heard_at > HOPELESS {
            self.hang_up();
        } else if now - self.lease.heard_at > SILENCE {
            self.recall_waiting();
        }
        self.crew.review(&self.charges);
        let running = self.charges.0.values().filter(|charge| charge.is_running());
        self.own_load.add(running.map(|charge| charge.share.cores).sum(), TICK.as_secs_f64());
        let Some(session) = &mut self.session else {
            self.is_dismissed =
                self.tenancy.is_none() && self.lease.is_abandoned(now, self.charges.are_worth_keeping());
            return;
        };
        session.tick(&mut self.charges);
        if now >= session.beat_at {
            session.beat_at = now + self.lease.beat_interval();
            let spare = self.all_cores.saturating_sub(session.pool.capacity.cores);
            session.wire.post(&FromSteward::Beat { stamp: now, load: self.own_load.rivals(load::average(), spare) });
        }
    }
}
