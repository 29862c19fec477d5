//! Which of an attempt's processes get the signal to save, and whose exit tells how the save went.
//!
//! A process that does not handle the signal would die of it, so shells, `tee` and the like never get it.

use std::collections::BTreeMap;

use crate::host::handlers::{Handling, Listener};
use crate::host::process::{Pid, Stat};

/// An attempt's living processes, each with its parent.
struct Family(BTreeMap<Pid, (Pid, Listener)>);

#[derive(Debug, Default, PartialEq)]
pub struct Audience {
    pub hearers: Vec<Pid>,
    pub witnesses: Vec<Witness>,
}

/// A command, as a shell started it, that is or holds a hearer.
#[derive(Clone, Debug, PartialEq)]
pub struct Witness {
    pub pid: Pid,
    pub name: String,
    /// That shell, which may hide the command's exit status, as in `prog; true`.
    pub shell: Option<Pid>,
}

impl Audience {
    pub fn among(pids: &[Pid], signal: i32) -> Audience {
        let member = |&pid: &Pid| {
            let stat = Stat::of(pid).filter(|stat| !stat.is_dead())?;
            let listener = Listener::of(pid, signal)?;
            // A shell that was forked a moment ago has yet to give up its parent's handlers.
            let is_newborn = listener.is_shell && matches!(stat.state, 'R' | 'D') && stat.own_cpu == 0.0;
            let is_copy = is_newborn && Listener::of(stat.parent, signal).as_ref() == Some(&listener);
            let handling = if is_copy { Handling::None } else { listener.handling };
            Some((pid, (stat.parent, Listener { handling, ..listener })))
        };
        Family(pids.iter().filter_map(member).collect()).audience()
    }
}

impl Family {
    fn get(&self, pid: Pid) -> &Listener {
        &self.0[&pid].1
    }

    /// Nearest first.
    fn ancestors(&self, pid: Pid) -> impl Iterator<Item = Pid> {
        let parent = |pid: &Pid| Some(self.0[pid].0).filter(|parent| self.0.contains_key(parent));
        std::iter::successors(parent(&pid), parent).take(self.0.len())
    }

    fn is_above_any(&self, pid: Pid, others: &[Pid]) -> bool {
        others.iter().any(|&other| self.ancestors(other).any(|above| above == pid))
    }

    fn with(&self, handling: Handling) -> Vec<Pid> {
        self.0.keys().copied().filter(|&pid| self.get(pid).handling == handling).collect()
    }

    /// A worker that was forked has its parent's handler, and would overwrite what its parent saves.
    fn is_worker(&self, pid: Pid) -> bool {
        self.ancestors(pid).next().is_some_and(|parent| !self.get(pid).is_shell && self.get(parent) == self.get(pid))
    }

    fn audience(&self) -> Audience {
        let mut hearers = self.with(Handling::Sure);
        hearers.retain(|&pid| !self.is_worker(pid) && !self.ancestors(pid).any(|above| self.get(above).passes_it_on));
        if hearers.is_empty() {
            let shells = self.with(Handling::Doubtful);
            hearers.extend(shells.iter().filter(|&&shell| !self.is_above_any(shell, &shells)));
        }
        // A program answers for those that it started, and a shell leaves the saving to those below it.
        let speaks = |&&pid: &&Pid| {
            let is_led = self.ancestors(pid).any(|above| hearers.contains(&above) && !self.get(above).is_shell);
            !(is_led || self.get(pid).is_shell && self.is_above_any(pid, &hearers))
        };
        let mut witnesses: Vec<_> = hearers.iter().filter(speaks).map(|&hearer| self.witness(hearer)).collect();
        witnesses.sort_by_key(|witness| witness.pid);
        witnesses.dedup_by_key(|witness| witness.pid);
        Audience { hearers, witnesses }
    }

    fn witness(&self, hearer: Pid) -> Witness {
        let pid = self.ancestors(hearer).take_while(|&above| !self.get(above).is_shell).last().unwrap_or(hearer);
        Witness { pid, name: self.get(pid).name.clone(), shell: self.ancestors(pid).next() }
    }
}

#[cfg(test)]
mod tests {
    use super::Handling::{Doubtful, None as Deaf, Sure};
    use super::*;

    /// Processes are numbered from 1. Gives the hearers, and the witnesses with their shells.
    fn audience(processes: &[(Pid, &str, Handling)]) -> (Vec<Pid>, Vec<(Pid, Option<Pid>)>) {
        let member = |&(parent, name, handling): &(Pid, &str, Handling)| {
            let (is_shell, passes_it_on) = (name == "sh", name == "orterun");
            (parent, Listener { name: name.into(), command_line: name.into(), is_shell, passes_it_on, handling })
        };
        let Audience { hearers, witnesses } = Family((1..).zip(processes.iter().map(member)).collect()).audience();
        (hearers, witnesses.iter().map(|witness| (witness.pid, witness.shell)).collect())
    }

    #[test]
    fn wrappers_and_pipelines_are_spared() {
        let family = [(0, "sh", Doubtful), (1, "time", Deaf), (2, "prog", Sure), (1, "tee", Deaf)];
        assert_eq!(audience(&family), (vec![3], vec![(2, Some(1))]));
    }

    #[test]
    fn ranks_hear_it_and_forked_workers_do_not() {
        let family = [(0, "mpirun", Sure), (1, "rank", Sure), (1, "rank", Sure), (2, "rank", Sure)];
        assert_eq!(audience(&family), (vec![1, 2, 3], vec![(1, None)]));
    }

    #[test]
    fn ranks_that_get_it_from_their_launcher_do_not_get_it_twice() {
        let family = [(0, "sh", Deaf), (1, "orterun", Sure), (2, "rank", Sure), (2, "rank", Sure)];
        assert_eq!(audience(&family), (vec![2], vec![(2, Some(1))]));
    }

    #[test]
    fn a_shell_that_may_die_of_it_hears_it_only_as_the_last_resort() {
        let family = [(0, "sh", Doubtful), (1, "sh", Doubtful), (2, "sleep", Deaf)];
        assert_eq!(audience(&family), (vec![2], vec![(2, Some(1))]));
        assert_eq!(audience(&[(0, "sh", Deaf), (1, "prog", Deaf)]), (vec![], vec![]));
    }
}
