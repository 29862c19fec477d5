//! The ready tasks among which the next is chosen, in lanes by where they can run.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::facts::{ResourceId, Share, StepId, Task};

/// What decides the resources that a task can use.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reach {
    pub step: StepId,
    pub cores: u32,
    pub gpus: u32,
    /// The memory of the smallest resource that holds it, so that tasks of many sizes share a lane.
    pub memory: u64,
    /// By resource, for a step with `requires`.
    pub allowed: Option<Arc<[bool]>>,
    /// Where it has failed.
    pub avoid: Vec<ResourceId>,
}

impl Reach {
    pub fn covers(&self, resource: ResourceId, capacity: Share) -> bool {
        self.could_cover(resource, capacity) && !self.avoid.contains(&resource)
    }

    /// Whatever has happened there.
    pub fn could_cover(&self, resource: ResourceId, capacity: Share) -> bool {
        capacity.holds(Share { cores: self.cores, gpus: self.gpus, memory: self.memory }) && self.allows(resource)
    }

    pub fn allows(&self, resource: ResourceId) -> bool {
        self.allowed.as_ref().is_none_or(|allowed| allowed.get(resource.index()) == Some(&true))
    }
}

/// Sorts what should start first to the front: the higher rank, then the earlier turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Priority {
    rank: Reverse<u32>,
    turn: u64,
}

impl Priority {
    /// `rank` is not negative, and such floats sort like their bits.
    pub fn new(rank: f64, turn: u64) -> Priority {
        Priority { rank: Reverse((rank.max(0.0) as f32).to_bits()), turn }
    }
}

pub type Lane = BTreeMap<Priority, Task>;

#[derive(Default)]
pub struct Window {
    /// None is empty.
    lanes: BTreeMap<Reach, Lane>,
    len: usize,
}

impl Window {
    /// Returns whether this opened a lane.
    pub fn insert(&mut self, reach: &Reach, priority: Priority, task: Task) -> bool {
        self.len += 1;
        if let Some(lane) = self.lanes.get_mut(reach) {
            lane.insert(priority, task);
            return false;
        }
        self.lanes.insert(reach.clone(), Lane::from([(priority, task)]));
        true
    }

    pub fn remove(&mut self, reach: &Reach, priority: Priority) {
        let Some(lane) = self.lanes.get_mut(reach) else { return };
        self.len -= usize::from(lane.remove(&priority).is_some());
        if lane.is_empty() {
            self.lanes.remove(reach);
        }
    }

    pub fn lanes(&self) -> impl Iterator<Item = (&Reach, &Lane)> {
        self.lanes.iter()
    }

    /// The tasks of a lane from this priority on.
    pub fn from(&self, reach: &Reach, priority: Priority) -> impl Iterator<Item = Task> {
        self.lanes.get(reach).into_iter().flat_map(move |lane| lane.range(priority..)).map(|(_, &task)| task)
    }

    pub fn tasks(&self) -> impl Iterator<Item = Task> {
        self.lanes.values().flat_map(Lane::values).copied()
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}
