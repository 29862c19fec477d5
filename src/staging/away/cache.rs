//! Files by their hash, kept from sweep to sweep. Those used longest ago go when it is full.
//!
//! Several depots may use one cache at once, so the folder is the only record: a file appears by a rename, its time
//! says when it was last used, and whoever copies it out checks its hash.

use std::fs::{self, File};
use std::io;
use std::mem;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Post, make_private};
use crate::staging::SMALLEST_WEIGHED;
use crate::staging::digest::{self, Hash};
use crate::staging::message::ToEngine;

/// An engine is told of no more files than this when it connects, the largest first.
const MOST_LISTED: usize = 10_000;
const BLOCK: u64 = 4096;

pub struct Cache {
    folder: PathBuf,
    stated_bound: Option<u64>,
    bound: u64,
    /// As last counted, plus what this depot has added since.
    bytes: u64,
    held: Vec<Hash>,
    evicted: Vec<Hash>,
}

struct Entry {
    path: PathBuf,
    /// `None` for a draft.
    hash: Option<Hash>,
    bytes: u64,
    used: SystemTime,
}

impl Cache {
    pub fn new(folder: PathBuf, stated_bound: Option<u64>) -> Cache {
        Cache { folder, stated_bound, bound: 0, bytes: 0, held: Vec::new(), evicted: Vec::new() }
    }

    /// Takes stock, for an engine that knows nothing yet.
    pub fn open(&mut self) -> io::Result<()> {
        make_private(&self.folder)?;
        let mut entries = self.list();
        let disk = rustix::fs::statvfs(&self.folder)?;
        self.bound = self.stated_bound.unwrap_or((disk.f_bavail * disk.f_frsize + self.bytes) / 4);
        entries.retain(|entry| entry.bytes >= SMALLEST_WEIGHED);
        entries.sort_unstable_by_key(|entry| std::cmp::Reverse(entry.bytes));
        self.held = entries.iter().filter_map(|entry| entry.hash).take(MOST_LISTED).collect();
        self.trim();
        Ok(())
    }

    pub fn bound(&self) -> u64 {
        self.bound
    }

    fn list(&mut self) -> Vec<Entry> {
        let describe = |found: fs::DirEntry| {
            let metadata = found.metadata().ok()?;
            let hash = found.file_name().to_str().and_then(digest::from_name);
            Some(Entry { path: found.path(), hash, bytes: on_disk(metadata.len()), used: metadata.modified().ok()? })
        };
        let entries: Vec<_> = fs::read_dir(&self.folder).into_iter().flatten().flatten().filter_map(describe).collect();
        self.bytes = entries.iter().map(|entry| entry.bytes).sum();
        entries
    }

    fn path(&self, hash: Hash) -> PathBuf {
        self.folder.join(digest::to_name(hash))
    }

    /// A name for a file that is arriving. One that a crash leaves behind is evicted in its turn.
    pub fn draft(&self) -> PathBuf {
        self.folder.join(format!("{:016x}.part", fastrand::u64(..)))
    }

    /// Copies a content to `to`, unless it is absent or damaged.
    pub fn copy_out(&mut self, hash: Hash, to: &Path) -> io::Result<bool> {
        let Ok(file) = File::open(self.path(hash)) else { return Ok(false) };
        let _ = file.set_modified(SystemTime::now());
        let intact = digest::copy(file, File::create(to)?)? == hash;
        if !intact {
            let _ = fs::remove_file(self.path(hash));
            self.forget(&[hash]);
        }
        Ok(intact)
    }

    /// Gives a file a second name in the cache, if it fits. Nothing may write to the file afterwards.
    pub fn adopt(&mut self, file: &Path, hash: Hash, size: u64) {
        if on_disk(size) <= self.bound && fs::hard_link(file, self.path(hash)).is_ok() {
            self.bytes += on_disk(size);
            self.held.extend((on_disk(size) >= SMALLEST_WEIGHED).then_some(hash));
            self.trim();
        }
    }

    fn trim(&mut self) {
        if self.bytes <= self.bound {
            return;
        }
        let mut entries = self.list();
        entries.sort_unstable_by_key(|entry| entry.used);
        let (mut gone, count) = (Vec::new(), entries.len());
        for (index, entry) in entries.into_iter().enumerate() {
            // Going below the bound spares a listing for every small file that follows.
            if self.bytes <= self.bound && (self.bytes <= self.bound / 10 * 9 || 10 * index >= count - 1) {
                break;
            }
            let is_arriving = entry.hash.is_none() && entry.used.elapsed().is_ok_and(|age| age.as_secs() < 3600);
            if is_arriving || fs::remove_file(&entry.path).is_ok() {
                self.bytes -= entry.bytes;
                gone.extend(entry.hash.filter(|_| entry.bytes >= SMALLEST_WEIGHED));
            }
        }
        self.forget(&gone);
    }

    fn forget(&mut self, hashes: &[Hash]) {
        let gone: rustc_hash::FxHashSet<_> = hashes.iter().collect();
        self.held.retain(|hash| !gone.contains(hash));
        self.evicted.extend(hashes);
    }

    pub fn announce(&mut self, send: Post) {
        if !self.held.is_empty() || !self.evicted.is_empty() {
            send(ToEngine::Holdings { held: mem::take(&mut self.held), evicted: mem::take(&mut self.evicted) });
        }
    }
}

fn on_disk(size: u64) -> u64 {
    size.max(1).next_multiple_of(BLOCK)
}
