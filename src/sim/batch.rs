//! A batch system in virtual time: pilots queue, start, and are ended at their limit.

use super::world::{Happening, World};
use crate::facts::*;
use crate::scheduler::{Event, PilotPlan};

/// The queue that a simulated resource has to be asked for in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Batch {
    pub plan: PilotPlan,
    /// The seconds that each job really waits, and what the scheduler is told to expect.
    pub wait: f64,
    pub predicted: Wait,
}

/// A moment in the life of the job with this number.
pub enum Turn {
    Start(u64, Allocation),
    Limit(u64),
}

impl World<'_> {
    pub(super) fn acquire(&mut self, id: ResourceId, allocation: Allocation) {
        self.jobs += 1;
        self.agents[id.index()].job = Some((self.jobs, None));
        let wait = self.scenario.hosts[id.index()].batch.map_or(0.0, |batch| batch.wait);
        self.after(wait, Happening::Turn(id, Turn::Start(self.jobs, allocation)));
    }

    pub(super) fn turn(&mut self, id: ResourceId, turn: Turn) {
        let (agent, limit) = (&mut self.agents[id.index()], self.scenario.hosts[id.index()].capacity);
        match turn {
            Turn::Start(job, Allocation { share, seconds }) if agent.job == Some((job, None)) => {
                agent.capacity = if share.memory == 0 { Share { memory: limit.memory, ..share } } else { share };
                agent.job = Some((job, Some(self.now)));
                for event in [Event::Resized(id, agent.capacity), Event::Closing(id, self.now + seconds)] {
                    self.after(0.0, Happening::News(Box::new(event)));
                }
                self.after(0.0, Happening::Up(id));
                self.after(seconds, Happening::Turn(id, Turn::Limit(job)));
            }
            Turn::Limit(job) if agent.job.is_some_and(|(current, _)| current == job) => self.release(id),
            _ => {}
        }
    }

    pub(super) fn release(&mut self, id: ResourceId) {
        let agent = &mut self.agents[id.index()];
        if let Some((_, started)) = agent.job.take() {
            self.allocated += started.map_or(0.0, |started| (self.now - started) * f64::from(agent.capacity.cores));
            self.crash(id);
        }
    }
}
