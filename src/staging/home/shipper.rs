//! Stands between the engine and a host's agent. It does no I/O, so no call blocks.

use std::collections::{BTreeSet, VecDeque};
use std::sync::mpsc::{self, Sender};

use rustc_hash::FxHashMap;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::clerk::{self, Errand, News, Post};
use super::departures::Departures;
use super::{Home, Out};
use crate::facts::{AttemptId, Exit};
use crate::host::clock::unix_now;
use crate::protocol::{Launch, Report, Request};
use crate::staging::Freight;
use crate::staging::message::{Claim, ToEngine, ToHost};

/// A file's time may lag behind the clock by this many seconds.
const TICK: f64 = 0.02;
/// This many delivered ends are remembered, since a broken link may bring them again.
const MOST_DELIVERED: usize = 1 << 14;

pub struct Shipper {
    clerk: Sender<Errand>,
    news: UnboundedReceiver<News>,
    outs: VecDeque<Out>,
    nonce: u64,
    /// `None` until the host has answered on the latest link.
    mirrors: Option<bool>,
    /// How many seconds the host's clock is ahead of the times in reports.
    ahead: f64,
    departures: Departures,
    /// Attempts that the agent was given, until their files are back.
    flights: FxHashMap<AttemptId, Flight>,
    delivered: BTreeSet<AttemptId>,
}

#[derive(Default)]
struct Flight {
    /// By the host's clock.
    started: Option<f64>,
    is_stopped: bool,
    is_saving: bool,
    ended: Option<Report>,
}

impl Shipper {
    pub fn new(home: Home) -> Shipper {
        let ((clerk, errands), (post, news)) = (mpsc::channel(), unbounded_channel());
        std::thread::spawn(move || clerk::serve(&home, &errands, &Post(post)));
        let (departures, (outs, flights, delivered)) = (Departures::new(clerk.clone()), Default::default());
        Shipper { clerk, news, outs, nonce: 0, mirrors: None, ahead: 0.0, departures, flights, delivered }
    }

    /// To be called on every new link, and answered by [`Out::Sited`]. Adding `ahead` to the time in a
    /// [`Report::Started`] gives the host's clock.
    pub fn connect(&mut self, ahead: f64) {
        (self.nonce, self.mirrors, self.ahead) = (fastrand::u64(..), None, ahead);
        self.ask(Errand::Connect { nonce: self.nonce });
    }

    pub fn receive(&mut self, message: ToEngine) {
        self.ask(Errand::Receive(message));
    }

    pub fn launch(&mut self, launch: Launch, freight: Freight) {
        if let Some(launch) = self.departures.add(launch, freight, self.mirrors) {
            self.let_go(launch);
        }
    }

    /// Sends files while no launch needs the link.
    pub fn prefetch(&mut self, freight: Freight) {
        if self.mirrors == Some(true) {
            self.departures.prefetch(&freight);
        }
    }

    /// To be shown every request. True if it concerns a launch that is still here, and is answered from here.
    pub fn intercept(&mut self, request: &Request) -> bool {
        match *request {
            Request::Recall(attempt) | Request::Stop(attempt) | Request::Save(attempt) if self.withdraw(attempt) => {
                self.outs.push_back(Out::Report(Report::Returned(attempt)));
                return true;
            }
            Request::Stop(attempt) => self.stop(attempt),
            Request::Save(attempt) => _ = self.flights.entry(attempt).and_modify(|flight| flight.is_saving = true),
            Request::Shutdown => {
                let withdrawn = self.departures.withdraw_all(|_| true);
                self.outs.extend(withdrawn.into_iter().map(|attempt| Out::Report(Report::Returned(attempt))));
                for attempt in self.outs.iter().filter_map(launched).collect::<Vec<_>>() {
                    self.intercept(&Request::Recall(attempt));
                }
            }
            _ => {}
        }
        false
    }

    /// The attempts that were asked to save, until their checkpoints are here.
    pub fn saving(&self) -> impl Iterator<Item = AttemptId> {
        self.flights.iter().filter(|(_, flight)| flight.is_saving && !flight.is_stopped).map(|(attempt, _)| *attempt)
    }

    fn withdraw(&mut self, attempt: AttemptId) -> bool {
        let untaken = self.outs.iter().position(|out| launched(out) == Some(attempt));
        let untaken = untaken.and_then(|index| self.outs.remove(index)).inspect(|_| self.finish(attempt));
        untaken.is_some() || self.departures.withdraw(attempt)
    }

    /// The files of an attempt that is no longer wanted stay where they are.
    fn stop(&mut self, attempt: AttemptId) {
        let Some(flight) = self.flights.get_mut(&attempt) else { return };
        flight.is_stopped = true;
        if let Some(Report::Ended { exit, .. }) = &mut flight.ended {
            *exit = Exit::Stopped;
            self.ask(Errand::Disclaim(attempt));
        }
    }

    /// To be given every report of the agent. Each comes out again, an end only when the attempt's files are back.
    pub fn report(&mut self, report: Report) {
        match report {
            Report::Saving(attempt) if !self.delivered.contains(&attempt) => {
                self.flights.entry(attempt).or_default().is_saving = true;
            }
            Report::Started { attempt, at, .. } if !self.delivered.contains(&attempt) => {
                self.flights.entry(attempt).or_default().started = Some(at + self.ahead);
            }
            Report::Ended { attempt, .. } if self.mirrors == Some(false) => self.finish(attempt),
            Report::Ended { attempt, .. } if !self.delivered.contains(&attempt) => {
                if self.flights.entry(attempt).or_default().ended.is_none() {
                    self.flights.entry(attempt).or_default().ended = Some(report);
                    self.claim(attempt);
                }
                return;
            }
            Report::Returned(attempt) => self.finish(attempt),
            _ => {}
        }
        self.outs.push_back(Out::Report(report));
    }

