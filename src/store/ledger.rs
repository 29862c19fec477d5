//! The journal folded into one small entry for each task that it mentions. Details stay on disk.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::checkpoints::Checkpoints;
use super::entry::{Accepted, Entry};
use super::error::Result;
use super::folder::{Folder, RunId};
use super::journal::{Location, Reader};
use super::owner::{Machine, Tenancy};
use super::record::{Opening, Record};
use super::replay::Replay;
use super::skim::{Ending, Head, Skim};
use crate::facts::{AttemptId, Fault, FileSet, Outcome, Task, TaskId};
use crate::sources::Origin;

/// How many of a step's latest attempts a new run learns from.
const RECENT: usize = 512;

/// About the least that a task takes in the journal.
const BYTES_A_TASK: u64 = 200;

pub struct Ledger {
    pub(super) reader: Reader,
    pub checkpoints: Checkpoints,
    /// The run that was alive when the journal was read.
    live: Option<RunId>,
    openings: BTreeMap<RunId, Arc<Opening>>,
    entries: IndexMap<TaskId, Entry, FxBuildHasher>,
    file_sets: FxHashMap<u64, Arc<FileSet>>,
    unions: FxHashMap<u64, Vec<u64>>,
    pub(super) origins: FxHashMap<u64, Origin>,
    pub(super) outputs: BTreeMap<RunId, Vec<(String, String)>>,
    unended: BTreeMap<AttemptId, (TaskId, Location)>,
    /// The starts of attempts that outlasted their runs, and were adopted.
    adopted: BTreeSet<Location>,
    /// Sent to another host, with no end yet.
    pub(super) sent: BTreeMap<AttemptId, Location>,
    unpublished: BTreeMap<AttemptId, (TaskId, Accepted)>,
    recent: BTreeMap<String, VecDeque<Location>>,
    pub(super) verdicts: FxHashMap<AttemptId, Fault>,
    next_attempt: AttemptId,
    has_metrics: bool,
}

impl Ledger {
    pub fn read(folder: &Folder) -> Result<Ledger> {
        Ledger::read_expecting(folder, 0)
    }

    /// Makes room for up to so many tasks at once, since growing a large map misses the cache for every entry.
    pub(super) fn read_expecting(folder: &Folder, tasks: u64) -> Result<Ledger> {
        let last = folder.latest_run()?;
        let was_running = Tenancy::of(folder, last)?.is_running();
        let mut ledger = Ledger {
            reader: Reader::new(folder),
            checkpoints: Checkpoints::default(),
            live: None,
            openings: BTreeMap::new(),
            entries: IndexMap::default(),
            file_sets: FxHashMap::default(),
            unions: FxHashMap::default(),
            origins: FxHashMap::default(),
            outputs: BTreeMap::new(),
            unended: BTreeMap::new(),
            adopted: BTreeSet::new(),
            sent: BTreeMap::new(),
            unpublished: BTreeMap::new(),
            recent: BTreeMap::new(),
            verdicts: FxHashMap::default(),
            next_attempt: AttemptId(1),
            has_metrics: false,
        };
        let mut reader = Reader::new(folder);
        ledger.entries.reserve(tasks.min(folder.journal_bytes()? / BYTES_A_TASK) as usize);
        reader.skim(|location, record| match *record {
            Skim::Started(head) => ledger.start(location, head),
            Skim::Ended(head, ending) => ledger.finish(location, head, ending),
            Skim::Whole(ref record) => ledger.apply(location, record),
        })?;
        ledger.live = (was_running || reader.end().0 > last).then_some(reader.end().0);
        ledger.reader = reader;
        ledger.accept_unsynced();
        Ok(ledger)
    }

    /// A winner's files may not have reached the disk. They are whole only if its machine has been up ever since, and
    /// no run elsewhere has set them aside for that reason.
    fn accept_unsynced(&mut self) {
        let boot = Machine::here().boot;
        for (attempt, (id, accepted)) in std::mem::take(&mut self.unpublished) {
            let run = accepted.winner.run();
            let is_whole = self.opening(run).boot == boot && self.openings.range(run..).all(|(_, it)| it.boot == boot);
            if (self.live == Some(run) || is_whole) && self.accept(id, accepted) {
                self.unpublished.insert(attempt, (id, accepted));
            }
        }
    }

