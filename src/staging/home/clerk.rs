//! The thread that does the shipper's file I/O and talks to the depot.

use std::mem;
use std::path::{Path, PathBuf};
use std::sync::mpsc::Receiver;
use std::time::Instant;

use tokio::sync::mpsc::UnboundedSender;

use super::inbound::Inbound;
use super::lot::{Goods, Lot};
use super::outbound::Outbound;
use super::probe::Probes;
use super::{Home, Out, undeclared};
use crate::facts::AttemptId;
use crate::protocol::Report;
use crate::staging::message::{Claim, ToEngine, ToHost};

/// Bytes taken in before they are confirmed.
const BATCH: u64 = 1 << 20;
/// How many undeclared files are named for one host.
const MOST_ADVICE: usize = 2;

pub enum Errand {
    Connect {
        nonce: u64,
    },
    Receive(ToEngine),
    Want {
        lot: Lot,
        is_prefetch: bool,
    },
    Unwant {
        lot: u64,
    },
    /// Answers [`News::Crowded`].
    KeepOnly(Vec<Lot>),
    Claim {
        claim: Claim,
        stderr_tail: String,
    },
    /// Gives up a claim; answered by [`News::Collected`].
    Disclaim(AttemptId),
}

pub enum News {
    Pass(Out),
    Sited {
        nonce: u64,
        prefix: Result<Option<PathBuf>, String>,
    },
    Ready {
        lot: u64,
        copy: Option<String>,
    },
    Failed {
        lot: u64,
        why: String,
    },
    /// Lots that were ready may no longer be.
    Doubt,
    /// The mirror holds more than it should.
    Crowded,
    Collected {
        attempt: AttemptId,
        outcome: Result<(), String>,
    },
}

pub struct Post(pub UnboundedSender<News>);

impl Post {
    pub fn tell(&self, news: News) {
        let _ = self.0.send(news);
    }

    pub fn send(&self, message: ToHost) {
        self.tell(News::Pass(Out::Send(message)));
    }

    pub fn warn(&self, warning: String) {
        self.tell(News::Pass(Out::Report(Report::Trouble(warning))));
    }
}

struct Clerk {
    /// Set from a `Hello` until its `Welcome`. Whatever comes meanwhile belongs to an earlier link.
    greeting: Option<u64>,
    probes: Probes,
    prefix: PathBuf,
    room: u64,
    crowded_above: u64,
    outbound: Outbound,
    inbound: Inbound,
    unconfirmed: u64,
    has_told_of_unlike: bool,
    advised: Vec<String>,
}

/// Returns when the shipper is dropped.
pub fn serve(home: &Home, errands: &Receiver<Errand>, post: &Post) {
    let (greeting, probes, prefix, room, crowded_above, outbound, unconfirmed, has_told_of_unlike, advised) =
        Default::default();
    let inbound = Inbound::new(home);
    let mut clerk = Clerk {
        greeting,
        probes,
        prefix,
        room,
        crowded_above,
        outbound,
        inbound,
        unconfirmed,
        has_told_of_unlike,
        advised,
    };
    while let Ok(first) = errands.recv() {
        for errand in [first].into_iter().chain(errands.try_iter()) {
            clerk.run(errand, home, post);
            if clerk.unconfirmed >= BATCH {
                break;
            }
        }
        clerk.pump(post);
    }
}

