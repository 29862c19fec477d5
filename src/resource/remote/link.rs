//! The task that serves one host: it passes on the engine's orders, and keeps the clocks of silence and the lease.

use std::path::Path;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Interval, MissedTickBehavior, interval, timeout};

use super::Order;
use super::dial::{Address, Host, Unreachable};
use super::flights::Flights;
use super::line::{Event, Line};
use crate::facts::{ResourceId, Share};
use crate::protocol::{Report, Request, Settings};
use crate::resource::wire::{ELDER, HOPELESS, SILENCE, ToSteward};
use crate::resource::{Arrival, Inbox, Reach, Site, Tenure};
use crate::staging::{Home, Out, Shipper};

const TICK: Duration = Duration::from_millis(250);
/// How long after a `Shutdown` the last reports and files are waited for: from a host that is up, and from another.
const LAST_CALL: (Duration, Duration) = (Duration::from_secs(8), Duration::from_secs(1));
/// A host whose agent fails this often in a row is left alone for the rest of the run.
const MOST_REFUSALS: u32 = 3;
const FAREWELL_PATIENCE: Duration = Duration::from_secs(1);

/// What the engine was last told.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Starting,
    Up,
    Silent,
    Down,
}

/// How far the present connection has come.
pub enum Stage {
    Unwelcomed,
    Welcomed(Share),
    Ready(Site),
}

pub struct Link {
    pub reach: Reach,
    pub settings: Settings,
    pub line: Line,
    pub stage: Stage,
    pub standing: Standing,
    pub shipper: Shipper,
    pub flights: Flights,
    /// For the engine.
    pub arrivals: Vec<Arrival>,
    /// Seconds since anything was heard. They are counted in ticks, so that a stall of ours is not the host's silence.
    pub quiet: f64,
    /// When the steward is sure to have ended the attempts that are not pure.
    pub lease_ends: Instant,
    /// When Slurm will end its job.
    pub closes_at: Option<Instant>,
    pub load: f64,
    /// Connections that the steward has turned down since an attempt last started.
    pub refusals: u32,
    pub shut_down_at: Option<Instant>,
    pub is_pilot: bool,
    /// An earlier release's steward has been told to make way.
    pub is_relieving: bool,
    is_closing: bool,
    ticks: Interval,
}

/// With time for the steward to act, and for clocks that run apart.
pub fn lease_with_margin(lease: f64) -> Duration {
    Duration::from_secs_f64(lease * 1.01 + 3.0)
}

impl Link {
    pub fn new(program: &Path, reach: &Reach, settings: Settings, tenure: &Tenure) -> Link {
        let key = format!("{:016x}-{:016x}", tenure.sweep_id, xxhash_rust::xxh3::xxh3_64(settings.resource.as_bytes()));
        let host = Host { remote: reach.remote.clone(), folder: settings.folder.clone(), program: program.into() };
        Link::over(Line::new(Address::Host(host, key)), false, reach, settings, tenure)
    }

    pub(super) fn over(line: Line, is_pilot: bool, reach: &Reach, settings: Settings, tenure: &Tenure) -> Link {
        let Settings { resource, folder, sweep_folder, pack, .. } = settings.clone();
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let away = tenure.last_contact.and_then(|moment| moment.elapsed().ok()).unwrap_or_default();
        Link {
            line,
            is_pilot,
            ticks,
            stage: Stage::Unwelcomed,
            standing: Standing::Starting,
            shipper: Shipper::new(Home {
                resource,
                folder,
                sweep_folder,
                always_mirror: reach.remote.mirror,
                is_shared: is_pilot,
            }),
            flights: Flights::new(pack, &tenure.outstanding),
            arrivals: Vec::new(),
            quiet: 0.0,
            lease_ends: Instant::now() + lease_with_margin(reach.remote.lease.max(tenure.lease)).saturating_sub(away),
            closes_at: None,
            load: 0.0,
            refusals: 0,
            shut_down_at: None,
            is_relieving: false,
            is_closing: false,
            reach: reach.clone(),
            settings,
        }
    }

    pub async fn keep(mut self, id: ResourceId, mut orders: UnboundedReceiver<Vec<Order>>, inbox: Inbox) {
        while !self.is_over() {
            tokio::select! {
                () = self.wait() => {}
                batch = orders.recv() => match batch {
                    Some(batch) => batch.into_iter().for_each(|order| self.obey(order)),
                    None => return,
                },
            }
            for arrival in self.take_arrivals() {
                let _ = inbox.send((id, arrival)).await;
            }
        }
        self.bid_farewell().await;
        if !self.flights.any_in_the_air() {
            let _ = inbox.send((id, Arrival::Closed("it was dismissed".into()))).await;
        }
    }

    /// Deals with the next thing that happens. Safe to cancel.
    pub async fn wait(&mut self) {
        tokio::select! {
            event = self.line.next() => self.hear(event),
            out = self.shipper.next() => self.ship(out),
            _ = self.ticks.tick() => self.tick(),
        }
    }

    pub fn take_arrivals(&mut self) -> Vec<Arrival> {
        while let Some(out) = self.shipper.try_next() {
            self.ship(out);
        }
        std::mem::take(&mut self.arrivals)
    }

    pub async fn bid_farewell(&mut self) {
        if self.line.is_open() && self.quiet < SILENCE {
            self.line.post(&ToSteward::Farewell);
            let _ = timeout(FAREWELL_PATIENCE, async { while let Event::Heard(_) = self.line.next().await {} }).await;
        }
    }

    pub fn is_over(&self) -> bool {
        let patience = if self.standing == Standing::Up { LAST_CALL.0 } else { LAST_CALL.1 };
        self.is_closing && (!self.flights.any_in_the_air() || self.since_shutdown() > patience)
    }