    pub fn apply(&mut self, location: Location, record: &Record) {
        self.checkpoints.apply(location, record);
        match record {
            Record::Opened(opening) => drop(self.openings.insert(location.run(), Arc::new(opening.clone()))),
            Record::Files(files) => drop(self.file_sets.insert(files.digest, Arc::new(files.clone()))),
            Record::Started(start) => self.start(location, Head::of(start)),
            Record::Ended(start, end) => self.finish(location, Head::of(start), Ending::of(start, end)),
            Record::Published(attempt) => {
                if let Some((id, accepted)) = self.unpublished.remove(attempt) {
                    self.accept(id, accepted);
                }
            }
            Record::Failed { id, place, .. } => self.touch(*id, *place).failed = Some(location.run()),
            Record::Kept { id, recipe, has_folder } => self.amend(*id, |accepted| {
                *accepted = Accepted {
                    basis: location,
                    digest: recipe.digest(),
                    sources: recipe.sources,
                    has_folder: *has_folder,
                    is_unsure: false,
                    outdated_by: None,
                    ..*accepted
                }
            }),
            Record::Outdated { id, recipe } => {
                self.amend(*id, |accepted| accepted.outdated_by = Some(recipe.digest_with_sources()));
            }
            Record::Unsure { id, attempt } => match self.unpublished.get_mut(attempt) {
                Some((_, accepted)) => accepted.is_unsure = true,
                None => self.amend(*id, |accepted| accepted.is_unsure = true),
            },
            Record::Sent { start, .. } => {
                self.next_attempt = self.next_attempt.max(AttemptId(start.attempt.0 + 1));
                self.touch(start.id, start.place);
                self.sent.insert(start.attempt, location);
            }
            Record::Resumed { attempt, .. } => self.next_attempt = self.next_attempt.max(AttemptId(attempt.0 + 1)),
            // Its host has nothing more to give, and sending it again would overwrite it.
            Record::Saved(checkpoint) => drop(self.sent.remove(&checkpoint.work.attempt)),
            Record::Sought { sources, origin } => drop(self.origins.insert(*sources, origin.clone())),
            Record::Widened { id, sources } => self.amend(*id, |accepted| accepted.sources = *sources),
            Record::Outputs { since, patterns } => drop(self.outputs.insert(*since, patterns.clone())),
            Record::Withdrawn(attempt) => drop(self.sent.remove(attempt)),
            Record::Union { digest, parts } => drop(self.unions.insert(*digest, parts.clone())),
            Record::Blamed(attempt, fault) => drop(self.verdicts.insert(*attempt, *fault)),
            Record::Provided { resource, layout, .. } => {
                Arc::make_mut(self.openings.entry(location.run()).or_default()).provide(*resource, layout);
            }
            Record::Cleaned(id) => {
                if let Some(entry) = self.entries.get_mut(id) {
                    let winner = entry.result.take().map(|accepted| accepted.winner);
                    entry.latest.take_if(|latest| Some(*latest) == winner);
                }
            }
            Record::Dropped(_)
            | Record::Changed { .. }
            | Record::Noted { .. }
            | Record::Resource { .. }
            | Record::Closed { .. } => {}
        }
    }

    fn touch(&mut self, id: TaskId, place: Task) -> &mut Entry {
        let entry = Entry { place, attempts: 0, latest: None, result: None, failed: None, has_had_result: false };
        let entry = self.entries.entry(id).or_insert(entry);
        entry.place = place;
        entry
    }

    fn begin(&mut self, location: Location, start: Head) -> &mut Entry {
        self.next_attempt = self.next_attempt.max(AttemptId(start.attempt.0 + 1));
        // An attempt that a later run adopts is recorded as started again.
        let earlier = self.unended.remove(&start.attempt).map(|(_, earlier)| earlier);
        self.adopted.extend(earlier.filter(|earlier| earlier.run() != location.run()));
        let entry = self.touch(start.id, start.place);
        entry.attempts += u32::from(earlier.is_none());
        entry.failed = None;
        entry
    }

    fn start(&mut self, location: Location, start: Head) {
        self.begin(location, start).latest = Some(location);
        self.unended.insert(start.attempt, (start.id, location));
    }

