//! Sends back what attempts have made. The lanes take turns, so that a large result holds up no small one.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::mem;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use rustc_hash::FxHashMap;
use walkdir::WalkDir;

use super::Post;
use super::cache::Cache;
use super::changes::{Stamp, time_of_change};
use super::mirror::Mirror;
use crate::facts::AttemptId;
use crate::staging::digest::Hashing;
use crate::staging::message::{Bytes, Claim, Lane, Piece, ToEngine};
use crate::staging::paths::{link_target, original};
use crate::staging::window::Window;

const MOST_LANES: usize = 32;
/// A smaller result is sent again sooner than it is found in the cache.
const WORTH_CACHING: u64 = 4096;
/// A larger file is not sent until its writers have ended.
const LARGEST_SNAPSHOT: u64 = 1 << 20;

#[derive(Default)]
pub struct Returns {
    window: Window,
    claims: Vec<Claim>,
    outs: VecDeque<Out>,
    /// Each with whether it is whole.
    written: VecDeque<(PathBuf, bool)>,
    writing: Option<Reading>,
    /// How many written files have been dealt with.
    written_count: usize,
    /// Written files that the engine has not said it has, with how many times each was sent, and whether whole.
    unconfirmed: FxHashMap<PathBuf, (u32, bool)>,
    /// Claims that wait until `written_count` reaches some value.
    closing: Vec<(AttemptId, usize, Result<(), String>)>,
}

struct Out {
    attempt: AttemptId,
    after_written: usize,
    /// The folders that are left to send, the last first.
    folders: Vec<(Lane, PathBuf, walkdir::IntoIter)>,
    reading: Option<Reading>,
}

struct Reading {
    path: PathBuf,
    file: File,
    found: fs::Metadata,
    is_whole: bool,
    hashing: Hashing<io::Sink>,
}

impl Returns {
    /// What was on its way may be lost, so it is pending again.
    pub fn restart(&mut self, mirror: &mut Mirror) {
        let Returns { written, unconfirmed, .. } = mem::take(self);
        for (path, is_whole) in unconfirmed.into_iter().map(|(path, (_, is_whole))| (path, is_whole)).chain(written) {
            let change = mirror.changes.pending.entry(mirror.folder.join(path)).or_default();
            (change.is_owed, change.is_suspect, change.snapshot) = (true, !is_whole, None);
        }
    }

    pub fn claim(&mut self, claim: Claim) {
        self.outs.retain(|out| out.attempt != claim.attempt);
        self.claims.push(claim);
    }

    pub fn confirm(&mut self, weight: u64) {
        self.window.confirm(weight, Instant::now());
    }

    pub fn kept(&mut self, path: &Path) {
        if let Some((count, is_whole)) = self.unconfirmed.remove(path).filter(|&(count, _)| count > 1) {
            self.unconfirmed.insert(path.to_owned(), (count - 1, is_whole));
        }
    }

    pub fn pump(&mut self, mirror: &mut Mirror, cache: &mut Cache, send: Post) {
        if !self.claims.is_empty() {
            self.take_claims(mirror, send);
        }
        while let Some(room) = self.window.room().filter(|_| self.is_sending()) {
            let written = self.advance_written(room, mirror).map(|piece| (Lane::Written, piece));
            for (lane, piece) in [self.advance_out(room, cache), written].into_iter().flatten() {
                self.window.send(piece.weight(), Instant::now());
                send(ToEngine::Piece(lane, piece));
            }
        }
        let spoiled = mirror.changes.spoiled.drain(..).filter_map(|path| original(&mirror.prefix, &path));
        let spoiled: Vec<_> = spoiled.map(PathBuf::into_os_string).collect();
        if !spoiled.is_empty() {
            send(ToEngine::Spoiled(spoiled));
        }
        for (attempt, _, outcome) in self.closing.extract_if(.., |(_, after, _)| *after <= self.written_count) {
            send(ToEngine::Collected { attempt, outcome });
        }
    }

