//! A steward's files within the user's private folder on the host.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::facts::ResourceId;
use crate::resource::Papers;
use crate::staging::Premises;

pub const SOCKET: &str = "socket";
/// The stderr of the steward and its agents, which is locked while any of them lives.
const LOG: &str = "log";

const DERELICT_AFTER: Duration = Duration::from_secs(24 * 3600);

pub struct Quarters {
    pub scratch: PathBuf,
    pub folder: PathBuf,
}

impl Quarters {
    pub fn new(scratch: &Path, key: &str) -> Quarters {
        Quarters { scratch: scratch.into(), folder: scratch.join("sweeps").join(key) }
    }

    /// On a node, where no login has made the user's private folder in `scratch`.
    pub fn of_job(scratch: &Path, papers: &Papers) -> io::Result<Quarters> {
        let user = rustix::process::geteuid().as_raw();
        let home = scratch.join(format!("sweepstake-{user}"));
        let settle = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&home)?;
            let found = home.symlink_metadata()?;
            if !found.is_dir() || found.uid() != user {
                return Err(io::Error::other("it is a link, or belongs to someone else"));
            }
            fs::set_permissions(&home, Permissions::from_mode(0o700))
        };
        let advice = "name another folder in the resource's `scratch` key";
        settle().map_err(|error| io::Error::other(format!("cannot use {} ({error}); {advice}", home.display())))?;
        Ok(Quarters::new(&home, &papers.name))
    }

    /// Enters the folder. Unless a steward lives there, gives the locked file that says one does, and its socket.
    pub fn claim(&self) -> io::Result<Option<(File, UnixListener)>> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        // The whole path may be too long for a socket's address.
        std::env::set_current_dir(&self.folder)?;
        let log = File::options().append(true).create(true).open(LOG)?;
        match log.try_lock() {
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(error)) => Err(error),
            // Its last holder has just moved the folder away.
            Ok(()) if log.metadata()?.ino() != self.folder.join(LOG).metadata()?.ino() => {
                Err(ErrorKind::NotFound.into())
            }
            Ok(()) => {
                let _ = fs::remove_file(SOCKET);
                let listener = UnixListener::bind(SOCKET)?;
                fs::set_permissions(SOCKET, Permissions::from_mode(0o600))?;
                Ok(Some((log, listener)))
            }
        }
    }

    pub fn pack(&self, agent: ResourceId) -> PathBuf {
        self.folder.join(format!("pack-{}", agent.0))
    }

    pub fn premises(&self, cache_bytes: Option<u64>) -> Premises {
        Premises { cache: self.scratch.join("cache"), mirror: self.folder.join("mirror"), cache_bytes }
    }

    pub fn last_complaint(&self) -> Option<String> {
        fs::read_to_string(self.folder.join(LOG)).ok()?.lines().last().map(str::to_owned)
    }

    /// Removes the folder, and those that stewards left which were killed long ago.
    pub fn vacate(&self) {
        discard(&self.folder);
        for entry in fs::read_dir(self.scratch.join("sweeps")).into_iter().flatten().flatten() {
            let age = entry.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|at| at.elapsed().ok());
            if age > Some(DERELICT_AFTER)
                && let Ok(log) = File::options().append(true).create(true).open(entry.path().join(LOG))
                && log.try_lock().is_ok()
            {
                discard(&entry.path());
            }
        }
    }
}

/// It is moved aside first, since a successor may take its name as soon as the lock's file is gone.
fn discard(folder: &Path) {
    let aside = folder.with_extension(format!("{:x}", fastrand::u64(..)));
    let _ = fs::rename(folder, &aside).and_then(|()| fs::remove_dir_all(aside));
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn only_folders_that_are_old_and_unlocked_are_cleared_away() {
        let scratch = tempfile::tempdir().unwrap();
        let [own, dead, living, young] =
            ["own", "dead", "living", "young"].map(|key| Quarters::new(scratch.path(), key));
        let logs = [&own, &dead, &living, &young].map(|quarters| {
            fs::create_dir_all(&quarters.folder).unwrap();
            File::create(quarters.folder.join(LOG)).unwrap()
        });
        logs[2].lock().unwrap();
        for old in [&dead, &living] {
            File::open(&old.folder).unwrap().set_modified(SystemTime::now() - 2 * DERELICT_AFTER).unwrap();
        }
        own.vacate();
        assert_eq!([own, dead, living, young].map(|quarters| quarters.folder.exists()), [false, false, true, true]);
    }
}
