//! The resources and their links in virtual time: orders go in, and events come out when they would.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use rustc_hash::FxHashMap;

use super::agent::{Agent, BAD_POINT};
use super::batch::Turn;
use super::process::Process;
use super::scenario::{Command, Scenario, Sweep};
use super::wire::{Report, Request};
use crate::facts::*;
use crate::scheduler::{Content, Event, Fitted, HeadStart, Order};

/// What a fit costs, in seconds: for itself, and for each run or prediction in it.
const FIT_SECONDS: (f64, f64) = (0.002, 15e-6);

pub(super) enum Happening {
    /// With the number of crashes that its sender knew of.
    Request(ResourceId, u32, Request),
    Report(Box<Report>),
    Look(AttemptId),
    End(AttemptId),
    /// It has had the time to save, or its grace is over.
    Part(AttemptId, Exit),
    Turn(ResourceId, Turn),
    Crash(ResourceId),
    Down(ResourceId),
    Up(ResourceId),
    Arrived(ResourceId, Content),
    News(Box<Event>),
    Published(Task),
    Fitted(Box<Fitted>, f64),
}

pub struct World<'a> {
    pub scenario: &'a Scenario,
    pub now: f64,
    /// By the bits of their time, which sort like it, and then in the order in which they were made.
    future: BTreeMap<(u64, u64), Happening>,
    made: u64,
    pub(super) agents: Vec<Agent>,
    /// Each with the share of its task that it holds.
    pub checkpoints: FxHashMap<Task, (HeadStart, f64)>,
    /// How many pilots were submitted, and their core seconds.
    pub jobs: u64,
    pub allocated: f64,
    pub(super) running: FxHashMap<AttemptId, Process>,
    pub(super) random: fastrand::Rng,
    /// How many processes of each task run, and the most that ever did, by step.
    pub(super) copies: FxHashMap<Task, u32>,
    pub most_copies: Vec<u32>,
    /// Core seconds, of all processes.
    pub used: f64,
    /// Bytes, over all links.
    pub sent: u64,
}

