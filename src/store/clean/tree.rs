//! Measures and removes a folder. No link is followed, and no other file system is entered.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use walkdir::WalkDir;

use crate::store::error::{At, Result, if_present};
use crate::store::folder::names_in;

const BLOCK: u64 = 512;
const OWNERS_RIGHTS: u32 = 0o700;

/// The disk space that it takes. `None` if nothing is there.
pub fn size(path: &Path) -> Option<u64> {
    path.symlink_metadata().ok()?;
    let entries = WalkDir::new(path).follow_root_links(false).same_file_system(true).into_iter().flatten();
    Some(entries.filter_map(|entry| entry.path().symlink_metadata().ok()).map(|found| found.blocks() * BLOCK).sum())
}

/// Calls `go_on` before each file, and stops if that fails.
pub fn remove(path: &Path, go_on: &mut impl FnMut() -> Result<()>) -> Result<()> {
    let parent = path.parent().unwrap_or(path);
    remove_on(parent.metadata().at("read", parent)?.dev(), path, go_on)
}

fn remove_on(device: u64, path: &Path, go_on: &mut impl FnMut() -> Result<()>) -> Result<()> {
    go_on()?;
    let Some(found) = if_present(path.symlink_metadata()).at("read", path)? else { return Ok(()) };
    if !found.is_dir() {
        return fs::remove_file(path).at("remove", path);
    }
    if found.dev() != device {
        return Err(io::Error::other("another file system is mounted there")).at("remove", path);
    }
    // A command may have made its folders read-only.
    if found.mode() & OWNERS_RIGHTS != OWNERS_RIGHTS {
        fs::set_permissions(path, Permissions::from_mode(found.mode() | OWNERS_RIGHTS)).at("remove", path)?;
    }
    names_in(path)?.into_iter().try_for_each(|name| remove_on(device, &path.join(name), go_on))?;
    fs::remove_dir(path).at("remove", path)
}