    fn since_shutdown(&self) -> Duration {
        self.shut_down_at.map_or(Duration::ZERO, |moment| moment.elapsed())
    }

    /// The engine is to wait no longer for what is still on its way.
    pub fn is_past_last_call(&self) -> bool {
        self.since_shutdown() > LAST_CALL.0
    }

    pub fn obey(&mut self, order: Order) {
        match order {
            Order::Launch(launch, freight) => self.shipper.launch(launch, freight),
            Order::Prefetch(freight) => self.shipper.prefetch(freight),
            Order::Request(request) => self.request(request),
            Order::Acknowledge(attempt) => {
                self.shipper.acknowledge(attempt);
                self.flights.forget(attempt);
                self.line.post(&ToSteward::Acknowledge(attempt));
            }
            Order::Acquire(_) | Order::Release => {}
            Order::Close => self.is_closing = true,
        }
    }

    /// Stops, saves and a shutdown are repeated on a new connection. A recall need not be, as the steward gives back all that
    /// has not started when it loses its engine.
    fn request(&mut self, request: Request) {
        let is_answered = self.shipper.intercept(&request);
        match request {
            Request::Shutdown if self.shut_down_at.is_some() => return,
            Request::Shutdown => {
                self.shut_down_at = Some(Instant::now());
                if self.flights.any_in_the_air() {
                    self.line.hurry();
                }
            }
            Request::Resize(cores) => self.reach.cores = Some(cores),
            _ if is_answered => return,
            Request::Stop(attempt) => self.flights.mark_stopping(attempt),
            _ => {}
        }
        self.line.post(&ToSteward::Request(request));
    }

    fn ship(&mut self, out: Out) {
        match out {
            Out::Send(message) => self.line.post(&ToSteward::Files(message)),
            Out::Sited(Ok(prefix)) => self.configure(prefix),
            Out::Sited(Err(why)) => self.fail(why),
            Out::Launch(launch) if self.standing == Standing::Up => {
                self.flights.add(launch.attempt);
                self.line.post(&ToSteward::Request(Request::Launch(launch)));
            }
            Out::Launch(launch) => self.shipper.report(Report::Returned(launch.attempt)),
            Out::Report(report) => self.tell(report),
            Out::Traffic { bytes_per_second, held, evicted } => {
                self.arrivals.push(Arrival::Traffic { bytes_per_second, held, evicted });
            }
        }
    }

    pub fn tell(&mut self, report: Report) {
        match report {
            Report::Ended { attempt, .. } => self.flights.mark_landed(attempt),
            Report::Returned(attempt) => self.flights.forget(attempt),
            _ => {}
        }
        match self.arrivals.last_mut() {
            Some(Arrival::Reports(reports)) => reports.push(report),
            _ => self.arrivals.push(Arrival::Reports(vec![report])),
        }
    }

    fn tick(&mut self) {
        self.quiet += TICK.as_secs_f64();
        // A checkpoint is worth the wait, for as long as its host answers.
        if self.standing == Standing::Up && self.shipper.saving().next().is_some() {
            self.shut_down_at = self.shut_down_at.map(|_| Instant::now());
        }
        let is_collected = !self.flights.any_in_the_air() && !self.flights.any_landed();
        if self.line.is_to_elder() && self.standing == Standing::Up && is_collected {
            self.is_relieving = true;
            self.line.post(&ToSteward::Farewell);
        }
        if self.line.is_open() && self.quiet > HOPELESS {
            self.fail(format!("it has not answered for {HOPELESS} s"));
        } else if self.standing == Standing::Up && self.quiet > SILENCE {
            self.fall_silent(format!("it has not answered for {SILENCE} s"));
        } else if self.standing == Standing::Up && self.is_past_last_call() && self.flights.any_in_the_air() {
            self.fall_silent("it has more to send, which the next run will collect".into());
        } else if self.standing == Standing::Silent && Instant::now() > self.lease_ends {
            self.fail("its lease has run out".into());
        }
    }

    /// The connection is lost, or could not be made.
    pub fn fail(&mut self, why: String) {
        let is_busy = self.flights.any_in_the_air();
        self.stage = Stage::Unwelcomed;
        // Launches that still wait for their files are given back, so that they can run elsewhere.
        self.shipper.intercept(&Request::Shutdown);
        if self.refusals < MOST_REFUSALS {
            self.line.redial(is_busy);
        } else {
            self.line.hang_up();
        }
        match self.standing {
            Standing::Down => {}
            Standing::Up if is_busy || self.refusals == 0 => self.fall_silent(why),
            Standing::Starting if is_busy && Instant::now() <= self.lease_ends => self.fall_silent(why),
            Standing::Silent if is_busy && Instant::now() <= self.lease_ends => {}
            _ => {
                self.standing = Standing::Down;
                // The engine must first hear which launches never left.
                self.arrivals = self.take_arrivals();
                self.flights.forget_all();
                self.shipper.reset();
                self.arrivals.push(Arrival::Down(why));
            }
        }
    }

    /// An earlier release's steward has gone. The next call starts one of ours, unless the `agent` key names that release.
    pub fn call_successor(&mut self) {
        (self.stage, self.standing) = (Stage::Unwelcomed, Standing::Starting);
        self.refusals += 1;
        self.shipper.reset();
        if self.refusals < MOST_REFUSALS {
            self.line.redial(true);
        } else {
            self.fail(Unreachable::Protocol(ELDER.into()).to_string());
        }
    }

    fn fall_silent(&mut self, why: String) {
        self.standing = Standing::Silent;
        self.arrivals.push(Arrival::Silent(why));
    }
}
