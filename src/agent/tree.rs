//! Measures one attempt over all its processes, living and dead.

use std::mem;
use std::process::ExitStatus;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Agent;
use super::access::{Glimpse, Reading};
use super::alarm::now;
use super::attempt::Attempt;
use super::writes::Purpose;
use crate::facts::{Sample, Trace, Usage};
use crate::host::process::{self, Descriptor, Io, IoCounter, Pid, Resident, Stat};
use crate::host::sys;
use crate::protocol::Report;

const MOST_SAMPLES: usize = 32;
/// Of each process, at each look.
const MOST_DESCRIPTORS: usize = 256;
/// Processes smaller than this are not worth the search for the pages that they share.
const LARGE: u64 = 4 << 20;
/// That search takes about one part in this many of the time, over all attempts.
const SHARING_THRIFT: f64 = 200.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    Cheap,
    /// Before an attempt is killed for its memory.
    Exact,
}

#[derive(Default)]
pub struct Tree {
    processes: FxHashMap<Pid, Process>,
    pub root_io: Option<IoCounter>,
    root_reaped: bool,
    /// Of the processes that the agent has reaped, and those that they had.
    reaped_cpu: f64,
    reaped_io: Io,
    largest_reaped: u64,
    /// The highest figures seen so far. A sum can dip, as when a parent ignores its children's ends.
    cpu: f64,
    io: Io,
    peak: u64,
    pub resident: Resident,
    sharing_due: f64,
    reading: Reading,
    wrote: bool,
    samples: Vec<Sample>,
    /// The least time between the samples that are kept.
    spacing: f64,
}

#[derive(Clone, Copy)]
struct Process {
    stat: Stat,
    own_cpu: f64,
    io: Io,
    resident: Resident,
    /// How much of `resident` is others' share of common pages, when that was last measured.
    others: Option<Resident>,
}

impl Tree {
    /// Looks at `pids`, which are all the attempt's processes, and reaps the orphans among them that have exited.
    /// Returns whether any has run since the last look, or is about to.
    pub fn update(&mut self, agent: &Agent, attempt: &Attempt, pids: &[Pid], precision: Precision) -> bool {
        let earlier = mem::take(&mut self.processes);
        let root = attempt.live_root().map(|root| root.pid);
        if self.root_io.is_none() {
            self.root_io = root.and_then(IoCounter::open);
        }
        let (mut busy, mut glimpses, mut rested) = (false, Vec::new(), FxHashSet::default());
        for &pid in pids {
            let (before, clock) = (earlier.get(&pid), sys::cpu_seconds(pid));
            // A process that has not run has not changed, so one that sleeps costs a single system call.
            let unchanged = |before: &&Process| Some(before.own_cpu) == clock && before.stat.state == 'S';
            if let Some(before) = before.filter(unchanged).filter(|_| precision == Precision::Cheap) {
                self.processes.insert(pid, *before);
                rested.insert(pid);
                continue;
            }
            let Some(stat) = Stat::of(pid) else { continue };
            let io_before = before.map(|before| before.io).unwrap_or_default();
            let counted =
                self.root_io.as_ref().filter(|_| Some(pid) == root).map_or_else(|| Io::of(pid), IoCounter::read);
            let io = counted.unwrap_or(io_before);
            let is_root = attempt.root.get().is_some_and(|root| root.pid == pid) && !self.root_reaped;
            if stat.is_dead() && stat.parent == agent.pid && !is_root && self.reap(pid, Some(io)).is_some() {
                continue;
            }
            busy |= !matches!(stat.state, 'T' | 't' | 'Z');
            self.look_at_files(agent, attempt, pid, io.read.saturating_sub(io_before.read), &mut glimpses);
            let (own_cpu, resident) = (clock.unwrap_or(stat.own_cpu), Resident::of(pid).unwrap_or_default());
            self.processes
                .insert(pid, Process { stat, own_cpu, io, resident, others: before.and_then(|it| it.others) });
        }
        let read_before = self.io.read;
        self.add_up();
        self.reading.observe(&glimpses, self.io.read - read_before, |pid| rested.contains(&pid));
        self.weigh(precision, agent.running.len());
        busy
    }

    fn look_at_files(&mut self, agent: &Agent, attempt: &Attempt, pid: Pid, read: u64, glimpses: &mut Vec<Glimpse>) {
        let pure = agent.steps.get(attempt.launch.step.index()).is_some_and(|step| step.pure);
        for descriptor in Descriptor::all_of(pid, MOST_DESCRIPTORS) {
            let Some((path, purpose)) = agent.folders.classify(&descriptor.path) else { continue };
            let Some(file) = descriptor.file() else { continue };
            if file.writes && pure && purpose == Purpose::Shared && !mem::replace(&mut self.wrote, true) {
                agent.outbox.post(&Report::Wrote { attempt: attempt.launch.attempt, path: path.clone() });
            }
            // Bash keeps the script that it is running at 255.
            if file.reads && descriptor.number != 255 {
                let (size, position) = (file.size, file.position);
                glimpses.push(Glimpse { path, handle: (pid, descriptor.number), size, position, read });
            }
        }
    }

