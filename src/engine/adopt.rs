//! Takes over the attempts that earlier runs left on other hosts.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::driver::Engine;
use super::flight::Flight;
use super::news::News;
use super::pilots::{Left, left_behind};
use crate::facts::{ResourceId, Seconds};
use crate::protocol::Request;
use crate::resource::{Cluster, Pool, Tenure};
use crate::spec::Route;
use crate::store::{Custody, Folder, Outstanding, Record, Result, Sweep};

#[derive(Default)]
pub struct Inheritance {
    /// Each with its resource in this run, if it is to be adopted.
    pub(super) attempts: Vec<(Outstanding, Option<ResourceId>)>,
    pilots: Vec<Left>,
    /// The retired slots, if this machine has no Slurm to ask about their jobs.
    out_of_sight: Range<usize>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{task} may still be running on {resource}, and its step is not pure. To collect it, run with that resource as it \
     was (name, host and scratch) from where the sweep was; or end it with `sweepstake stop`; or wait {wait} for its lease to run out"
)]
pub struct StillRunning {
    task: String,
    resource: String,
    wait: String,
}

/// Only the steward that was given an attempt can tell what became of it. `None` on this machine.
pub(super) fn steward(pool: &Pool, folder: &Folder) -> Option<u64> {
    if let Some(slot) = &pool.slot {
        return Some(xxh3_64_with_seed(
            format!("{} in job {}", slot.queue.name, slot.index).as_bytes(),
            folder.placed_id(),
        ));
    }
    let remote = &pool.reach.as_ref()?.remote;
    let (Route::Via(way) | Route::Ssh { hosts: way, .. }) = &remote.route;
    let words = [&pool.name].into_iter().chain(way).chain(&remote.scratch);
    Some(words.fold(folder.placed_id(), |hash, word| xxh3_64_with_seed(word.as_bytes(), hash)))
}

impl Inheritance {
    /// Adds to `pools` the places of the Slurm jobs that they lack, so that those jobs' results are collected too.
    pub fn find(sweep: &mut Sweep, pools: &mut Vec<Pool>) -> Result<Inheritance> {
        let (named, pilots) = (pools.len(), left_behind(&sweep.folder, pools));
        let out_of_sight =
            if pools.len() > named && Cluster::find_name().is_none() { named..pools.len() } else { 0..0 };
        let place = |left: Outstanding, folder: &Folder| {
            let holder = pools.iter().position(|pool| steward(pool, folder) == Some(left.custody.steward));
            let resource = holder.filter(|_| left.is_wanted).map(|index| ResourceId(index as u32));
            (left, resource)
        };
        let attempts = sweep.outstanding()?.into_iter().map(|left| place(left, &sweep.folder)).collect();
        Ok(Inheritance { attempts, pilots, out_of_sight })
    }

    /// Refuses a run that could start a task which is running still, out of its sight.
    pub fn check(&self, sweep: &Sweep) -> Result<(), StillRunning> {
        let is_unseen = |on: &Option<ResourceId>| on.is_none_or(|on| self.out_of_sight.contains(&on.index()));
        let mut unseen = self.attempts.iter().filter(|(left, on)| left.is_wanted && is_unseen(on));
        unseen.try_for_each(|(left, _)| match left.lease_left() {
            None => Ok(()),
            Some(wait) => Err(StillRunning {
                task: sweep.space.label(left.start.place),
                resource: left.resource.clone(),
                wait: Seconds(wait.as_secs_f64()).to_string(),
            }),
        })
    }

    pub(super) fn tenure(&self, resource: ResourceId, sweep: &Sweep) -> Tenure {
        let there = || self.attempts.iter().filter(|(_, on)| *on == Some(resource)).map(|(left, _)| left);
        Tenure {
            sweep_id: sweep.folder.placed_id(),
            outstanding: there().map(|left| left.start.attempt).collect(),
            last_contact: there().map(|left| left.last_contact).max(),
            lease: there().filter_map(|left| left.custody.lease).fold(0.0, f64::max),
            pilot: self
                .pilots
                .iter()
                .find(|(.., on)| *on == Some(resource))
                .map(|(papers, ticket, _)| (papers.clone(), ticket.clone())),
        }
    }
}

impl Engine {
    pub(super) fn adopt(&mut self, inheritance: Inheritance) {
        for (left, resource) in inheritance.attempts {
            let (attempt, task) = (left.start.attempt, left.start.place);
            let Some(resource) = resource else {
                // Its task may return to the spec while it is running still.
                if left.lease_left().is_none() {
                    self.record(None, &Record::Withdrawn(attempt));
                }
                continue;
            };
            let Outstanding { mut start, is_current, custody, .. } = left;
            (start.resource, start.values, start.log_start) = (resource, self.values(task), 0);
            // The lease that it began with holds until its host has heard from this run.
            let now = self.custody(task, resource).unwrap_or(custody);
            let lease = custody.lease.into_iter().chain(now.lease).reduce(f64::max);
            self.record(Some(task), &Record::Sent { start: start.clone(), custody: Custody { lease, ..now } });
            let ordinal = self.tasks.sweep.entry(task).map_or(0, |entry| entry.attempts).max(1);
            self.ordinals.insert(task, ordinal);
            if is_current {
                self.sources_used.insert(start.recipe.sources);
            } else {
                // It holds its task until it is known to have ended, so that the task never runs twice at once.
                self.links[resource.index()].connection.send(&Request::Stop(attempt));
                if self.warned.insert("obsolete".into()) {
                    self.tell(News::Note("attempts that began before the latest edit are being stopped".into()));
                }
            }
            let flight = Flight { is_obsolete: !is_current, is_unsure: !is_current, ..Flight::new(start, ordinal) };
            self.flights.insert(attempt, flight);
        }
        self.adopt_pilots(inheritance.pilots);
    }
}
