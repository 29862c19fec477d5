//! Agents and their links in virtual time: orders go in, and events come out when they would.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use super::batch::Turn;
use super::process::Process;
use super::scenario::{Command, Scenario, Sweep, Visible};
use super::wire::{Report, Request};
use crate::facts::*;
use crate::scheduler::{Content, Event, Fitted, HeadStart, Order};

/// What a fit costs, in seconds: for itself, and for each run or prediction in it.
const FIT_SECONDS: (f64, f64) = (0.002, 15e-6);
const FAILING_SECONDS: f64 = 0.003;
const BAD_POINT: u64 = 1;
const BLACK_HOLE: u64 = 2;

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

#[derive(Default)]
pub(super) struct Agent {
    pub capacity: Share,
    /// The number of its pilot, and when that started.
    pub job: Option<(u64, Option<f64>)>,
    used: Share,
    memory: u64,
    queue: VecDeque<Process>,
    crashes: u32,
    pub known_crashes: u32,
    /// Whether each file that it has been sent has arrived, and when its link is free again.
    files: BTreeMap<Content, bool>,
    link_free: f64,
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
    running: FxHashMap<AttemptId, Process>,
    pub(super) random: fastrand::Rng,
    /// How many processes of each task run, and the most that ever did, by step.
    copies: FxHashMap<Task, u32>,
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
            agents: scenario.hosts.iter().map(|host| Agent { capacity: host.capacity, ..Agent::default() }).collect(),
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

    fn serve(&mut self, id: ResourceId, request: Request) {
        let queue = &mut self.agents[id.index()].queue;
        match request {
            Request::Launch(process) => queue.push_back(*process),
            Request::Stop(attempt) if self.running.contains_key(&attempt) => self.end(attempt, Some(Exit::Stopped)),
            Request::Save(attempt) if self.running.contains_key(&attempt) => self.save(attempt),
            Request::Stop(attempt) | Request::Recall(attempt) | Request::Save(attempt) => {
                if let Some(place) = queue.iter().rposition(|process| process.attempt == attempt) {
                    queue.remove(place);
                    self.report(id, Report::Returned(attempt));
                }
            }
        }
        self.start_what_fits(id);
    }

    fn save(&mut self, attempt: AttemptId) {
        let Some(process) = self.running.get_mut(&attempt) else { return };
        let grace = self.scenario.steps[process.task.step.index()].saving.map_or(0.0, |saving| saving.grace);
        let seconds = self.scenario.save_seconds;
        if seconds > grace || process.seconds.is_infinite() {
            return self.after(grace, Happening::Part(attempt, Exit::Stopped));
        }
        process.paused = Some(self.now - process.start);
        self.after(seconds, Happening::Part(attempt, Exit::Saved));
    }

    fn start_what_fits(&mut self, id: ResourceId) {
        let host = &self.scenario.hosts[id.index()];
        loop {
            let agent = &mut self.agents[id.index()];
            let (free, spare) = (agent.capacity.minus(agent.used), agent.capacity.memory.saturating_sub(agent.memory));
            let staged = agent.queue.iter().position(|process| process.files.iter().all(|(file, _)| agent.files[file]));
            let next = staged.filter(|&place| free.holds(agent.queue[place].share));
            let Some(mut process) = next.and_then(|place| agent.queue.remove(place)) else { return };
            process.start = self.now;
            process.seconds += self.scenario.startup + process.work * self.scenario.delay(process.task, id, self.now);
            host.load.inspect(|&load| process.suffer(load));
            if host.black_hole.is_some_and(|from| self.now >= from) {
                (process.exit, process.cause, process.seconds) = (
                    Exit::Code(127),
                    if self.scenario.mute_failures { BAD_POINT } else { BLACK_HOLE },
                    FAILING_SECONDS,
                );
            } else if process.peak_memory > spare && !process.leaks {
                (process.exit, process.peak_memory, process.seconds) = (Exit::OutOfMemory, spare, process.work / 4.0);
            } else if let Some(timeout) = process.timeout.filter(|&timeout| process.seconds > timeout) {
                (process.exit, process.cause, process.seconds) = (Exit::TimedOut, 0, timeout);
            }
            agent.used = agent.used.plus(process.share);
            agent.memory += process.peak_memory;
            let copies = self.copies.entry(process.task).or_default();
            *copies += 1;
            let most = &mut self.most_copies[process.task.step.index()];
            *most = (*most).max(*copies);
            self.report(id, Report::Started(process.attempt, self.now));
            self.after(process.seconds, Happening::End(process.attempt));
            if self.scenario.signs != Visible::Nothing {
                let saves = self.scenario.steps[process.task.step.index()].saving.is_some();
                self.after(
                    (process.work / if saves { 1024.0 } else { 32.0 }).max(0.02),
                    Happening::Look(process.attempt),
                );
            }
            self.running.insert(process.attempt, process);
        }
    }

    fn look(&mut self, attempt: AttemptId) {
        let Some(process) = self.running.get_mut(&attempt) else { return };
        let (id, sample) = (process.resource, process.sample(self.now, self.scenario.signs));
        if process.leaks && sample.memory > self.agents[id.index()].capacity.memory {
            return self.end(attempt, Some(Exit::OutOfMemory));
        }
        process.trace.samples.push(sample);
        // A real agent looks every few seconds, which only the tasks that can move have a use for.
        let saves = self.scenario.steps[process.task.step.index()].saving.is_some() && process.seconds.is_finite();
        let longest = if saves { process.seconds / 200.0 } else { f64::INFINITY };
        self.report(id, Report::Sampled(attempt, sample));
        self.after((sample.usage.seconds / 5.0).min(longest).max(0.02), Happening::Look(attempt));
    }

    fn end(&mut self, attempt: AttemptId, instead: Option<Exit>) {
        let Some(process) = self.reap(attempt) else { return };
        let Sample { usage, progress, .. } = process.sample(self.now, self.scenario.signs);
        if instead == Some(Exit::Saved) {
            let (head, share) = self.checkpoints.entry(process.task).or_default();
            (head.seconds, head.progress, *share) =
                (head.seconds + usage.seconds, progress, process.progress(self.now));
        }
        self.report(
            process.resource,
            Report::Ended(attempt, instead.unwrap_or(process.exit), usage, process.trace, process.cause),
        );
        self.start_what_fits(process.resource);
    }

    fn reap(&mut self, attempt: AttemptId) -> Option<Process> {
        let process = self.running.remove(&attempt)?;
        let agent = &mut self.agents[process.resource.index()];
        agent.used = agent.used.minus(process.share);
        agent.memory -= process.peak_memory;
        self.used += (self.now - process.start) * f64::from(process.share.cores);
        if let Some(copies @ 2..) = self.copies.remove(&process.task) {
            self.copies.insert(process.task, copies - 1);
        }
        Some(process)
    }

    pub(super) fn crash(&mut self, id: ResourceId) {
        let there = self.running.values().filter(|process| process.resource == id).map(|process| process.attempt);
        for attempt in there.collect::<Vec<_>>() {
            self.reap(attempt);
        }
        self.agents[id.index()].queue.clear();
        self.agents[id.index()].crashes += 1;
        self.after(self.scenario.wire.latency, Happening::Down(id));
    }

    pub(super) fn after(&mut self, seconds: f64, happening: Happening) {
        if seconds.is_finite() {
            self.made += 1;
            self.future.insert(((self.now + seconds).to_bits(), self.made), happening);
        }
    }
}
