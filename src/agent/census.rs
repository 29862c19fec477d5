//! Which of the machine's processes belong to which attempt.
//!
//! Not every kernel can list a process's children, so this lists `/proc` and examines only the ids that are new.

use std::mem;
use std::sync::MutexGuard;

use rustc_hash::FxHashMap;

use super::alarm::now;
use super::attempt::Root;
use super::{Agent, lock};
use crate::facts::AttemptId;
use crate::host::mark::Mark;
use crate::host::process::{self, Pid, Stat};

/// Ancestry is followed no further in one census; the next goes on from there.
const DEEPEST: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    Attempt(AttemptId),
    /// Descends from the agent, but has lost its mark, its group and its parent before it was ever seen.
    Stray,
    Other,
}

#[derive(Default)]
pub struct Census {
    /// With the number that tells a process from a later one with its id.
    known: FxHashMap<Pid, (u64, Owner)>,
    /// Parents usually come before their children.
    ours: FxHashMap<Owner, Vec<Pid>>,
    began: f64,
}

impl Census {
    /// One that began no earlier than this call. Threads that ask at the same time share it.
    pub fn take(agent: &Agent) -> MutexGuard<'_, Census> {
        let (asked, mut census) = (now(), lock(&agent.census));
        if census.began <= asked {
            census.refresh(agent);
        }
        census
    }

    fn refresh(&mut self, agent: &Agent) {
        self.began = now();
        let earlier = mem::take(&mut self.known);
        self.known.reserve(earlier.len());
        self.ours.clear();
        for (pid, version) in process::list() {
            // A stray may be a root that is just being started and has no mark yet.
            let settled = earlier.get(&pid).filter(|&&(seen, owner)| seen == version && owner != Owner::Stray);
            let Some(owner) = settled.map(|(_, owner)| *owner).or_else(|| self.examine(agent, pid, DEEPEST)) else {
                continue;
            };
            self.known.insert(pid, (version, owner));
            if owner != Owner::Other {
                self.ours.entry(owner).or_default().push(pid);
            }
        }
    }

    /// `None` if it, or an ancestor, went away meanwhile.
    fn examine(&self, agent: &Agent, pid: Pid, depth: u32) -> Option<Owner> {
        if let Some(mark) = Mark::of(pid).filter(|mark| mark.agent == agent.pid) {
            return Some(Owner::Attempt(mark.attempt));
        }
        let stat = Stat::of(pid)?;
        if stat.parent == agent.pid {
            let leads = |root: &Root| root.pid == stat.group;
            let leader = agent.running.iter().find(|attempt| attempt.root.get().is_some_and(leads));
            return Some(leader.map_or(Owner::Stray, |attempt| Owner::Attempt(*attempt.key())));
        }
        match self.known.get(&stat.parent) {
            Some((_, owner)) => Some(*owner),
            None if stat.parent <= 1 => Some(Owner::Other),
            None => self.examine(agent, stat.parent, depth.checked_sub(1)?),
        }
    }

    pub fn owned_by(&self, owner: Owner) -> Vec<Pid> {
        self.ours.get(&owner).cloned().unwrap_or_default()
    }

    pub fn descendants(&self) -> impl Iterator<Item = Pid> {
        self.ours.values().flatten().copied()
    }
}
