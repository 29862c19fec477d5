//! Takes over the attempts that earlier runs left on other hosts.

use std::time::{Duration, SystemTime};

use super::driver::Engine;
use super::flight::Flight;
use crate::facts::{AttemptId, ResourceId, Seconds};
use crate::protocol::Request;
use crate::resource::{Pool, Tenure};
use crate::store::{Outstanding, Record, Result, Sweep};

/// Each attempt with its resource in this run, if it is to be adopted.
#[derive(Default)]
pub struct Inheritance {
    pub(super) attempts: Vec<(Outstanding, Option<ResourceId>)>,
    last_contact: Option<SystemTime>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{task} may still be running on {resource}, which this run does not use, and its step is not pure; \
     include that resource, or wait {wait} for its lease to run out"
)]
pub struct StillRunning {
    task: String,
    resource: String,
    wait: String,
}

impl Inheritance {
    /// To be called before the run is claimed.
    pub fn find(sweep: &mut Sweep, pools: &[Pool]) -> Result<Result<Inheritance, StillRunning>> {
        let mut inheritance = Inheritance { attempts: Vec::new(), last_contact: sweep.last_contact() };
        for left in sweep.outstanding()? {
            let is_same = |pool: &Pool| {
                pool.reach.is_some()
                    && left.resource.as_ref().is_some_and(|old| old.name == pool.name && old.host == pool.host)
            };
            let resource = pools.iter().position(is_same).filter(|_| left.is_wanted).map(|at| ResourceId(at as u32));
            let lease_end = inheritance.last_contact.map(|time| time + Duration::from_secs_f64(left.lease));
            if let Some(wait) = lease_end.and_then(|end| end.duration_since(SystemTime::now()).ok())
                && left.is_wanted
                && resource.is_none()
                && !sweep.space.steps()[left.start.place.step.index()].pure
            {
                return Ok(Err(StillRunning {
                    task: sweep.space.label(left.start.place),
                    resource: left.resource.map_or("another host".into(), |old| old.name),
                    wait: Seconds(wait.as_secs_f64()).to_string(),
                }));
            }
            inheritance.attempts.push((left, resource));
        }
        Ok(Ok(inheritance))
    }

    pub(super) fn tenure(&self, resource: ResourceId, sweep: &Sweep) -> Tenure {
        let there = self.attempts.iter().filter(|(_, on)| *on == Some(resource));
        let outstanding: Vec<AttemptId> = there.map(|(left, _)| left.start.attempt).collect();
        Tenure { sweep_id: sweep.folder.id(), outstanding, last_contact: self.last_contact }
    }
}

impl Engine {
    pub(super) fn adopt(&mut self, inheritance: Inheritance) {
        for (Outstanding { mut start, is_current, .. }, resource) in inheritance.attempts {
            let (attempt, task) = (start.attempt, start.place);
            let Some(resource) = resource else {
                self.record(None, &Record::Withdrawn(attempt));
                continue;
            };
            (start.resource, start.values, start.log_start) = (resource, self.values(task), 0);
            self.sources_used.insert(start.recipe.sources);
            let ordinal = self.tasks.sweep.entry(task).map_or(0, |entry| entry.attempts).max(1);
            self.ordinals.insert(task, ordinal);
            self.flights.insert(attempt, Flight { is_obsolete: !is_current, ..Flight::new(start, ordinal) });
            // It holds its task until it is known to have ended, so that the task never runs twice at once.
            if !is_current {
                self.links[resource.index()].connection.send(&Request::Stop(attempt));
            }
        }
    }
}
