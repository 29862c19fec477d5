//! The folder of the knowledge base: reading it, adding to it, and keeping it small.
//!
//! There are no locks. A file is removed only after another that holds all it held is in place, and copies of a
//! session merge into one, so processes that tidy at the same time can duplicate but never lose.

use std::collections::BTreeMap;
use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::session::{self, MOST_RECORDS};
use super::{Error, Program, Record, Session, file};

/// Another version of the format would live beside this one.
const VERSION_FOLDER: &str = "v1";
const FILES_BEFORE_MERGING: usize = 4;
const MOST_PROGRAMS: usize = 1000;
const MOST_BYTES: u64 = 256 << 20;
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug)]
pub struct Knowledge {
    root: PathBuf,
}

/// What could be read, and what went wrong with the rest.
#[derive(Debug)]
pub struct Found<T> {
    pub items: Vec<T>,
    pub troubles: Vec<Error>,
}

/// The contents of one program's folder.
#[derive(Default)]
struct Shelf {
    sessions: Vec<Session>,
    /// Those that a rewrite replaces: all that were read or are damaged.
    files: Vec<PathBuf>,
    troubles: Vec<Error>,
}

impl Knowledge {
    /// `$SWEEPSTAKE_KNOWLEDGE`, or else a folder in the user's data folder. Nothing is created yet.
    pub fn locate() -> Result<Knowledge, Error> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let data = variable("XDG_DATA_HOME").filter(|path| path.is_absolute());
        let data = data.or_else(|| Some(env::home_dir()?.join(".local/share")));
        let root = variable("SWEEPSTAKE_KNOWLEDGE").or_else(|| Some(data?.join("sweepstake/knowledge")));
        root.map(Knowledge::at).ok_or(Error::Homeless)
    }

    pub fn at(root: PathBuf) -> Knowledge {
        Knowledge { root }
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    /// The latest attempts of this program in sweeps other than `sweep`, oldest first.
    pub fn recall(&self, program: &Program, sweep: &str) -> Found<Record> {
        let Shelf { sessions, troubles, .. } = Shelf::read(&self.folder(program));
        let relevant =
            sessions.into_iter().filter(|session| session.sweep != sweep && session.program.resembles(program));
        let mut items: Vec<Record> = relevant.flat_map(|session| session.records).collect();
        items.drain(..items.len().saturating_sub(MOST_RECORDS));
        Found { items, troubles }
    }

    /// Everything, program by program.
    pub fn sessions(&self) -> Result<Found<Session>, Error> {
        let mut found = Found { items: Vec::new(), troubles: Vec::new() };
        for folder in self.folders()? {
            let shelf = Shelf::read(&folder);
            found.items.extend(shelf.sessions);
            found.troubles.extend(shelf.troubles);
        }
        Ok(found)
    }

    /// Adds sessions from elsewhere, and returns how many were new.
    pub fn absorb(&self, sessions: Vec<Session>) -> Result<usize, Error> {
        let mut by_folder: BTreeMap<PathBuf, Vec<Session>> = BTreeMap::new();
        for mut session in sessions {
            session.bound();
            by_folder.entry(self.folder(&session.program)).or_default().push(session);
        }
        let mut added = 0;
        for (folder, sessions) in by_folder {
            let mut shelf = Shelf::read(&folder);
            let before = shelf.sessions.len();
            shelf.sessions.extend(sessions);
            session::merge(&mut shelf.sessions);
            added += shelf.sessions.len() - before;
            shelf.rewrite(&folder)?;
        }
        self.evict()?;
        Ok(added)
    }

    /// Removes damaged files, and from the `chosen` sessions all they hold or what concerns one resource. Returns how
    /// many attempts are forgotten.
    pub fn forget(&self, chosen: impl Fn(&Session) -> bool, resource: Option<&str>) -> Result<u64, Error> {
        let concerns = |name: &str| resource.is_none_or(|resource| resource == name);
        let mut forgotten = super::Tally::default();
        for folder in self.folders()? {
            let mut shelf = Shelf::read(&folder);
            if let Some(unreadable) =
                shelf.troubles.extract_if(.., |trouble| !matches!(trouble, Error::Damaged(_))).next()
            {
                return Err(unreadable);
            }
            let mut changed = !shelf.troubles.is_empty();
            for session in shelf.sessions.iter_mut().filter(|session| chosen(session)) {
                session.records.retain(|record| !concerns(&record.resource));
                for tally in session.tallies.extract_if(.., |tally| concerns(&tally.resource)) {
                    forgotten.absorb(&tally);
                    changed = true;
                }
            }
            if changed {
                shelf.sessions.retain(|session| !session.tallies.is_empty());
                shelf.rewrite(&folder)?;
            }
        }
        Ok(forgotten.attempts())
    }

    pub(super) fn folder(&self, program: &Program) -> PathBuf {
        self.root.join(VERSION_FOLDER).join(program.id())
    }

    /// Merges a program's files once there are several, and makes room when the base may have grown.
    pub(super) fn tidy(&self, program: &Program) -> Result<(), Error> {
        let folder = self.folder(program);
        let files = list(&folder, file::EXTENSION)?.len();
        if files >= FILES_BEFORE_MERGING {
            Shelf::read(&folder).rewrite(&folder)?;
        }
        if files == 1 || files >= FILES_BEFORE_MERGING { self.evict() } else { Ok(()) }
    }

    /// Drops the programs that have gone unused for longest, until the base is within its bounds.
    fn evict(&self) -> Result<(), Error> {
        let mut programs = Vec::new();
        for folder in self.folders()? {
            let files = list(&folder, file::EXTENSION)?;
            let details: Vec<_> = files.iter().filter_map(|path| path.metadata().ok()).collect();
            let used = details.iter().filter_map(|file| file.modified().ok()).max().unwrap_or_else(SystemTime::now);
            programs.push((used, details.iter().map(fs::Metadata::len).sum::<u64>(), folder, files));
        }
        programs.sort();
        let mut total = 0;
        for (rank, (_, bytes, folder, files)) in programs.into_iter().rev().enumerate() {
            total += bytes;
            if rank >= MOST_PROGRAMS || total > MOST_BYTES {
                Shelf { files, ..Shelf::default() }.rewrite(&folder)?;
            }
        }
        Ok(())
    }

    fn folders(&self) -> Result<Vec<PathBuf>, Error> {
        let mut folders = list(&self.root.join(VERSION_FOLDER), "")?;
        folders.retain(|folder| folder.is_dir());
        Ok(folders)
    }
}

