//! What `clean` may take from a sweep folder, and taking it. Finding is apart from doing, so the user can be asked.

mod tree;

use std::path::{Path, PathBuf};
use std::time::Instant;

use rustc_hash::FxHashSet;

use super::entry::Accepted;
use super::error::{Error, Result};
use super::folder::names_in;
use super::owner::{Claim, Machine, RENEW_EVERY};
use super::recipe::Change;
use super::record::{End, Opening, Record};
use super::seal::Seal;
use super::selection::Selection;
use super::status::{Counts, Status};
use super::sweep::Sweep;
use crate::facts::{AttemptId, Outcome, Task, TaskId};
use crate::host::clock::unix_now;

/// One kind of thing to take.
#[derive(Default)]
pub struct Heap {
    /// Attempts or results. Not each has a folder.
    pub count: u64,
    /// Each with the disk space that it takes.
    pub paths: Vec<(PathBuf, u64)>,
    /// The tasks that are left with no result.
    tasks: Vec<TaskId>,
}

#[derive(Default)]
pub struct Cleaning {
    /// What attempts wrote that failed, lost or were cut off.
    pub lost: Heap,
    /// Results that have been replaced, or are to be.
    pub superseded: Heap,
    pub stale: Heap,
    /// The results of points that the spec no longer has.
    pub strays: Heap,
    /// And their checkpoints, with the tasks that had them.
    pub checkpoints: Heap,
    dropped: Vec<TaskId>,
    /// Current results that are only to be made again. Their folders stay.
    pub redone: Heap,
    /// The stale results that `stale` holds, to say why.
    pub stale_tasks: Vec<Task>,
    /// Stale results that are left, because they could not be made again.
    pub spared: u64,
    /// Links that stand in for folders of ours. What lies behind them is left.
    pub links: Vec<PathBuf>,
    /// Attempts in `work/` that the next run will put in place or look for.
    at_work: FxHashSet<AttemptId>,
}

impl Heap {
    pub fn bytes(&self) -> u64 {
        self.paths.iter().map(|(_, bytes)| bytes).sum()
    }

    fn add(&mut self, path: Option<PathBuf>, task: Option<TaskId>) {
        self.count += 1;
        self.paths.extend(path.and_then(|path| tree::size(&path).map(|bytes| (path, bytes))));
        self.tasks.extend(task);
    }
}

impl Cleaning {
    /// Lost attempts and stale results, and the strays if they are wanted. No run may be alive.
    pub fn of_waste(sweep: &mut Sweep, with_strays: bool) -> Result<Cleaning> {
        let mut cleaning = Cleaning::default();
        cleaning.find_in_work(sweep)?;
        cleaning.shelved(sweep, "unfinished")?.into_iter().for_each(|path| cleaning.lost.add(Some(path), None));
        cleaning.shelved(sweep, "superseded")?.into_iter().for_each(|path| cleaning.superseded.add(Some(path), None));
        cleaning.find_stale(sweep)?;
        if with_strays {
            cleaning.find_strays(sweep)?;
        }
        Ok(cleaning)
    }

    /// The results of these tasks, and all that were made from them.
    pub fn of_results(sweep: &Sweep, selection: &Selection) -> Cleaning {
        let has_result = |task: Task| sweep.entry(task).is_some_and(|entry| entry.result.is_some());
        let mut tasks: Vec<Task> = sweep.known().map(|(task, _)| task).filter(|&task| selection.holds(task)).collect();
        tasks.retain(|&task| has_result(task));
        let mut all: FxHashSet<Task> = tasks.iter().copied().collect();
        sweep.space.walk_downstream(tasks, |task| has_result(task) && all.insert(task));
        let mut cleaning = Cleaning::default();
        all.into_iter().for_each(|task| cleaning.redone.add(None, Some(sweep.space.bind(task).id())));
        cleaning
    }

    pub fn heaps(&self) -> [&Heap; 6] {
        [&self.lost, &self.superseded, &self.stale, &self.strays, &self.checkpoints, &self.redone]
    }

    pub fn is_empty(&self) -> bool {
        self.heaps().iter().all(|heap| heap.count == 0)
    }

    /// Whether the way from the sweep folder down to `folder` passes no link.
    fn is_ours(&mut self, sweep: &Sweep, folder: &Path) -> bool {
        let mut way = folder.ancestors().take_while(|&above| above != sweep.folder.root());
        let Some(link) = way.find(|above| above.is_symlink()) else { return true };
        if !self.links.iter().any(|known| known == link) {
            self.links.push(link.into());
        }
        false
    }

    fn find_in_work(&mut self, sweep: &mut Sweep) -> Result<()> {
        let mut left: FxHashSet<AttemptId> = sweep.folder.left_in_work()?.into_iter().collect();
        self.at_work.extend(sweep.ledger.sent.keys().chain(sweep.ledger.unpublished().keys()));
        if !left.is_empty() {
            // A power cut may have undone the move of a winner's folder, which the next run makes again.
            sweep.ledger.replay().for_each(|_, record| {
                if let Record::Ended(start, End { outcome: Outcome::Won, .. }) = record {
                    self.at_work.extend(left.get(&start.attempt));
                }
            })?;
        }
        left.retain(|attempt| !self.at_work.contains(attempt));
        if !left.is_empty() && self.is_ours(sweep, &sweep.folder.workshop()) {
            left.into_iter().for_each(|attempt| self.lost.add(Some(sweep.folder.work(attempt)), None));
        }
        Ok(())
    }

