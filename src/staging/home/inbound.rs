//! Writes down what a host sends back. No name or link from the host is trusted, and every file is verified.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::Home;
use super::clerk::Post;
use super::landing::{Content, Landed, Landing, proper_place};
use crate::facts::AttemptId;
use crate::staging::digest::Hashing;
use crate::staging::message::{Lane, Piece, ToHost};
use crate::staging::paths::{is_plain, link_stays_inside, make_way, out_of, remove_tree};

const MOST_CLASHES_NAMED: usize = 10;
const MOST_DISPLACED_NAMED: usize = 3;
const DRAFT: &str = ".arriving-";

pub struct Inbound {
    /// The attempts whose files were asked for, each with the first thing that went wrong.
    claimed: FxHashMap<AttemptId, Result<(), String>>,
    arriving: FxHashMap<Lane, Arriving>,
    landing: Landing,
    /// The paths that the user has been told of.
    clashed: FxHashSet<PathBuf>,
    displaced: FxHashSet<PathBuf>,
}

struct Arriving {
    path: PathBuf,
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
        let (claimed, arriving, clashed, displaced) = Default::default();
        Inbound { claimed, arriving, landing: Landing::new(home), clashed, displaced }
    }

    pub fn restart(&mut self) {
        self.claimed.clear();
        self.arriving.clear();
    }

    pub fn claim(&mut self, attempt: AttemptId) {
        self.claimed.insert(attempt, Ok(()));
    }

    /// Nothing more is written for the attempt. Gives how it went, unless it was not claimed.
    pub fn close(&mut self, attempt: AttemptId) -> Option<Result<(), String>> {
        let cut = self.arriving.remove(&Lane::Out(attempt));
        let whole = cut.map_or(Ok(()), |cut| Err(format!("{}: it was cut short", cut.path.display())));
        Some(self.claimed.remove(&attempt)?.and(whole))
    }

    pub fn take(&mut self, lane: Lane, piece: Piece, home: &Home, post: &Post) {
        let is_expected = match lane {
            Lane::Out(attempt) => self.claimed.get(&attempt).is_some_and(Result::is_ok),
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
                let hit = self
                    .claimed
                    .iter_mut()
                    .filter(|(attempt, _)| [Lane::Written, Lane::Out(**attempt)].contains(&lane));
                hit.for_each(|(_, outcome)| *outcome = Err(format!("{}: {error}", path.display())));
            }
        }
    }

    fn write(&mut self, lane: Lane, path: &Path, piece: Piece, home: &Home, post: &Post) -> io::Result<()> {
        if !is_plain(path) {
            return Err(io::Error::other("the path leaves its folder"));
        }
        let (host, name) = (&home.resource, path.display());
        let in_out = |attempt| make_way(&out_of(&home.sweep_folder, attempt), path);
        match (piece, lane) {
            (Piece::Folder(_), Lane::Out(attempt)) if path.as_os_str().is_empty() => {
                let out = out_of(&home.sweep_folder, attempt);
                remove_tree(&out);
                fs::create_dir(out)?;
            }
            (Piece::Folder(_), Lane::Out(attempt)) => fs::create_dir(in_out(attempt)?)?,
            (Piece::Folder(_), Lane::Written) => {}
            (Piece::Link { target, .. }, _) if !link_stays_inside(path, Path::new(&target)) => {
                post.warn(format!(
                    "the link `{name}` made on {host} points out of its folder, and was not brought back"
                ));
            }
            (Piece::Link { target, .. }, Lane::Out(attempt)) => symlink(target, in_out(attempt)?)?,
            (Piece::Link { target, .. }, Lane::Written) => {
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
            (Piece::Begin { mode, is_whole, .. }, _) => {
                let place = match lane {
                    Lane::Out(attempt) => in_out(attempt)?,
                    Lane::Written => home.sweep_folder.join(format!("{}{:016x}", own_drafts(), fastrand::u64(..))),
                };
                let file = OpenOptions::new().write(true).create_new(true).mode(mode & 0o777 | 0o400).open(&place)?;
                let (path, file, draft) = (path.to_owned(), Hashing::new(file), Draft(Some(place)));
                self.arriving.insert(lane, Arriving { path, is_whole, file, draft });
            }
            (Piece::Data(bytes), _) => self.arriving.get_mut(&lane).map_or(Ok(()), |to| to.file.write_all(&bytes.0))?,
            (Piece::End(hash), _) => {
                let Some((mut arrived, hash)) = self.arriving.remove(&lane).zip(hash) else { return Ok(()) };
                if arrived.file.hash() != hash {
                    return Err(io::Error::other("it was damaged on the way"));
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
            format!("`{}`, written on {host}, {what}", path.display())
        } else {
            format!("more files from {host} {others} are kept in {}", clashes.display())
        });
    }
}
