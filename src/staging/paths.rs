//! Paths in a mirror, and the checks that keep what a host names inside its folder.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::message::Lane;
use crate::facts::AttemptId;
pub use crate::host::folders::{link_target, remove_tree};

/// Where an absolute path of the engine's machine lies on a host that mirrors it under `prefix`.
pub fn mirrored(prefix: &Path, path: &Path) -> PathBuf {
    prefix.join(tidy(path).strip_prefix("/").unwrap_or(path))
}

/// The reverse of [`mirrored`].
pub fn original(prefix: &Path, path: &Path) -> Option<PathBuf> {
    Some(Path::new("/").join(path.strip_prefix(prefix).ok()?))
}

/// An absolute path with no `.` or `..`.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::from("/");
    for part in path.components() {
        match part {
            Component::Normal(name) => tidied.push(name),
            Component::ParentDir => _ = tidied.pop(),
            _ => {}
        }
    }
    tidied
}

pub fn workshop(sweep_folder: &Path) -> PathBuf {
    sweep_folder.join("work")
}

pub fn out_of(sweep_folder: &Path, attempt: AttemptId) -> PathBuf {
    workshop(sweep_folder).join(attempt.to_string())
}

/// Where an attempt in a mirror saves. The mirror's `checkpoints/` holds only what the engine has sent.
pub fn checkpoint_at_work(sweep_folder: &Path, attempt: AttemptId) -> PathBuf {
    out_of(sweep_folder, attempt).with_extension("checkpoint")
}

/// The folder on the engine's machine that a lane fills, if it is an attempt's.
pub fn destination(sweep_folder: &Path, lane: Lane) -> Option<PathBuf> {
    match lane {
        Lane::Out(attempt) => Some(out_of(sweep_folder, attempt)),
        Lane::Checkpoint(attempt) => Some(sweep_folder.join(format!("checkpoints/{attempt}"))),
        Lane::Written => None,
    }
}

/// Whether a path is made of names alone, and so cannot lead upwards.
pub fn is_plain(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
}

/// Makes the folders that lead from `root` to `path`, following no link, and gives the whole path.
pub fn make_way(root: &Path, path: &Path) -> io::Result<PathBuf> {
    let Some(parent) = path.parent().filter(|_| is_plain(path)) else {
        return Err(io::Error::other("the path leaves its folder"));
    };
    let mut folder = root.to_owned();
    for name in parent {
        folder.push(name);
        let is_folder = |folder: &Path| fs::symlink_metadata(folder).is_ok_and(|found| found.is_dir());
        if !is_folder(&folder)
            && let Err(error) = fs::create_dir(&folder)
            && !is_folder(&folder)
        {
            return Err(error);
        }
    }
    Ok(root.join(path))
}

/// Whether a link at `path`, within some folder, points into that folder. A `..` after a name is refused, since the
/// name may be another link.
pub fn link_stays_inside(path: &Path, target: &Path) -> bool {
    let mut parts = target.components().filter(|part| *part != Component::CurDir).peekable();
    let ups = std::iter::from_fn(|| parts.next_if_eq(&Component::ParentDir)).count();
    ups < path.components().count() && parts.all(|part| matches!(part, Component::Normal(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_climbs_out_of_a_mirror() {
        assert_eq!(mirrored(Path::new("/m"), Path::new("/a/b/../../../c")), Path::new("/m/c"));
    }

    #[test]
    fn only_links_that_surely_stay_inside_pass() {
        let passes = |path: &str, target: &str| link_stays_inside(Path::new(path), Path::new(target));
        assert!(passes("last", "./epoch/3") && passes("a/b/last", "../../x") && passes("here", "."));
        assert!(!passes("up", "..") && !passes("a/up", "../../x") && !passes("root", "/etc"));
        assert!(!passes("a/sly", "here/../.."));
    }

    #[test]
    fn no_way_is_made_through_a_link_or_upwards() {
        let place = tempfile::tempdir().unwrap();
        let root = place.path().join("root");
        fs::create_dir(&root).unwrap();
        std::os::unix::fs::symlink(place.path(), root.join("door")).unwrap();
        for path in ["door/x", "door/a/x", "../x", "a/../../x", "/x", ""] {
            assert!(make_way(&root, Path::new(path)).is_err(), "{path}");
        }
        assert_eq!(fs::read_dir(place.path()).unwrap().count(), 1);
        assert!(make_way(&root, Path::new("a/b/x")).unwrap().parent().unwrap().is_dir());
    }
}
