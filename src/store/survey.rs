//! The status of every task: the journal held against the spec and the files as they are now.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::entry::Accepted;
use super::error::{Error, Result};
use super::folder::Folder;
use super::journal::Location;
use super::ledger::Ledger;
use super::outputs::Added;
use super::placing::BATCH;
use super::recipe::{Change, Recipe};
use super::recipes::Recipes;
use super::relay::in_batches;
use super::results::Present;
use super::status::{Counts, Status};
use crate::facts::{StepId, Task, TaskId};
use crate::space::{Space, Texts};

/// Stands for the digest of inputs that cannot be read, which equals that of no set of files.
const UNREADABLE: u64 = u64::MAX;

/// A task that the journal mentions.
#[derive(Clone, Copy)]
pub struct Placed {
    pub task: Task,
    /// Its index among the ledger's entries.
    pub entry: u32,
    pub status: Status,
}

pub struct Survey {
    /// In the spec's order.
    placed: Vec<Placed>,
    /// By step: where its tasks begin in `placed`.
    firsts: Vec<usize>,
    /// Finished since the survey was taken, with their entries.
    newly_done: FxHashMap<Task, u32>,
    skipped: BTreeSet<Task>,
    present: FxHashMap<StepId, Present>,
    /// By digest: the files of that set that have changed.
    edited: FxHashMap<u64, Vec<String>>,
    added: Added,
}

/// What the survey is made from.
pub struct Evidence<'a> {
    pub folder: &'a Folder,
    pub space: &'a Space,
    pub ledger: &'a mut Ledger,
    pub recipes: &'a mut Recipes,
}

impl Survey {
    pub fn take(places: Vec<Option<Task>>, agrees: bool, evidence: &mut Evidence) -> Result<Survey> {
        let mut placed = Vec::with_capacity(places.len());
        let entries = places.into_iter().zip(0..);
        placed.extend(entries.filter_map(|(task, entry)| Some(Placed { task: task?, entry, status: Status::Pending })));
        placed.sort_unstable_by_key(|placed| placed.task);
        let first = |step| placed.partition_point(|placed| placed.task.step < step);
        let mut survey = Survey {
            firsts: evidence.space.step_ids().map(first).collect(),
            placed: Vec::new(),
            newly_done: FxHashMap::default(),
            skipped: BTreeSet::new(),
            present: FxHashMap::default(),
            edited: FxHashMap::default(),
            added: Added::since_earlier_runs(evidence),
        };
        // Rendering each task's texts is most of the work, and needs nothing but the spec.
        let (space, mut unsound) = (evidence.space, Vec::new());
        let is_agreed = |task: Task| agrees && !space.steps()[task.step.index()].has_inputs;
        let render = |placed: &[&Placed], batch: &mut Vec<_>| {
            let texts = |task| if is_agreed(task) { None } else { space.bind(task).texts().ok() };
            batch.extend(placed.iter().map(|&&placed| (placed, texts(placed.task))));
            Ok(())
        };
        let mut statuses = Vec::with_capacity(placed.len());
        in_batches::<_, _, Error>(placed.iter(), BATCH, render, |batch| {
            for &(Placed { task, entry, .. }, texts) in batch {
                let (&id, entry) = evidence.ledger.entries().get_index(entry as usize).expect("places are by entry");
                unsound.extend(entry.was_cleaned().then_some(task));
                let result = entry.result.map(|accepted| {
                    // A spec that can no longer be rendered for this task has certainly changed.
                    let is_same = |texts| evidence.recipe_with(task, texts).digest() == accepted.digest;
                    Ok::<_, Error>(
                        (is_agreed(task) || texts.is_some_and(is_same))
                            && survey.is_intact(task, id, &accepted, evidence)?,
                    )
                });
                let is_current = result.transpose()?;
                statuses.push(if is_current == Some(true) { Status::Done } else { Status::Pending });
                unsound.extend((is_current == Some(false)).then_some(task));
            }
            Ok(())
        })?;
        placed.iter_mut().zip(statuses).for_each(|(placed, status)| placed.status = status);
        survey.placed = placed;
        unsound.extend(survey.undermined(evidence));
        unsound.extend(survey.uprooted(evidence));
        survey.spread_staleness(unsound, evidence.space);
        survey.settle_the_rest(evidence);
        Ok(survey)
    }

    fn is_intact(&mut self, task: Task, id: TaskId, accepted: &Accepted, evidence: &mut Evidence) -> Result<bool> {
        Ok(!accepted.is_unsure
            && self.edited(accepted.sources, evidence).is_empty()
            && !self.has_lost_folder(task, id, accepted, evidence)?
            && self.added.lacking(task, accepted, evidence).is_none())
    }

