//! The folder of the knowledge base: reading it, adding to it, and keeping it small.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use super::file::Stored;
use super::session::MOST_RECORDS;
use super::shelf::{self, Shelf};
use super::{Error, Program, Record, Session};

/// Another version of the format would live beside this one.
pub(super) const VERSION_FOLDER: &str = "v1";
const MOST_PROGRAMS: usize = 1000;
const MOST_BYTES: u64 = 256 << 20;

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

impl Knowledge {
    /// `$SWEEPSTAKE_KNOWLEDGE`, or else a folder in the user's data folder. Nothing is created yet.
    pub fn locate() -> Result<Knowledge, Error> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let data = variable("XDG_DATA_HOME").filter(|path| path.is_absolute());
        let data = data.or_else(|| Some(env::home_dir()?.join(".local/share")));
        let root = variable("SWEEPSTAKE_KNOWLEDGE").or_else(|| Some(data?.join("sweepstake/knowledge")));
        root.map(Knowledge::at).ok_or(Error::Homeless)?.unless_newer()
    }

    /// A base that has only another version's folder would look empty.
    fn unless_newer(self) -> Result<Knowledge, Error> {
        let is_version = |name: &str| name.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok());
        let mut entries = self.root.read_dir().into_iter().flatten().flatten();
        let version = entries.find(|entry| entry.file_name().to_str().is_some_and(is_version));
        match version.filter(|_| !self.root.join(VERSION_FOLDER).exists()) {
            Some(newer) => Err(Error::Newer(newer.path())),
            None => Ok(self),
        }
    }

    pub fn at(root: PathBuf) -> Knowledge {
        Knowledge { root }
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    /// The latest attempts of this program in sweeps other than `sweep`, oldest first.
    pub fn recall(&self, program: &Program, sweep: &str) -> Found<Record> {
        let Shelf { items: sessions, troubles, .. } = Shelf::<Session>::read(&self.folder(program));
        let relevant =
            sessions.into_iter().filter(|session| session.sweep != sweep && session.program.resembles(program));
        let mut items: Vec<Record> = relevant.flat_map(|session| session.records).collect();
        items.drain(..items.len().saturating_sub(MOST_RECORDS));
        Found { items, troubles }
    }

    /// Everything, program by program.
    pub fn sessions(&self) -> Result<Found<Session>, Error> {
        Ok(shelf::read_all(&self.folders()?))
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
            let before = shelf.items.len();
            shelf.items.extend(sessions);
            Session::merge(&mut shelf.items);
            added += shelf.items.len() - before;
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
            let mut shelf = Shelf::<Session>::read_whole(&folder)?;
            let mut changed = !shelf.troubles.is_empty();
            for session in shelf.items.iter_mut().filter(|session| chosen(session)) {
                session.records.retain(|record| !concerns(&record.resource));
                for tally in session.tallies.extract_if(.., |tally| concerns(&tally.resource)) {
                    forgotten.absorb(&tally);
                    changed = true;
                }
            }
            if changed {
                shelf.items.retain(|session| !session.tallies.is_empty());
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
        if Shelf::<Session>::tidy(&self.folder(program))? { self.evict() } else { Ok(()) }
    }

    fn evict(&self) -> Result<(), Error> {
        Shelf::<Session>::evict(self.folders()?, MOST_PROGRAMS, MOST_BYTES)
    }

    fn folders(&self) -> Result<Vec<PathBuf>, Error> {
        shelf::folders(&self.root.join(VERSION_FOLDER))
    }
}
