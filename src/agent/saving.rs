//! The thread that has an attempt save: it gives the signal, and sees how the program takes it.
//!
//! Only a parent is told how a process ended. So the shell that waits for the program is suspended until the program
//! has exited and its status has been read from `/proc`.

use std::process::ExitStatus;
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use super::alarm::now;
use super::attempt::{Attempt, grace};
use super::audience::{Audience, Witness};
use super::checkpoint::{Miss, Save, Signs, check_status, is_being_written};
use super::{Agent, lock, start_thread};
use crate::facts::Exit;
use crate::host::folders::Contents;
use crate::host::handlers::status_of_zombie;
use crate::host::process::{Signal, Stat, signal};
use crate::protocol::{Checkpoint, Report};

/// Seconds that a shell has to suspend itself, before the signal goes out regardless.
const SUSPENSION: f64 = 1.0;

/// Ends the attempt as `otherwise` if it cannot save, or does not. Gives the most seconds that this may take.
pub fn ask(agent: &'static Agent, attempt: &Arc<Attempt>, otherwise: Exit) -> f64 {
    // One whose folder is still being filled has done no work yet.
    let Some(checkpoint) = attempt.launch.checkpoint.as_ref().filter(|_| attempt.inherited.get().is_some()) else {
        attempt.end(otherwise, grace::ORDINARY);
        return grace::ORDINARY;
    };
    let mut save = lock(&attempt.save);
    if attempt.while_running(|| agent.outbox.post(&Report::Saving(attempt.launch.attempt))) && save.is_none() {
        let (sender, receiver) = std::sync::mpsc::channel();
        let (saved, verdict) = (attempt.clone(), otherwise.clone());
        let work = move || {
            let Some(checkpoint) = &saved.launch.checkpoint else { return };
            let saver = Saver { agent, attempt: &saved, checkpoint, began: now() };
            saver.save(verdict).into_iter().for_each(|save| drop(sender.send(save)));
        };
        match start_thread("saver", work) {
            Ok(()) => *save = Some(receiver),
            Err(_) => attempt.end(otherwise, grace::ORDINARY),
        }
    }
    checkpoint.grace + grace::ORDINARY
}

struct Saver<'a> {
    agent: &'a Agent,
    attempt: &'a Attempt,
    checkpoint: &'a Checkpoint,
    began: f64,
}

impl Saver<'_> {
    /// `None` if the attempt ended by itself, or was ended, without having had the signal.
    fn save(&self, otherwise: Exit) -> Option<Save> {
        let signs = match self.wait_for(|| if self.is_running() { self.give_signal().map(Some) } else { Some(None) }) {
            Some(Some(witnesses)) => self.follow(witnesses),
            // Whoever ends the agent may have signalled the program too, so its exit proves nothing.
            Some(None) if otherwise == Exit::LinkLost => Err(Miss::Overtaken),
            Some(None) => return None,
            None => Err(Miss::Unheard),
        };
        let is_cut_off = self.is_running();
        if is_cut_off {
            self.attempt.end(otherwise.clone(), grace::ORDINARY);
            self.agent.alarm.ring_by(now());
        }
        Some(Save { signs, is_cut_off, otherwise })
    }

    fn is_running(&self) -> bool {
        self.attempt.while_running(|| ())
    }

    /// `None` once the grace has run out, or the attempt is being ended for another reason.
    fn wait_for<T>(&self, mut found: impl FnMut() -> Option<T>) -> Option<T> {
        let since = now();
        loop {
            let value = found();
            if value.is_some() || now() > self.began + self.checkpoint.grace || self.attempt.kill_at().is_some() {
                return value;
            }
            sleep(Duration::from_secs_f64(((now() - since) / 8.0).clamp(0.002, 0.1)));
        }
    }

    /// `None` while nobody handles it, as when the program is still starting up.
    fn give_signal(&self) -> Option<Vec<Witness>> {
        self.attempt.root.get()?;
        let look = || Audience::among(&self.attempt.processes(self.agent), self.checkpoint.signal);
        let audience = Some(look()).filter(|audience| !audience.hearers.is_empty())?;
        let shells = || audience.witnesses.iter().filter_map(|witness| witness.shell);
        shells().for_each(|shell| signal(shell, Signal::STOP));
        let is_awake = |shell| Stat::of(shell).is_some_and(|stat| !matches!(stat.state, 'T' | 't' | 'Z'));
        let since = now();
        while {
            sleep(Duration::from_millis(2));
            shells().any(is_awake) && now() - since < SUSPENSION
        } {}
        // The second look misses a program that has finished meanwhile, and one that blocked signals only to fork.
        let asked = Signal::from_named_raw(self.checkpoint.signal).filter(|_| look() == audience);
        let tell = |asked| audience.hearers.iter().for_each(|&hearer| signal(hearer, asked));
        if asked.is_some_and(|asked| self.attempt.while_running(|| tell(asked))) {
            return Some(audience.witnesses);
        }
        shells().for_each(|shell| signal(shell, Signal::CONT));
        None
    }

    fn follow(&self, witnesses: Vec<Witness>) -> Result<Signs, Miss> {
        let root = self.attempt.root.get().map(|root| root.pid);
        let root_name = witnesses.iter().find(|witness| Some(witness.pid) == root).map(|root| root.name.clone());
        let exits = self.await_exits(witnesses.clone());
        let contents = Contents::of(&self.checkpoint.folder);
        // A shell that goes on could undo what was just seen.
        let is_settled = !self.is_being_written();
        witnesses.iter().filter_map(|witness| witness.shell).for_each(|shell| signal(shell, Signal::CONT));
        let exits = exits?;
        let is_over = self.wait_for(|| (self.attempt.live_root().is_none() && !self.is_being_written()).then_some(()));
        exits.iter().try_for_each(|(name, status)| check_status(name, *status, self.checkpoint.signal))?;
        Ok(Signs { as_left: is_settled.then_some(contents), is_over: is_over.is_some(), root_name })
    }

    /// The status of the attempt's root is not among them: that is its runner's to read.
    fn await_exits(&self, mut awaited: Vec<Witness>) -> Result<Vec<(String, ExitStatus)>, Miss> {
        let mut exits = Vec::new();
        self.wait_for(|| {
            for witness in awaited.extract_if(.., |witness| Stat::of(witness.pid).is_none_or(|stat| stat.is_dead())) {
                exits.extend(witness.shell.and(status_of_zombie(witness.pid)).map(|status| (witness.name, status)));
            }
            awaited.is_empty().then_some(())
        });
        awaited.pop().map_or(Ok(exits), |witness| Err(Miss::Late(witness.name)))
    }

    fn is_being_written(&self) -> bool {
        is_being_written(self.agent, self.attempt, &self.checkpoint.folder)
    }
}