    fn edited(&mut self, digest: u64, evidence: &mut Evidence) -> &[String] {
        self.edited.entry(digest).or_insert_with(|| {
            if digest != UNREADABLE && !evidence.ledger.knows_files(digest) {
                return vec!["(its name is lost with a damaged part of the journal)".into()];
            }
            evidence.recipes.differences(digest, evidence.ledger)
        })
    }

    pub fn has_lost_folder(&mut self, task: Task, id: TaskId, accepted: &Accepted, at: &Evidence) -> Result<bool> {
        if !accepted.has_folder {
            return Ok(false);
        }
        let present = match self.present.entry(task.step) {
            Entry::Occupied(listed) => listed.into_mut(),
            Entry::Vacant(unlisted) => unlisted.insert(at.folder.present(&at.space.steps()[task.step.index()].name)?),
        };
        if present.holds(id) {
            return Ok(false);
        }
        let Some((&attempt, _)) = at.ledger.unpublished().iter().find(|(_, (winner, _))| *winner == id) else {
            return Ok(true);
        };
        if at.folder.has_work_folder(attempt) {
            return Ok(false);
        }
        // A run may have moved it since the listing.
        *present = at.folder.present(&at.space.steps()[task.step.index()].name)?;
        Ok(!present.holds(id))
    }

    /// Done tasks that were made from a result that has since been replaced.
    fn undermined(&self, evidence: &Evidence) -> Vec<Task> {
        let result = |placed: &Placed| evidence.ledger.entries()[placed.entry as usize].result;
        let mut replaced: FxHashMap<(usize, u32), Location> = FxHashMap::default();
        for placed in &self.placed {
            if let Some(accepted) = result(placed).filter(|accepted| accepted.is_replacement) {
                for (link, _, group) in evidence.space.waiting_on(placed.task) {
                    let latest = replaced.entry((link, group)).or_insert(accepted.winner);
                    *latest = accepted.winner.max(*latest);
                }
            }
        }
        let is_older = |placed: &&Placed| {
            let mut replacements = evidence.space.needs_of(placed.task).filter_map(|(l, _, g)| replaced.get(&(l, g)));
            result(placed).is_some_and(|accepted| replacements.any(|&replacement| replacement > accepted.basis))
        };
        self.placed.iter().filter(is_older).map(|placed| placed.task).collect()
    }

    /// Tasks that were made from a result whose record is lost to damage, so that it runs again or has done so since.
    fn uprooted(&self, evidence: &Evidence) -> Vec<Task> {
        if evidence.ledger.damage().next().is_none() {
            return Vec::new();
        }
        let result = |task| evidence.ledger.entries()[self.find(task)?.entry as usize].result;
        let mut groups = FxHashMap::default();
        let mut is_uprooted = |task, accepted: Accepted| {
            evidence.space.needs_of(task).any(|(number, link, group)| {
                let winners = || link.sources(group).map(|index| Some(result(Task { step: link.from, index })?.winner));
                let (earliest, latest) =
                    *groups.entry((number, group)).or_insert_with(|| (winners().min(), winners().max()));
                let is_kept = accepted.basis != accepted.winner;
                earliest == Some(None) && !is_kept || latest.flatten() > Some(accepted.basis)
            })
        };
        let tasks = self.placed.iter().map(|placed| placed.task);
        tasks.filter(|&task| result(task).is_some_and(|accepted| is_uprooted(task, accepted))).collect()
    }

    fn spread_staleness(&mut self, unsound: Vec<Task>, space: &Space) {
        unsound.iter().for_each(|&task| self.set_status(task, Status::Stale));
        space.walk_downstream(unsound, |task| match self.position(task) {
            Some(index) => {
                self.placed[index].status = Status::Stale;
                true
            }
            None => false,
        });
    }

    /// What is not done is stale only if it has a result and nobody has said what to do about it.
    fn settle_the_rest(&mut self, evidence: &mut Evidence) {
        let live = evidence.ledger.live();
        let unended = evidence.ledger.unended().values().filter(|(_, location)| Some(location.run()) == live);
        let running: FxHashSet<TaskId> = unended.map(|&(id, _)| id).collect();
        for placed in self.placed.iter_mut().filter(|placed| placed.status != Status::Done) {
            let (&id, entry) = evidence.ledger.entries().get_index(placed.entry as usize).expect("places are by entry");
            // A live run tries again what earlier ones gave up on.
            let (result, has_failed) =
                (entry.result, entry.failed.is_some_and(|run| live.is_none_or(|live| live == run)));
            let mut is_answered =
                |by| evidence.whole_recipe_now(placed.task).is_ok_and(|now| now.digest_with_sources() == by);
            placed.status = match result {
                _ if running.contains(&id) => Status::Running,
                Some(accepted) if !accepted.outdated_by.is_some_and(&mut is_answered) => Status::Stale,
                _ if has_failed => Status::Failed,
                _ => Status::Pending,
            };
        }
        let failed = self.placed.iter().filter(|placed| placed.status == Status::Failed).map(|placed| placed.task);
        evidence.space.walk_downstream(failed.collect(), |task| match self.status(task) {
            Status::Pending => self.skipped.insert(task),
            status => status == Status::Failed,
        });
    }

