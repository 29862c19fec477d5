//! Puts what tasks wrote outside their `out` in its place in the spec's folder, or aside if that place is taken.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::Home;
use crate::staging::digest::{self, Hash};
use crate::staging::paths::make_way;

/// A new file in these would be obeyed by other programs.
const GUARDED: [&str; 2] = [".git", ".ssh"];

/// Several hosts may bring a file of one name at once.
static TURN: Mutex<()> = Mutex::new(());

#[derive(Clone, Copy)]
pub struct Content {
    pub hash: Hash,
    pub size: u64,
    /// In Unix seconds, by the host's clock.
    pub changed: f64,
}

#[derive(Default)]
pub struct Landing {
    /// Where the last version of each file from this host was put.
    brought: FxHashMap<PathBuf, (PathBuf, Content)>,
    /// How many folders of `clashes/` are no longer tried.
    passed: u64,
}

impl Landing {
    /// Moves `draft` to where `path` belongs, and gives the place if that is aside. `busy_since` is the start of the
    /// oldest attempt whose files are not all back.
    pub fn land(
        &mut self,
        home: &Home,
        draft: &Path,
        path: &Path,
        new: Content,
        busy_since: f64,
    ) -> io::Result<Option<PathBuf>> {
        let holds = |place: &Path, content: Content| {
            fs::symlink_metadata(place).is_ok_and(|found| found.is_file() && found.len() == content.size)
                && digest::of_start(place, content.size).is_ok_and(|hash| hash == content.hash)
        };
        // A file that we brought may be replaced by a longer form of itself, or by its writer's later version.
        if let Some((place, old)) = self.brought.get_mut(path)
            && holds(place, *old)
            && (busy_since <= old.changed || digest::of_start(draft, old.size)? == old.hash)
        {
            shift(draft, place)?;
            *old = new;
            return Ok(None);
        }
        let place = proper_place(home, path);
        if place.as_ref().is_some_and(|place| holds(place, new)) {
            return Ok(None);
        }
        let _turn = TURN.lock();
        let free = place.filter(|place| fs::symlink_metadata(place).is_err());
        let landed = free.filter(|place| shift(draft, place).is_ok());
        let aside = landed.is_none().then(|| put_aside(home, draft, path, &mut self.passed)).transpose()?;
        self.brought.extend(landed.or(aside.clone()).map(|place| (path.to_owned(), (place, new))));
        Ok(aside)
    }
}

/// `None` where a host may not write, or the way is barred by a file or a link.
pub fn proper_place(home: &Home, path: &Path) -> Option<PathBuf> {
    let is_guarded = path.iter().any(|name| GUARDED.iter().any(|guarded| name == *guarded));
    let is_allowed = !is_guarded && !home.folder.join(path).starts_with(&home.sweep_folder);
    is_allowed.then(|| make_way(&home.folder, path).ok())?
}

/// Takes the next of `clashes/1/`, `clashes/2/`, ... that has no file of that name.
fn put_aside(home: &Home, draft: &Path, path: &Path, passed: &mut u64) -> io::Result<PathBuf> {
    loop {
        let root = home.sweep_folder.join(format!("clashes/{}", *passed + 1));
        let is_fresh = !root.exists();
        fs::create_dir_all(&root)?;
        match make_way(&root, path) {
            Ok(place) if fs::symlink_metadata(&place).is_err() => return shift(draft, &place).map(|()| place),
            Err(error) if is_fresh => return Err(error),
            _ => *passed += 1,
        }
    }
}

/// A rename, even from one file system to another.
fn shift(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            let near = to.with_file_name(format!(".sweepstake-{:016x}", fastrand::u64(..)));
            let moved = fs::copy(from, &near).and_then(|_| fs::File::open(&near)?.sync_data());
            moved.and_then(|()| fs::rename(&near, to)).inspect_err(|_| drop(fs::remove_file(&near)))
        }
        renamed => renamed,
    }
}