    fn is_sending(&self) -> bool {
        !self.outs.is_empty() || !self.written.is_empty() || self.writing.is_some()
    }

    /// Decides, for each file written outside `out`, whether it goes back now, waits, or is dropped.
    fn choose_written(&mut self, mirror: &mut Mirror, send: Post) {
        let Mirror { changes, known, folder, prefix, .. } = mirror;
        changes.look(known);
        let has_success = self.claims.iter().any(|claim| claim.void_before.is_none());
        let mut settled = Vec::new();
        for (path, change) in &mut changes.pending {
            let found = fs::symlink_metadata(path).ok();
            change.is_owed |= has_success;
            // A file that one attempt was seen writing waits for that attempt's end.
            let ends = self.claims.iter().filter(|claim| change.writer.is_none_or(|writer| writer == claim.attempt));
            let void_before = ends.clone().filter_map(|claim| claim.void_before).reduce(f64::max);
            if change.is_open || ends.count() == 0 {
                let small = found.filter(|found| has_success && (1..=LARGEST_SNAPSHOT).contains(&found.len()));
                if let (Some(stamp), Ok(relative)) = (small.as_ref().map(Stamp::of), path.strip_prefix(&folder))
                    && change.snapshot.replace(stamp) != Some(stamp)
                {
                    self.written.push_back((relative.to_owned(), false));
                }
                continue;
            }
            change.is_suspect |= void_before.is_some();
            let is_failures_alone = found.zip(void_before).is_some_and(|(found, time)| time_of_change(&found) < time);
            // What has gone back once is kept up to date.
            let has_gone_back = known.get(path).is_some_and(|record| !record.placed && record.hash.is_some());
            if change.is_owed || (is_failures_alone && has_gone_back) {
                match (path.strip_prefix(&folder), original(prefix, path)) {
                    (Ok(relative), _) => self.written.push_back((relative.to_owned(), !change.is_suspect)),
                    (_, stray) => stray.into_iter().for_each(|stray| send(ToEngine::Stray(stray.into()))),
                }
            } else if !is_failures_alone {
                // An attempt that has a part in it may yet succeed.
                change.writer = None;
                continue;
            }
            settled.push(path.clone());
        }
        settled.iter().for_each(|path| changes.settle(path, known));
    }

    fn take_claims(&mut self, mirror: &mut Mirror, send: Post) {
        let waiting = self.written.len();
        self.choose_written(mirror, send);
        let queued = self.written_count + self.written.len() + usize::from(self.writing.is_some());
        // The run may end with a failure, so one that releases files waits for them.
        let has_released = self.written.len() > waiting;
        for Claim { attempt, wants_out, wants_checkpoint, void_before } in self.claims.drain(..) {
            let after_written = if void_before.is_none() || has_released { queued } else { 0 };
            let out = Some((Lane::Out(attempt), mirror.out(attempt))).filter(|(_, out)| wants_out && out.is_dir());
            let checkpoint = wants_checkpoint.then(|| (Lane::Checkpoint(attempt), mirror.checkpoint(attempt)));
            let walk = |(lane, root): (Lane, PathBuf)| (lane, root.clone(), WalkDir::new(root).into_iter());
            let folders: Vec<_> = out.into_iter().chain(checkpoint).map(walk).collect();
            if !folders.is_empty() {
                self.outs.push_back(Out { attempt, after_written, folders, reading: None });
            } else {
                self.closing.push((attempt, after_written, Ok(())));
            }
        }
    }

    fn advance_out(&mut self, room: u64, cache: &mut Cache) -> Option<(Lane, Piece)> {
        let mut out = self.outs.pop_front()?;
        match out.advance(room, cache) {
            Ok(Some((lane, piece))) => {
                self.outs.insert(self.outs.len().min(MOST_LANES), out);
                Some((lane, piece))
            }
            end => {
                self.closing.push((out.attempt, out.after_written, end.map(drop)));
                None
            }
        }
    }

