//! Ends an attempt when memory is really running out, before the kernel picks one, and knows the kernel's kills.

use std::sync::{Arc, Mutex};

use super::alarm::now;
use super::attempt::Attempt;
use super::tree::Precision;
use super::watcher::look;
use super::{Agent, lock};
use crate::facts::Exit;
use crate::host::limits::Room;

/// Bytes a second that one attempt is assumed able to take, in deciding how soon to look again.
const APPETITE: f64 = 2e9;
/// The shortest and longest seconds between patrols.
const PACE: (f64, f64) = (0.02, 0.5);
/// Memory is running out if, at the present rate, it would be gone within this many seconds.
const FORESIGHT: f64 = 0.15;

#[derive(Default)]
pub struct Guard {
    due: f64,
    /// When the room was last read, and what was left.
    last: Option<(f64, u64)>,
    /// The least that the machine's processes have held since all attempts were last looked at.
    baseline: Option<u64>,
}

/// What ending one attempt would free and lose.
#[derive(Clone, Copy)]
struct Stake {
    held: u64,
    core_seconds: f64,
}

impl Guard {
    /// Returns when to come back.
    pub fn patrol(&mut self, agent: &Agent, attempts: &[Arc<Attempt>]) -> f64 {
        let (capacity, began) = (agent.settings.capacity.memory, now());
        let ours = || stakes(attempts).iter().map(|stake| stake.held).sum::<u64>();
        if began < self.due && ours() <= capacity {
            return self.due;
        }
        agent.kernel_kills.note(agent.memory.kills());
        let Some(reading) = agent.memory.read() else { return began + PACE.1 };
        let falling = self.last.map_or(0.0, |(at, left)| left.saturating_sub(reading.room.left) as f64 / (began - at));
        self.last = Some((began, reading.room.left));
        let short = is_running_out(reading.room, falling);

        // Old attempts are seldom sampled, but none can grow without the machine's total growing too.
        let baseline = self.baseline.map_or(reading.held, |baseline| baseline.min(reading.held));
        let grown = reading.held - baseline > (capacity.saturating_sub(ours()) / 2).max(4 << 20);
        self.baseline = Some(if grown { reading.held } else { baseline });
        if grown || short {
            look(agent, attempts, Precision::Cheap);
        }

        // What an earlier victim frees is not to be demanded of a second.
        let settling = || agent.running.iter().any(|attempt| attempt.verdict() == Some(Exit::OutOfMemory));
        let choose = || victim(&stakes(attempts), capacity, short.then_some(reading.room));
        if choose().is_some() && !settling() {
            look(agent, attempts, Precision::Exact);
            if let Some(index) = choose() {
                attempts[index].end(Exit::OutOfMemory, 0.0);
                agent.alarm.ring_by(now());
            }
        }
        let room = reading.room.left.min(capacity.saturating_sub(ours())) as f64;
        let growers = attempts.len().clamp(1, 8) as f64;
        self.due = now() + (room / (APPETITE * growers)).max(20.0 * (now() - began)).clamp(PACE.0, PACE.1);
        self.due
    }
}

fn stakes(attempts: &[Arc<Attempt>]) -> Vec<Stake> {
    let stake = |attempt: &Arc<Attempt>| match attempt.live_root() {
        Some(root) => Stake {
            held: lock(&attempt.tree).resident.held,
            core_seconds: (now() - root.started) * f64::from(attempt.launch.share.cores.max(1)),
        },
        None => Stake { held: 0, core_seconds: 0.0 },
    };
    attempts.iter().map(stake).collect()
}

/// `falling` is in bytes a second.
fn is_running_out(room: Room, falling: f64) -> bool {
    let reserve = (room.limit / 100).clamp(8 << 20, 256 << 20);
    room.left < reserve + ((falling * FORESIGHT) as u64).min(room.limit / 20)
}

/// The attempt to end, if these overrun their `capacity` or share the blame for a `shortage`.
fn victim(stakes: &[Stake], capacity: u64, shortage: Option<Room>) -> Option<usize> {
    let ours: u64 = stakes.iter().map(|stake| stake.held).sum();
    // Where a neighbour holds nearly everything, nothing that we could free would help for long.
    let to_blame = shortage.is_some_and(|room| ours >= room.limit / 10);
    if ours <= capacity && !to_blame {
        return None;
    }
    // One that cannot fit even alone is lost anyway.
    stakes.iter().position(|stake| stake.held > capacity).or_else(|| {
        let worthwhile = |index: &usize| stakes[*index].held >= ours / stakes.len() as u64 / 2;
        let price = |index: &usize| stakes[*index].core_seconds / stakes[*index].held.max(1) as f64;
        (0..stakes.len()).filter(worthwhile).min_by(|a, b| price(a).total_cmp(&price(b)))
    })
}

/// The kernel's count of the processes that it has killed for memory, and when that was last seen to rise.
#[derive(Default)]
pub struct KernelKills(Mutex<(Option<u64>, Option<f64>)>);

impl KernelKills {
    fn note(&self, fresh: Option<u64>) -> Option<f64> {
        let (count, rose_at) = &mut *lock(&self.0);
        if count.is_some() && fresh > *count {
            *rose_at = Some(now());
        }
        *count = fresh.or(*count);
        *rose_at
    }

    /// Whether the kernel's doing explains a `SIGKILL`, just now, of an attempt that `started` then. `count` is fresh.
    pub fn since(&self, started: f64, count: Option<u64>) -> bool {
        // A very large process takes seconds to die.
        self.note(count).is_some_and(|rose_at| rose_at >= started.max(now() - 10.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: u64 = 1 << 30;

    fn running(attempts: &[(u64, f64)]) -> Vec<Stake> {
        attempts.iter().map(|&(mib, core_seconds)| Stake { held: mib << 20, core_seconds }).collect()
    }

    #[test]
    fn nobody_is_ended_while_there_is_room() {
        assert_eq!(victim(&running(&[(900, 5.0), (100, 1.0)]), GIB, None), None);
        assert_eq!(victim(&[], 0, Some(Room { limit: 0, left: 0 })), None);
    }

    #[test]
    fn the_victim_loses_least_work_for_memory_that_matters() {
        assert_eq!(victim(&running(&[(600, 900.0), (2, 0.001), (500, 3.0)]), GIB, None), Some(2));
        assert_eq!(victim(&running(&[(900, 1.0), (1100, 900.0)]), GIB, None), Some(1));
    }

    #[test]
    fn a_neighbours_use_costs_us_nothing_unless_we_hold_a_real_part() {
        let shortage = Some(Room { limit: 16 * GIB, left: 0 });
        assert_eq!(victim(&running(&[(300, 1.0), (300, 2.0)]), 16 * GIB, shortage), None);
        assert_eq!(victim(&running(&[(3000, 2.0), (3000, 1.0)]), 16 * GIB, shortage), Some(1));
    }

    #[test]
    fn only_a_kill_during_the_attempt_is_taken_for_its_own() {
        let (kills, started) = (KernelKills::default(), now());
        assert!(!kills.since(started, Some(5)) && !kills.since(started, None) && !kills.since(started, Some(5)));
        assert!(kills.since(started, Some(6)));
        assert!(!kills.since(now() + 1.0, Some(6)));
    }

    #[test]
    fn little_room_is_a_shortage_only_while_it_is_going() {
        let room = Room { limit: 16 * GIB, left: 400 << 20 };
        assert!(!is_running_out(room, 0.0) && is_running_out(room, 2e9));
        assert!(!is_running_out(Room { left: 2 * GIB, ..room }, 1e11));
    }
}