impl Clerk {
    fn run(&mut self, errand: Errand, home: &Home, post: &Post) {
        match errand {
            Errand::Connect { nonce } => {
                (self.greeting, self.outbound, self.unconfirmed) = (Some(nonce), Outbound::default(), 0);
                self.inbound.restart();
                let (folder, sweep_folder) = (home.folder.clone(), home.sweep_folder.clone());
                post.send(ToHost::Hello { nonce, folder, sweep_folder, probes: self.probes.lay(home, nonce) });
            }
            Errand::Receive(ToEngine::Welcome { nonce, site }) if self.greeting == Some(nonce) => {
                (self.greeting, self.probes) = (None, Probes::default());
                if let Ok(site) = &site {
                    self.prefix = site.prefix.clone().unwrap_or_default();
                    (self.room, self.crowded_above) = (site.room, site.room);
                }
                post.tell(News::Sited { nonce, prefix: site.map(|site| site.prefix) });
            }
            Errand::Receive(_) if self.greeting.is_some() => {}
            Errand::Receive(message) => self.receive(message, home, post),
            Errand::Want { lot: Lot { key, goods: Goods::Copy(path, hash) }, .. } => {
                post.send(ToHost::Copy { lot: key, path: home.folder.join(path), hash });
            }
            Errand::Want { lot, is_prefetch } => self.outbound.want(lot, is_prefetch, &home.folder, post),
            Errand::Unwant { lot } => self.outbound.unwant(lot, post),
            Errand::KeepOnly(lots) => {
                self.outbound.keep_only(&lots, &home.folder, post);
                self.crowded_above = self.room.max(self.outbound.placed_bytes / 4 * 5);
            }
            Errand::Claim { claim, stderr_tail } => {
                self.inbound.claim(claim);
                post.send(ToHost::Claim(claim));
                let was_sent = |path: &Path| self.outbound.was_sent(path);
                if self.advised.len() < MOST_ADVICE
                    && let Some(advice) = undeclared::advice(home, &self.prefix, &stderr_tail, was_sent)
                    && !self.advised.contains(&advice)
                {
                    self.advised.push(advice.clone());
                    post.warn(advice);
                }
            }
            Errand::Disclaim(attempt) => {
                let _ = self.inbound.close(attempt, home);
                post.send(ToHost::Claim(Claim {
                    attempt,
                    wants_out: false,
                    wants_checkpoint: false,
                    void_before: Some(0.0),
                }));
                post.tell(News::Collected { attempt, outcome: Ok(()) });
            }
        }
    }

    fn receive(&mut self, message: ToEngine, home: &Home, post: &Post) {
        match message {
            ToEngine::Welcome { .. } => {}
            ToEngine::Lacking { order, contents } => self.outbound.lacking(order, contents, post),
            ToEngine::Got(bytes) => self.outbound.window.confirm(bytes, Instant::now()),
            ToEngine::Stored { hash, outcome } => self.outbound.stored(hash, outcome, post),
            ToEngine::Holdings { held, evicted } => {
                post.tell(News::Pass(Out::Traffic { bytes_per_second: None, held, evicted }));
            }
            ToEngine::Copied { lot, path } => post.tell(News::Ready { lot, copy: path }),
            ToEngine::Spoiled(paths) => {
                paths.iter().for_each(|path| self.outbound.forget(Path::new(path)));
                post.tell(News::Doubt);
            }
            ToEngine::Piece(lane, piece) => {
                self.unconfirmed += piece.weight();
                self.inbound.take(lane, piece, home, post);
            }
            ToEngine::Collected { attempt, outcome } => {
                if let Some(here) = self.inbound.close(attempt, home) {
                    post.tell(News::Collected { attempt, outcome: outcome.and(here) });
                }
            }
            ToEngine::Unlike(_) if mem::replace(&mut self.has_told_of_unlike, true) => {}
            ToEngine::Unlike(path) => post.warn(format!(
                "the input {} is missing or different on {}; inputs with absolute paths are not sent, so link it into the spec's folder and name the link",
                path.display(),
                home.resource
            )),
            ToEngine::Stray(path) => post.warn(format!(
                "{}, written on {}, lies outside the spec's folder and was not brought back",
                path.display(),
                home.resource
            )),
        }
    }

    fn pump(&mut self, post: &Post) {
        if self.unconfirmed > 0 {
            post.send(ToHost::Got(mem::take(&mut self.unconfirmed)));
        }
        self.outbound.pump(post);
        if let bytes_per_second @ Some(_) = self.outbound.window.take_speed() {
            post.tell(News::Pass(Out::Traffic { bytes_per_second, held: Vec::new(), evicted: Vec::new() }));
        }
        if self.outbound.placed_bytes > self.crowded_above {
            self.crowded_above = u64::MAX;
            post.tell(News::Crowded);
        }
    }
}