    fn claim(&mut self, attempt: AttemptId) {
        let Some(flight) = self.flights.get_mut(&attempt).filter(|_| self.mirrors.is_some()) else { return };
        let Some(Report::Ended { exit, usage, stderr_tail, .. }) = &mut flight.ended else { return };
        if flight.is_stopped && matches!(exit, Exit::Code(0) | Exit::Saved) {
            *exit = Exit::Stopped;
        }
        let (wants_out, wants_checkpoint, stderr_tail) =
            (!flight.is_stopped, *exit == Exit::Saved, stderr_tail.clone());
        // The work of an attempt that has saved counts towards its task.
        let has_succeeded = exit.is_success() || wants_checkpoint;
        let end = flight.started.map_or(0.0, |started| started + usage.seconds);
        // One that is not yet known to have started did so no sooner than this one ended.
        let others = self.flights.iter().filter(|(other, _)| **other != attempt);
        let void_before =
            (!has_succeeded).then(|| others.map(|(_, other)| other.started.unwrap_or(end) - TICK).fold(end, f64::min));
        self.ask(Errand::Claim { claim: Claim { attempt, wants_out, wants_checkpoint, void_before }, stderr_tail });
    }

    /// The attempt's end is on record, so the host may remove its `out`.
    pub fn acknowledge(&mut self, attempt: AttemptId) {
        if self.mirrors == Some(true) {
            self.outs.push_back(Out::Send(ToHost::Release(attempt)));
        }
    }

    /// Forgets all attempts, for a host that is given up until the next link.
    pub fn reset(&mut self) {
        (self.mirrors, self.departures) = (None, Departures::new(self.clerk.clone()));
        self.flights.clear();
        self.outs.retain(|out| launched(out).is_none());
    }

    /// Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Out {
        loop {
            if let Some(out) = self.try_next() {
                return out;
            }
            match self.news.recv().await {
                Some(news) => self.hear(news),
                None => std::future::pending().await,
            }
        }
    }

    pub fn try_next(&mut self) -> Option<Out> {
        while self.outs.is_empty() {
            let news = self.news.try_recv().ok()?;
            self.hear(news);
        }
        self.outs.pop_front()
    }

    fn hear(&mut self, news: News) {
        match news {
            News::Pass(out) => self.outs.push_back(out),
            News::Sited { nonce, prefix } if nonce == self.nonce => {
                self.mirrors = prefix.as_ref().ok().map(Option::is_some);
                self.outs.push_back(Out::Sited(prefix));
                self.resume();
            }
            News::Collected { attempt, outcome } => self.deliver(attempt, outcome),
            _ if self.mirrors.is_none() => {}
            News::Sited { .. } => {}
            News::Ready { lot, copy } => {
                self.departures.ready(lot, copy).into_iter().for_each(|launch| self.let_go(launch))
            }
            News::Failed { lot, why } => {
                self.departures.fail(lot).into_iter().for_each(|attempt| self.refuse(attempt, &why))
            }
            News::Doubt => self.departures.doubt(),
            News::Crowded => self.departures.make_room(),
        }
    }

    fn resume(&mut self) {
        for attempt in self.flights.keys().copied().collect::<Vec<_>>() {
            match self.mirrors {
                Some(false) => self.deliver(attempt, Ok(())),
                _ => self.claim(attempt),
            }
        }
        self.departures.start_over().into_iter().for_each(|(launch, freight)| self.launch(launch, freight));
    }

    fn let_go(&mut self, launch: Launch) {
        self.flights.insert(launch.attempt, Flight::default());
        self.outs.push_back(Out::Launch(launch));
    }

    fn refuse(&mut self, attempt: AttemptId, why: &str) {
        let at = unix_now();
        let (usage, trace, metrics, stderr_tail) = Default::default();
        let exit = Exit::NotStarted(why.to_owned());
        let ended = Report::Ended { attempt, exit, usage, trace, metrics, log: 0..0, stderr_tail };
        self.outs.extend([Report::Started { attempt, at, log_start: 0 }, ended].map(Out::Report));
    }

    fn deliver(&mut self, attempt: AttemptId, outcome: Result<(), String>) {
        let Some(mut report) = self.flights.get_mut(&attempt).and_then(|flight| flight.ended.take()) else { return };
        match (&mut report, outcome) {
            (Report::Ended { exit: exit @ Exit::Code(0), .. }, Err(why)) => {
                *exit = Exit::MissingOutput(format!("from the host ({why})"));
            }
            (Report::Ended { exit: exit @ Exit::Saved, .. }, Err(why)) => {
                *exit = Exit::Stopped;
                let trouble =
                    format!("a checkpoint could not be fetched ({why}); its task goes on from the one before");
                self.outs.push_back(Out::Report(Report::Trouble(trouble)));
            }
            _ => {}
        }
        self.finish(attempt);
        self.delivered.insert(attempt);
        if self.delivered.len() > MOST_DELIVERED {
            self.delivered.pop_first();
        }
        self.outs.push_back(Out::Report(report));
    }

    fn finish(&mut self, attempt: AttemptId) {
        self.departures.finish(attempt);
        self.flights.remove(&attempt);
    }

    fn ask(&self, errand: Errand) {
        let _ = self.clerk.send(errand);
    }
}

fn launched(out: &Out) -> Option<AttemptId> {
    if let Out::Launch(launch) = out { Some(launch.attempt) } else { None }
}
