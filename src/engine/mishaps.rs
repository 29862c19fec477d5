//! What can befall the run itself: Ctrl-Z, a successor, a dead agent, a disk that takes no more.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use super::driver::{Engine, Halt};
use super::flight::{Flight, unreported_end};
use super::links::Link;
use super::news::News;
use crate::facts::{Exit, ResourceId};
use crate::host::sys;
use crate::protocol::Request;
use crate::resource::Tenure;
use crate::store::{Error, Result};

/// A resource is given up when so many of its agents in a row have died with no attempt ending by itself in between.
const MOST_REVIVALS: u32 = 3;
/// How long requests may take to get into the agents' pipes before the engine is suspended regardless.
const LONGEST_HANDOVER: Duration = Duration::from_secs(1);
/// Trying the disk takes one part in this many of the time at most: for failures, and for successes.
const THRIFT: [f64; 2] = [20.0, 200.0];

#[derive(Default)]
pub struct Vigil {
    /// The second, counted from the machine's boot, at which the run last looked for a successor.
    looked_at: Option<i64>,
    /// As [`THRIFT`].
    next_trials: [f64; 2],
    is_disk_unfit: bool,
}

impl Engine {
    /// Returns when the run has been continued. Its clock, like those of its agents, has stood still meanwhile.
    pub(super) async fn suspend(&mut self) {
        let since = Instant::now();
        self.tell_agents(&Request::Suspend);
        self.flush();
        while self.links.iter().any(|link| link.connection.has_backlog()) && since.elapsed() < LONGEST_HANDOVER {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        if self.flights.values().any(|flight| self.links[flight.start.resource.index()].lease.is_some()) {
            let note = "attempts on other hosts go on; those that are not pure, for as long as their `lease`";
            self.tell(News::Note(note.into()));
            // It is printed by another thread, which is about to stop too.
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let since = Instant::now();
        sys::suspend_self();
        self.began += since.elapsed();
        self.vigil.looked_at = None;
        self.tell_agents(&Request::Resume);
        self.tell_deadline();
        for resource in (0..self.links.len() as u32).map(ResourceId) {
            self.links[resource.index()].closes_at.into_iter().for_each(|at| self.hear_closing(resource, at));
        }
    }

    fn tell_agents(&mut self, request: &Request) {
        let near = self.links.iter_mut().filter(|link| link.connection.pid().is_some());
        near.for_each(|link| link.connection.send(request));
    }

    /// A run that has stood still for long may have been taken over, and must know before it does anything more.
    pub(super) fn check_tenure(&mut self) -> Result<()> {
        let second = clock_gettime(ClockId::Boottime).tv_sec;
        let is_due = self.vigil.looked_at.replace(second) != Some(second);
        let is_known = matches!(self.halt, Some(Halt::Error(Error::TakenOver)));
        if is_known || is_due && self.tasks.sweep.folder.has_run_after(self.run) {
            Err(Error::TakenOver)
        } else {
            Ok(())
        }
    }

    /// Gives a pool of this machine a new agent, if it is worth trying. The old one's processes are gone.
    pub(super) fn revive(&mut self, resource: ResourceId, why: &str) -> bool {
        let (old, pool) = (&self.links[resource.index()], &self.tasks.pools[resource.index()]);
        let is_here = old.connection.pid().is_some() && pool.node.as_ref().is_none_or(|node| node.launcher.is_empty());
        if self.halt.is_some() || !is_here || old.revivals >= MOST_REVIVALS {
            return false;
        }
        let Ok(new) = Link::open(resource, &self.tasks, self.run, Tenure::default(), &self.inbox) else { return false };
        let revivals = old.revivals + 1;
        self.links[resource.index()] = new;
        self.tell(News::Warning(format!("resource {} gets a new agent: {why}", self.resource_name(resource))));
        if let Err(error) = self.keeper.add_agent(&self.links[resource.index()].connection) {
            self.halt(Halt::Error(error));
        }
        for attempt in self.settle_unreported(resource) {
            let Flight { start, started, .. } = &self.flights[&attempt];
            let seconds = started.map_or(0.0, |started| self.now() - started);
            self.end(attempt, unreported_end(Exit::LinkLost, seconds, start.log_start..u64::MAX), String::new());
        }
        self.links[resource.index()].revivals = revivals;
        true
    }

    /// Whether the sweep folder has stopped taking files, which halts the run. An attempt that fails then is not to
    /// blame, and one that succeeds may have overlooked that its files are cut short.
    pub(super) fn is_disk_unfit(&mut self, after_success: bool) -> bool {
        let (folder, since, kind) = (&self.tasks.sweep.folder, self.now(), usize::from(after_success));
        if !self.vigil.is_disk_unfit && (since >= self.vigil.next_trials[kind] || folder.is_nearly_full()) {
            let trial = folder.try_writing();
            self.vigil.next_trials[kind] = since + (self.now() - since) * THRIFT[kind];
            if let Err(error) = trial {
                self.vigil.is_disk_unfit = true;
                self.halt(Halt::Error(error));
            }
        }
        self.vigil.is_disk_unfit
    }
}
