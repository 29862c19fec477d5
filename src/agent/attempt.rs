//! A running attempt, as the threads share it, and the signals that end it.

use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex, OnceLock};

use super::alarm::now;
use super::capture::Channel;
use super::census::{Census, Owner};
use super::checkpoint::Save;
use super::tree::Tree;
use super::{Agent, lock};
use crate::facts::Exit;
use crate::host::folders::Contents;
use crate::host::process::{Pid, Signal, Stat, signal, signal_group};
use crate::protocol::Launch;

pub struct Attempt {
    pub launch: Launch,
    /// Set once its command has started.
    pub root: OnceLock<Root>,
    pub tree: Mutex<Tree>,
    /// Its checkpoint folder as it was given.
    pub inherited: OnceLock<Contents>,
    /// Set once it has been asked to save. Nothing comes if it ended before the signal.
    pub save: Mutex<Option<Receiver<Save>>>,
    /// The size of the last save that the program made by itself. Locked while one is put in place.
    pub own_save: Mutex<Option<u64>>,
    course: Mutex<Course>,
}

/// The process that the agent started. Its id is also that of the attempt's process group.
pub struct Root {
    pub pid: Pid,
    pub started: f64,
    pub channel: Arc<Channel>,
}

#[derive(Default)]
struct Course {
    /// Why the agent ended it.
    verdict: Option<Exit>,
    /// When `SIGTERM` gives way to `SIGKILL`; set once it is being ended.
    kill_at: Option<f64>,
    /// From here on, the root's id may be somebody else's.
    root_exited: bool,
    warned: Warned,
}

/// Who has had `SIGTERM`. Nobody gets it twice, and what a handler starts in order to tidy up does not get it at all.
#[derive(Clone, Copy, Default, PartialEq)]
enum Warned {
    #[default]
    Nobody,
    Group,
    All,
}

impl Attempt {
    pub fn new(launch: Launch) -> Attempt {
        let (root, tree, inherited, save, own_save, course) = Default::default();
        Attempt { launch, root, tree, inherited, save, own_save, course }
    }

    pub fn start(&self, root: Root) {
        let course = lock(&self.course);
        let root = self.root.get_or_init(|| root);
        if course.verdict.is_some() {
            signal_group(root.pid, Signal::KILL);
        }
    }

    /// Returns the verdict, if the agent ended it. No later one counts.
    pub fn root_exited(&self) -> Option<Exit> {
        let mut course = lock(&self.course);
        course.root_exited = true;
        course.verdict.clone()
    }

    /// The root, while it runs.
    pub fn live_root(&self) -> Option<&Root> {
        self.root.get().filter(|_| !lock(&self.course).root_exited)
    }

    pub fn processes(&self, agent: &Agent) -> Vec<Pid> {
        Census::take(agent).owned_by(Owner::Attempt(self.launch.attempt))
    }

    /// Acts, and says so, only if it is neither over nor being ended. It stays so meanwhile.
    pub fn while_running(&self, act: impl FnOnce()) -> bool {
        let course = lock(&self.course);
        (!course.root_exited && course.verdict.is_none()).then(act).is_some()
    }

    pub fn verdict(&self) -> Option<Exit> {
        lock(&self.course).verdict.clone()
    }

    pub fn kill_at(&self) -> Option<f64> {
        lock(&self.course).kill_at
    }

    /// Begins to end it, with a signal to its group; [`Attempt::press`] does the rest. The first verdict stands, and
    /// the shortest grace.
    pub fn end(&self, verdict: Exit, grace: f64) {
        let mut course = lock(&self.course);
        course.kill_at = Some(course.kill_at.unwrap_or(f64::INFINITY).min(now() + grace));
        if course.root_exited {
            return;
        }
        course.verdict.get_or_insert(verdict);
        let Some(root) = self.root.get() else { return };
        if grace == 0.0 {
            signal_group(root.pid, Signal::KILL);
        } else if course.warned == Warned::Nobody {
            course.warned = Warned::Group;
            WARNING.into_iter().for_each(|sign| signal_group(root.pid, sign));
        }
    }

    /// Gives its living processes the signal that is due, if it is being ended.
    pub fn press(&self, processes: impl Iterator<Item = (Pid, Stat)>) {
        let mut course = lock(&self.course);
        let (Some(kill_at), Some(root)) = (course.kill_at, self.root.get()) else { return };
        if now() >= kill_at {
            // The group first: that reaches even a child born since the processes were listed.
            if !course.root_exited {
                signal_group(root.pid, Signal::KILL);
            }
            processes.for_each(|(pid, _)| signal(pid, Signal::KILL));
        } else if course.warned != Warned::All {
            for (pid, _) in processes.filter(|(_, stat)| course.warned == Warned::Nobody || stat.group != root.pid) {
                WARNING.into_iter().for_each(|sign| signal(pid, sign));
            }
            course.warned = Warned::All;
        }
    }
}

/// A suspended process cannot act on `SIGTERM` until it is continued.
const WARNING: [Signal; 2] = [Signal::TERM, Signal::CONT];

/// Seconds between `SIGTERM` and `SIGKILL`.
pub mod grace {
    /// For a timeout, a shutdown, and what an attempt leaves behind.
    pub const ORDINARY: f64 = 2.0;
    /// For a beaten replica, whose slot is wanted, and when the engine has died, since the next may be starting.
    pub const BRIEF: f64 = 0.2;
}
