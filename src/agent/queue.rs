//! Launches that wait for room, and the account of what is free.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::lock;
use crate::facts::{AttemptId, Share};
use crate::protocol::Launch;

pub struct Queue {
    state: Mutex<State>,
    work: Condvar,
}

struct State {
    capacity: Share,
    /// Above the capacity for a while, after that has shrunk.
    held: Share,
    /// The slots that are held, and the most that may be.
    slots: usize,
    most_slots: usize,
    free_gpus: Vec<String>,
    waiting: VecDeque<Launch>,
    /// Runners that hold no slot: asleep, or on their way to `take`.
    idle: usize,
}

/// What one attempt holds of the resource.
pub struct Slot {
    share: Share,
    pub gpus: Vec<String>,
}

/// There is work and no idle runner. The caller starts one, or else calls [`Queue::runner_failed`].
#[must_use]
pub struct Vacancy;

impl State {
    /// A launch that asks for more than there is gets the whole, so that it cannot block the queue for ever.
    fn next_share(&self) -> Option<Share> {
        let asked = self.waiting.front().filter(|_| self.slots < self.most_slots)?.share;
        Some(asked.minus(asked.minus(self.capacity))).filter(|share| self.capacity.minus(self.held).holds(*share))
    }
}

impl Queue {
    pub fn new(capacity: Share, gpus: Vec<String>, most_slots: usize) -> Queue {
        let capacity = Share { gpus: gpus.len() as u32, ..capacity };
        let state = State {
            capacity,
            held: Share::default(),
            slots: 0,
            most_slots,
            free_gpus: gpus,
            waiting: VecDeque::new(),
            idle: 0,
        };
        Queue { state: Mutex::new(state), work: Condvar::new() }
    }

    pub fn resize(&self, cores: u32) {
        lock(&self.state).capacity.cores = cores;
    }

    pub fn push(&self, launch: Launch) {
        lock(&self.state).waiting.push_back(launch);
    }

    /// Whether it was still waiting.
    pub fn withdraw(&self, attempt: AttemptId) -> bool {
        let waiting = &mut lock(&self.state).waiting;
        waiting.iter().rposition(|launch| launch.attempt == attempt).and_then(|index| waiting.remove(index)).is_some()
    }

    pub fn withdraw_all(&self) -> Vec<AttemptId> {
        lock(&self.state).waiting.drain(..).map(|launch| launch.attempt).collect()
    }

    pub fn waiting(&self) -> usize {
        lock(&self.state).waiting.len()
    }

    /// Whether there are descriptors for so many attempts besides those that fill the slots.
    pub fn has_room_beside(&self, attempts: usize) -> bool {
        let state = lock(&self.state);
        attempts + state.capacity.cores as usize <= state.most_slots
    }

    /// To be called after launches were pushed or withdrawn.
    pub fn rouse(&self) -> Option<Vacancy> {
        self.rouse_from(lock(&self.state))
    }

    fn rouse_from(&self, mut state: MutexGuard<State>) -> Option<Vacancy> {
        state.next_share()?;
        if state.idle == 0 {
            state.idle = 1;
            return Some(Vacancy);
        }
        drop(state);
        self.work.notify_one();
        None
    }

    pub fn runner_failed(&self) {
        lock(&self.state).idle -= 1;
    }

    /// Blocks a runner until the first launch fits. `admit` runs under the queue's lock, so that whoever finds a launch
    /// gone from here finds it admitted.
    pub fn take<T>(&self, admit: impl FnOnce(Launch) -> T) -> (T, Slot, Option<Vacancy>) {
        let mut state = lock(&self.state);
        loop {
            if let Some(share) = state.next_share()
                && let Some(launch) = state.waiting.pop_front()
            {
                (state.idle, state.slots) = (state.idle - 1, state.slots + 1);
                state.held = state.held.plus(share);
                let gpus = state.free_gpus.drain(..share.gpus as usize).collect();
                return (admit(launch), Slot { share, gpus }, self.rouse_from(state));
            }
            state = self.work.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// Returns how many launches wait. The caller goes on to [`Queue::take`], so nobody needs waking.
    pub fn release(&self, slot: Slot) -> usize {
        let mut state = lock(&self.state);
        (state.idle, state.slots) = (state.idle + 1, state.slots - 1);
        state.held = state.held.minus(slot.share);
        state.free_gpus.extend(slot.gpus);
        state.waiting.len()
    }
}
