//! Whole folders: copied, synced, compared and removed.

use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use xxhash_rust::xxh3::Xxh3;

/// Past this many files, one sync of the whole file system is quicker than one for each.
const MOST_SINGLE_SYNCS: usize = 64;

/// Enough about a folder's files to tell whether any has been touched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    pub files: u64,
    pub bytes: u64,
    stamp: u64,
}

impl Contents {
    pub fn of(root: &Path) -> Contents {
        let mut contents = Contents::default();
        for entry in WalkDir::new(root).min_depth(1).into_iter().flatten().filter(|entry| !entry.file_type().is_dir()) {
            let (Ok(found), mut hasher) = (entry.path().symlink_metadata(), Xxh3::new()) else { continue };
            (entry.path(), found.ino(), found.len(), found.mtime(), found.mtime_nsec()).hash(&mut hasher);
            contents.files += 1;
            contents.bytes += found.len();
            contents.stamp ^= hasher.finish();
        }
        contents
    }
}

/// Fills the empty folder `to` with all but `from/except`. Files keep their modes and times, and are cloned where the
/// file system can.
pub fn copy_tree(from: &Path, to: &Path, except: &str) -> io::Result<()> {
    let except = from.join(except);
    for entry in WalkDir::new(from).min_depth(1).into_iter().filter_entry(|entry| entry.path() != except) {
        let entry = entry?;
        let name = entry.path().strip_prefix(from).map_err(io::Error::other)?;
        let (kind, copy) = (entry.file_type(), to.join(name));
        if kind.is_dir() {
            fs::create_dir(copy)?;
        } else if kind.is_symlink() {
            symlink(link_target(from, name)?, copy)?;
        } else if kind.is_file() {
            fs::copy(entry.path(), &copy)?;
            File::open(copy)?.set_modified(entry.path().metadata()?.modified()?)?;
        }
    }
    Ok(())
}

/// Returns when these folders, which lie in `parent`, are on disk with all that they hold.
pub fn sync_trees(parent: &Path, roots: impl IntoIterator<Item = PathBuf>) -> io::Result<()> {
    let entries = roots.into_iter().flat_map(WalkDir::new).flatten();
    let entries = entries.filter(|entry| entry.file_type().is_file() || entry.file_type().is_dir());
    let entries: Vec<_> = entries.take(MOST_SINGLE_SYNCS + 1).collect();
    let mut is_all_synced = entries.len() <= MOST_SINGLE_SYNCS;
    for entry in entries.iter().take_while(|_| entries.len() <= MOST_SINGLE_SYNCS) {
        match File::open(entry.path()).map(|file| file.sync_all()) {
            Ok(Ok(())) => {}
            // Linux reports a failed write only once, so a second try would seem to succeed.
            Ok(Err(error)) if !matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => {
                return Err(error);
            }
            // A command may leave a file that its owner cannot open, and some file systems sync no folder.
            _ => is_all_synced = false,
        }
    }
    if !is_all_synced {
        rustix::fs::syncfs(File::open(parent)?)?;
    }
    Ok(())
}

/// For a folder that stays where it is, so that its name has to last too.
pub fn sync_in_place(root: &Path) -> io::Result<()> {
    let parent = root.parent().unwrap_or(root);
    sync_trees(parent, [root.to_owned()])?;
    parent.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all())
}

/// The target of the link at `root/path`, made relative if it is an absolute path into `root`.
pub fn link_target(root: &Path, path: &Path) -> io::Result<PathBuf> {
    let target = fs::read_link(root.join(path))?;
    Ok(match target.strip_prefix(root) {
        Ok(inside) => path.iter().skip(1).map(|_| Path::new("..")).chain([Path::new("."), inside]).collect(),
        Err(_) => target,
    })
}

/// Makes relative the links that would break if the folder were renamed.
pub fn loosen_links(root: &Path) -> io::Result<()> {
    for link in WalkDir::new(root).into_iter().flatten().filter(|entry| entry.file_type().is_symlink()) {
        let target = link_target(root, link.path().strip_prefix(root).map_err(io::Error::other)?)?;
        fs::remove_file(link.path()).and_then(|()| symlink(target, link.path()))?;
    }
    Ok(())
}

/// An NFS client believes for up to a minute that a name is still missing, unless its folder is opened again.
pub fn look_afresh(folder: &Path) {
    let _ = fs::read_dir(folder);
}

/// Removes a folder even if a task has taken the permission to write from parts of it.
pub fn remove_tree(root: &Path) {
    if fs::remove_dir_all(root).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
        for folder in WalkDir::new(root).into_iter().flatten().filter(|entry| entry.file_type().is_dir()) {
            let _ = fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o700));
        }
        let _ = fs::remove_dir_all(root);
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn a_copy_keeps_times_and_owes_nothing_to_its_original() {
        let place = tempfile::tempdir().unwrap();
        let (from, to) = (place.path().join("from"), place.path().join("to"));
        [&from.join("deep"), &to].into_iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
        let then = SystemTime::UNIX_EPOCH + Duration::from_secs(1000);
        fs::write(from.join("deep/state"), "old").unwrap();
        File::open(from.join("deep/state")).unwrap().set_modified(then).unwrap();
        symlink(from.join("deep/state"), from.join("latest")).unwrap();
        copy_tree(&from, &to, "nothing").unwrap();
        assert_eq!(to.join("latest").metadata().unwrap().modified().unwrap(), then);

        let (original, copy) = (Contents::of(&from), Contents::of(&to));
        fs::write(to.join("latest"), "new").unwrap();
        assert!(Contents::of(&from) == original && Contents::of(&to) != copy);
    }
}
