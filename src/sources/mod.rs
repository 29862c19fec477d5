//! Which files a task's result depends on, and whether they have changed.

mod closure;
mod config;
mod folder;
mod inputs;
mod language;
mod mentions;
pub(crate) mod pattern;
mod python;
mod search;
mod shelf;
mod shell;
mod stamps;
#[cfg(test)]
mod tests;
mod unwatched;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::Xxh3;

use crate::facts::FileSet;
pub use closure::Origin;
use closure::{Finder, MAX_CLOSURES, Seeds};
use folder::Folder;
use inputs::Inputs;
use stamps::Hash;
pub use stamps::{Stamps, Unread};
pub use unwatched::unwatched;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the input `{0}` does not exist")]
    Missing(String),
    #[error("no file matches the input `{0}`")]
    NoMatch(String),
    #[error("cannot search for the input `{0}`: {1}")]
    Pattern(String, String),
    #[error("cannot read `{0}`: {1}")]
    Unreadable(String, io::Error),
}

/// Answers from what it has already seen of the disk, until `refresh` is called.
pub struct Tracker {
    finder: Finder,
    inputs: Inputs,
    stamps: Stamps,
    sets: FxHashMap<Seeds, Arc<FileSet>>,
    /// By digest, until `take_origin` asks.
    origins: FxHashMap<u64, Origin>,
    /// The version of each source file that `sources` has given out.
    watched: BTreeMap<String, Hash>,
    /// What `changed` found of each file; `None` if it cannot be read.
    compared: FxHashMap<String, Option<Hash>>,
    nothing: Arc<FileSet>,
    /// Whether the last `refresh` saw anything that may change what a search finds.
    pub has_moved: bool,
}

impl Tracker {
    pub fn new(spec_folder: &Path, sweep_folder: &Path, stamps: Stamps) -> Self {
        Self {
            finder: Finder::new(Folder::new(spec_folder, sweep_folder)),
            inputs: Inputs::default(),
            stamps,
            sets: FxHashMap::default(),
            origins: FxHashMap::default(),
            watched: BTreeMap::new(),
            compared: FxHashMap::default(),
            nothing: Arc::default(),
            has_moved: false,
        }
    }

    /// The scripts, programs and configuration that a command names, and those that they mention in turn.
    pub fn sources(&mut self, command_text: &str) -> Result<Arc<FileSet>, Error> {
        let seeds = self.finder.seeds(command_text);
        if seeds.files.is_empty() {
            return Ok(self.nothing.clone());
        }
        if let Some(set) = self.sets.get(&seeds) {
            return Ok(set.clone());
        }
        let mut files = Vec::new();
        for path in self.finder.closure(&seeds).files.iter().chain(seeds.configuration()) {
            let hash = match self.watched.get(path) {
                Some(hash) => *hash,
                None => match self.stamps.hash(self.finder.shelf.folder.root(), path) {
                    Ok(hash) => *self.watched.entry(path.clone()).or_insert(hash),
                    Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                    // A script may well mention a file of someone else's.
                    Err(_) if folder::is_outside(path) => continue,
                    Err(error) => return Err(Error::Unreadable(path.clone(), error)),
                },
            };
            files.push((path.clone(), hash));
        }
        if self.sets.len() >= MAX_CLOSURES {
            self.sets.clear();
        }
        let set = file_set(files);
        self.origins.insert(set.digest, Origin::from(&seeds));
        Ok(self.sets.entry(seeds).or_insert(set).clone())
    }

    /// Of a set that `sources` has worked out since the last call.
    pub fn take_origin(&mut self, digest: u64) -> Option<Origin> {
        self.origins.remove(&digest)
    }

    /// The files that these sources mention, and that were not there when they were recorded.
    pub fn arrivals(&mut self, recorded: &FileSet, origin: &Origin) -> Vec<String> {
        let named = self.finder.named(origin);
        named.files.iter().filter(|path| !recorded.holds(path) && !origin.passed.contains(path)).cloned().collect()
    }

    /// The files that have changed, or else those that have arrived.
    pub fn differences(&mut self, recorded: &FileSet, origin: Option<&Origin>) -> Vec<String> {
        let changed = self.changed(recorded);
        origin.filter(|_| changed.is_empty()).map_or(changed, |origin| self.arrivals(recorded, origin))
    }

    /// The files that these paths, folders and globs stand for.
    pub fn inputs(&mut self, patterns: &[String]) -> Result<Arc<FileSet>, Error> {
        match patterns {
            [] => Ok(self.nothing.clone()),
            _ => self.inputs.of(patterns, &self.finder.shelf.folder, &mut self.stamps),
        }
    }

    /// The total size of those files, without reading them; `None` if some are missing.
    pub fn input_bytes(&mut self, patterns: &[String]) -> Option<u64> {
        patterns.iter().map(|pattern| self.inputs.bytes(pattern, &self.finder.shelf.folder)).sum()
    }

    /// What `inputs` would have to read for this pattern.
    pub fn unread(&self, pattern: &str) -> Unread {
        let folder = &self.finder.shelf.folder;
        self.stamps.unread(folder.root(), self.inputs.unseen(pattern, folder))
    }

    pub fn learn(&mut self, stamps: Stamps) {
        self.stamps.extend(stamps);
    }

    /// Those of the recorded files that differ now, or are gone.
    pub fn changed(&mut self, recorded: &FileSet) -> Vec<String> {
        let differs = |(path, hash): &&(String, Hash)| {
            if !self.compared.contains_key(path) {
                self.compared.insert(path.clone(), self.stamps.hash(self.finder.shelf.folder.root(), path).ok());
            }
            self.compared[path] != Some(*hash)
        };
        recorded.files.iter().filter(differs).map(|(path, _)| path.clone()).collect()
    }

    /// Looks at the disk again. Returns the source files that were edited or removed since they were last seen.
    pub fn refresh(&mut self) -> Vec<String> {
        let mut edited = Vec::new();
        self.watched.retain(|path, known| {
            let now = self.stamps.hash(self.finder.shelf.folder.root(), path).ok();
            if now != Some(*known) {
                edited.push(path.clone());
            }
            now.map(|hash| *known = hash).is_some()
        });
        self.has_moved = self.finder.refresh(&edited);
        if self.has_moved {
            self.sets.clear();
        }
        self.compared.clear();
        self.inputs.refresh();
        edited
    }

    pub fn stamps(&self) -> &Stamps {
        &self.stamps
    }
}

fn file_set(mut files: Vec<(String, Hash)>) -> Arc<FileSet> {
    files.sort_unstable();
    files.dedup_by(|a, b| a.0 == b.0);
    let mut hasher = Xxh3::new();
    for (path, hash) in &files {
        [path.as_bytes(), b"\0", hash].iter().for_each(|part| hasher.update(part));
    }
    Arc::new(FileSet { digest: if files.is_empty() { 0 } else { hasher.digest() }, files })
}