    fn finish(&mut self, location: Location, start: Head, end: Ending) {
        self.sent.remove(&start.attempt);
        let entry = self.begin(location, start);
        if end.outcome != Outcome::Lost {
            entry.latest = Some(location);
        }
        self.has_metrics |= end.has_metrics;
        self.remember(location, start.place);
        if end.outcome == Outcome::Won {
            let accepted = Accepted {
                winner: location,
                basis: location,
                digest: end.digest,
                sources: end.sources,
                has_folder: end.has_out,
                is_replacement: false,
                is_unsure: false,
                outdated_by: None,
            };
            if end.has_out {
                self.unpublished.insert(start.attempt, (start.id, accepted));
            } else {
                self.accept(start.id, accepted);
            }
        }
    }

    fn remember(&mut self, location: Location, place: Task) {
        let Some(step) = self.openings.get(&location.run()).and_then(|opening| opening.step(place)) else { return };
        let recent = match self.recent.get_mut(&step.name) {
            Some(recent) => recent,
            None => self.recent.entry(step.name.clone()).or_default(),
        };
        if recent.len() == RECENT {
            recent.pop_front();
        }
        recent.push_back(location);
    }

    /// False if the task has this result or a later one already.
    fn accept(&mut self, id: TaskId, accepted: Accepted) -> bool {
        let Some(entry) = self.entries.get_mut(&id) else { return false };
        let is_news = entry.result.is_none_or(|earlier| earlier.winner < accepted.winner);
        if is_news {
            entry.result = Some(Accepted { is_replacement: entry.has_had_result, ..accepted });
            (entry.failed, entry.has_had_result) = (None, true);
        }
        is_news
    }

    fn amend(&mut self, id: TaskId, change: impl FnOnce(&mut Accepted)) {
        if let Some(accepted) = self.entries.get_mut(&id).and_then(|entry| entry.result.as_mut()) {
            change(accepted);
        }
    }

    /// The records written since the last look. The ledger itself stays as it was.
    pub fn news(&mut self) -> Result<Vec<Record>> {
        let mut news = Vec::new();
        self.reader.read_on(|_, record| news.push(record))?;
        Ok(news)
    }

    pub fn replay(&self) -> Replay {
        let starts = self.unended.values().map(|&(_, location)| location).chain(self.adopted.iter().copied()).collect();
        Replay { folder: self.reader.folder.clone(), stretches: self.reader.stretches.clone(), starts }
    }

    pub fn entries(&self) -> &IndexMap<TaskId, Entry, FxBuildHasher> {
        &self.entries
    }

    /// Every source file and input that any attempt has had.
    pub fn tracked_files(&self) -> impl Iterator<Item = &str> {
        self.file_sets.values().flat_map(|set| &set.files).map(|(path, _)| path.as_str())
    }

    pub fn knows_files(&self, digest: u64) -> bool {
        digest == 0 || self.file_sets.contains_key(&digest) || self.unions.contains_key(&digest)
    }

    /// The sets of files that a recipe's digest stands for.
    pub fn file_sets(&self, digest: u64) -> impl Iterator<Item = &Arc<FileSet>> {
        let parts = self.unions.get(&digest).into_iter().flatten().copied();
        [digest].into_iter().chain(parts).filter_map(|digest| self.file_sets.get(&digest))
    }

    /// Empty where damage has taken it.
    pub fn opening(&self, run: RunId) -> Arc<Opening> {
        self.openings.get(&run).cloned().unwrap_or_default()
    }

    pub fn openings(&self) -> impl Iterator<Item = &Opening> {
        self.openings.values().map(Arc::as_ref)
    }

    pub fn live(&self) -> Option<RunId> {
        self.live
    }

    /// The latest run, or run 0, and where its last whole record ends.
    pub fn end(&self) -> (RunId, u64) {
        self.reader.end()
    }

    pub fn next_attempt(&self) -> AttemptId {
        self.next_attempt
    }

    pub fn has_outstanding(&self) -> bool {
        !self.sent.is_empty()
    }

    pub fn has_metrics(&self) -> bool {
        self.has_metrics
    }

    pub fn damage(&self) -> impl Iterator<Item = String> {
        self.reader.damage()
    }

    /// Attempts that started and have no recorded end.
    pub fn unended(&self) -> &BTreeMap<AttemptId, (TaskId, Location)> {
        &self.unended
    }

    /// Winners that count, though their folders may still lie in `work/`.
    pub fn unpublished(&self) -> &BTreeMap<AttemptId, (TaskId, Accepted)> {
        &self.unpublished
    }

    /// A step's latest finished attempts, oldest first.
    pub fn recent(&self, step: &str) -> Vec<Location> {
        self.recent.get(step).into_iter().flatten().copied().collect()
    }
}
