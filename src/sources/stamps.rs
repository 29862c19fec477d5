//! Hashes of files, remembered for as long as the files' metadata stays the same.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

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

impl Stamp {
    /// `None` for a change so recent that another could follow within the same tick of the file system's clock.
    pub fn settled(metadata: &Metadata) -> Option<Self> {
        let tick = Duration::from_millis(if metadata.ctime_nsec() == 0 { 2100 } else { 25 });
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

impl Stamps {
    pub(super) fn hash(&mut self, root: &Path, path: &str) -> io::Result<Hash> {
        let full = root.join(path);
        let metadata = fs::metadata(&full)?;
        // Reading a pipe or a device might never end.
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let stamp = Stamp::settled(&metadata);
        if let Some((_, hash)) = self.0.get(path).filter(|(known, _)| Some(*known) == stamp) {
            return Ok(*hash);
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