impl World<'_> {
    pub fn new(scenario: &Scenario) -> World<'_> {
        let mut world = World {
            scenario,
            now: 0.0,
            future: BTreeMap::new(),
            made: 0,
            agents: scenario.hosts.iter().map(|host| Agent::new(host.capacity)).collect(),
            checkpoints: FxHashMap::default(),
            jobs: 0,
            allocated: 0.0,
            running: FxHashMap::default(),
            random: fastrand::Rng::with_seed(scenario.seed),
            copies: FxHashMap::default(),
            most_copies: vec![0; scenario.steps.len()],
            used: 0.0,
            sent: 0,
        };
        for (at, command) in
            scenario.commands.iter().cloned().chain(scenario.deadline.map(|at| (0.0, Command::Deadline(at))))
        {
            world.after(at, Happening::News(Box::new(command.event())));
        }
        for (id, host) in (0..).map(ResourceId).zip(&scenario.hosts).filter(|(_, host)| host.batch.is_none()) {
            if let Some((at, factor)) = host.load {
                world.after(
                    at,
                    Happening::News(Box::new(Event::Load(id, (factor - 1.0) * f64::from(host.capacity.cores)))),
                );
            }
            host.closes.inspect(|&at| world.after(0.0, Happening::News(Box::new(Event::Closing(id, at)))));
            if host.bandwidth.is_some() {
                world.after(0.0, Happening::News(Box::new(Event::Mirrored(id))));
            }
            world.after(scenario.startup, Happening::Up(id));
            if let Some((at, seconds)) = host.silence {
                world.after(at.max(scenario.startup), Happening::News(Box::new(Event::Silent(id))));
                world.after(at.max(scenario.startup) + seconds, Happening::Up(id));
            }
            host.crash.inspect(|&(at, _)| world.after(at.max(scenario.startup), Happening::Crash(id)));
        }
        world
    }

    pub fn next_time(&self) -> Option<f64> {
        self.future.first_key_value().map(|(&(time, _), _)| f64::from_bits(time))
    }

    /// When an attempt will end, and its whole run time: what no real scheduler knows.
    pub fn foresee(&self, attempt: AttemptId) -> Option<(f64, f64)> {
        self.running.get(&attempt).map(|process| (process.start + process.seconds, process.seconds))
    }

    /// Returns the task's healthy seconds.
    pub fn launch(
        &mut self,
        attempt: AttemptId,
        task: Task,
        resource: ResourceId,
        share: Share,
        sweep: &mut impl Sweep,
    ) -> f64 {
        let head = self.checkpoints.get(&task).map_or(0.0, |&(_, share)| share);
        let (work, bad) = (sweep.seconds(task) * sweep.scale(share.cores) * (1.0 - head), sweep.is_bad(task));
        let files = self.send_files(task, resource, sweep);
        let process = Process {
            attempt,
            task,
            resource,
            share,
            head,
            work,
            load: (f64::INFINITY, 1.0),
            leaks: sweep.leaks(task),
            paused: None,
            seconds: if sweep.hangs(task) { f64::INFINITY } else { 0.0 },
            start: 0.0,
            peak_memory: sweep.peak_memory(task),
            timeout: sweep.demand(task).timeout,
            exit: Exit::Code(bad.into()),
            cause: BAD_POINT,
            trace: Trace::default(),
            files,
        };
        self.request(resource, Request::Launch(Box::new(process)));
        work
    }

    /// Puts the files that a resource lacks on its link, one after the other, and returns all that the task needs.
    pub fn send_files(&mut self, task: Task, id: ResourceId, sweep: &mut impl Sweep) -> Vec<(Content, u64)> {
        let Some(bandwidth) = self.scenario.hosts[id.index()].bandwidth else { return Vec::new() };
        let files = sweep.files(task);
        for &(file, size) in &files {
            let agent = &mut self.agents[id.index()];
            if let Entry::Vacant(entry) = agent.files.entry(file) {
                entry.insert(false);
                agent.link_free = agent.link_free.max(self.now) + size as f64 / bandwidth;
                let seconds = agent.link_free - self.now;
                self.sent += size;
                self.after(seconds, Happening::Arrived(id, file));
            }
        }
        files
    }

    /// Carries out any order but a launch; `place` tells where an attempt was sent.
    pub fn obey(&mut self, order: Order, place: impl Fn(AttemptId) -> Option<ResourceId>) {
        match order {
            Order::Recall(attempt) => {
                place(attempt).into_iter().for_each(|at| self.request(at, Request::Recall(attempt)))
            }
            Order::Stop(attempt) => place(attempt).into_iter().for_each(|at| self.request(at, Request::Stop(attempt))),
            Order::Save(attempt) => place(attempt).into_iter().for_each(|at| self.request(at, Request::Save(attempt))),
            Order::Acquire(id, allocation) => self.acquire(id, allocation),
            Order::Release(id) => self.release(id),
            Order::Fit(job) => {
                let seconds = FIT_SECONDS.0 + FIT_SECONDS.1 * job.size() as f64;
                self.after(seconds, Happening::Fitted(Box::new(job.run()), seconds));
            }
            _ => {}
        }
    }

    pub fn publish(&mut self, task: Task) {
        self.after(0.0, Happening::Published(task));
    }

    /// Lets the next thing happen, if its time has come. The inner value is what the scheduler hears of it.
    pub fn step(&mut self) -> Option<Option<Event>> {
        let next = self.future.first_entry().filter(|next| f64::from_bits(next.key().0) <= self.now)?;
        let happening = next.remove();
        Some(self.happen(happening))
    }

    fn happen(&mut self, happening: Happening) -> Option<Event> {
        match happening {
            Happening::Request(id, crashes, request) if self.agents[id.index()].crashes == crashes => {
                self.serve(id, request)
            }
            Happening::Request(..) => {}
            Happening::Look(attempt) => self.look(attempt),
            Happening::End(attempt) if self.running.get(&attempt).is_some_and(|process| process.paused.is_some()) => {}
            Happening::End(attempt) => self.end(attempt, None),
            Happening::Part(attempt, exit) => self.end(attempt, Some(exit)),
            Happening::Turn(id, turn) => self.turn(id, turn),
            Happening::Crash(id) => self.crash(id),
            Happening::Report(report) => {
                return Some(match *report {
                    Report::Started(attempt, at) => Event::Started { attempt, at },
                    Report::Sampled(attempt, sample) => Event::Sampled { attempt, sample },
                    Report::Ended(attempt, exit, usage, trace, cause) => {
                        Event::Ended { attempt, exit, usage, trace, cause }
                    }
                    Report::Returned(attempt) => Event::Returned(attempt),
                });
            }
            Happening::Down(id) => {
                self.agents[id.index()].known_crashes += 1;
                self.scenario.hosts[id.index()].crash.inspect(|&(_, outage)| self.after(outage, Happening::Up(id)));
                return Some(Event::ResourceDown(id));
            }
            Happening::Arrived(id, file) => {
                self.agents[id.index()].files.insert(file, true);
                self.start_what_fits(id);
                let bytes_per_second = self.scenario.hosts[id.index()].bandwidth;
                return Some(Event::Traffic { resource: id, bytes_per_second, held: vec![file], evicted: Vec::new() });
            }
            Happening::News(event) => return Some(*event),
            Happening::Up(id) => return Some(Event::ResourceUp(id)),
            Happening::Published(task) => return Some(Event::Published(task)),
            Happening::Fitted(fitted, seconds) => return Some(Event::Fitted(*fitted, seconds)),
        }
        None
    }

    pub(super) fn after(&mut self, seconds: f64, happening: Happening) {
        if seconds.is_finite() {
            self.made += 1;
            self.future.insert(((self.now + seconds).to_bits(), self.made), happening);
        }
    }
}
