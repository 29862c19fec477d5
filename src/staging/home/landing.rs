//! Puts what tasks wrote outside their `out` in its place in the spec's folder, or aside if that place is taken.

use std::fs;
use std::io::{self, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::Home;
use super::ledger::{Entry, Ledger};
use crate::host::files;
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
    /// False if an attempt that has not succeeded may have written it last.
    pub is_whole: bool,
}

pub enum Landed {
    /// There is nothing to tell.
    Quietly,
    /// The new file is here, since its place is taken or barred.
    Aside(PathBuf),
    /// The new file is in its place, and the sweep's earlier one is here.
    Displacing(PathBuf),
}

pub struct Landing {
    ledger: Ledger,
    /// How many folders of `clashes/` are no longer tried.
    passed: u64,
}

impl Landing {
    pub fn new(home: &Home) -> Landing {
        Landing { ledger: Ledger::of(&home.sweep_folder), passed: 0 }
    }

    /// Moves `draft` to where `path` belongs. Nothing is overwritten unless the new file begins with all of it.
    pub fn land(&mut self, home: &Home, draft: &Path, path: &Path, content: Content) -> io::Result<Landed> {
        let _turn = TURN.lock();
        self.ledger.catch_up()?;
        let Content { hash, size, is_whole: whole } = content;
        let (name, host) = (path.to_string_lossy().into_owned(), home.resource.clone());
        let new = Entry { path: name, host, hash: digest::to_name(hash), size, aside: None, whole };
        if let Some(place) = proper_place(home, path) {
            let own = self.ledger.in_place(&new.path).filter(|old| holds(&place, old)).cloned();
            let is_free = fs::symlink_metadata(&place).is_err();
            match own {
                Some(old) if old.whole && !new.whole && begins_with(&place, &new) => return Ok(Landed::Quietly),
                None if holds(&place, &new) => return Ok(Landed::Quietly),
                // What may be a loser's or a failure's work does not push out a winner's.
                Some(old) if !begins_with(draft, &old) => {
                    if new.whole || !old.whole {
                        let (number, aside) = self.room_aside(home, draft, path, &new)?;
                        shift(&place, &aside)?;
                        shift(draft, &place)?;
                        self.ledger.add(&new)?;
                        return self
                            .ledger
                            .add(&Entry { aside: Some(number), ..old })
                            .map(|()| Landed::Displacing(aside));
                    }
                }
                own => {
                    let has_grown = own.as_ref().is_some_and(|old| grow(&place, draft, old.size).is_ok());
                    if has_grown || ((is_free || own.is_some()) && shift(draft, &place).is_ok()) {
                        return self.ledger.add(&new).map(|()| Landed::Quietly);
                    }
                }
            }
        }
        let (number, aside) = self.room_aside(home, draft, path, &new)?;
        shift(draft, &aside)?;
        self.ledger.add(&Entry { aside: Some(number), ..new }).map(|()| Landed::Aside(aside))
    }

    /// The place of an earlier form of `draft`, so that a growing file is not kept many times. Failing that, one in the
    /// next of `clashes/1/`, `clashes/2/`, ... that has no file of that name.
    fn room_aside(&mut self, home: &Home, draft: &Path, path: &Path, new: &Entry) -> io::Result<(u64, PathBuf)> {
        let root = |number: u64| home.sweep_folder.join(format!("clashes/{number}"));
        if let Some(old @ &Entry { aside: Some(number), .. }) = self.ledger.aside(&new.path, &new.host)
            && begins_with(draft, old)
            && let Ok(place) = make_way(&root(number), path)
            && holds(&place, old)
        {
            return Ok((number, place));
        }
        loop {
            let root = root(self.passed + 1);
            let is_fresh = !root.exists();
            fs::create_dir_all(&root)?;
            match make_way(&root, path) {
                Ok(place) if fs::symlink_metadata(&place).is_err() => return Ok((self.passed + 1, place)),
                Err(error) if is_fresh => return Err(error),
                _ => self.passed += 1,
            }
        }
    }
}

fn holds(place: &Path, entry: &Entry) -> bool {
    fs::symlink_metadata(place).is_ok_and(|found| found.is_file() && found.len() == entry.size)
        && begins_with(place, entry)
}

fn begins_with(file: &Path, entry: &Entry) -> bool {
    digest::of_start(file, entry.size).is_ok_and(|hash| digest::to_name(hash) == entry.hash)
}

/// `None` where a host may not write, or the way is barred by a file or a link.
pub fn proper_place(home: &Home, path: &Path) -> Option<PathBuf> {
    let is_guarded = path.iter().any(|name| GUARDED.iter().any(|guarded| name == *guarded));
    let is_allowed = !is_guarded && !home.folder.join(path).starts_with(&home.sweep_folder);
    is_allowed.then(|| make_way(&home.folder, path).ok())?
}

/// Appends what `draft` has beyond `size`. A rename would lose the lines of a local task that has the file open.
fn grow(place: &Path, draft: &Path, size: u64) -> io::Result<()> {
    let (mut longer, mut file) = (fs::File::open(draft)?, fs::File::options().append(true).open(place)?);
    longer.seek(SeekFrom::Start(size))?;
    // In large writes, so that no other writer's line comes in the middle of one.
    io::copy(&mut BufReader::with_capacity(1 << 20, &longer), &mut file)?;
    let _ = file.set_permissions(longer.metadata()?.permissions());
    file.sync_data()
}

/// A rename, even from one file system to another.
fn shift(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            let near = to.with_file_name(format!(".sweepstake-{:016x}", fastrand::u64(..)));
            files::put(to, (&near, files::USUAL_MODE), true, |_| fs::copy(from, &near).map(drop))
        }
        renamed => renamed,
    }
}
