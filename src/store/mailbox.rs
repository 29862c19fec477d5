//! How a user speaks to a running sweep: by files in a folder that only the run's owner can enter.
//!
//! Files reach every host that sees the sweep, which signals and sockets do not. Whoever removes a letter decides its
//! fate: the run by acting on it, the sender by taking it back. So a sender that gives up knows that nothing was done.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;

use rustix::fs::{AtFlags, Dir, Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::error::{At, Result, if_present};
use super::folder::{Durability, Folder, RunId, replace};
use crate::host::folders::look_afresh;

const LETTER: &str = ".letter";
const ANSWER: &str = ".answer";
/// More than a command line can hold.
const LONGEST_LETTER: u64 = 16 << 20;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Letter {
    /// The arguments of `set`.
    Set(Vec<String>),
    Stop,
}

/// What to print, or why nothing was done.
pub type Answer = std::result::Result<String, String>;

fn place(folder: &Folder, run: RunId) -> PathBuf {
    folder.segment(run).with_extension("mail")
}

/// The run's end.
pub struct Mailbox {
    path: PathBuf,
    /// All goes through this, so that a folder put in its place is never read.
    folder: File,
}

impl Mailbox {
    pub fn open(folder: &Folder, run: RunId) -> Result<Mailbox> {
        let _ = fs::remove_dir_all(place(folder, RunId(run.0.saturating_sub(1))));
        let path = place(folder, run);
        let open = || {
            DirBuilder::new().mode(0o700).create(&path)?;
            let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            let opened = File::from(rustix::fs::open(&path, flags, Mode::empty())?);
            // A file server may know us by another id, so ours is read from a file that this run made.
            let (found, ours) = (opened.metadata()?, folder.owner(run).metadata()?.uid());
            if found.uid() != ours || found.mode() & 0o077 != 0 {
                return Err(io::Error::other("its file system cannot keep other users out of it"));
            }
            Ok(opened)
        };
        Ok(Mailbox { folder: open().at("create", &path)?, path })
    }

    /// Takes each letter that has come, and leaves its answer.
    pub fn serve(&self, mut answer: impl FnMut(Letter) -> Answer) {
        look_afresh(&self.path);
        let entries = Dir::read_from(&self.folder).into_iter().flatten().map_while(|entry| entry.ok());
        let ids = entries.filter_map(|entry| Some(entry.file_name().to_str().ok()?.strip_suffix(LETTER)?.to_owned()));
        for id in ids.collect::<Vec<_>>() {
            let Ok(bytes) = self.take(&id) else { continue };
            let letter = serde_json::from_slice(&bytes).map_err(|_| "the run is of another release".to_owned());
            // The sender tells of an answer that never comes.
            let _ = self.leave(&id, &letter.and_then(&mut answer));
        }
    }

    fn file(&self, name: &str, flags: OFlags) -> io::Result<File> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(&self.folder, name, flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    fn take(&self, id: &str) -> io::Result<Vec<u8>> {
        let (name, mut bytes) = (format!("{id}{LETTER}"), Vec::new());
        self.file(&name, OFlags::RDONLY)?.take(LONGEST_LETTER).read_to_end(&mut bytes)?;
        rustix::fs::unlinkat(&self.folder, &name, AtFlags::empty())?;
        Ok(bytes)
    }

    fn leave(&self, id: &str, answer: &Answer) -> io::Result<()> {
        self.file(id, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?.write_all(&serde_json::to_vec(answer)?)?;
        Ok(rustix::fs::renameat(&self.folder, id, &self.folder, format!("{id}{ANSWER}"))?)
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        // With an answer still to be fetched it stays, for the next run to remove.
        let _ = fs::remove_dir(&self.path);
    }
}

/// The sender's end: a letter that has been posted.
pub struct Posted {
    letter: PathBuf,
    answer: PathBuf,
}

impl Posted {
    /// `None` while the run has no mailbox.
    pub fn new(folder: &Folder, run: RunId, letter: &Letter) -> Result<Option<Posted>> {
        let (place, id) = (place(folder, run), format!("{:016x}", fastrand::u64(..)));
        if if_present(fs::read_dir(&place)).at("open", &place)?.is_none() {
            return Ok(None);
        }
        let [letter_path, answer] = [LETTER, ANSWER].map(|ending| place.join(format!("{id}{ending}")));
        match replace(&letter_path, serde_json::json!(letter).to_string().as_bytes(), Durability::Disposable) {
            Err(_) if !place.exists() => Ok(None),
            written => written.map(|()| Some(Posted { letter: letter_path, answer })),
        }
    }

    pub fn answer(&self) -> Option<Answer> {
        look_afresh(self.answer.parent()?);
        let answer = serde_json::from_slice(&fs::read(&self.answer).ok()?).ok()?;
        let _ = fs::remove_file(&self.answer);
        Some(answer)
    }

    /// False if the run has taken it already.
    pub fn take_back(&self) -> bool {
        fs::remove_file(&self.letter).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Claim;

    fn running() -> (tempfile::TempDir, Folder, Claim, Mailbox) {
        let root = tempfile::tempdir().unwrap();
        let folder = Folder::open(root.path()).unwrap();
        let (claim, _) = Claim::after(&folder, RunId(0)).unwrap();
        let mailbox = Mailbox::open(&folder, RunId(1)).unwrap();
        (root, folder, claim, mailbox)
    }

    #[test]
    fn a_letter_is_either_acted_on_once_or_taken_back() {
        let (_root, folder, _claim, mailbox) = running();
        let post = |letter| Posted::new(&folder, RunId(1), &letter).unwrap().unwrap();
        let (regretted, meant) = (post(Letter::Stop), post(Letter::Set(vec![])));
        assert!(regretted.take_back());
        let mut heard = Vec::new();
        for _ in 0..2 {
            mailbox.serve(|letter| {
                heard.push(letter);
                Ok("done".into())
            });
        }
        assert!(heard == [Letter::Set(vec![])] && !meant.take_back());
        drop(mailbox);
        assert_eq!((meant.answer(), regretted.answer()), (Some(Ok("done".into())), None));
    }

    #[test]
    fn only_the_private_folder_that_the_run_made_is_read() {
        let (root, folder, _claim, mailbox) = running();
        assert_eq!(mailbox.path.metadata().unwrap().mode() & 0o777, 0o700);
        fs::rename(&mailbox.path, root.path().join("aside")).unwrap();
        fs::create_dir(&mailbox.path).unwrap();
        let posted = Posted::new(&folder, RunId(1), &Letter::Stop).unwrap().unwrap();
        mailbox.serve(|letter| panic!("{letter:?} was read"));
        assert!(posted.take_back());
    }
}
