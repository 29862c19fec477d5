//! Hashes of files, remembered for as long as the files' metadata stays the same.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// Of the clock of a file system that has fractions of a second.
const TICK: Duration = Duration::from_millis(25);

/// The first half of a BLAKE3 hash.
pub type Hash = [u8; 16];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamps(BTreeMap<String, (Stamp, Hash)>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    size: u64,
    inode: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

/// Files whose hashes are not known, which any thread may read.
pub struct Unread {
    root: PathBuf,
    pub paths: Vec<String>,
    pub bytes: u64,
}

impl Stamp {
    /// `None` for a change so recent that another could follow within the same tick of the file system's clock.
    pub fn settled(metadata: &Metadata) -> Option<Self> {
        let tick = if metadata.ctime_nsec() == 0 { Duration::from_millis(2100) } else { TICK };
        let changed =
            SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        // A file server's clock may run ahead of ours.
        let distance = changed.elapsed().unwrap_or_else(|ahead| ahead.duration());
        (distance > tick).then(|| Self {
            size: metadata.len(),
            inode: metadata.ino(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}

impl Unread {
    /// Leaves out what cannot be read.
    pub fn hash(self) -> Stamps {
        let mut stamps = Stamps::default();
        for path in &self.paths {
            // An earlier step may only just have written it, and its hash would then not be kept.
            if fs::metadata(self.root.join(path)).is_ok_and(|metadata| Stamp::settled(&metadata).is_none()) {
                std::thread::sleep(TICK);
            }
            let _ = stamps.hash(&self.root, path);
        }
        stamps
    }
}

impl Stamps {
    pub(super) fn unread(&self, root: &Path, mut paths: Vec<String>) -> Unread {
        let mut bytes = 0;
        paths.retain(|path| {
            let is_new = |now: &Metadata| self.known(path, Stamp::settled(now)).is_none();
            fs::metadata(root.join(path)).ok().filter(is_new).inspect(|now| bytes += now.len()).is_some()
        });
        Unread { root: root.to_owned(), paths, bytes }
    }

    pub(super) fn extend(&mut self, more: Stamps) {
        self.0.extend(more.0);
    }

    fn known(&self, path: &str, stamp: Option<Stamp>) -> Option<Hash> {
        self.0.get(path).filter(|(known, _)| Some(*known) == stamp).map(|(_, hash)| *hash)
    }

    pub(super) fn hash(&mut self, root: &Path, path: &str) -> io::Result<Hash> {
        let full = root.join(path);
        let metadata = fs::metadata(&full)?;
        // Reading a pipe or a device might never end.
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let stamp = Stamp::settled(&metadata);
        if let Some(hash) = self.known(path, stamp) {
            return Ok(hash);
        }
        let mut hash = Hash::default();
        blake3::Hasher::new().update_reader(File::open(full)?)?.finalize_xof().fill(&mut hash);
        match stamp {
            Some(stamp) => self.0.insert(path.to_owned(), (stamp, hash)),
            None => self.0.remove(path),
        };
        Ok(hash)
    }
}
