//! Ctrl-Z: every attempt's processes stand still, and so does the agent's clock.

use std::sync::{PoisonError, RwLockWriteGuard};

use indexmap::IndexMap;

use super::census::Census;
use super::{Agent, alarm};
use crate::host::process::{Pid, Signal, Stat, signal};

/// A process of another user cannot be stopped, and may start others for ever.
const MOST_PASSES: usize = 100;

/// Dropping it lets everything go on.
pub struct Suspension {
    /// With their start ticks, parents first. One that was stopped already, as a shell is during a save, is not here.
    stopped: Vec<(Pid, u64)>,
    _no_starts: RwLockWriteGuard<'static, ()>,
}

impl Suspension {
    pub fn begin(agent: &'static Agent) -> Suspension {
        let no_starts = agent.starts.write().unwrap_or_else(PoisonError::into_inner);
        alarm::stop_clock(true);
        let mut seen = IndexMap::new();
        // Each pass finds the children that were born during the one before.
        for _ in 0..MOST_PASSES {
            let before = seen.len();
            for pid in Census::take(agent).descendants() {
                seen.entry(pid).or_insert_with(|| {
                    let awake = Stat::of(pid).filter(|stat| stat.state != 'T');
                    awake.inspect(|_| signal(pid, Signal::STOP)).map(|stat| stat.start_tick)
                });
            }
            if seen.len() == before {
                break;
            }
        }
        let stopped = seen.into_iter().filter_map(|(pid, start_tick)| Some((pid, start_tick?))).collect();
        Suspension { stopped, _no_starts: no_starts }
    }
}

impl Drop for Suspension {
    fn drop(&mut self) {
        for &(pid, start_tick) in self.stopped.iter().rev() {
            if Stat::of(pid).is_some_and(|stat| stat.start_tick == start_tick) {
                signal(pid, Signal::CONT);
            }
        }
        alarm::stop_clock(false);
    }
}
