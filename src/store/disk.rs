//! What the file system under a sweep folder says of its room and of the time.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::time::SystemTime;

use rustix::fs::{NFS_SUPER_MAGIC, fstatfs, statvfs};

use super::error::{At, Result};
use super::folder::Folder;

/// File systems keep some room to themselves, so a write may fail before the count reaches zero.
const NEARLY_FULL: u64 = 16 << 20;
/// More than comes free by chance on a full disk.
const TRIAL_BYTES: usize = 64 << 10;

impl Folder {
    /// Cheap, but blind to quotas.
    pub fn is_nearly_full(&self) -> bool {
        statvfs(self.root()).is_ok_and(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) < NEARLY_FULL)
    }

    /// Fails if an attempt could not write a file now.
    pub fn try_writing(&self) -> Result<()> {
        let path = self.workshop().join("trial");
        let written = File::create(&path).and_then(|mut file| {
            file.write_all(&vec![1; TRIAL_BYTES])?;
            // Only there is a lack of room not reported by the write itself.
            if fstatfs(&file)?.f_type == NFS_SUPER_MAGIC { file.sync_data() } else { Ok(()) }
        });
        let _ = fs::remove_file(&path);
        match written {
            Err(error) if error.kind() == ErrorKind::FileTooLarge => Ok(()),
            other => other.at("write in", self.root()),
        }
    }

    /// The time by the clock that dates the folder's files, which on a file server is not this machine's.
    pub(super) fn now(&self) -> SystemTime {
        let path = self.root().join("cache/clock");
        fs::write(&path, "\n").and_then(|()| File::open(&path)?.metadata()?.modified()).unwrap_or(SystemTime::now())
    }
}
