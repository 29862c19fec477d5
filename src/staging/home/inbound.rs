//! Writes down what a host sends back. No name or link from the host is trusted, and every file is verified.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Home;
use super::clerk::Post;
use super::landing::{Content, Landed, Landing, proper_place};
use crate::facts::AttemptId;
use crate::host::folders::sync_in_place;
use crate::staging::digest::Hashing;
use crate::staging::message::{Claim, Lane, Piece, ToHost};
use crate::staging::paths::{destination, is_plain, link_stays_inside, make_way, remove_tree};

const MOST_CLASHES_NAMED: usize = 10;
const MOST_DISPLACED_NAMED: usize = 3;
const APPENDS: &str = ". What several hosts or runs append to one file is not joined, so the file in place may lack \
                       lines that are under clashes/; write to {{out}} or print metrics instead";
const DRAFT: &str = ".arriving-";

pub struct Inbound {
    /// The attempts whose files were asked for, each with the first thing that went wrong.
    claimed: FxHashMap<AttemptId, Result<(), String>>,
    /// Those of them whose checkpoints were asked for too.
    saved: FxHashSet<AttemptId>,
    arriving: FxHashMap<Lane, Arriving>,
    landing: Landing,
    /// The paths that the user has been told of.
    clashed: FxHashSet<PathBuf>,
    displaced: FxHashSet<PathBuf>,
}

struct Arriving {
    path: PathBuf,
    modified: SystemTime,
    is_whole: bool,
    file: Hashing<File>,
    draft: Draft,
}

/// A file that is removed unless it has been moved or kept.
struct Draft(Option<PathBuf>);

impl Drop for Draft {
    fn drop(&mut self) {
        self.0.iter().for_each(|path| drop(fs::remove_file(path)));
    }
}

/// How the names of this process's drafts begin.
fn own_drafts() -> String {
    format!("{DRAFT}{}-", std::process::id())
}

