//! A sweep as it stands: its folder, its spec, and what has become of each task.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::agreement::Agreement;
use super::entry::{Accepted, Entry};
use super::error::Result;
use super::folder::Folder;
use super::history::Attempt;
use super::journal::{Location, Writer};
use super::ledger::Ledger;
use super::placing::{self, Moves};
use super::recipe::{Change, Recipe};
use super::recipes::Recipes;
use super::record::Record;
use super::results::ResultName;
use super::selection::Selection;
use super::status::{Counts, Status};
use super::survey::{Evidence, Survey};
use crate::facts::{Task, TaskId};
use crate::space::Space;

pub struct Sweep {
    pub folder: Folder,
    pub space: Arc<Space>,
    pub spec_folder: PathBuf,
    pub ledger: Ledger,
    pub recipes: Recipes,
    pub(super) survey: Survey,
    /// Whether an [`Agreement`] held when it was opened.
    pub(super) agrees: bool,
    moves: Moves,
}

impl Sweep {
    /// Takes no lock and writes nothing.
    pub fn open(folder: Folder, space: Arc<Space>, spec_folder: &Path) -> Result<Sweep> {
        let mut ledger = Ledger::read_expecting(&folder, space.steps().iter().map(|step| u64::from(step.tasks)).sum())?;
        let agrees = Agreement::holds(&folder, &space, &ledger);
        let mut recipes = Recipes::new(&folder, space.clone(), spec_folder);
        let (places, moves) = placing::place(&folder, &space, &ledger, agrees)?;
        let mut evidence = Evidence { folder: &folder, space: &space, ledger: &mut ledger, recipes: &mut recipes };
        let survey = Survey::take(places, agrees, &mut evidence)?;
        Ok(Sweep { folder, space, spec_folder: spec_folder.to_owned(), ledger, recipes, survey, agrees, moves })
    }

    pub(super) fn survey(&mut self) -> (&mut Survey, Evidence<'_>) {
        let Sweep { folder, space, ledger, recipes, survey, .. } = self;
        (survey, Evidence { folder, space, ledger, recipes })
    }

    pub fn status(&self, task: Task) -> Status {
        self.survey.status(task)
    }

    /// By step.
    pub fn counts(&self) -> Vec<Counts> {
        self.survey.counts(&self.space)
    }

    /// The tasks that the journal mentions, in the spec's order.
    pub fn known(&self) -> impl Iterator<Item = (Task, Status)> {
        self.survey.placed().iter().map(|placed| (placed.task, placed.status))
    }

    pub fn known_ids(&self) -> impl Iterator<Item = TaskId> {
        self.known().map(|(task, _)| self.space.bind(task).id())
    }

    pub fn stale(&self, selection: &Selection) -> Vec<Task> {
        let stale = self.known().filter(|&(task, status)| status == Status::Stale && selection.holds(task));
        stale.map(|(task, _)| task).collect()
    }

    pub fn entry(&self, task: Task) -> Option<&Entry> {
        Some(&self.ledger.entries()[self.survey.find(task)?.entry as usize])
    }

    /// The attempt that speaks for a task: its winner, or else its latest.
    pub fn deciding(&mut self, task: Task) -> Result<Option<Attempt>> {
        self.gist(task).2.map(|location| self.ledger.attempt(location)).transpose()
    }

    /// A task's status, the number of its attempts, and where the one that speaks for it is recorded.
    pub(super) fn gist(&self, task: Task) -> (Status, u32, Option<Location>) {
        let Some(placed) = self.survey.find(task) else { return (self.status(task), 0, None) };
        let entry = &self.ledger.entries()[placed.entry as usize];
        let winner = entry.result.map(|accepted| accepted.winner);
        match placed.status {
            Status::Done | Status::Stale => (placed.status, entry.attempts, winner),
            _ => (self.status(task), entry.attempts, entry.latest.filter(|&latest| Some(latest) != winner)),
        }
    }

    pub fn result_name(&self, task: Task) -> ResultName {
        let (step, bound) = (&self.space.steps()[task.step.index()], self.space.bind(task));
        ResultName::new(&step.name, step.parameters_of(&bound), bound.id())
    }