    fn position(&self, task: Task) -> Option<usize> {
        // Where every task of its step so far has run, no search is needed.
        let guess = self.firsts.get(task.step.index()).map(|first| first + task.index as usize);
        let guess = guess.filter(|&guess| self.placed.get(guess).is_some_and(|placed| placed.task == task));
        guess.or_else(|| self.placed.binary_search_by_key(&task, |placed| placed.task).ok())
    }

    pub fn find(&self, task: Task) -> Option<Placed> {
        let newly_done = self.newly_done.get(&task).map(|&entry| Placed { task, entry, status: Status::Done });
        newly_done.or_else(|| self.position(task).map(|index| self.placed[index]))
    }

    pub fn add_done(&mut self, task: Task, entry: u32) {
        self.skipped.remove(&task);
        self.newly_done.insert(task, entry);
    }

    pub fn placed(&self) -> &[Placed] {
        &self.placed
    }

    pub fn status(&self, task: Task) -> Status {
        match self.skipped.contains(&task) {
            true => Status::Skipped,
            false => self.find(task).map_or(Status::Pending, |placed| placed.status),
        }
    }

    pub fn set_status(&mut self, task: Task, status: Status) {
        if let Some(index) = self.position(task) {
            self.placed[index].status = status;
        }
    }

    /// By step.
    pub fn counts(&self, space: &Space) -> Vec<Counts> {
        let mut counts: Vec<_> = space.steps().iter().map(|step| Counts::all(Status::Pending, step.tasks)).collect();
        let skipped = self.skipped.iter().map(|&task| (task, Status::Skipped));
        for (task, status) in self.placed.iter().map(|placed| (placed.task, placed.status)).chain(skipped) {
            counts[task.step.index()][Status::Pending] -= 1;
            counts[task.step.index()][status] += 1;
        }
        counts
    }

    /// Why a stale task is stale.
    pub fn changes(&mut self, task: Task, evidence: &mut Evidence) -> Result<Vec<Change>> {
        let entry = self.find(task).and_then(|placed| evidence.ledger.entries().get_index(placed.entry as usize));
        let Some((id, Some(accepted))) = entry.map(|(&id, entry)| (id, entry.result)) else { return Ok(Vec::new()) };
        let (then, now) = (evidence.ledger.recipe(&accepted)?, evidence.recipe_now(task)?);
        let mut changes: Vec<Change> = then.changes_to(&now).collect();
        for path in self.edited(accepted.sources, evidence) {
            let is_new = evidence.ledger.file_sets(accepted.sources).any(|files| !files.holds(path));
            changes.push(if is_new { Change::NewSource } else { Change::Source }(path.clone()));
        }
        if then.inputs != now.inputs {
            let edited = self.edited(then.inputs, evidence);
            changes.extend(edited.iter().cloned().map(Change::Input));
            changes.extend(edited.is_empty().then_some(Change::InputList));
        }
        if self.has_lost_folder(task, id, &accepted, evidence)? {
            changes.push(Change::FolderGone);
        } else {
            changes.extend(self.added.lacking(task, &accepted, evidence).map(Change::Output));
        }
        if changes.is_empty() && accepted.is_unsure {
            changes.push(Change::Unsure);
        }
        Ok(if changes.is_empty() { vec![Change::Needs] } else { changes })
    }
}

impl Evidence<'_> {
    pub fn whole_recipe_now(&mut self, task: Task) -> Result<Recipe> {
        Ok(Recipe { sources: self.recipes.sources(&self.space.bind(task))?.digest, ..self.recipe_now(task)? })
    }

    /// Without its sources.
    pub fn recipe_now(&mut self, task: Task) -> Result<Recipe> {
        Ok(self.recipe_with(task, self.space.bind(task).texts()?))
    }

    fn recipe_with(&mut self, task: Task, texts: Texts) -> Recipe {
        let inputs = match self.space.steps()[task.step.index()].has_inputs {
            true => self.recipes.inputs(task, &self.space.bind(task)).map_or(UNREADABLE, |inputs| inputs.digest),
            false => 0,
        };
        Recipe { inputs, ..self.recipes.of_texts(task, texts) }
    }
}
