//! A folder of files about one subject.
//!
//! There are no locks. A file is removed only after another that holds all it held is in place, and copies of an
//! item merge into one, so processes that tidy at the same time can duplicate but never lose.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::file::{self, Stored};
use super::{Error, Found};

const FILES_BEFORE_MERGING: usize = 4;
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// The contents of one program's or one cluster's folder.
pub struct Shelf<T> {
    pub items: Vec<T>,
    /// Those that a rewrite replaces: all that were read or are damaged.
    files: Vec<PathBuf>,
    pub troubles: Vec<Error>,
}

impl<T: Stored> Shelf<T> {
    pub fn read(folder: &Path) -> Self {
        let mut shelf = Shelf { items: Vec::new(), files: Vec::new(), troubles: Vec::new() };
        // A file that vanishes has been merged into one that the listing may have missed.
        for _ in 0..8 {
            let mut vanished = false;
            shelf.troubles.retain(|trouble| matches!(trouble, Error::Damaged(_)));
            for path in list(folder, T::EXTENSION).map_err(|error| shelf.troubles.push(error)).unwrap_or_default() {
                if shelf.files.contains(&path) {
                    continue;
                }
                match file::read(&path) {
                    Ok(items) => {
                        shelf.items.extend(items);
                        shelf.files.push(path);
                    }
                    Err(error) if error.is_missing() => vanished = true,
                    Err(error) => {
                        shelf.files.extend(matches!(error, Error::Damaged(_)).then_some(path));
                        shelf.troubles.push(error);
                    }
                }
            }
            if !vanished {
                break;
            }
        }
        T::merge(&mut shelf.items);
        shelf
    }

    /// Fails if a file that may be sound cannot be read.
    pub fn read_whole(folder: &Path) -> Result<Self, Error> {
        let mut shelf = Self::read(folder);
        let unreadable = shelf.troubles.extract_if(.., |trouble| !matches!(trouble, Error::Damaged(_))).next();
        unreadable.map_or(Ok(shelf), Err)
    }

    /// Merges the files once there are several. Returns whether the base may have grown.
    pub fn tidy(folder: &Path) -> Result<bool, Error> {
        let files = list(folder, T::EXTENSION)?.len();
        if files >= FILES_BEFORE_MERGING {
            Self::read(folder).rewrite(folder)?;
        }
        Ok(files == 1 || files >= FILES_BEFORE_MERGING)
    }

    /// Empties the folders that have gone unused for longest, until the rest are within these bounds.
    pub fn evict(folders: Vec<PathBuf>, most_folders: usize, most_bytes: u64) -> Result<(), Error> {
        let mut shelves = Vec::new();
        for folder in folders {
            let files = list(&folder, T::EXTENSION)?;
            let details: Vec<_> = files.iter().filter_map(|path| path.metadata().ok()).collect();
            let used = details.iter().filter_map(|file| file.modified().ok()).max().unwrap_or_else(SystemTime::now);
            shelves.push((used, details.iter().map(fs::Metadata::len).sum::<u64>(), folder, files));
        }
        shelves.sort();
        let mut total = 0;
        for (rank, (_, bytes, folder, files)) in shelves.into_iter().rev().enumerate() {
            total += bytes;
            if rank >= most_folders || total > most_bytes {
                Self { items: Vec::new(), files, troubles: Vec::new() }.rewrite(&folder)?;
            }
        }
        Ok(())
    }

    /// Replaces the files that were read with one.
    pub fn rewrite(mut self, folder: &Path) -> Result<(), Error> {
        T::trim(&mut self.items);
        if !self.items.is_empty() {
            file::add(folder, &self.items, true)?;
        }
        let age = |path: &Path| path.metadata().ok()?.modified().ok()?.elapsed().ok();
        let abandoned = list(folder, file::UNFINISHED)?.into_iter().filter(|path| age(path) > Some(ABANDONED_AFTER));
        for path in self.files.into_iter().chain(abandoned) {
            match fs::remove_file(&path).map_err(Error::io("remove", &path)) {
                Err(error) if !error.is_missing() => return Err(error),
                _ => {}
            }
        }
        if self.items.is_empty() {
            // Fails, rightly, if another process has just added a file.
            let _ = fs::remove_dir(folder);
        }
        Ok(())
    }
}

pub fn read_all<T: Stored>(folders: &[PathBuf]) -> Found<T> {
    let mut found = Found { items: Vec::new(), troubles: Vec::new() };
    for shelf in folders.iter().map(|folder| Shelf::read(folder)) {
        found.items.extend(shelf.items);
        found.troubles.extend(shelf.troubles);
    }
    found
}

pub fn folders(parent: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut folders = list(parent, "")?;
    folders.retain(|folder| folder.is_dir());
    Ok(folders)
}

/// The entries that are named by 16 hexadecimal digits and this extension, sorted. Nothing else is ever touched.
pub fn list(folder: &Path, extension: &str) -> Result<Vec<PathBuf>, Error> {
    let entries = match fs::read_dir(folder).map_err(Error::io("read", folder)) {
        Err(error) if error.is_missing() => return Ok(Vec::new()),
        entries => entries?,
    };
    let is_ours = |path: &PathBuf| {
        let stem = path.file_stem().unwrap_or_default().as_encoded_bytes();
        stem.len() == 16 && stem.iter().all(u8::is_ascii_hexdigit) && path.extension().unwrap_or_default() == extension
    };
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).filter(is_ours).collect();
    paths.sort();
    Ok(paths)
}
