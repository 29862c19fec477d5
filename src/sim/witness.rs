//! What the scheduler may ask in a simulation: the sweep, with the checkpoints and queues that the world holds.

use super::scenario::Sweep;
use super::world::World;
use crate::behaviour::Feature;
use crate::facts::*;
use crate::scheduler::{Content, HeadStart, Workload};

pub struct Witness<'a, S> {
    pub sweep: &'a mut S,
    pub world: &'a World<'a>,
}

impl<S: Sweep> Workload for Witness<'_, S> {
    fn features(&mut self, task: Task) -> Vec<Feature> {
        self.sweep.features(task)
    }

    fn demand(&mut self, task: Task) -> Demand {
        self.sweep.demand(task)
    }

    fn memory_on(&mut self, task: Task, cores: u32) -> Option<u64> {
        self.sweep.memory_on(task, cores)
    }

    fn allows(&mut self, task: Task, resource: ResourceId) -> bool {
        self.sweep.allows(task, resource)
    }

    fn files(&mut self, task: Task) -> Vec<(Content, u64)> {
        self.sweep.files(task)
    }

    fn head_start(&mut self, task: Task) -> Option<HeadStart> {
        self.world.checkpoints.get(&task).map(|&(head, _)| head)
    }

    fn wait(&mut self, resource: ResourceId, _: Allocation) -> Wait {
        self.world.scenario.hosts[resource.index()].batch.map(|batch| batch.predicted).unwrap_or_default()
    }
}
