//! Reports on their way to the engine. An engine that has stopped reading never blocks the agent.

use std::os::fd::OwnedFd;
use std::sync::Mutex;

use rustc_hash::FxHashSet;
use rustix::io::Errno;

use super::lock;
use crate::protocol::{Report, frame};

/// Past this many unsent bytes samples are dropped; later ones say all that they did.
const BACKLOG: usize = 256 << 10;
const MOST_TROUBLES: usize = 20;

pub struct Outbox {
    link: OwnedFd,
    unsent: Mutex<Vec<u8>>,
    /// Held while writing, apart from `unsent`, so that posting never waits for a system call.
    sending: Mutex<Vec<u8>>,
    told: Mutex<FxHashSet<String>>,
}

impl Outbox {
    /// `link` must not block.
    pub fn new(link: OwnedFd) -> Outbox {
        Outbox { link, unsent: Mutex::default(), sending: Mutex::default(), told: Mutex::default() }
    }

    pub fn post(&self, report: &Report) {
        let mut unsent = lock(&self.unsent);
        if unsent.len() < BACKLOG || !matches!(report, Report::Sampled { .. }) {
            frame::encode(report, &mut unsent).expect("reports hold no paths, and all their parts are bounded");
        }
    }

    /// Posts a message for the user, unless they have had it, or enough others, already.
    pub fn complain(&self, message: String) {
        let mut told = lock(&self.told);
        if told.len() < MOST_TROUBLES && told.insert(message.clone()) {
            self.post(&Report::Trouble(message));
        }
    }

    /// Sends what the link has room for, and says whether that was all.
    pub fn flush(&self) -> bool {
        let mut sending = lock(&self.sending);
        loop {
            if sending.is_empty() {
                std::mem::swap(&mut *sending, &mut *lock(&self.unsent));
            }
            if sending.is_empty() {
                return true;
            }
            match rustix::io::write(&self.link, &sending) {
                Ok(written) => drop(sending.drain(..written)),
                Err(Errno::AGAIN | Errno::INTR) => return false,
                // The engine has gone, as the main thread is about to find.
                Err(_) => sending.clear(),
            }
        }
    }
}
