//! A snapshot of a complete sweep, which spares `run` and `status` the journal for as long as nothing changes.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::recipes::Recipes;
use super::results::Present;
use crate::facts::{FileSet, StepId};
use crate::space::{Space, Step};

const CACHE: &str = "seal.json";

#[derive(Serialize, Deserialize)]
pub struct Seal {
    space: u64,
    stamps: Vec<Option<(u64, i64, i64)>>,
    /// The versions of the source files that the results were made from.
    sources: Vec<Arc<FileSet>>,
}

impl Seal {
    /// To be called when every task is done and the journal is closed.
    pub fn set(folder: &Folder, space: &Space, sources: Vec<Arc<FileSet>>) {
        let stamps = stamps(folder, space);
        let is_sound = |(id, step): (StepId, &Step)| {
            let has_folders = |present: Present| space.tasks_of(id).all(|task| present.holds(space.bind(task).id()));
            // A pattern among `inputs` may match a new file at any time, which only a look at each task shows.
            !step.has_inputs && (!step.uses_out || folder.present(&step.name).is_ok_and(has_folders))
        };
        if space.step_ids().zip(space.steps()).all(is_sound) {
            folder.cache(CACHE, &Seal { space: space.digest(), stamps, sources });
        }
    }

    /// Whether every task is known to be done and current.
    pub fn holds(folder: &Folder, space: &Arc<Space>, spec_folder: &Path) -> bool {
        folder.cached::<Seal>(CACHE).is_some_and(|seal| {
            let mut tracker = Recipes::new(folder, space.clone(), spec_folder).tracker;
            seal.space == space.digest()
                && seal.stamps == stamps(folder, space)
                && seal.sources.iter().all(|files| tracker.changed(files).is_empty())
        })
    }
}

/// The size and time of each journal segment and each folder of results.
fn stamps(folder: &Folder, space: &Space) -> Vec<Option<(u64, i64, i64)>> {
    let segments = folder.runs().unwrap_or_default().into_iter().map(|run| folder.segment(run));
    let paths = segments.chain(space.steps().iter().map(|step| folder.results_of(&step.name)));
    paths.map(|path| path.metadata().ok().map(|meta| (meta.len(), meta.ctime(), meta.ctime_nsec()))).collect()
}
