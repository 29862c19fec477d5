//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// The mode of a file that only the umask restricts.
pub const USUAL_MODE: u32 = 0o666;

/// Has `fill` write the new file `draft`, and renames that to `path`. `is_synced` waits for the disk first.
pub fn put<T, E: From<io::Error>>(
    path: &Path,
    (draft, mode): (&Path, u32),
    is_synced: bool,
    fill: impl FnOnce(&mut File) -> Result<T, E>,
) -> Result<T, E> {
    let mut file = File::options().write(true).create_new(true).mode(mode).open(draft)?;
    let write = || {
        let filled = fill(&mut file)?;
        if is_synced {
            file.sync_data()?;
        }
        // NFS sends the data when the file is closed.
        drop(file);
        fs::rename(draft, path)?;
        Ok(filled)
    };
    write().inspect_err(|_| drop(fs::remove_file(draft)))
}
