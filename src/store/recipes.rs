//! Works out what a task would be made from if it ran now.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::error::Result;
use super::folder::Folder;
use super::ledger::Ledger;
use super::recipe::Recipe;
use crate::facts::{FileSet, Task};
use crate::sources::Tracker;
use crate::space::{Bound, Places, Reference, Space, Texts};

const STAMPS: &str = "stamps.json";

pub struct Recipes {
    space: Arc<Space>,
    pub tracker: Tracker,
    /// By link and group.
    needs: FxHashMap<(usize, u32), u64>,
}

/// A task's inputs: the files of each pattern.
#[derive(Default)]
pub struct Inputs {
    pub digest: u64,
    pub parts: Vec<Arc<FileSet>>,
}

impl Recipes {
    pub fn new(folder: &Folder, space: Arc<Space>, spec_folder: &std::path::Path) -> Recipes {
        let tracker = Tracker::new(spec_folder, folder.root(), folder.cached(STAMPS).unwrap_or_default());
        Recipes { space, tracker, needs: FxHashMap::default() }
    }

    pub fn save_stamps(&self, folder: &Folder) {
        folder.cache(STAMPS, self.tracker.stamps());
    }

    /// The parts that follow from the spec alone.
    pub fn without_files(&mut self, task: Task, bound: &Bound) -> Result<Recipe> {
        Ok(self.of_texts(task, bound.texts()?))
    }

    pub fn of_texts(&mut self, task: Task, Texts { command, setup, env, templates }: Texts) -> Recipe {
        Recipe { command, setup, env, templates, needs: self.needs(task), inputs: 0, sources: 0 }
    }

    pub fn inputs(&mut self, task: Task, bound: &Bound) -> Result<Inputs> {
        let patterns = if self.space.steps()[task.step.index()].has_inputs { bound.inputs()? } else { Vec::new() };
        let mut parts =
            patterns.chunks(1).map(|pattern| self.tracker.inputs(pattern)).collect::<Result<Vec<_>, _>>()?;
        parts.sort_by_key(|files| files.digest);
        parts.dedup_by_key(|files| files.digest);
        Ok(Inputs { digest: parts.iter().fold(0, |sum, files| sum.wrapping_add(files.digest)), parts })
    }

    /// Of a task that is not being launched.
    pub fn sources(&mut self, bound: &Bound) -> Result<Arc<FileSet>> {
        Ok(self.tracker.sources(&bound.invocation(&Places::unknown())?.mentions())?)
    }

    /// The files that differ from a recorded version of some sources or inputs.
    pub fn differences(&mut self, digest: u64, ledger: &Ledger) -> Vec<String> {
        ledger
            .file_sets(digest)
            .flat_map(|files| self.tracker.differences(files, ledger.origins.get(&digest)))
            .collect()
    }

    /// A sum, so that reordering a spec's values changes nothing.
    fn needs(&mut self, task: Task) -> u64 {
        let space = &self.space;
        let mut digest = 0_u64;
        for (index, link, group) in space.needs_of(task) {
            let is_table = space.steps()[task.step.index()].references.contains(&Reference::Table(link.from));
            let sum = || {
                let parts = link.sources(group).map(|index| need(space, Task { step: link.from, index }, is_table));
                parts.fold(0, u64::wrapping_add)
            };
            let is_shared = link.targets(group).len() > 1 && link.sources(group).len() > 1;
            let part = if is_shared { *self.needs.entry((index, group)).or_insert_with(sum) } else { sum() };
            digest = digest.wrapping_add(part);
        }
        digest
    }
}

/// A row of a table also depends on the derived values and the patterns of the metrics.
fn need(space: &Space, task: Task, is_row: bool) -> u64 {
    let (step, bound) = (&space.steps()[task.step.index()], space.bind(task));
    let id = u128::from_be_bytes(bound.id().0) as u64;
    if !is_row {
        return id;
    }
    let cells = step.values_of(&bound).chain(step.metrics.iter().map(|(name, pattern)| (&**name, &**pattern)));
    let hash = |(name, text): (&str, &str)| xxh3_64_with_seed(text.as_bytes(), xxh3_64_with_seed(name.as_bytes(), id));
    cells.map(hash).fold(id, u64::wrapping_add)
}