    /// How many of these stale tasks each change touches.
    pub fn changes(&mut self, stale: &[Task]) -> Result<BTreeMap<Change, u64>> {
        let (survey, mut evidence) = self.survey();
        let mut touched = BTreeMap::new();
        for &task in stale {
            for change in survey.changes(task, &mut evidence)? {
                *touched.entry(change).or_default() += 1;
            }
        }
        Ok(touched)
    }

    /// Lets every result that is out of date stand for the spec and the files as they are now, also where an earlier
    /// `--stale rerun` has not been carried out. Gives their number.
    pub fn keep(&mut self, selection: &Selection, journal: &mut Writer) -> Result<usize> {
        let (space, out_of_date) = (self.space.clone(), self.out_of_date(selection));
        for &(task, accepted) in &out_of_date {
            let bound = space.bind(task);
            let recipe = self.vouch_for(task, journal)?;
            let (survey, evidence) = self.survey();
            let has_folder = accepted.has_folder && !survey.has_lost_folder(task, bound.id(), &accepted, &evidence)?;
            self.record(&Record::Kept { id: bound.id(), recipe, has_folder }, journal);
            self.survey.set_status(task, Status::Done);
        }
        self.keep_checkpoints(|task| selection.holds(task), journal)?;
        Ok(out_of_date.len())
    }

    /// The task's recipe as it is now, with its files on record.
    pub(super) fn vouch_for(&mut self, task: Task, journal: &mut Writer) -> Result<Recipe> {
        let bound = self.space.bind(task);
        let (sources, inputs) = (self.recipes.sources(&bound)?, self.recipes.inputs(task, &bound).unwrap_or_default());
        drop(bound);
        self.record_files(&sources, &inputs, journal);
        self.survey().1.whole_recipe_now(task)
    }

    fn out_of_date(&self, selection: &Selection) -> Vec<(Task, Accepted)> {
        let undone = self.known().filter(|&(task, status)| status != Status::Done && selection.holds(task));
        undone.filter_map(|(task, _)| Some((task, self.entry(task)?.result?))).collect()
    }

    /// Makes the stale tasks pending, in this run and in later ones, until the next edit, and drops stale checkpoints.
    pub fn outdate(&mut self, selection: &Selection, journal: &mut Writer) -> Result<()> {
        self.drop_stale_checkpoints(selection, journal);
        for task in self.stale(selection) {
            let recipe = self.survey().1.whole_recipe_now(task)?;
            self.record(&Record::Outdated { id: self.space.bind(task).id(), recipe }, journal);
            self.survey.set_status(task, Status::Pending);
        }
        Ok(())
    }

    /// How many results belong to tasks that the spec no longer has.
    pub fn strays(&self) -> usize {
        let has_result = |entry: &&Entry| entry.result.is_some();
        let placed = self.survey.placed().iter().map(|placed| &self.ledger.entries()[placed.entry as usize]);
        self.ledger.entries().values().filter(has_result).count() - placed.filter(has_result).count()
    }

    /// Appends a record, and has the ledger know of it.
    pub fn record(&mut self, record: &Record, journal: &mut Writer) {
        self.ledger.apply(journal.append(record), record);
    }

    /// Has a task that this run finished show as done, so that it can be gathered.
    pub fn mark_done(&mut self, task: Task) {
        if let Some(entry) = self.ledger.entries().get_index_of(&self.space.bind(task).id()) {
            self.survey.add_done(task, entry as u32);
        }
    }

    /// The versions of the source files behind the results that were current when the sweep was opened.
    pub fn current_sources(&self) -> FxHashSet<u64> {
        let done = self.survey.placed().iter().filter(|placed| placed.status == Status::Done);
        done.filter_map(|placed| Some(self.ledger.entries()[placed.entry as usize].result?.sources)).collect()
    }

    /// Keeps what was costly to work out, for the next command.
    pub fn save_caches(&self) {
        self.moves.save(&self.folder);
        self.recipes.save_stamps(&self.folder);
    }
}
