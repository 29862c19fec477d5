//! Large inputs are hashed on other threads, while the launches that need them are held back.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use tokio::sync::Semaphore;

use super::driver::{Chore, Engine};
use crate::facts::{AttemptId, ResourceId};
use crate::scheduler::{Event, Order};
use crate::sources::Stamps;
use crate::store::Start;

/// Fewer bytes are hashed in about the time of a launch or two.
const WORTH_A_THREAD: u64 = 4 << 20;
/// More would only compete for the disk, and put off the first launch.
const MOST_THREADS: usize = 4;

pub struct Hashing {
    /// Each with the patterns that it waits for. Neither the journal nor an agent knows of these yet.
    held: BTreeMap<AttemptId, (Start, Vec<String>)>,
    under_way: FxHashSet<String>,
    threads: Arc<Semaphore>,
}

impl Default for Hashing {
    fn default() -> Hashing {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        Hashing { held: BTreeMap::new(), under_way: FxHashSet::default(), threads: Semaphore::new(threads).into() }
    }
}

impl Hashing {
    /// For a resource that is gone.
    pub fn drop_launches_on(&mut self, resource: ResourceId) {
        self.held.retain(|_, (start, _)| start.resource != resource);
    }
}

impl Engine {
    /// Gives the launch back, unless it has to wait. An input that cannot be read is left for the launch to report.
    pub(super) fn hold_for_inputs(&mut self, start: Start) -> Option<Start> {
        if self.tasks.input_bytes(start.place).is_none_or(|bytes| bytes < WORTH_A_THREAD) {
            return Some(start);
        }
        let mut patterns = self.tasks.sweep.space.bind(start.place).inputs().unwrap_or_default();
        patterns.retain(|pattern| self.hashing.under_way.contains(pattern) || self.begin_hashing(pattern));
        if patterns.is_empty() {
            return Some(start);
        }
        self.hashing.held.insert(start.attempt, (start, patterns));
        None
    }

    /// False if too little of it is new.
    fn begin_hashing(&mut self, pattern: &str) -> bool {
        let unread = self.tasks.sweep.recipes.tracker.unread(pattern);
        if unread.bytes < WORTH_A_THREAD {
            return false;
        }
        let (pattern, threads, chores) = (pattern.to_owned(), self.hashing.threads.clone(), self.chores.clone());
        self.hashing.under_way.insert(pattern.clone());
        tokio::spawn(async move {
            let _turn = threads.acquire().await;
            let stamps = tokio::task::spawn_blocking(|| unread.hash()).await.unwrap_or_default();
            let _ = chores.send(Chore::Hashed(pattern, stamps));
        });
        true
    }

    pub(super) fn take_hashes(&mut self, pattern: &str, stamps: Stamps) {
        self.tasks.sweep.recipes.tracker.learn(stamps);
        self.hashing.under_way.remove(pattern);
        let ready = self.hashing.held.extract_if(.., |_, (_, awaited)| {
            awaited.retain(|other| other != pattern);
            awaited.is_empty()
        });
        for (attempt, (start, _)) in ready.collect::<Vec<_>>() {
            match self.halt {
                None => _ = self.launch(start),
                Some(_) => self.scheduler.handle(self.now(), Event::Returned(attempt)),
            }
        }
    }

    /// True if the order was about a launch that was held back, which is then off.
    pub(super) fn calls_off_held(&mut self, order: &Order) -> bool {
        match order {
            Order::Recall(attempt) | Order::Stop(attempt) | Order::Save(attempt) => {
                let held = self.hashing.held.remove(attempt);
                held.inspect(|_| self.scheduler.handle(self.now(), Event::Returned(*attempt))).is_some()
            }
            Order::Conclude { attempt, .. } => self.hashing.held.remove(attempt).is_some(),
            _ => false,
        }
    }
}
