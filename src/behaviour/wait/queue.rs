//! The state of a cluster's queue: who waits, who runs, and how jobs of each sort have fared lately.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use super::mixture::level;
use super::{Request, Ticket};

/// The ways in which jobs are sorted, from the most alike to the whole cluster.
pub const SORTS: usize = 6;
const MOST_IDLE_GROUPS: usize = 8192;
const RECENT_STARTS: usize = 48;

type Key = (u8, u64, u64, u32, u32);

fn keys(request: &Request) -> [Key; SORTS] {
    let Request { partition, owner, cores, limit } = *request;
    let limit = limit.unwrap_or(0.0) as u32;
    let (width, length) = (cores.max(1).ilog2(), limit.max(1).ilog2());
    [
        // Its twins, jobs of about its size, its owner's, its partition's, jobs as wide anywhere, and all.
        (0, partition, owner, cores, limit),
        (1, partition, 0, width / 2, length / 2),
        (2, partition, owner, 0, 0),
        // Where owners are unknown this would repeat the one before, so it is narrowed by length.
        (3, partition, 0, 0, if owner == 0 { length + 1 } else { 0 }),
        (4, 0, 0, width, 0),
        (5, 0, 0, 0, 0),
    ]
}

/// Jobs of one sort.
#[derive(Clone, Debug, Default)]
pub struct Group {
    /// When each was submitted.
    pub pending: BTreeMap<Ticket, f64>,
    pub pending_cores: u64,
    /// The sum of cores times limit.
    pub pending_work: u64,
    pub running_cores: u64,
    /// The most cores that ran at once, slowly forgotten.
    pub peak_cores: f32,
    /// When one last started, and the level of its wait.
    pub latest: Option<(f64, f32)>,
    /// A running mean of the levels of waits.
    pub usual: f32,
    /// A running mean of the seconds between starts while others were waiting.
    pub gap: f64,
    /// A running mean of the levels of run times.
    pub run: Option<f32>,
    touched: Ticket,
}

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub request: Request,
    pub submitted: f64,
    pub started: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct Queue {
    pub pending: BTreeMap<Ticket, Entry>,
    running: FxHashMap<Ticket, Entry>,
    /// The cores of running jobs, by when their time is up.
    pub expiries: BTreeMap<(i64, Ticket), u32>,
    /// Oldest first.
    pub starts: VecDeque<Entry>,
    groups: FxHashMap<Key, Group>,
    prune_at: usize,
}

impl Queue {
    pub fn groups(&self, request: &Request) -> [Option<&Group>; SORTS] {
        keys(request).map(|key| self.groups.get(&key))
    }

    pub fn submit(&mut self, now: f64, ticket: Ticket, request: Request) {
        self.prune();
        self.pending.insert(ticket, Entry { request, submitted: now, started: None });
        self.update(&request, |group| {
            group.pending.insert(ticket, now);
            group.pending_cores += u64::from(request.cores);
            group.pending_work = group.pending_work.wrapping_add(work(&request));
            group.touched = ticket;
        });
    }

    pub fn start(&mut self, now: f64, ticket: Ticket) {
        let Some(mut entry) = self.withdraw(ticket) else { return };
        entry.started = Some(now);
        let wait = level(now - entry.submitted);
        self.update(&entry.request, |group| {
            group.running_cores += u64::from(entry.request.cores);
            group.peak_cores = (0.9998 * group.peak_cores).max(group.running_cores as f32);
            let (before, usual) = group.latest.map_or((entry.submitted, wait), |(time, _)| (time, group.usual));
            group.usual = usual + 0.15 * (wait - usual);
            group.gap += 0.1 * ((now - before.max(entry.submitted)).max(0.0) - group.gap);
            group.latest = Some((now, wait));
        });
        self.running.insert(ticket, entry);
        self.expiries.extend(expiry(&entry, ticket).map(|key| (key, entry.request.cores)));
        if self.starts.len() == RECENT_STARTS {
            self.starts.pop_front();
        }
        self.starts.push_back(entry);
    }

    pub fn leave(&mut self, now: f64, ticket: Ticket) {
        self.withdraw(ticket);
        let Some(entry) = self.running.remove(&ticket) else { return };
        if let Some(key) = expiry(&entry, ticket) {
            self.expiries.remove(&key);
        }
        let run = level(now - entry.started.unwrap_or(now));
        self.update(&entry.request, |group| {
            group.running_cores -= u64::from(entry.request.cores);
            group.run = Some(group.run.map_or(run, |usual| usual + 0.2 * (run - usual)));
        });
    }

    fn withdraw(&mut self, ticket: Ticket) -> Option<Entry> {
        let entry = self.pending.remove(&ticket)?;
        self.update(&entry.request, |group| {
            group.pending.remove(&ticket);
            group.pending_work = group.pending_work.wrapping_sub(work(&entry.request));
            group.pending_cores -= u64::from(entry.request.cores);
        });
        Some(entry)
    }

    fn update(&mut self, request: &Request, mut change: impl FnMut(&mut Group)) {
        keys(request).into_iter().for_each(|key| change(self.groups.entry(key).or_default()));
    }

    /// Forgets the older half of the groups, except those with jobs in the queue.
    fn prune(&mut self) {
        if self.groups.len() > self.prune_at.max(MOST_IDLE_GROUPS) {
            let mut touches: Vec<Ticket> = self.groups.values().map(|group| group.touched).collect();
            let middle = *touches.select_nth_unstable(self.groups.len() / 2).1;
            self.groups.retain(|_, group| group.touched >= middle || group.pending_cores + group.running_cores > 0);
            self.prune_at = self.groups.len() * 3 / 2;
        }
    }
}

fn work(request: &Request) -> u64 {
    (f64::from(request.cores) * request.limit.unwrap_or(0.0)) as u64
}

fn expiry(entry: &Entry, ticket: Ticket) -> Option<(i64, Ticket)> {
    Some(((entry.started? + entry.request.limit?) as i64, ticket))
}
