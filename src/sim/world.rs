//! Agents and their links in virtual time: orders go in, and events come out when they would.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use super::scenario::{Scenario, Sweep, Visible};
use crate::facts::*;
use crate::scheduler::{Content, Event, Fitted, Order};

/// What a fit costs, in seconds: for itself, and for each run or prediction in it.
const FIT_SECONDS: (f64, f64) = (0.002, 15e-6);
const FAILING_SECONDS: f64 = 0.003;
const BAD_POINT: u64 = 1;
const BLACK_HOLE: u64 = 2;

enum Request {
    Launch(Process),
    Recall(AttemptId),
    Stop(AttemptId),
}

/// A report from an agent. Unlike an [`Event`], it can be repeated.
#[derive(Clone)]
enum Report {
    Started(AttemptId, f64),
    Sampled(AttemptId, Sample),
    Ended(AttemptId, Exit, Usage, Trace, u64),
    Returned(AttemptId),
}

enum Happening {
    /// With the number of crashes that its sender knew of.
    Request(ResourceId, u32, Box<Request>),
    Report(Box<Report>),
    Look(AttemptId),
    End(AttemptId),
    Crash(ResourceId),
    Down(ResourceId),
    Up(ResourceId),

    Arrived(ResourceId, Content),
    News(Box<Event>),
    Published(Task),
    Fitted(Box<Fitted>, f64),
}

struct Process {
    attempt: AttemptId,
    task: Task,
    resource: ResourceId,
    share: Share,
    /// Its healthy seconds, and those that it will really run for.
    work: f64,
    seconds: f64,
    start: f64,
    peak_memory: u64,
    timeout: Option<f64>,
    exit: Exit,
    cause: u64,
    trace: Trace,
    files: Vec<(Content, u64)>,
}

#[derive(Default)]
struct Agent {
    used: Share,
    memory: u64,
    queue: VecDeque<Process>,
    crashes: u32,
    known_crashes: u32,
    /// Whether each file that it has been sent has arrived, and when its link is free again.
    files: BTreeMap<Content, bool>,
    link_free: f64,
}

