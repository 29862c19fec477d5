//! Ends what a dead agent of this machine left running.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use rustix::process::{WaitId, WaitIdOptions, waitid};

use crate::host::mark::Mark;
use crate::host::process::{self, Pid, Signal, Stat};

/// A process that takes longer than this to exit is stuck.
const PATIENCE: Duration = Duration::from_secs(10);

/// For an agent whose link has closed, which is not reaped yet, so that its id is still nobody else's. Unless it exits
/// in good order, this kills the processes in its session or with its mark, and their descendants.
pub fn clear_up_after(agent: Pid) {
    if exits_in_good_order(agent) {
        return;
    }
    process::signal(agent, Signal::KILL);
    kill_all(|pid, stat| stat.session == agent || Mark::of(pid).is_some_and(|mark| mark.agent == agent));
}

/// For an agent of an earlier run, whose id may have passed to others since. Gives a process that would not die.
pub fn clear_up_later(agent: Pid, start_tick: u64) -> Option<Pid> {
    let heir = Stat::of(agent).map(|stat| stat.start_tick).filter(|&tick| tick != start_tick);
    let is_attempt = |pid| {
        let environment = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|variable| variable.starts_with(b"SWEEPSTAKE_TASK="))
    };
    kill_all(|pid, stat| {
        let is_in_its_time = (start_tick..heir.unwrap_or(u64::MAX)).contains(&stat.start_tick);
        is_in_its_time && Mark::of(pid).map_or_else(|| stat.session == agent && is_attempt(pid), |it| it.agent == agent)
    })
}

/// With their descendants.
fn kill_all(is_ours: impl Fn(Pid, &Stat) -> bool) -> Option<Pid> {
    let start = Instant::now();
    loop {
        let left = survivors(&is_ours);
        if left.is_empty() || start.elapsed() > PATIENCE {
            return left.into_iter().next();
        }
        left.into_iter().for_each(|pid| process::signal(pid, Signal::KILL));
        sleep(Duration::from_millis(5));
    }
}

fn exits_in_good_order(agent: Pid) -> bool {
    let Some(pid) = rustix::process::Pid::from_raw(agent) else { return false };
    let start = Instant::now();
    loop {
        match waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG) {
            Ok(None) if start.elapsed() < PATIENCE => sleep(start.elapsed() / 4 + Duration::from_micros(100)),
            Ok(Some(status)) => return status.exit_status() == Some(0),
            _ => return false,
        }
    }
}

fn survivors(is_ours: impl Fn(Pid, &Stat) -> bool) -> FxHashSet<Pid> {
    let living = |(pid, _)| Stat::of(pid).filter(|stat| !stat.is_dead()).map(|stat| (pid, stat));
    let others = process::list().into_iter().filter(|(pid, _)| *pid != process::own_pid());
    let all: Vec<(Pid, Stat)> = others.filter_map(living).collect();
    let mut ours: FxHashSet<Pid> = all.iter().filter(|(pid, stat)| is_ours(*pid, stat)).map(|(pid, _)| *pid).collect();
    while let Some((child, _)) = all.iter().find(|(pid, stat)| ours.contains(&stat.parent) && !ours.contains(pid)) {
        ours.insert(*child);
    }
    ours
}
