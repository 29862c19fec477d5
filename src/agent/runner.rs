//! A long-lived thread that takes a launch, starts it, waits for it, and takes the next.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::alarm::now;
use super::attempt::{Attempt, Root};
use super::command::Starter;
use super::ending::{self, Finished};
use super::queue::{Slot, Vacancy};
use super::{Agent, checkpoint, folder, lock, own_saves, start_thread, watcher};
use crate::facts::{Exit, Trace, Usage};
use crate::host::clock::unix_now;
use crate::host::process::IoCounter;
use crate::host::sys;
use crate::protocol::Report;

/// After this many attempts in a row that ended before their first look, the next is expected to as well.
const BURST: u32 = 16;

/// Starts a runner. Failing to is an error only if there is no other for the launch to wait for.
pub fn hire(agent: &'static Agent, _: Vacancy) -> io::Result<()> {
    let work = move || Runner { agent, starter: Starter::default(), quick: 0 }.work();
    let Err(error) = start_thread("runner", work) else { return Ok(()) };
    agent.queue.runner_failed();
    agent.outbox.complain(format!("fewer attempts run at once than there are slots: no more threads ({error})"));
    if agent.running.is_empty() { Err(error) } else { Ok(()) }
}

struct Runner {
    agent: &'static Agent,
    starter: Starter,
    /// How many attempts in a row have been quick.
    quick: u32,
}

impl Runner {
    fn work(mut self) {
        let agent = self.agent;
        loop {
            let (attempt, slot, vacancy) = agent.queue.take(|launch| {
                let attempt = Arc::new(Attempt::new(launch));
                agent.running.insert(attempt.launch.attempt, attempt.clone());
                attempt
            });
            if let Some(vacancy) = vacancy {
                // This runner has an attempt, so a failure is no more than the complaint.
                let _ = hire(agent, vacancy);
            }
            self.run(attempt, slot);
        }
    }

    fn run(&mut self, attempt: Arc<Attempt>, slot: Slot) {
        let (agent, id) = (self.agent, attempt.launch.attempt);
        let at = unix_now();
        agent.outbox.post(&Report::Started { attempt: id, at, log_start: agent.capture.end() });
        match self.start(&attempt, &slot) {
            Ok(root) => {
                let finished = self.attend(attempt, root);
                let quick = finished.seconds < watcher::EARLIEST_LOOK;
                self.quick = if quick { self.quick.saturating_add(1) } else { 0 };
                // Only the main thread can tell whether anything was left behind. A quick attempt does not keep its
                // slot for that answer, unless a leftover could be holding its GPU, it may have saved, or its
                // pipes are wanted.
                let is_plain = slot.gpus.is_empty() && finished.attempt.launch.checkpoint.is_none();
                if quick && is_plain && agent.queue.has_room_beside(agent.running.len()) {
                    return agent.desk.hand_in(finished, agent.queue.release(slot));
                }
                ending::conclude(agent, finished, agent.desk.any_orphans());
            }
            Err(Unstarted { exit, log, stderr_tail }) => {
                attempt.root_exited();
                let (usage, trace, metrics) = (Usage::default(), Trace::default(), Vec::new());
                agent.outbox.post(&Report::Ended { attempt: id, exit, usage, trace, metrics, log, stderr_tail });
                agent.running.remove(&id);
            }
        }
        agent.queue.release(slot);
        agent.desk.send_now(&agent.outbox);
    }

    fn start(&mut self, attempt: &Attempt, slot: &Slot) -> Result<Root, Unstarted> {
        let (agent, launch) = (self.agent, &attempt.launch);
        let step = agent.steps.get(launch.step.index()).ok_or_else(|| "its step is unknown to the agent".to_owned())?;
        if slot.gpus.len() < launch.share.gpus as usize {
            return Err(format!("it needs {} GPUs and the resource has {}", launch.share.gpus, slot.gpus.len()).into());
        }
        folder::prepare(launch)?;
        checkpoint::prepare(attempt)?;
        let _unsuspended = agent.starts.read();
        if let Some(verdict) = attempt.verdict() {
            return Err(Unstarted::silent(verdict));
        }
        let channel =
            agent.capture.open(launch.attempt, step).map_err(|error| format!("cannot make a pipe: {error}"))?;
        let started = now();
        match self.starter.start(agent, step, launch, &slot.gpus, channel.writers()) {
            Ok(pid) => Ok(Root { pid, started, channel }),
            Err(refusal) => {
                if let Exit::Code(_) = refusal.exit() {
                    channel.remark(&format!("{refusal}\n"));
                }
                let transcript = agent.capture.close(&channel, true, &agent.outbox);
                Err(Unstarted {
                    exit: refusal.exit(),
                    log: transcript.log.clone(),
                    stderr_tail: transcript.stderr_tail(),
                })
            }
        }
    }

    /// Waits for the root to exit.
    fn attend(&mut self, attempt: Arc<Attempt>, root: Root) -> Finished {
        let (agent, pid, started) = (self.agent, root.pid, root.started);
        attempt.start(root);
        agent.alarm.ring_by(watcher::first_look(started));
        if agent.queue.waiting() == 0 {
            agent.desk.send_now(&agent.outbox);
        } else {
            agent.desk.send_soon();
        }
        // A burst of tasks that do next to nothing is spared these visits to `/proc`.
        if self.quick < BURST {
            lock(&attempt.tree).root_io = IoCounter::open(pid);
        }
        let _until_exit = own_saves::follow(agent, &attempt);
        sys::await_exit(pid);
        let seconds = now() - started;
        let verdict = attempt.root_exited();
        let status = lock(&attempt.tree).reap_root(pid);
        self.starter.tidy();
        Finished { attempt, seconds, verdict, status }
    }
}

/// An attempt that never had a process.
struct Unstarted {
    exit: Exit,
    log: Range<u64>,
    stderr_tail: String,
}

impl Unstarted {
    fn silent(exit: Exit) -> Unstarted {
        Unstarted { exit, log: 0..0, stderr_tail: String::new() }
    }
}

impl From<String> for Unstarted {
    fn from(why: String) -> Unstarted {
        Unstarted::silent(Exit::NotStarted(why))
    }
}