impl Inbound {
    /// Removes the drafts that a killed run left.
    pub fn new(home: &Home) -> Inbound {
        let is_left = |name: &str| name.starts_with(DRAFT) && !name.starts_with(&own_drafts());
        let entries = fs::read_dir(&home.sweep_folder).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_name().to_str().is_some_and(is_left)) {
            let _ = fs::remove_file(entry.path());
        }
        let (claimed, saved, arriving, clashed, displaced) = Default::default();
        Inbound { claimed, saved, arriving, landing: Landing::new(home), clashed, displaced }
    }

    pub fn restart(&mut self) {
        self.claimed.clear();
        self.saved.clear();
        self.arriving.clear();
    }

    pub fn claim(&mut self, claim: Claim) {
        self.claimed.insert(claim.attempt, Ok(()));
        self.saved.extend(claim.wants_checkpoint.then_some(claim.attempt));
    }

    /// Nothing more is written for the attempt. Gives how it went, unless it was not claimed.
    pub fn close(&mut self, attempt: AttemptId, home: &Home) -> Option<Result<(), String>> {
        let cut = self.arriving.remove(&Lane::Out(attempt)).or(self.arriving.remove(&Lane::Checkpoint(attempt)));
        let whole = cut.map_or(Ok(()), |cut| Err(format!("{}: it was cut short", cut.path.display())));
        let saved = destination(&home.sweep_folder, Lane::Checkpoint(attempt)).filter(|_| self.saved.remove(&attempt));
        let sync = |()| saved.map_or(Ok(()), |folder| sync_in_place(&folder)).map_err(|error| error.to_string());
        Some(self.claimed.remove(&attempt)?.and(whole).and_then(sync))
    }

    pub fn take(&mut self, lane: Lane, piece: Piece, home: &Home, post: &Post) {
        let is_expected = match lane {
            Lane::Checkpoint(attempt) if !self.saved.contains(&attempt) => false,
            Lane::Out(attempt) | Lane::Checkpoint(attempt) => self.claimed.get(&attempt).is_some_and(Result::is_ok),
            Lane::Written => true,
        };
        let path = match &piece {
            Piece::Folder(path) | Piece::Link { path, .. } | Piece::Begin { path, .. } => Some(PathBuf::from(path)),
            Piece::Data(_) | Piece::End(_) => self.arriving.get(&lane).map(|arriving| arriving.path.clone()),
        };
        let Some(path) = path.filter(|_| is_expected) else { return };
        let is_last = matches!(piece, Piece::Link { .. } | Piece::End(_));
        match self.write(lane, &path, piece, home, post) {
            Ok(()) if is_last && lane == Lane::Written => post.send(ToHost::Kept(path.into())),
            Ok(()) => {}
            Err(error) => {
                self.arriving.remove(&lane);
                // A written file may be the work of any attempt that waits.
                let hit =
                    self.claimed.iter_mut().filter(|(attempt, _)| lane.attempt().is_none_or(|own| own == **attempt));
                hit.for_each(|(_, outcome)| *outcome = Err(format!("{}: {error}", path.display())));
            }
        }
    }

    fn write(&mut self, lane: Lane, path: &Path, piece: Piece, home: &Home, post: &Post) -> io::Result<()> {
        if !is_plain(path) {
            return Err(io::Error::other("the path leaves its folder"));
        }
        let (host, name) = (&home.resource, path.display());
        match (piece, destination(&home.sweep_folder, lane)) {
            (Piece::Folder(_), Some(root)) if path.as_os_str().is_empty() => {
                remove_tree(&root);
                fs::create_dir_all(root)?;
            }
            (Piece::Folder(_), Some(root)) => fs::create_dir(make_way(&root, path)?)?,
            (Piece::Folder(_), None) => {}
            (Piece::Link { target, .. }, _) if !link_stays_inside(path, Path::new(&target)) => {
                post.warn(format!(
                    "the link `{name}` made on {host} points out of its folder, and was not brought back"
                ));
            }
            (Piece::Link { target, .. }, Some(root)) => symlink(target, make_way(&root, path)?)?,
            (Piece::Link { target, .. }, None) => {
                let is_made = |place: PathBuf| {
                    symlink(&target, &place).is_ok() || place.read_link().is_ok_and(|old| old == target)
                };
                if !proper_place(home, path).is_some_and(is_made) {
                    post.warn(format!(
                        "the link `{name}` to `{}`, made on {host}, clashes with what is here",
                        target.display()
                    ));
                }
            }
            (Piece::Begin { mode, modified, is_whole, .. }, root) => {
                let place = match root {
                    Some(root) => make_way(&root, path)?,
                    None => home.sweep_folder.join(format!("{}{:016x}", own_drafts(), fastrand::u64(..))),
                };
                let file = OpenOptions::new().write(true).create_new(true).mode(mode & 0o777 | 0o400).open(&place)?;
                let (path, file, draft) = (path.to_owned(), Hashing::new(file), Draft(Some(place)));
                self.arriving.insert(lane, Arriving { path, modified, is_whole, file, draft });
            }
            (Piece::Data(bytes), _) => self.arriving.get_mut(&lane).map_or(Ok(()), |to| to.file.write_all(&bytes.0))?,
            (Piece::End(hash), _) => {
                let Some((mut arrived, hash)) = self.arriving.remove(&lane).zip(hash) else { return Ok(()) };
                if arrived.file.hash() != hash {
                    return Err(io::Error::other("it was damaged on the way"));
                }
                // A program may tell its latest state by the times of its files.
                if let Lane::Checkpoint(_) = lane {
                    arrived.file.inner.set_modified(arrived.modified)?;
                }
                if let (Lane::Written, Some(draft)) = (lane, &arrived.draft.0) {
                    arrived.file.inner.sync_data()?;
                    let content = Content { hash, size: arrived.file.count(), is_whole: arrived.is_whole };
                    drop(arrived.file);
                    let landed = self.landing.land(home, draft, path, content)?;
                    self.tell(path, landed, home, post);
                } else {
                    arrived.draft.0 = None;
                }
            }
        }
        Ok(())
    }

    /// Names each path once, and only the first few.
    fn tell(&mut self, path: &Path, landed: Landed, home: &Home, post: &Post) {
        let is_link = |way: &&Path| !way.as_os_str().is_empty() && home.folder.join(way).is_symlink();
        let (told, most, what, others) = match landed {
            Landed::Quietly => return,
            Landed::Aside(aside) => {
                let why = path.ancestors().skip(1).find(is_link).map_or_else(
                    || "clashes with what is here".to_owned(),
                    |link| format!("lies behind the link `{}`, which a host's files do not follow", link.display()),
                );
                let what = format!("{why}; it is kept as {}", aside.display());
                (&mut self.clashed, MOST_CLASHES_NAMED, what, "cannot go to their places; all")
            }
            Landed::Displacing(aside) => {
                let what = format!("replaces a version that this sweep wrote, which is kept as {}", aside.display());
                (
                    &mut self.displaced,
                    MOST_DISPLACED_NAMED,
                    what,
                    "replace versions that this sweep wrote; all of those",
                )
            }
        };
        if told.len() > most || !told.insert(path.to_owned()) {
            return;
        }
        let (host, clashes) = (&home.resource, home.sweep_folder.join("clashes"));
        post.warn(if told.len() <= most {
            let advice = if told.len() == 1 { APPENDS } else { "" };
            format!("`{}`, written on {host}, {what}{advice}", path.display())
        } else {
            format!("more files from {host} {others} are kept in {}", clashes.display())
        });
    }
}
