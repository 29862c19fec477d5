//! Work that other threads leave for the main thread: batches of reports, and the question of orphans.
//!
//! The kernel hands a subreaper's orphans to its main thread, and that thread starts no process itself. So one
//! `waitid` there shows that an attempt left nothing behind, without reading `/proc`.

use std::os::fd::OwnedFd;
use std::sync::{Mutex, mpsc};
use std::{io, mem};

use rustix::event::{EventfdFlags, eventfd};

use super::alarm::now;
use super::ending::{self, Finished};
use super::outbox::Outbox;
use super::{Agent, lock, start_thread};
use crate::host::sys;

/// The longest that a report waits for company, in seconds.
const BATCH: f64 = 0.004;
/// Seconds between tries to send to an engine that is not reading.
const RETRY: f64 = 0.02;

pub struct Desk {
    tray: Mutex<Tray>,
    /// Readable when the tray is due sooner than the main thread thinks.
    pub bell: OwnedFd,
}

#[derive(Default)]
struct Tray {
    finished: Vec<Finished>,
    questions: Vec<mpsc::SyncSender<bool>>,
    /// When the main thread will next empty the tray and flush the outbox.
    due: Option<f64>,
}

impl Desk {
    pub fn new() -> io::Result<Desk> {
        Ok(Desk { tray: Mutex::default(), bell: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)? })
    }

    /// `fill` returns the seconds that its work may wait. The bell rings only if that is sooner than planned.
    fn leave(&self, fill: impl FnOnce(&mut Tray) -> f64) {
        let mut tray = lock(&self.tray);
        let wait = fill(&mut tray);
        let by = if wait == 0.0 { 0.0 } else { now() + wait };
        if tray.due.is_none_or(|due| by < due) {
            tray.due = Some(by);
            drop(tray);
            let _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
        }
    }

    /// Leaves an attempt to be concluded. That waits only while the launches still `waiting` outnumber the ends not yet
    /// reported, so the engine hears in time to keep the queue from running dry.
    pub fn hand_in(&self, finished: Finished, waiting: usize) {
        self.leave(|tray| {
            tray.finished.push(finished);
            if tray.finished.len() < waiting { BATCH } else { 0.0 }
        });
    }

    /// Whether any attempt, running or not, has left an orphan. Blocks until the main thread answers.
    pub fn any_orphans(&self) -> bool {
        let (question, answer) = mpsc::sync_channel(1);
        self.leave(|tray| {
            tray.questions.push(question);
            0.0
        });
        answer.recv().unwrap_or(true)
    }

    pub fn send_soon(&self) {
        self.leave(|_| BATCH);
    }

    pub fn send_now(&self, outbox: &Outbox) {
        if !outbox.flush() {
            self.leave(|_| RETRY);
        }
    }

    /// Does the work in the tray if it is due, and returns when to come back.
    pub fn attend(&self, agent: &'static Agent) -> Option<f64> {
        let mut tray = lock(&self.tray);
        if tray.due? > now() {
            return tray.due;
        }
        let (finished, questions) = (mem::take(&mut tray.finished), mem::take(&mut tray.questions));
        // More quick attempts will follow, and with a time set they need not ring.
        tray.due = (!finished.is_empty()).then(|| now() + BATCH);
        let due = tray.due;
        drop(tray);
        let orphans = sys::thread_has_children();
        for question in questions {
            let _ = question.send(orphans);
        }
        finished.into_iter().for_each(|finished| self.conclude(agent, finished, orphans));
        self.send_now(&agent.outbox);
        due
    }

    fn conclude(&self, agent: &'static Agent, finished: Finished, orphans: bool) {
        if !orphans {
            return ending::conclude(agent, finished, false);
        }
        // Ending leftovers can take seconds. The attempt goes by a channel so that it is not lost with a failed thread.
        let (hand, take) = mpsc::sync_channel(1);
        let _ = start_thread("leftovers", move || {
            take.into_iter().for_each(|finished| ending::conclude(agent, finished, true));
            agent.desk.send_now(&agent.outbox);
        });
        if let Err(mpsc::SendError(finished)) = hand.send(finished) {
            ending::conclude(agent, finished, true);
        }
    }
}
