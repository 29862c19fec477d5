//! Measures and empties a host's file cache, for `clean`.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

/// A draft younger than this may belong to another sweep that is running.
const LONGEST_ARRIVAL: Duration = Duration::from_secs(3600);

/// Gives the number of files and the disk space that they take, or took. A sweep that misses one sends it again.
pub fn take_stock(scratch: &Path, empties: bool) -> io::Result<(u64, u64)> {
    let cache = scratch.join("cache");
    let (mut files, mut bytes) = (0, 0);
    if !cache.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        return Ok((files, bytes));
    }
    for entry in fs::read_dir(&cache)?.flatten() {
        let Some(found) = entry.metadata().ok().filter(|found| found.is_file()) else { continue };
        let is_young = found.modified()?.elapsed().unwrap_or_default() < LONGEST_ARRIVAL;
        if is_young && entry.path().extension().is_some_and(|ending| ending == "part") {
            continue;
        }
        match if empties { fs::remove_file(entry.path()) } else { Ok(()) } {
            Ok(()) => (files, bytes) = (files + 1, bytes + found.blocks() * 512),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    Ok((files, bytes))
}
