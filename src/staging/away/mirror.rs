//! The tree in which attempts run on a host that does not see the engine's files.
//!
//! Its files are copies, never links into the cache, so a task may do to them what it likes.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::changes::{Changes, Known, Record, Stamp};
use crate::facts::AttemptId;
use crate::staging::message::Version;
use crate::staging::paths::{self, mirrored};

/// Its methods take the engine's paths. Its fields hold the host's.
pub struct Mirror {
    pub prefix: PathBuf,
    pub folder: PathBuf,
    sweep_folder: PathBuf,
    drafts: PathBuf,
    pub known: Known,
    pub changes: Changes,
}

impl Mirror {
    pub fn create(place: &Path, folder: &Path, sweep_folder: &Path) -> io::Result<Mirror> {
        let (prefix, drafts) = (place.join("root"), place.join("drafts"));
        let [folder, sweep_folder] = [folder, sweep_folder].map(|path| mirrored(&prefix, path));
        [&drafts, &folder, &paths::workshop(&sweep_folder)].into_iter().try_for_each(fs::create_dir_all)?;
        let changes = Changes::new(&prefix, &sweep_folder);
        Ok(Mirror { prefix, folder, sweep_folder, drafts, known: Known::new(), changes })
    }

    pub fn out(&self, attempt: AttemptId) -> PathBuf {
        paths::out_of(&self.sweep_folder, attempt)
    }

    pub fn checkpoint(&self, attempt: AttemptId) -> PathBuf {
        paths::checkpoint_at_work(&self.sweep_folder, attempt)
    }

    /// A name on the mirror's disk, where no task looks.
    pub fn draft(&self) -> PathBuf {
        self.drafts.join(format!("{:016x}", fastrand::u64(..)))
    }

    pub fn make_folder(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(mirrored(&self.prefix, path))
    }

    pub fn make_link(&self, path: &Path, target: &Path) -> io::Result<()> {
        let draft = self.draft();
        std::os::unix::fs::symlink(target, &draft)?;
        fs::rename(draft, mirrored(&self.prefix, path))
    }

    /// A file that a task has edited counts until the edit is collected: replacing it sooner would lose the edit.
    pub fn has(&mut self, path: &Path, version: Version) -> bool {
        let path = mirrored(&self.prefix, path);
        let Some(record) = self.known.get_mut(&path).filter(|record| record.hash == Some(version.hash)) else {
            return false;
        };
        record.placed = true;
        fs::metadata(&path).is_ok_and(|found| {
            found.permissions().mode() & 0o777 == version.mode
                || fs::set_permissions(&path, Permissions::from_mode(version.mode)).is_ok()
        })
    }

    /// The file gets its original's time, which also makes any later edit show.
    pub fn install(&mut self, draft: &Path, path: &Path, version: Version) -> io::Result<()> {
        let (path, file) = (mirrored(&self.prefix, path), File::open(draft)?);
        file.set_modified(version.modified)?;
        file.set_permissions(Permissions::from_mode(version.mode))?;
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let stamp = Stamp::of(&file.metadata()?);
        fs::rename(draft, &path)?;
        self.known.insert(path, Record { stamp, hash: Some(version.hash), placed: true });
        Ok(())
    }

    /// Leaves a file that a task has edited.
    pub fn remove(&mut self, path: &Path) {
        let path = mirrored(&self.prefix, path);
        let stamp = fs::symlink_metadata(&path).ok().map(|found| Stamp::of(&found));
        if self.known.get(&path).is_some_and(|record| Some(record.stamp) == stamp) {
            self.known.remove(&path);
            let _ = fs::remove_file(path);
        }
    }
}
