//! A snapshot of a complete sweep, which spares `run` and `status` the journal for as long as nothing changes.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::recipes::Recipes;
use super::results::Present;
use super::sweep::Sweep;
use crate::facts::{FileSet, StepId};
use crate::sources::Origin;
use crate::space::{Space, Step};

const CACHE: &str = "seal.json";

#[derive(Serialize, Deserialize)]
pub struct Seal {
    space: u64,
    stamps: Vec<Option<(u64, i64, i64)>>,
    /// The versions of the source files that the results were made from.
    files: Vec<(Arc<FileSet>, Option<Origin>)>,
}

impl Seal {
    /// To be called when every task is done and the journal is closed, with the digests of the results' sources.
    pub fn set(sweep: &Sweep, sources: &FxHashSet<u64>) {
        let Sweep { folder, space, ledger, .. } = sweep;
        let stamps = stamps(folder, space);
        let is_sound = |(id, step): (StepId, &Step)| {
            let has_folders = |present: Present| space.tasks_of(id).all(|task| present.holds(space.bind(task).id()));
            // A pattern among `inputs` may match a new file at any time, which only a look at each task shows.
            !step.has_inputs && (!step.uses_out || folder.present(&step.name).is_ok_and(has_folders))
        };
        if sweep.has_terms() && space.step_ids().zip(space.steps()).all(is_sound) {
            let sets = sources.iter().flat_map(|&digest| ledger.file_sets(digest));
            let files = sets.map(|set| (set.clone(), ledger.origins.get(&set.digest).cloned())).collect();
            folder.cache(CACHE, &Seal { space: space.digest(), stamps, files });
        }
    }

    /// Whether every task is known to be done and current.
    pub fn holds(folder: &Folder, space: &Arc<Space>, spec_folder: &Path) -> bool {
        folder.cached::<Seal>(CACHE).is_some_and(|seal| {
            let mut tracker = Recipes::new(folder, space.clone(), spec_folder).tracker;
            seal.space == space.digest()
                && seal.stamps == stamps(folder, space)
                && seal.files.iter().all(|(files, origin)| tracker.differences(files, origin.as_ref()).is_empty())
        })
    }
}

/// The size and time of each journal segment and each folder of results.
fn stamps(folder: &Folder, space: &Space) -> Vec<Option<(u64, i64, i64)>> {
    let segments = folder.runs().unwrap_or_default().into_iter().map(|run| folder.segment(run));
    let paths = segments.chain(space.steps().iter().map(|step| folder.results_of(&step.name)));
    paths.map(|path| path.metadata().ok().map(|meta| (meta.len(), meta.ctime(), meta.ctime_nsec()))).collect()
}