impl Shelf {
    fn read(folder: &Path) -> Shelf {
        let mut shelf = Shelf::default();
        // A file that vanishes has been merged into one that the listing may have missed.
        for _ in 0..8 {
            let mut vanished = false;
            shelf.troubles.retain(|trouble| matches!(trouble, Error::Damaged(_)));
            for path in list(folder, file::EXTENSION).map_err(|error| shelf.troubles.push(error)).unwrap_or_default() {
                if shelf.files.contains(&path) {
                    continue;
                }
                match file::read(&path) {
                    Ok(sessions) => {
                        shelf.sessions.extend(sessions);
                        shelf.files.push(path);
                    }
                    Err(error) if error.is_missing() => vanished = true,
                    Err(error) => {
                        shelf.files.extend(matches!(error, Error::Damaged(_)).then_some(path));
                        shelf.troubles.push(error);
                    }
                }
            }
            if !vanished {
                break;
            }
        }
        session::merge(&mut shelf.sessions);
        shelf
    }

    /// Replaces the files that were read with one.
    fn rewrite(mut self, folder: &Path) -> Result<(), Error> {
        session::trim(&mut self.sessions);
        if !self.sessions.is_empty() {
            file::add(folder, &self.sessions, true)?;
        }
        let age = |path: &Path| path.metadata().ok()?.modified().ok()?.elapsed().ok();
        let abandoned = list(folder, file::UNFINISHED)?.into_iter().filter(|path| age(path) > Some(ABANDONED_AFTER));
        for path in self.files.into_iter().chain(abandoned) {
            match fs::remove_file(&path).map_err(Error::io("remove", &path)) {
                Err(error) if !error.is_missing() => return Err(error),
                _ => {}
            }
        }
        if self.sessions.is_empty() {
            // Fails, rightly, if another process has just added a file.
            let _ = fs::remove_dir(folder);
        }
        Ok(())
    }
}

/// The entries that are named by 16 hexadecimal digits and this extension, sorted. Nothing else is ever touched.
fn list(folder: &Path, extension: &str) -> Result<Vec<PathBuf>, Error> {
    let entries = match fs::read_dir(folder).map_err(Error::io("read", folder)) {
        Err(error) if error.is_missing() => return Ok(Vec::new()),
        entries => entries?,
    };
    let is_ours = |path: &PathBuf| {
        let stem = path.file_stem().unwrap_or_default().as_encoded_bytes();
        stem.len() == 16 && stem.iter().all(u8::is_ascii_hexdigit) && path.extension().unwrap_or_default() == extension
    };
    let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).filter(is_ours).collect();
    paths.sort();
    Ok(paths)
}
