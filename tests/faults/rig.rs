//! Seeds, and ways to see and change what lies beneath a run.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use sweepstake::host::process::{self, Pid, Stat};

use crate::project::*;

/// Its tasks say that they have begun, and end when there is a file `go`.
pub const WAITING: &str = "
parameters: {n: 1..2}
resources: {here: {cores: 2}}
run: echo $$ >> $TRAIL; until test -e go; do sleep 0.02; done; echo $SWEEPSTAKE_ATTEMPT > {{out}}/attempt
";

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

pub fn rounds() -> usize {
    setting("SWEEPSTAKE_ROUNDS", 24) as usize
}

pub fn random() -> fastrand::Rng {
    let seed = setting("SWEEPSTAKE_SEED", 1);
    println!("SWEEPSTAKE_SEED={seed}");
    fastrand::Rng::with_seed(seed)
}

#[track_caller]
pub fn tool(words: &[&str]) {
    let output = Command::new(words[0]).args(&words[1..]).output().unwrap();
    assert!(output.status.success(), "{words:?}: {}", String::from_utf8_lossy(&output.stderr));
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

impl Project {
    pub fn in_sweep(&self, name: &str) -> PathBuf {
        self.folder.join("s.sweep").join(name)
    }

    pub fn count_in_sweep(&self, name: &str) -> usize {
        self.in_sweep(name).read_dir().map_or(0, Iterator::count)
    }

    pub fn copy(&self) -> Project {
        let copy = Project::new("");
        tool(&["cp", "-aT", text(&self.folder), text(&copy.folder)]);
        copy
    }

    /// Starts a run, and waits for so many more lines of the trail.
    pub fn under_way(&self, wrapper: &[&str], lines: usize) -> Background {
        let (goal, run) = (self.trail().len() + lines, self.start_under(wrapper, &[]));
        until("its attempts are under way", || self.trail().len() >= goal);
        run
    }

    /// What the latest background run has said.
    pub fn said(&self) -> String {
        read(self.outside("stderr"))
    }

    pub fn outcomes(&self) -> Vec<String> {
        column(&self.rows(&["--attempts"]), "attempt_outcome")
    }

    /// The living processes that come from its runs, each with its environment.
    pub fn processes(&self) -> Vec<(Pid, Vec<String>)> {
        let ours = format!("TRAIL={}", self.outside("trail").display());
        let look = |(pid, _)| {
            let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
            let mut variables: Vec<_> = String::from_utf8_lossy(&environment).split('\0').map(String::from).collect();
            // It is cut short if the process exits or starts another program meanwhile.
            variables.pop();
            variables.contains(&ours).then_some((pid, variables))
        };
        process::list().into_iter().filter_map(look).collect()
    }
}

impl Background {
    pub fn state(&self) -> char {
        Stat::of(self.pid().as_raw_pid()).unwrap().state
    }

    pub fn agents(&self) -> Vec<Pid> {
        let is_child = |pid: &Pid| Stat::of(*pid).is_some_and(|stat| stat.parent == self.pid().as_raw_pid());
        process::list().into_iter().map(|(pid, _)| pid).filter(is_child).collect()
    }
}