    /// What lies in a folder that is laid out as `results/` is.
    fn shelved(&mut self, sweep: &Sweep, shelf: &str) -> Result<Vec<PathBuf>> {
        let steps: FxHashSet<&str> = sweep.ledger.openings().flat_map(|run| &run.steps).map(|s| &*s.name).collect();
        let (shelf, mut found) = (sweep.folder.root().join(shelf), Vec::new());
        for name in if self.is_ours(sweep, &shelf) { names_in(&shelf)? } else { Vec::new() } {
            let path = shelf.join(&name);
            if !name.to_str().is_some_and(|name| steps.contains(name)) {
                found.push(path);
            } else if self.is_ours(sweep, &path) {
                found.extend(names_in(&path)?.into_iter().map(|name| path.join(name)));
            }
        }
        Ok(found)
    }

    fn find_stale(&mut self, sweep: &mut Sweep) -> Result<()> {
        let undone = sweep.known().filter(|&(_, status)| status != Status::Done).map(|(task, _)| task);
        let undone: Vec<Task> = undone.collect();
        let (mut out_of_date, mut spared) = (Vec::new(), FxHashSet::default());
        for task in undone {
            let Some(entry) = sweep.entry(task) else { continue };
            if let Some(accepted) = entry.result {
                out_of_date.push((task, accepted));
                spared.extend(lacks_files(sweep, task)?.then_some(task));
            } else if entry.was_cleaned() {
                let path = sweep.folder.result(&sweep.result_name(task));
                if path.symlink_metadata().is_ok() && self.is_ours(sweep, path.parent().unwrap_or(&path)) {
                    self.superseded.add(Some(path), None);
                }
            }
        }
        sweep.space.walk_downstream(spared.iter().copied().collect(), |task| spared.insert(task));
        for (task, accepted) in out_of_date {
            if spared.contains(&task) {
                self.spared += 1;
            } else if let Some((path, id)) = self.removable(sweep, &accepted)? {
                self.stale.add(path, Some(id));
                self.stale_tasks.push(task);
            }
        }
        Ok(())
    }

    fn find_strays(&mut self, sweep: &mut Sweep) -> Result<()> {
        let mut results: Vec<_> = sweep.ledger.entries().values().map(|entry| entry.result.is_some()).collect();
        sweep.survey.placed().iter().for_each(|placed| results[placed.entry as usize] = false);
        for entry in (0..results.len()).filter(|&entry| results[entry]) {
            let Some(accepted) = sweep.ledger.entries()[entry].result else { continue };
            if let Some((path, id)) = self.removable(sweep, &accepted)? {
                self.strays.add(path, Some(id));
            }
        }
        for (id, path) in sweep.stray_checkpoints() {
            if path.parent().is_some_and(|folder| self.is_ours(sweep, folder)) {
                self.checkpoints.add(Some(path), None);
                self.dropped.push(id);
            }
        }
        Ok(())
    }

    /// A result's folder, if it has one, and its task. `None` if it has to stay.
    fn removable(&mut self, sweep: &mut Sweep, accepted: &Accepted) -> Result<Option<(Option<PathBuf>, TaskId)>> {
        let winner = sweep.ledger.attempt(accepted.winner)?;
        let path = accepted.has_folder.then(|| sweep.folder.result(&winner.result_name()));
        let is_ours = path.as_deref().and_then(Path::parent).is_none_or(|folder| self.is_ours(sweep, folder));
        Ok((is_ours && !self.at_work.contains(&winner.start.attempt)).then_some((path, winner.start.id)))
    }

    /// Fails, having done nothing, if a run has begun since the sweep was opened. Gives what could not be removed.
    ///
    /// The journal comes first, so that a result is never counted once a part of it is gone.
    pub fn carry_out(&self, sweep: &Sweep) -> Result<Vec<Error>> {
        let (claim, mut journal) = Claim::after(&sweep.folder, sweep.ledger.end().0)?;
        journal.append(&Record::Opened(Opening {
            at: unix_now(),
            release: env!("CARGO_PKG_VERSION").into(),
            boot: Machine::here().boot,
            follows: sweep.ledger.end(),
            ..Opening::default()
        }));
        self.heaps().iter().flat_map(|heap| &heap.tasks).for_each(|&id| _ = journal.append(&Record::Cleaned(id)));
        self.dropped.iter().for_each(|&id| _ = journal.append(&Record::Dropped(id)));
        journal.sync()?;
        let mut renewed = Instant::now();
        let mut hold_on = || match renewed.elapsed() < RENEW_EVERY {
            true => Ok(()),
            false => claim.renew().map(|()| renewed = Instant::now()),
        };
        let mut troubles = Vec::new();
        for (path, _) in self.heaps().iter().flat_map(|heap| &heap.paths) {
            match tree::remove(path, &mut hold_on) {
                Err(Error::TakenOver) => return Err(Error::TakenOver),
                outcome => troubles.extend(outcome.err()),
            }
        }
        if self.redone.count == 0 && sweep.counts().iter().all(Counts::is_complete) && !sweep.needs_recovery()? {
            Seal::set(sweep, &sweep.current_sources());
        }
        Ok(troubles)
    }
}

/// Whether a result is stale for want of a file, as when the raw data was deleted or its disk is not mounted here.
fn lacks_files(sweep: &mut Sweep, task: Task) -> Result<bool> {
    let space = sweep.space.clone();
    if sweep.recipes.inputs(task, &space.bind(task)).is_err() {
        return Ok(true);
    }
    let changes = sweep.changes(&[task])?;
    let is_gone = |change: &Change| matches!(change, Change::Source(path) if !sweep.spec_folder.join(path).exists());
    Ok(!changes.contains_key(&Change::Command) && changes.keys().any(is_gone))
}