    fn advance_written(&mut self, room: u64, mirror: &mut Mirror) -> Option<Piece> {
        let Some(reading) = &mut self.writing else {
            let (path, is_whole) = self.written.pop_front()?;
            let piece = begin(&mirror.folder, &path, is_whole, &mut self.writing).ok().flatten();
            self.written_count += usize::from(self.writing.is_none());
            let sent = self.unconfirmed.entry(path).or_default();
            *sent = (sent.0 + u32::from(piece.is_some()), is_whole);
            return piece;
        };
        let hash = match reading.advance(room) {
            Ok(Piece::End(hash)) => hash,
            Ok(data) => return Some(data),
            Err(_) => None,
        };
        match mirror.known.get_mut(&reading.path).filter(|record| record.stamp == Stamp::of(&reading.found)) {
            Some(record) if hash.is_some() => record.hash = hash,
            _ => mirror.changes.pending.entry(reading.path.clone()).or_default().is_owed = true,
        }
        (self.writing, self.written_count) = (None, self.written_count + 1);
        Some(Piece::End(hash))
    }
}

impl Out {
    /// `None` at the end.
    fn advance(&mut self, room: u64, cache: &mut Cache) -> Result<Option<(Lane, Piece)>, String> {
        let Some((lane, root, entries)) = self.folders.last_mut() else { return Ok(None) };
        let name = |path: &Path| path.strip_prefix(&root).unwrap_or(path).to_owned();
        let blame = |path: &Path, error: io::Error| format!("{}: {error}", name(path).display());
        if let Some(reading) = &mut self.reading {
            let piece = reading.advance(room).map_err(|error| blame(&reading.path, error))?;
            if let Piece::End(hash) = piece {
                let hash = hash.ok_or_else(|| blame(&reading.path, io::Error::other("it is still being written")))?;
                // With another name, it might yet be written to.
                if reading.found.len() >= WORTH_CACHING && reading.found.nlink() == 1 {
                    cache.adopt(&reading.path, hash, reading.found.len());
                }
                self.reading = None;
            }
            return Ok(Some((*lane, piece)));
        }
        for entry in entries {
            let entry = entry.map_err(|error| error.to_string())?;
            let piece = begin(root, &name(entry.path()), true, &mut self.reading)
                .map_err(|error| blame(entry.path(), error))?;
            if let Some(piece) = piece {
                return Ok(Some((*lane, piece)));
            }
        }
        self.folders.pop();
        self.advance(room, cache)
    }
}

/// The first piece of what is at `root/path`; none for a socket, pipe or device.
fn begin(root: &Path, path: &Path, is_whole: bool, reading: &mut Option<Reading>) -> io::Result<Option<Piece>> {
    let whole = root.join(path);
    let found = fs::symlink_metadata(&whole)?;
    Ok(if found.is_symlink() {
        Some(Piece::Link { path: path.into(), target: link_target(root, path)?.into() })
    } else if found.is_file() {
        // Times before 1970 cannot be serialized.
        let modified = found.modified()?.max(std::time::UNIX_EPOCH);
        let piece = Piece::Begin { path: path.into(), mode: found.mode(), modified, is_whole };
        *reading = Some(Reading {
            file: File::open(&whole)?,
            path: whole,
            found,
            is_whole,
            hashing: Hashing::new(io::sink()),
        });
        Some(piece)
    } else {
        found.is_dir().then(|| Piece::Folder(path.into()))
    })
}

impl Reading {
    fn advance(&mut self, room: u64) -> io::Result<Piece> {
        let wanted = room.min(self.found.len() - self.hashing.count());
        let mut bytes = Vec::with_capacity(wanted as usize);
        if (&self.file).take(wanted).read_to_end(&mut bytes)? > 0 {
            self.hashing.write_all(&bytes)?;
            return Ok(Piece::Data(Bytes(bytes)));
        }
        let is_good = !self.is_whole || Stamp::of(&self.file.metadata()?) == Stamp::of(&self.found);
        Ok(Piece::End(is_good.then(|| self.hashing.hash())))
    }
}