pub struct World<'a> {
    scenario: &'a Scenario,
    pub now: f64,
    /// By the bits of their time, which sort like it, and then in the order in which they were made.
    future: BTreeMap<(u64, u64), Happening>,
    made: u64,
    agents: Vec<Agent>,
    running: FxHashMap<AttemptId, Process>,
    random: fastrand::Rng,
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
            agents: scenario.hosts.iter().map(|_| Agent::default()).collect(),
            running: FxHashMap::default(),
            random: fastrand::Rng::with_seed(scenario.seed),
            copies: FxHashMap::default(),
            most_copies: vec![0; scenario.steps.len()],
            used: 0.0,
            sent: 0,
        };
        for (id, host) in (0..).map(ResourceId).zip(&scenario.hosts) {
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
        let (work, bad) = (sweep.seconds(task), sweep.is_bad(task));
        let files = self.send_files(task, resource, sweep);
        let process = Process {
            attempt,
            task,
            resource,
            share,
            work,
            seconds: if sweep.hangs(task) { f64::INFINITY } else { 0.0 },
            start: 0.0,
            peak_memory: sweep.peak_memory(task),
            timeout: sweep.demand(task).timeout,
            exit: Exit::Code(bad.into()),
            cause: BAD_POINT,
            trace: Trace::default(),
            files,
        };
        self.request(resource, Request::Launch(process));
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

    /// Carries out a recall, a stop or a fit; `place` tells where an attempt was sent.
    pub fn obey(&mut self, order: Order, place: impl Fn(AttemptId) -> Option<ResourceId>) {
        match order {
            Order::Recall(attempt) => {
                place(attempt).into_iter().for_each(|at| self.request(at, Request::Recall(attempt)))
            }
            Order::Stop(attempt) => place(attempt).into_iter().for_each(|at| self.request(at, Request::Stop(attempt))),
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
                self.serve(id, *request)
            }
            Happening::Request(..) => {}
            Happening::Look(attempt) => self.look(attempt),
            Happening::End(attempt) => self.end(attempt, None),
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
                self.after(self.scenario.hosts[id.index()].crash?.1, Happening::Up(id));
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
            Request::Launch(process) => queue.push_back(process),
            Request::Stop(attempt) if self.running.contains_key(&attempt) => self.end(attempt, Some(Exit::Stopped)),
            Request::Stop(attempt) | Request::Recall(attempt) => {
                if let Some(place) = queue.iter().rposition(|process| process.attempt == attempt) {
                    queue.remove(place);
                    self.report(id, Report::Returned(attempt));
                }
            }
        }
        self.start_what_fits(id);
    }

    fn start_what_fits(&mut self, id: ResourceId) {
        let host = &self.scenario.hosts[id.index()];
        loop {
            let agent = &mut self.agents[id.index()];
            let (free, spare) = (host.capacity.minus(agent.used), host.capacity.memory.saturating_sub(agent.memory));
            let staged = agent.queue.iter().position(|process| process.files.iter().all(|(file, _)| agent.files[file]));
            let next = staged.filter(|&place| free.holds(agent.queue[place].share));
            let Some(mut process) = next.and_then(|place| agent.queue.remove(place)) else { return };
            process.start = self.now;
            process.seconds += self.scenario.startup + process.work * self.scenario.delay(process.task, id, self.now);
            if host.black_hole.is_some_and(|from| self.now >= from) {
                (process.exit, process.cause, process.seconds) = (
                    Exit::Code(127),
                    if self.scenario.mute_failures { BAD_POINT } else { BLACK_HOLE },
                    FAILING_SECONDS,
                );
            } else if process.peak_memory > spare {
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
                self.after((process.work / 32.0).max(0.02), Happening::Look(process.attempt));
            }
            self.running.insert(process.attempt, process);
        }
    }

    fn sample(&self, process: &Process) -> Sample {
        let seconds = self.now - process.start;
        // One that hangs does a third of its work first.
        let done =
            if process.seconds.is_finite() { seconds / process.seconds } else { (seconds / process.work).min(0.33) };
        let computes = self.scenario.signs != Visible::Nothing && process.seconds > 0.0;
        let cpu_seconds = if computes { done * process.work * f64::from(process.share.cores) } else { 0.0 };
        let usage = Usage { seconds, cpu_seconds, peak_memory: process.peak_memory, ..Usage::default() };
        let progress = (self.scenario.signs == Visible::Progress).then_some(done as f32);
        Sample { usage, memory: process.peak_memory, progress }
    }

    fn look(&mut self, attempt: AttemptId) {
        let Some((id, sample)) = self.running.get(&attempt).map(|process| (process.resource, self.sample(process)))
        else {
            return;
        };
        self.running.entry(attempt).and_modify(|process| process.trace.samples.push(sample));
        self.report(id, Report::Sampled(attempt, sample));
        self.after((sample.usage.seconds / 5.0).max(0.02), Happening::Look(attempt));
    }

    fn end(&mut self, attempt: AttemptId, instead: Option<Exit>) {
        let Some(process) = self.reap(attempt) else { return };
        let usage = self.sample(&process).usage;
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

    fn crash(&mut self, id: ResourceId) {
        let there = self.running.values().filter(|process| process.resource == id).map(|process| process.attempt);
        for attempt in there.collect::<Vec<_>>() {
            self.reap(attempt);
        }
        self.agents[id.index()].queue.clear();
        self.agents[id.index()].crashes += 1;
        self.after(self.scenario.wire.latency, Happening::Down(id));
    }

    fn request(&mut self, id: ResourceId, request: Request) {
        let crashes = self.agents[id.index()].known_crashes;
        self.after(self.cut(id) + self.scenario.wire.latency, Happening::Request(id, crashes, Box::new(request)));
    }

    /// The seconds until a resource's link carries messages again.
    fn cut(&self, id: ResourceId) -> f64 {
        let silence = self.scenario.hosts[id.index()].silence.filter(|&(at, _)| at <= self.now);
        silence.map_or(0.0, |(at, seconds)| (at + seconds - self.now).max(0.0))
    }

    fn report(&mut self, id: ResourceId, report: Report) {
        let (latency, disorder) = (self.scenario.wire.latency, self.scenario.wire.disorder);
        if disorder > 0.0 {
            let late = self.cut(id) + latency * 200.0 * self.random.f64();
            if self.random.f64() < disorder {
                self.after(late, Happening::Report(Box::new(report.clone())));
            }
            if self.random.f64() < disorder {
                return self.after(late, Happening::Report(Box::new(report)));
            }
            if self.random.f64() < disorder && matches!(report, Report::Started(..) | Report::Sampled(..)) {
                return;
            }
        }
        self.after(self.cut(id) + latency, Happening::Report(Box::new(report)));
    }

    fn after(&mut self, seconds: f64, happening: Happening) {
        if seconds.is_finite() {
            self.made += 1;
            self.future.insert(((self.now + seconds).to_bits(), self.made), happening);
        }
    }
}
