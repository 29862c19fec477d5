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

#[derive(Default)]
pub struct Returns {
    window: Window,
    claims: Vec<Claim>,
    outs: VecDeque<Out>,
    written: VecDeque<PathBuf>,
    writing: Option<Reading>,
    /// How many written files have been dealt with.
    written_count: usize,
    /// Written files that the engine has not said it has, with how many times each was sent.
    unconfirmed: FxHashMap<PathBuf, u32>,
    /// Claims that wait until `written_count` reaches some value.
    closing: Vec<(AttemptId, usize, Result<(), String>)>,
}

struct Out {
    attempt: AttemptId,
    after_written: usize,
    entries: walkdir::IntoIter,
    reading: Option<Reading>,
}

struct Reading {
    path: PathBuf,
    file: File,
    found: fs::Metadata,
    hashing: Hashing<io::Sink>,
}

impl Returns {
    /// What was on its way may be lost, so it is pending again.
    pub fn restart(&mut self, mirror: &mut Mirror) {
        let Returns { written, unconfirmed, .. } = mem::take(self);
        for path in written.into_iter().chain(unconfirmed.into_keys()) {
            mirror.changes.pending.entry(mirror.folder.join(path)).or_default();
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
        if let Some(count) = self.unconfirmed.remove(path).filter(|&count| count > 1) {
            self.unconfirmed.insert(path.to_owned(), count - 1);
        }
    }

    pub fn pump(&mut self, mirror: &mut Mirror, cache: &mut Cache, send: Post) {
        if !self.claims.is_empty() {
            self.take_claims(mirror, send);
        }
        while let Some(room) = self.window.room().filter(|_| self.is_sending()) {
            let written = self.advance_written(room, mirror).map(|piece| (Lane::Written, piece));
            for (lane, piece) in [self.advance_out(room, mirror, cache), written].into_iter().flatten() {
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

    fn take_claims(&mut self, mirror: &mut Mirror, send: Post) {
        let Mirror { changes, known, folder, prefix, .. } = mirror;
        changes.look(known);
        let closed = changes.pending.iter().filter(|(_, change)| !change.is_open);
        for (path, writer) in closed.map(|(path, change)| (path.clone(), change.writer)).collect::<Vec<_>>() {
            let changed = fs::symlink_metadata(&path).map_or(f64::MAX, |found| time_of_change(&found));
            // A file that one attempt was seen writing waits for that attempt's end.
            let mut claims = self.claims.iter().filter(|claim| writer.is_none_or(|writer| writer == claim.attempt));
            let voids = |claim: &Claim| claim.void_before.is_some_and(|time| writer.is_some() || changed < time);
            let has_failed = claims.clone().any(voids);
            if has_failed || claims.any(|claim| claim.void_before.is_none()) {
                // What has gone back once is kept up to date, for successes may have a part in it.
                let is_void =
                    has_failed && known.get(&path).is_none_or(|record| record.placed || record.hash.is_none());
                changes.settle(&path, known);
                match (path.strip_prefix(&folder), original(prefix, &path)) {
                    _ if is_void => {}
                    (Ok(relative), _) => self.written.push_back(relative.to_owned()),
                    (_, stray) => stray.into_iter().for_each(|stray| send(ToEngine::Stray(stray.into()))),
                }
            }
        }
        let queued = self.written_count + self.written.len() + usize::from(self.writing.is_some());
        for Claim { attempt, wants_out, void_before } in self.claims.drain(..) {
            let (after_written, out) = (if void_before.is_none() { queued } else { 0 }, mirror.out(attempt));
            if wants_out && out.is_dir() {
                self.outs.push_back(Out {
                    attempt,
                    after_written,
                    entries: WalkDir::new(out).into_iter(),
                    reading: None,
                });
            } else {
                self.closing.push((attempt, after_written, Ok(())));
            }
        }
    }

    fn advance_out(&mut self, room: u64, mirror: &Mirror, cache: &mut Cache) -> Option<(Lane, Piece)> {
        let mut out = self.outs.pop_front()?;
        match out.advance(room, &mirror.out(out.attempt), cache) {
            Ok(Some(piece)) => {
                let lane = Lane::Out(out.attempt);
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
            let path = self.written.pop_front()?;
            let piece = begin(&mirror.folder, &path, &mut self.writing).ok().flatten();
            self.written_count += usize::from(self.writing.is_none());
            *self.unconfirmed.entry(path).or_default() += u32::from(piece.is_some());
            return piece;
        };
        let hash = match reading.advance(room) {
            Ok(Piece::End(hash)) => hash,
            Ok(data) => return Some(data),
            Err(_) => None,
        };
        match mirror.known.get_mut(&reading.path).filter(|record| record.stamp == Stamp::of(&reading.found)) {
            Some(record) if hash.is_some() => record.hash = hash,
            _ => _ = mirror.changes.pending.entry(reading.path.clone()).or_default(),
        }
        (self.writing, self.written_count) = (None, self.written_count + 1);
        Some(Piece::End(hash))
    }
}

impl Out {
    /// `None` at the end.
    fn advance(&mut self, room: u64, root: &Path, cache: &mut Cache) -> Result<Option<Piece>, String> {
        let name = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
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
            return Ok(Some(piece));
        }
        for entry in &mut self.entries {
            let entry = entry.map_err(|error| error.to_string())?;
            let piece =
                begin(root, &name(entry.path()), &mut self.reading).map_err(|error| blame(entry.path(), error))?;
            if piece.is_some() {
                return Ok(piece);
            }
        }
        Ok(None)
    }
}

/// The first piece of what is at `root/path`; none for a socket, pipe or device.
fn begin(root: &Path, path: &Path, reading: &mut Option<Reading>) -> io::Result<Option<Piece>> {
    let whole = root.join(path);
    let found = fs::symlink_metadata(&whole)?;
    Ok(if found.is_symlink() {
        Some(Piece::Link { path: path.into(), target: link_target(root, path)?.into() })
    } else if found.is_file() {
        let piece = Piece::Begin { path: path.into(), mode: found.mode(), changed: time_of_change(&found) };
        *reading = Some(Reading { file: File::open(&whole)?, path: whole, found, hashing: Hashing::new(io::sink()) });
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
        let hash = (Stamp::of(&self.file.metadata()?) == Stamp::of(&self.found)).then(|| self.hashing.hash());
        Ok(Piece::End(hash))
    }
}