    fn add_up(&mut self) {
        let cpu: f64 = self.processes.values().map(|process| process.own_cpu + process.stat.children_cpu).sum();
        let io = self.processes.values().fold(self.reaped_io, |sum, process| sum.plus(process.io));
        self.cpu = self.cpu.max(self.reaped_cpu + cpu);
        self.io = Io { read: self.io.read.max(io.read), written: self.io.written.max(io.written) };
    }

    /// Adds up memory, counting once the pages that processes share.
    fn weigh(&mut self, precision: Precision, attempts: usize) {
        let is_large = |process: &Process| process.resident.total >= LARGE;
        let began = now();
        if self.processes.values().filter(|process| is_large(process)).count() < 2 {
            self.processes.values_mut().for_each(|process| process.others = None);
        } else if precision == Precision::Exact || began >= self.sharing_due {
            for (&pid, process) in self.processes.iter_mut().filter(|(_, process)| is_large(process)) {
                process.others = Resident::proportional(pid).map(|own| process.resident.minus(own));
            }
            self.sharing_due = now() + ((now() - began) * SHARING_THRIFT * attempts as f64).min(60.0);
        }
        let (mut sum, mut largest) = (Resident::default(), Resident::default());
        for process in self.processes.values() {
            let parent = self.processes.get(&process.stat.parent);
            let others = match (process.others, parent) {
                // Between `vfork` and `exec` a child shows its parent's very memory.
                (_, Some(parent)) if parent.stat.state == 'D' && parent.resident == process.resident => parent.resident,
                (Some(others), _) => others,
                // Until it is measured, a large child is taken for a fork that shares all it can.
                (None, Some(parent)) if is_large(parent) && is_large(process) => parent.resident,
                // What a small one maps of files is the C library and the like.
                (None, _) if !is_large(process) => {
                    Resident { total: process.resident.total - process.resident.held, held: 0 }
                }
                (None, _) => Resident::default(),
            };
            sum = sum.plus(process.resident.minus(others));
            largest = largest.larger(process.resident);
        }
        self.resident = sum.larger(largest);
        self.peak = self.peak.max(self.resident.total);
    }

    pub fn living(&self) -> impl Iterator<Item = (Pid, Stat)> {
        self.processes.iter().map(|(pid, process)| (*pid, process.stat)).filter(|(_, stat)| !stat.is_dead())
    }

    pub fn reap_root(&mut self, pid: Pid) -> Option<ExitStatus> {
        let io = self.root_io.take().and_then(|counter| counter.read());
        self.root_reaped = true;
        self.processes.remove(&pid);
        self.reap(pid, io)
    }

    fn reap(&mut self, pid: Pid, io: Option<Io>) -> Option<ExitStatus> {
        let remains = sys::reap(pid)?;
        self.reaped_cpu += remains.cpu_seconds;
        self.reaped_io = self.reaped_io.plus(io.unwrap_or(remains.disk));
        self.largest_reaped = self.largest_reaped.max(remains.peak_memory);
        Some(remains.status)
    }

    fn usage(&self, seconds: f64, output: u64) -> Usage {
        let written = self.io.written.saturating_sub(output);
        Usage { seconds, cpu_seconds: self.cpu, peak_memory: self.peak, read: self.io.read, written, output }
    }

    /// The last look as a sample, which also joins the trace.
    pub fn sample(&mut self, seconds: f64, output: u64, progress: Option<f32>) -> Sample {
        let sample = Sample { usage: self.usage(seconds, output), memory: self.resident.total, progress };
        if self.samples.last().is_none_or(|last| seconds - last.usage.seconds >= self.spacing) {
            self.samples.push(sample);
        }
        if self.samples.len() > MOST_SAMPLES {
            self.spacing = seconds / (0.75 * MOST_SAMPLES as f64);
            self.samples.dedup_by(|later, kept| later.usage.seconds - kept.usage.seconds < self.spacing);
        }
        sample
    }

    /// For an attempt whose processes are all gone.
    pub fn totals(&mut self, agent: Pid, seconds: f64, output: u64) -> (Usage, Trace) {
        let read_before = self.io.read;
        self.processes.clear();
        self.add_up();
        self.reading.observe(&[], self.io.read - read_before, |_| false);
        // A child's high-water mark starts from its parent's, so one no higher than the agent's says nothing.
        if self.peak == 0 || process::peak_resident(agent).is_none_or(|own| self.largest_reaped > own) {
            self.peak = self.peak.max(self.largest_reaped);
        }
        (self.usage(seconds, output), Trace { samples: mem::take(&mut self.samples), files: self.reading.summary() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_trace_stays_bounded_and_even() {
        let mut tree = Tree::default();
        for look in 1..=100_000 {
            tree.sample(f64::from(look), 0, None);
        }
        let times: Vec<f64> = tree.samples.iter().map(|sample| sample.usage.seconds).collect();
        assert!((MOST_SAMPLES / 3..=MOST_SAMPLES).contains(&times.len()), "{times:?}");
        assert!(times.windows(2).all(|pair| pair[1] - pair[0] < 10_000.0) && times[times.len() - 1] > 90_000.0);
    }
}
