//! Works out what a task would be made from if it ran now.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::error::Result;
use super::folder::Folder;
use super::recipe::Recipe;
use crate::facts::{FileSet, Task};
use crate::sources::Tracker;
use crate::space::{Bound, Space};

const STAMPS: &str = "stamps.json";

pub struct Recipes {
    space: Arc<Space>,
    pub tracker: Tracker,
    /// By link and group.
    needs: FxHashMap<(usize, u32), u64>,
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
        let texts = bound.texts()?;
        let (command, setup, env, templates) = (texts.command, texts.setup, texts.env, texts.templates);
        Ok(Recipe { command, setup, env, templates, needs: self.needs(task), inputs: 0, sources: 0 })
    }

    pub fn inputs(&mut self, task: Task, bound: &Bound) -> Result<Option<Arc<FileSet>>> {
        let has_inputs = self.space.steps()[task.step.index()].has_inputs;
        Ok(if has_inputs { Some(self.tracker.inputs(&bound.inputs()?)?) } else { None })
    }

    /// A sum, so that reordering a spec's values changes nothing.
    fn needs(&mut self, task: Task) -> u64 {
        let space = &self.space;
        let mut digest = 0_u64;
        for (index, link, group) in space.needs_of(task) {
            let sum = || {
                let ids = link.sources(group).map(|index| space.bind(Task { step: link.from, index }).id());
                ids.fold(0_u64, |sum, id| sum.wrapping_add(u128::from_be_bytes(id.0) as u64))
            };
            let is_shared = link.targets(group).len() > 1 && link.sources(group).len() > 1;
            let part = if is_shared { *self.needs.entry((index, group)).or_insert_with(sum) } else { sum() };
            digest = digest.wrapping_add(part);
        }
        digest
    }
}
