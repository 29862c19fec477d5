//! The host's half: answers the engine's messages, on a thread of its own.

mod cache;
mod changes;
mod copies;
mod intake;
mod mirror;
mod returns;
mod watch;

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::message::{Site, ToEngine, ToHost};
use super::paths::remove_tree;
use cache::Cache;
use copies::Copies;
use intake::Intake;
use mirror::Mirror;
use returns::Returns;

use crate::protocol::LIVE;

/// How often it is noted which attempts are writing which files.
const GLANCE: Duration = Duration::from_millis(500);
/// Messages dealt with before they are confirmed.
const BATCH: usize = 4;

/// Where a host keeps files.
#[derive(Clone, Debug)]
pub struct Premises {
    /// Shared by all of the user's sweeps.
    pub cache: PathBuf,
    /// This depot's own. Whatever it holds at the start is removed.
    pub mirror: PathBuf,
    /// Left out, it follows from the disk's free space.
    pub cache_bytes: Option<u64>,
}

pub struct Depot {
    inbox: mpsc::Sender<ToHost>,
    thread: JoinHandle<()>,
}

type Post<'a> = &'a dyn Fn(ToEngine);

impl Depot {
    pub fn start(premises: Premises, send: impl Fn(ToEngine) + Send + 'static) -> Depot {
        let (inbox, messages) = mpsc::channel();
        Depot { inbox, thread: thread::spawn(move || serve(&premises, &messages, &send)) }
    }

    /// Never blocks.
    pub fn receive(&self, message: ToHost) {
        let _ = self.inbox.send(message);
    }

    /// Waits until the mirror is removed.
    pub fn close(self) {
        drop(self.inbox);
        let _ = self.thread.join();
    }
}

struct Yard {
    cache: Cache,
    copies: Copies,
    intake: Intake,
    returns: Returns,
    /// Made for the first engine that needs one, and kept for the next.
    mirror: Option<Mirror>,
}

fn serve(premises: &Premises, messages: &mpsc::Receiver<ToHost>, send: Post) {
    remove_tree(&premises.mirror);
    let cache = Cache::new(premises.cache.clone(), premises.cache_bytes);
    let copies = Copies::new(premises.mirror.join("copies"));
    let mut yard = Yard { cache, copies, intake: Intake::default(), returns: Returns::default(), mirror: None };
    let mut glanced = Instant::now();
    loop {
        let first = match messages.recv_timeout(GLANCE) {
            Err(RecvTimeoutError::Disconnected) => break,
            received => received.ok(),
        };
        let mut chunks = 0;
        for message in first.into_iter().chain(messages.try_iter()) {
            chunks += usize::from(matches!(message, ToHost::Chunk { .. }));
            yard.handle(message, premises, send);
            if chunks == BATCH {
                break;
            }
        }
        if let Some(mirror) = &mut yard.mirror {
            yard.returns.pump(mirror, &mut yard.cache, send);
            if glanced.elapsed() >= GLANCE {
                mirror.changes.look(&mut mirror.known);
                glanced = Instant::now();
            }
        }
        yard.intake.confirm(send);
        yard.cache.announce(send);
    }
    drop(yard);
    remove_tree(&premises.mirror);
}

impl Yard {
    fn handle(&mut self, message: ToHost, premises: &Premises, send: Post) {
        let Yard { cache, intake, returns, .. } = self;
        match (message, &mut self.mirror) {
            (ToHost::Hello { nonce, folder, sweep_folder, probes }, _) => {
                let shared = probes.is_some_and(|probes| probes.iter().all(|probe| fs::remove_file(probe).is_ok()));
                let site = self.greet(premises, shared, &folder, &sweep_folder);
                let place = premises.mirror.display();
                send(ToEngine::Welcome { nonce, site: site.map_err(|error| format!("cannot use {place}: {error}")) });
            }
            (ToHost::Copy { lot, path, hash }, _) => {
                send(ToEngine::Copied { lot, path: self.copies.of(&path, hash, cache.bound()) });
            }
            (_, None) => {}
            (ToHost::Place { order, items }, Some(mirror)) => {
                send(ToEngine::Lacking { order, contents: intake.place(items, mirror, cache, send) });
            }
            (ToHost::Chunk { hash, offset, bytes }, Some(mirror)) => {
                intake.take(hash, offset, &bytes.0, mirror, cache, send)
            }
            (ToHost::Abandon(hashes), _) => intake.abandon(&hashes),
            (ToHost::Remove(paths), Some(mirror)) => paths.iter().for_each(|path| mirror.remove(Path::new(path))),
            (ToHost::Claim(claim), _) => returns.claim(claim),
            (ToHost::Got(bytes), _) => returns.confirm(bytes),
            (ToHost::Kept(path), _) => returns.kept(Path::new(&path)),
            (ToHost::Release(attempt), Some(mirror)) => {
                let (out, kept) = (mirror.out(attempt), mirror.checkpoint(attempt));
                [out, kept.with_extension(LIVE), kept].iter().for_each(|folder| remove_tree(folder))
            }
        }
    }

    fn greet(&mut self, premises: &Premises, shared: bool, folder: &Path, sweep_folder: &Path) -> io::Result<Site> {
        self.intake.restart();
        make_private(&premises.mirror)?;
        self.cache.open()?;
        // Attempts may be running in a mirror made earlier.
        if self.mirror.is_none() && !shared {
            self.mirror = Some(Mirror::create(&premises.mirror.canonicalize()?, folder, sweep_folder)?);
        }
        let prefix = self.mirror.as_mut().map(|mirror| {
            self.returns.restart(mirror);
            mirror.prefix.clone()
        });
        Ok(Site { prefix, room: self.cache.bound() })
    }
}

fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}
