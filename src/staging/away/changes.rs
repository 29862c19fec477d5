//! What tasks have written in the mirror outside their `out`, and which attempt wrote it, where that can be told.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::watch::Watch;
use crate::facts::AttemptId;
use crate::host::mark::Mark;
use crate::host::process::{self, Descriptor};
use crate::staging::digest::Hash;

const MOST_DESCRIPTORS: usize = 4096;

/// The files that need not be sent, for as long as they stay as they are.
pub type Known = BTreeMap<PathBuf, Record>;

pub struct Record {
    pub stamp: Stamp,
    pub hash: Option<Hash>,
    /// Whether the engine counts on its being there.
    pub placed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    size: u64,
    inode: u64,
    modified: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Stamp {
        Stamp { size: metadata.len(), inode: metadata.ino(), modified: (metadata.mtime(), metadata.mtime_nsec()) }
    }
}

/// In Unix seconds.
pub fn time_of_change(metadata: &Metadata) -> f64 {
    metadata.ctime() as f64 + metadata.ctime_nsec() as f64 * 1e-9
}

#[derive(Default)]
pub struct Change {
    /// The attempt that was last seen holding it open for writing.
    pub writer: Option<AttemptId>,
    pub is_open: bool,
    /// A success may have a part in it, so it must go back.
    pub is_owed: bool,
    /// An attempt that failed may have been the last to write it.
    pub is_suspect: bool,
    /// As it was when it was last sent unfinished.
    pub snapshot: Option<Stamp>,
}

pub struct Changes {
    watch: Watch,
    sweep_folder: PathBuf,
    pub pending: BTreeMap<PathBuf, Change>,
    /// Files that the engine placed, and that are no longer as it left them.
    pub spoiled: Vec<PathBuf>,
}

impl Changes {
    pub fn new(root: &Path, sweep_folder: &Path) -> Changes {
        let sweep_folder = sweep_folder.to_owned();
        Changes { watch: Watch::new(root), sweep_folder, pending: BTreeMap::new(), spoiled: Vec::new() }
    }

    /// Brings `pending` up to date. It costs one system call when nothing was written.
    pub fn look(&mut self, known: &mut Known) {
        let mut covered: Option<PathBuf> = None;
        for doubt in self.watch.doubts() {
            if covered.as_ref().is_some_and(|folder| doubt.starts_with(folder)) {
                continue;
            }
            let below = known.range(doubt.clone()..).map(|(path, _)| path).take_while(|path| path.starts_with(&doubt));
            let gone: Vec<_> = below.filter(|path| fs::symlink_metadata(path).is_err()).cloned().collect();
            self.spoiled.extend(gone.into_iter().filter(|path| known.remove(path).is_some_and(|record| record.placed)));
            self.search(doubt.clone(), known);
            covered = Some(doubt);
        }
        if !self.pending.is_empty() {
            self.find_writers();
        }
    }

    fn search(&mut self, top: PathBuf, known: &Known) {
        let mut paths = vec![top];
        while let Some(path) = paths.pop() {
            let Ok(found) = fs::symlink_metadata(&path) else {
                self.pending.remove(&path);
                continue;
            };
            if found.is_dir() && path != self.sweep_folder && !path.ends_with("__pycache__") {
                self.watch.add(&path);
                paths.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
            } else if (found.is_file() || found.is_symlink())
                && known.get(&path).is_none_or(|record| record.stamp != Stamp::of(&found))
            {
                // A change after its writer had closed it may be anyone's.
                let change = self.pending.entry(path).or_default();
                change.writer.take_if(|_| !change.is_open);
                change.is_suspect = false;
            }
        }
    }

    fn find_writers(&mut self) {
        self.pending.values_mut().for_each(|change| change.is_open = false);
        for (pid, mark) in process::list().into_iter().filter_map(|(pid, _)| Some((pid, Mark::of(pid)?))) {
            for descriptor in Descriptor::all_of(pid, MOST_DESCRIPTORS) {
                if let Some(change) = self.pending.get_mut(&descriptor.path)
                    && descriptor.file().is_some_and(|file| file.writes)
                {
                    (change.writer, change.is_open) = (Some(mark.attempt), true);
                }
            }
        }
    }

    /// Takes a pending file as it now is, so that it is pending again only after another change.
    pub fn settle(&mut self, path: &Path, known: &mut Known) {
        self.pending.remove(path);
        let before = match fs::symlink_metadata(path) {
            Ok(found) => known.insert(path.to_owned(), Record { stamp: Stamp::of(&found), hash: None, placed: false }),
            Err(_) => known.remove(path),
        };
        self.spoiled.extend(before.filter(|record| record.placed).map(|_| path.to_owned()));
    }
}
