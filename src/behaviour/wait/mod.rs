//! Predicts how long a batch queue will keep a job waiting. `docs/descriptions.md` describes the model.

mod bound;
mod estimate;
mod learner;
mod mixture;
mod network;
mod queue;
mod replay;
mod signs;

use std::collections::{BTreeMap, BTreeSet};

use bound::Caution;
use estimate::Belief;
use learner::Learner;
use mixture::{Mixture, level, seconds};
use queue::Queue;
pub use replay::{Course, Replay};

use crate::facts::Wait;

/// Even an idle cluster may take this long over a job, and no queue is known to the second.
const SLACK_SECONDS: f64 = 10.0;

/// What a job asks for. Partitions and owners are only ever compared, so any hash of their names will do.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Request {
    pub partition: u64,
    /// 0 if it is not known.
    pub owner: u64,
    pub cores: u32,
    /// The wall time, in seconds.
    pub limit: Option<f64>,
}

/// A job, as the predictor knows it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(usize);

/// What was expected of a job that still waits.
#[derive(Clone)]
struct Promise {
    mixture: Mixture,
    twins: usize,
    /// When its bound runs out.
    due: i64,
    /// The start that the batch system last foresaw.
    expected: Option<f64>,
    /// When it first foresaw one, and the seconds from then by our median and by its estimate.
    trial: Option<(f64, f64, f64)>,
}

/// Follows one cluster. It is told of events in the order of their times, which are in seconds.
#[derive(Clone, Default)]
pub struct Predictor {
    queue: Queue,
    learner: Learner,
    caution: Caution,
    belief: Belief,
    promises: BTreeMap<Ticket, Promise>,
    /// The bounds that have been neither kept nor broken yet.
    dues: BTreeSet<(i64, Ticket)>,
    issued: usize,
}

impl Predictor {
    /// The wait of a job that would be submitted now.
    pub fn predict(&self, now: f64, request: Request) -> Wait {
        let request = Request { cores: request.cores.max(1), ..request };
        let signs = signs::read(&self.queue, now, &request);
        let ours = self.wait(&self.learner.predict(&signs), signs.twins, None);
        // It would hardly start before a job that asks for no more and is already waiting.
        let smaller = signs::smaller(&self.queue, &request);
        match smaller.filter_map(|(ticket, _)| self.promises[ticket].expected).find(|&start| start > now) {
            Some(start) => self.belief.blend(ours, start - now),
            None => ours,
        }
    }

    /// What is left of a job's wait, or nothing if it is not waiting.
    pub fn remaining(&self, now: f64, ticket: Ticket) -> Option<Wait> {
        let (ours, expected) = (self.unaided(now, ticket)?, self.promises[&ticket].expected);
        Some(expected.filter(|&start| start > now).map_or(ours, |start| self.belief.blend(ours, start - now)))
    }

    /// Also returns the wait that is predicted without the batch system's estimates.
    pub fn submit(&mut self, now: f64, request: Request) -> (Ticket, Wait) {
        self.expire(now);
        let (ticket, request) = (Ticket(self.issued), Request { cores: request.cores.max(1), ..request });
        self.issued += 1;
        let signs = signs::read(&self.queue, now, &request);
        let mixture = self.learner.predict(&signs);
        let wait = self.wait(&mixture, signs.twins, None);
        let due = (now + wait.bound).ceil() as i64;
        self.dues.insert((due, ticket));
        self.promises.insert(ticket, Promise { mixture, twins: signs.twins, due, expected: None, trial: None });
        self.queue.submit(now, ticket, request);
        self.learner.add(now, ticket, signs);
        (ticket, wait)
    }

    /// The batch system foresees this start for a waiting job, or none.
    pub fn expect(&mut self, now: f64, ticket: Ticket, start: Option<f64>) {
        let is_first = self.promises.get(&ticket).is_some_and(|promise| promise.trial.is_none());
        let first = start.filter(|&start| is_first && start > now);
        let trial = first.and_then(|start| Some((now, self.unaided(now, ticket)?.median, start - now)));
        if let Some(promise) = self.promises.get_mut(&ticket) {
            (promise.expected, promise.trial) = (start, promise.trial.or(trial));
        }
    }

    pub fn start(&mut self, now: f64, ticket: Ticket) {
        self.conclude(now, ticket, true);
        self.queue.start(now, ticket);
    }

    /// It has ended, been cancelled or gone out of sight.
    pub fn leave(&mut self, now: f64, ticket: Ticket) {
        self.conclude(now, ticket, false);
        self.queue.leave(now, ticket);
    }

    fn conclude(&mut self, now: f64, ticket: Ticket, started: bool) {
        self.expire(now);
        let Some(promise) = self.promises.remove(&ticket) else { return };
        self.learner.conclude(now, ticket, started);
        if self.dues.remove(&(promise.due, ticket)) && started {
            self.caution.judge(false);
        }
        if let Some((then, ours, theirs)) = promise.trial.filter(|_| started) {
            self.belief.learn(ours, theirs, now - then);
        }
    }

    /// A bound is known to be broken long before its job starts.
    fn expire(&mut self, now: f64) {
        while self.dues.first().is_some_and(|&(due, _)| (due as f64) < now) {
            self.dues.pop_first();
            self.caution.judge(true);
        }
    }

    fn unaided(&self, now: f64, ticket: Ticket) -> Option<Wait> {
        let waited = (now - self.queue.pending.get(&ticket)?.submitted).max(0.0);
        let promise = self.promises.get(&ticket)?;
        Some(self.wait(&promise.mixture, promise.twins, Some(waited)))
    }

    fn wait(&self, mixture: &Mixture, twins: usize, waited: Option<f64>) -> Wait {
        let so_far = waited.map_or(1.0, |waited| mixture.survival(level(waited)));
        let left = |chance: f32| (seconds(mixture.exceeded(chance * so_far)) - waited.unwrap_or(0.0)).max(0.0);
        Wait { median: left(0.5), bound: left(self.caution.chance(twins)) + SLACK_SECONDS }
    }
}

#[cfg(test)]
mod tests;
