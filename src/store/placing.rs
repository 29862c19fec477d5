//! Finds where the journal's tasks stand in the spec as it is now.

use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::error::{Error, Result};
use super::folder::Folder;
use super::ledger::Ledger;
use super::relay::in_batches;
use crate::facts::{Task, TaskId};
use crate::space::Space;

const CACHE: &str = "moves.json";
/// A smaller space is searched sooner than the cache is read.
const WORTH_CACHING: u64 = 1_000_000;
/// So many tasks are looked up at a time by one thread.
pub const BATCH: usize = 4096;

/// The tasks that an edit moved, or removed, found by going through a whole space.
#[derive(Default, Serialize, Deserialize)]
pub struct Moves {
    space: u64,
    tasks: Vec<(TaskId, Option<Task>)>,
}

impl Moves {
    pub fn save(&self, folder: &Folder) {
        if !self.tasks.is_empty() {
            folder.cache(CACHE, self);
        }
    }
}

/// The place of each of the ledger's entries; `None` for a task that the spec no longer has.
pub fn place(folder: &Folder, space: &Space, ledger: &Ledger, agrees: bool) -> Result<(Vec<Option<Task>>, Moves)> {
    let entries = ledger.entries();
    let mut places = Vec::with_capacity(entries.len());
    let check = |entries: &[(&TaskId, &Entry)], batch: &mut Vec<_>| {
        batch.extend(entries.iter().map(|&(&id, entry)| Some(entry.place).filter(|&at| agrees || space.holds(at, id))));
        Ok(())
    };
    in_batches::<_, _, Error>(entries.iter(), BATCH, check, |batch| {
        places.extend_from_slice(batch);
        Ok(())
    })?;
    let strays: Vec<usize> = (0..places.len()).filter(|&entry| places[entry].is_none()).collect();
    let mut sought = strays.len();

    let cached = (sought > 0).then(|| folder.cached::<Moves>(CACHE)).flatten();
    for (id, place) in cached.filter(|moves| moves.space == space.digest()).unwrap_or_default().tasks {
        if let Some(entry) = entries.get_index_of(&id).filter(|&entry| places[entry].is_none()) {
            places[entry] = place;
            sought -= 1;
        }
    }
    if sought == 0 {
        return Ok((places, Moves::default()));
    }
    let mut searched = 0;
    for task in space.tasks() {
        searched += 1;
        if let Some(entry) = entries.get_index_of(&space.bind(task).id())
            && places[entry].replace(task).is_none()
        {
            sought -= 1;
        }
        if sought == 0 {
            break;
        }
    }
    let worth_keeping = if searched >= WORTH_CACHING.max(10 * strays.len() as u64) { &strays[..] } else { &[] };
    let tasks = worth_keeping.iter().map(|&entry| (entries.keys()[entry], places[entry])).collect();
    Ok((places, Moves { space: space.digest(), tasks }))
}
