//! A simulated agent: it starts what fits, samples it, saves it and ends it.

use std::collections::{BTreeMap, VecDeque};

use super::process::Process;
use super::scenario::Visible;
use super::wire::{Report, Request};
use super::world::{Happening, World};
use crate::facts::*;
use crate::scheduler::Content;

const FAILING_SECONDS: f64 = 0.003;
/// The causes of failures.
pub(super) const BAD_POINT: u64 = 1;
const BLACK_HOLE: u64 = 2;

#[derive(Default)]
pub(super) struct Agent {
    pub capacity: Share,
    /// The number of its pilot, and when that started.
    pub job: Option<(u64, Option<f64>)>,
    used: Share,
    memory: u64,
    queue: VecDeque<Process>,
    pub crashes: u32,
    pub known_crashes: u32,
    /// Whether each file that it has been sent has arrived, and when its link is free again.
    pub files: BTreeMap<Content, bool>,
    pub link_free: f64,
}

impl Agent {
    pub fn new(capacity: Share) -> Agent {
        Agent { capacity, ..Agent::default() }
    }
}

impl World<'_> {
    pub(super) fn serve(&mut self, id: ResourceId, request: Request) {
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

    pub(super) fn start_what_fits(&mut self, id: ResourceId) {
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

    pub(super) fn look(&mut self, attempt: AttemptId) {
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

    pub(super) fn end(&mut self, attempt: AttemptId, instead: Option<Exit>) {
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
}
