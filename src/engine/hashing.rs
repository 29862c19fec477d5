//! Large inputs are hashed on other threads, while the launches that need them are held back. Until a
//! task's inputs are hashed, the scheduler knows them by their names.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::Semaphore;
use xxhash_rust::xxh3::xxh3_128;

use super::briefing::Tasks;
use super::driver::{Chore, Engine};
use crate::facts::{AttemptId, ResourceId, Task};
use crate::resource::Freight;
use crate::scheduler::{Content, Event, Order};
use crate::sources::Stamps;
use crate::staging::SMALLEST_WEIGHED;
use crate::store::Start;

/// Fewer bytes are hashed in about the time of a launch or two.
const WORTH_A_THREAD: u64 = 4 << 20;
/// More would only compete for the disk, and put off the first launch.
const MOST_THREADS: usize = 4;
/// Inputs past so many of one pattern have no say in where a task runs.
const MOST_FILES_WEIGHED: usize = 256;

/// By pattern: what the scheduler was told of files that had yet to be hashed.
pub type Guesses = FxHashMap<String, Vec<(Content, u64)>>;

pub struct Hashing {
    /// Each with the patterns that it waits for. Neither the journal nor an agent knows of these yet.
    held: BTreeMap<AttemptId, (Start, Vec<String>)>,
    /// Likewise for files that are to be sent ahead.
    ahead: Vec<(Task, ResourceId, Vec<String>)>,
    under_way: FxHashSet<String>,
    threads: Arc<Semaphore>,
}

impl Default for Hashing {
    fn default() -> Hashing {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        let (held, ahead, under_way) = Default::default();
        Hashing { held, ahead, under_way, threads: Semaphore::new(threads).into() }
    }
}

impl Hashing {
    /// For a resource that is gone.
    pub fn drop_launches_on(&mut self, resource: ResourceId) {
        self.held.retain(|_, (start, _)| start.resource != resource);
        self.ahead.retain(|&(_, to, _)| to != resource);
    }
}

fn stand_in(path: &str) -> Content {
    xxh3_128(path.as_bytes()).to_le_bytes()
}

impl Tasks {
    fn patterns(&self, task: Task) -> Vec<String> {
        let space = &self.sweep.space;
        space.steps()[task.step.index()]
            .has_inputs
            .then(|| space.bind(task).inputs().ok())
            .flatten()
            .unwrap_or_default()
    }

    /// The inputs that are worth weighing, with their sizes. No file is read.
    pub(super) fn contents(&mut self, task: Task) -> Vec<(Content, u64)> {
        let mut contents = Vec::new();
        for pattern in self.patterns(task) {
            let (tracker, folder) = (&mut self.sweep.recipes.tracker, &self.sweep.spec_folder);
            let weigh = |path: &String, content: Content| {
                Some((content, folder.join(path).metadata().ok()?.len())).filter(|&(_, size)| size >= SMALLEST_WEIGHED)
            };
            if let Some(guess) = self.guesses.get(&pattern) {
                contents.extend(guess);
            } else if let unread @ [_, ..] = &tracker.unread(&pattern).paths[..] {
                let guess = unread.iter().take(MOST_FILES_WEIGHED).filter_map(|path| weigh(path, stand_in(path)));
                contents.extend(&*self.guesses.entry(pattern).or_insert(guess.collect()));
            } else if let Ok(set) = tracker.inputs(&[pattern]) {
                contents
                    .extend(set.files.iter().take(MOST_FILES_WEIGHED).filter_map(|(path, hash)| weigh(path, *hash)));
            }
        }
        contents.sort_unstable();
        contents.dedup();
        contents
    }
}

impl Engine {
    /// Gives the launch back, unless it has to wait. An input that cannot be read is left for the launch to report.
    pub(super) fn hold_for_inputs(&mut self, start: Start) -> Option<Start> {
        let patterns = self.awaited_by(start.place);
        if patterns.is_empty() {
            return Some(start);
        }
        self.hashing.held.insert(start.attempt, (start, patterns));
        None
    }

    pub(super) fn prefetch(&mut self, task: Task, resource: ResourceId) {
        match self.awaited_by(task) {
            patterns if patterns.is_empty() => self.send_ahead(task, resource),
            patterns => self.hashing.ahead.push((task, resource, patterns)),
        }
    }

    /// A file that cannot be read is reported when its task is launched.
    fn send_ahead(&mut self, task: Task, resource: ResourceId) {
        if let Ok(inputs) = self.tasks.inputs(task) {
            self.identify(task);
            self.links[resource.index()].connection.prefetch(Freight { inputs: inputs.parts, ..Freight::default() });
        }
    }

    /// Gives the scheduler the hashes of a task's inputs, since hosts know files by those.
    pub(super) fn identify(&mut self, task: Task) {
        for pattern in if self.tasks.guesses.is_empty() { Vec::new() } else { self.tasks.patterns(task) } {
            if self.tasks.guesses.remove(&pattern).is_some_and(|guess| !guess.is_empty())
                && let Ok(set) = self.tasks.sweep.recipes.tracker.inputs(&[pattern])
            {
                let hashes = set.files.iter().map(|(path, hash)| (stand_in(path), *hash)).collect();
                self.scheduler.handle(self.now(), Event::Identified(hashes));
            }
        }
    }

    /// The patterns of a task that are being hashed, now that the large ones have been begun.
    fn awaited_by(&mut self, task: Task) -> Vec<String> {
        if self.tasks.input_bytes(task).is_none_or(|bytes| bytes < WORTH_A_THREAD) {
            return Vec::new();
        }
        let mut patterns = self.tasks.patterns(task);
        patterns.retain(|pattern| self.hashing.under_way.contains(pattern) || self.begin_hashing(pattern));
        patterns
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
        let is_ready = |awaited: &mut Vec<String>| {
            awaited.retain(|other| other != pattern);
            awaited.is_empty()
        };
        let ahead: Vec<_> = self.hashing.ahead.extract_if(.., |(.., awaited)| is_ready(awaited)).collect();
        ahead.into_iter().for_each(|(task, resource, _)| self.send_ahead(task, resource));
        let ready = self.hashing.held.extract_if(.., |_, (_, awaited)| is_ready(awaited));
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
