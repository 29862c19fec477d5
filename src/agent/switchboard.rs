//! The main thread: it obeys requests, attends to its desk, and decides when the agent exits.

use std::collections::VecDeque;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::alarm::{now, until};
use super::attempt::{Attempt, grace};
use super::suspension::Suspension;
use super::{Agent, Error, ending, runner, saving};
use crate::facts::Exit;
use crate::protocol::{Report, Request, Settings, frame};

/// The stream of requests.
pub struct Requests {
    link: OwnedFd,
    bytes: Vec<u8>,
    unserved: VecDeque<Request>,
}

impl Requests {
    pub fn new(link: OwnedFd) -> Requests {
        Requests { link, bytes: Vec::new(), unserved: VecDeque::new() }
    }

    /// Reads once, and returns whether the engine is still there.
    fn receive(&mut self) -> Result<bool, Error> {
        self.bytes.reserve(1 << 16);
        let count = rustix::io::retry_on_intr(|| rustix::io::read(&self.link, spare_capacity(&mut self.bytes)))?;
        self.unserved.extend(frame::decode(&mut self.bytes)?);
        Ok(count > 0)
    }

    /// Waits for the first request. `None` if the engine left without making any.
    pub fn settings(&mut self) -> Result<Option<Settings>, Error> {
        while self.unserved.is_empty() && self.receive()? {}
        match self.unserved.pop_front() {
            Some(Request::Configure(settings)) => Ok(Some(settings)),
            Some(_) => Err(Error::NotConfigured),
            None => Ok(None),
        }
    }
}

/// Serves until the agent has been told to go, by a request, a signal or the end of its link, and no attempt is left.
pub fn operate(agent: &'static Agent, mut requests: Requests, signals: OwnedFd) -> Result<(), Error> {
    let (mut leaving, mut suspension) = (Leaving(None), None);
    // Whether the link and the signals are still worth listening to.
    let mut listening = [true, true];
    loop {
        if !requests.unserved.is_empty() {
            let only_launches = requests.unserved.iter().all(|request| matches!(request, Request::Launch(_)));
            for request in requests.unserved.drain(..) {
                suspension.take();
                suspension = (request == Request::Suspend).then(|| Suspension::begin(agent));
                obey(agent, request, &mut leaving);
            }
            if !only_launches {
                agent.desk.send_now(&agent.outbox);
            }
            if let Some(vacancy) = agent.queue.rouse() {
                runner::hire(agent, vacancy)?;
            }
        }
        let mut due = agent.desk.attend(agent);
        if let Leaving(Some(give_up_at)) = leaving {
            if (agent.running.is_empty() && agent.outbox.flush()) || now() > give_up_at {
                ending::end_strays(agent);
                return Ok(());
            }
            // A save may take minutes.
            let is_saving = agent.running.iter().any(|attempt| attempt.launch.checkpoint.is_some());
            due = Some(now() + if is_saving { 0.02 } else { 0.001 });
        }
        let sources = [&agent.desk.bell, &requests.link, &signals];
        let [rung, requested, signalled] = wait_for(sources, [true, listening[0], listening[1]], due)?;
        if rung {
            let _ = rustix::io::read(&agent.desk.bell, &mut [0; 8]);
        }
        if requested && !requests.receive()? {
            listening[0] = false;
            leaving.begin(agent, |attempt| {
                attempt.end(Exit::LinkLost, grace::BRIEF);
                grace::BRIEF
            });
            suspension = None;
        }
        if signalled {
            (listening[1], suspension) = (false, None);
            leaving.begin(agent, |attempt| saving::ask(agent, attempt, Exit::LinkLost));
        }
    }
}

/// Which of the `wanted` sources are readable, as soon as one is or the time is `due`.
fn wait_for(sources: [&OwnedFd; 3], wanted: [bool; 3], due: Option<f64>) -> Result<[bool; 3], Errno> {
    // A closed pipe is always ready, whatever is asked of it, so the first source stands in for the unwanted.
    let mut polled = [0, 1, 2].map(|index| PollFd::new(sources[if wanted[index] { index } else { 0 }], PollFlags::IN));
    let timeout = due.and_then(|due| Timespec::try_from(until(due)).ok());
    rustix::io::retry_on_intr(|| poll(&mut polled, timeout.as_ref()))?;
    Ok([0, 1, 2].map(|index| wanted[index] && !polled[index].revents().is_empty()))
}

fn obey(agent: &'static Agent, request: Request, leaving: &mut Leaving) {
    let give_back = |attempt| agent.outbox.post(&Report::Returned(attempt));
    match request {
        Request::Launch(launch) if leaving.0.is_some() => give_back(launch.attempt),
        Request::Launch(launch) => agent.queue.push(launch),
        Request::Recall(id) | Request::Stop(id) | Request::Save(id) if agent.queue.withdraw(id) => give_back(id),
        Request::Stop(id) => {
            if let Some(attempt) = agent.running.get(&id) {
                attempt.end(Exit::Stopped, grace::BRIEF);
                agent.alarm.ring_by(now());
            }
        }
        Request::Save(id) => {
            if let Some(attempt) = agent.running.get(&id).map(|attempt| attempt.clone()) {
                saving::ask(agent, &attempt, Exit::Stopped);
                agent.alarm.ring_by(now());
            }
        }
        Request::Shutdown => leaving.begin(agent, |attempt| saving::ask(agent, attempt, Exit::Stopped)),
        Request::Resize(cores) => agent.queue.resize(cores),
        Request::Recall(_) | Request::Configure(_) | Request::Suspend | Request::Resume => {}
    }
}

/// Once the agent is on its way out: when it stops waiting for attempts that cannot be killed.
struct Leaving(Option<f64>);

impl Leaving {
    /// `dismiss` sets about ending an attempt, and gives the seconds that this may take.
    fn begin(&mut self, agent: &Agent, dismiss: impl Fn(&Arc<Attempt>) -> f64) {
        agent.queue.withdraw_all().into_iter().for_each(|attempt| agent.outbox.post(&Report::Returned(attempt)));
        let running: Vec<_> = agent.running.iter().map(|attempt| attempt.clone()).collect();
        self.0.get_or_insert(now() + running.iter().map(dismiss).fold(0.0, f64::max) + ending::PATIENCE);
        agent.alarm.ring_by(now());
    }
}
