//! The files that a step's `inputs` stand for.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use walkdir::WalkDir;

use super::folder::Folder;
use super::pattern::with_home;
use super::{Error, Stamps, file_set};
use crate::facts::FileSet;

/// A set of more files than this outlives a refresh, for a time that keeps the cost of checking it near 5%.
const ALWAYS_CHECKED: usize = 1000;
const TRUST_PER_FILE: Duration = Duration::from_micros(100);
/// Tasks with inputs of their own would otherwise fill the memory.
const MAX_SETS: usize = 4096;

#[derive(Default)]
pub struct Inputs {
    sets: FxHashMap<Vec<String>, (Arc<FileSet>, Instant)>,
    /// A size only guides predictions, so it is not looked up again.
    sizes: FxHashMap<String, u64>,
}

impl Inputs {
    pub fn of(&mut self, patterns: &[String], folder: &Folder, stamps: &mut Stamps) -> Result<Arc<FileSet>, Error> {
        if let Some((set, _)) = self.sets.get(patterns) {
            return Ok(set.clone());
        }
        let mut files = Vec::new();
        if let [pattern] = patterns {
            for path in expand(pattern, folder)? {
                let hash = stamps.hash(folder.root(), &path).map_err(|error| Error::Unreadable(path.clone(), error))?;
                files.push((path, hash));
            }
        } else {
            for pattern in patterns.chunks(1) {
                files.extend_from_slice(&self.of(pattern, folder, stamps)?.files);
            }
        }
        if self.sets.len() >= MAX_SETS {
            self.sets.retain(|patterns, (set, _)| patterns.len() == 1 && set.files.len() > 1);
        }
        let set = file_set(files);
        self.sets.insert(patterns.to_vec(), (set.clone(), Instant::now()));
        Ok(set)
    }

    /// The files of a pattern, unless its set is at hand.
    pub fn unseen(&self, pattern: &str, folder: &Folder) -> Vec<String> {
        match self.sets.contains_key([pattern.to_owned()].as_slice()) {
            true => Vec::new(),
            false => expand(pattern, folder).unwrap_or_default(),
        }
    }

    pub fn bytes(&mut self, pattern: &str, folder: &Folder) -> Option<u64> {
        if let Some(bytes) = self.sizes.get(pattern) {
            return Some(*bytes);
        }
        let paths = expand(pattern, folder).ok()?;
        let bytes = paths.iter().filter_map(|path| Some(folder.root().join(path).metadata().ok()?.len())).sum();
        if self.sizes.len() < MAX_SETS || paths.len() > ALWAYS_CHECKED {
            self.sizes.insert(pattern.to_owned(), bytes);
        }
        Some(bytes)
    }

    pub fn refresh(&mut self) {
        self.sets.retain(|_, (set, seen)| {
            set.files.len() > ALWAYS_CHECKED && seen.elapsed() < TRUST_PER_FILE * set.files.len() as u32
        });
    }
}

fn expand(pattern: &str, folder: &Folder) -> Result<Vec<String>, Error> {
    let literal = folder.root().join(with_home(pattern));
    let tops = if !pattern.is_empty() && literal.exists() {
        vec![folder.name_of(&literal)]
    } else if pattern.contains(['*', '?', '[', '{']) {
        let mut matches = folder.glob(pattern).map_err(|cause| Error::Pattern(pattern.into(), cause))?;
        // The results of this very sweep must not make it stale, unless they are asked for by name.
        let asked_for = |path: &str| pattern.trim_start_matches("./").starts_with(path) || pattern.starts_with('/');
        matches.retain(|path| {
            super::folder::ancestors(path)
                .chain([path.as_str()])
                .all(|part| !folder.holds_no_work(part) || asked_for(part))
        });
        Some(matches).filter(|matches| !matches.is_empty()).ok_or_else(|| Error::NoMatch(pattern.into()))?
    } else {
        return Err(Error::Missing(pattern.into()));
    };
    let mut files = Vec::new();
    for top in tops {
        let wanted =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !folder.holds_no_work(&folder.name_of(entry.path()));
        for entry in WalkDir::new(folder.root().join(&top)).follow_links(true).into_iter().filter_entry(wanted) {
            match entry {
                Ok(entry) if entry.file_type().is_file() => files.push(folder.name_of(entry.path())),
                Ok(_) => {}
                // A link that dangles or leads back up holds no file of its own.
                Err(error) if error.io_error().is_none_or(|cause| cause.kind() == std::io::ErrorKind::NotFound) => {}
                Err(error) => return Err(Error::Unreadable(top, error.into())),
            }
        }
    }
    Ok(files)
}
