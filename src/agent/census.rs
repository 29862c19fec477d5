//! Which of the machine's processes belong to which attempt.
//!
//! The kernel's lists of children may have gaps, so a census lists `/proc` and examines only the ids that are new.

use std::mem;
use std::sync::{Arc, MutexGuard};

use rustc_hash::FxHashMap;

use super::alarm::now;
use super::attempt::{Attempt, Root};
use super::{Agent, lock};
use crate::facts::AttemptId;
use crate::host::mark::Mark;
use crate::host::process::{self, Pid, Stat};

/// Ancestry is followed no further in one census; the next goes on from there.
const DEEPEST: u32 = 64;
/// Asking this many threads for their children costs as much as listing a thousand processes.
const MOST_THREADS: usize = 200;

/// The processes of each attempt, for a sample. Where it can, it spares the census, whose cost grows with the machine.
pub fn families(agent: &Agent, attempts: &[Arc<Attempt>]) -> Vec<Vec<Pid>> {
    descend(agent, attempts).unwrap_or_else(|| {
        let census = Census::take(agent);
        attempts.iter().map(|attempt| census.owned_by(Owner::Attempt(attempt.launch.attempt))).collect()
    })
}

/// `None` if there are orphans, or processes that only a census would know again once they are orphans.
fn descend(agent: &Agent, attempts: &[Arc<Attempt>]) -> Option<Vec<Vec<Pid>>> {
    process::children(agent.pid, agent.pid).filter(Vec::is_empty)?;
    let mut threads_left = MOST_THREADS;
    let family = |attempt: &Arc<Attempt>| {
        let (mut family, mut unvisited) = (Vec::new(), vec![attempt.root.get()?.pid]);
        while let Some(pid) = unvisited.pop() {
            Mark::of(pid).filter(|mark| mark.agent == agent.pid)?;
            for thread in process::threads(pid) {
                threads_left = threads_left.checked_sub(1)?;
                unvisited.extend(process::children(pid, thread)?);
            }
            family.push(pid);
        }
        Some(family)
    };
    attempts.iter().map(family).collect()
}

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
