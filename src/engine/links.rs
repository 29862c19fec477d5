//! The engine's links to its resources, and their coming and going.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::briefing::Tasks;
use super::driver::{Engine, Halt};
use super::flight::Flight;
use super::keeper::Job;
use super::news::News;
use crate::facts::{AttemptId, ResourceId, Seconds, Task};
use crate::host::clock::unix_now;
use crate::protocol::{Report, Request, Settings, StepSettings};
use crate::resource::{Arrival, Connection, Inbox, Site, Tenure};
use crate::scheduler::Event;
use crate::store::{At, Custody, Record, Result, RunId};

pub struct Link {
    pub connection: Connection,
    /// For another host, the seconds that attempts outlive the link.
    pub lease: Option<f64>,
    steward: Option<u64>,
    /// Set where the host mirrors our files.
    pub prefix: Option<PathBuf>,
    /// Whether anything can be expected from it just now.
    pub is_heard: bool,
    /// The user has been told that it is out of reach.
    is_missed: bool,
    /// Its unsent orders concern a step that is not pure, and must not get ahead of the disk.
    pub needs_sync: bool,
    /// When its job will be ended.
    pub closes_at: Option<Instant>,
    /// The agents that it has had in place of dead ones, since an attempt last ended by itself.
    pub revivals: u32,
}

impl Link {
    pub fn open(id: ResourceId, tasks: &Tasks, run: RunId, tenure: Tenure, inbox: &Inbox) -> Result<Link> {
        let (sweep, pool) = (&tasks.sweep, &tasks.pools[id.index()]);
        let steps = sweep.space.steps().iter().map(|step| StepSettings {
            shell: step.shell.clone(),
            metrics: step.metrics.clone(),
            progress: step.progress.clone(),
            pure: step.pure,
        });
        let settings = Settings {
            resource: pool.name.clone(),
            capacity: pool.capacity,
            gpu_ids: pool.gpu_ids.clone(),
            env: pool.env.clone(),
            folder: sweep.spec_folder.clone(),
            sweep_folder: sweep.folder.root().to_owned(),
            pack: sweep.folder.pack(run, id),
            steps: steps.collect(),
        };
        let connection = match &pool.slot {
            Some(slot) => {
                Ok(Connection::berth(id, slot, settings, tenure, tasks.queues.cluster(id, inbox), inbox.clone()))
            }
            None => Connection::open(id, pool, settings, tenure, inbox.clone()).map_err(std::io::Error::other),
        };
        // A pilot's attempts may go on for as long as its job, whose length is not known yet.
        let lease = pool.reach.as_ref().map(|reach| reach.remote.lease).or(pool.slot.as_ref().map(|_| 0.0));
        let connection = connection.at("run", sweep.folder.root())?;
        Ok(Link {
            connection,
            lease,
            steward: super::adopt::steward(pool, &sweep.folder),
            prefix: None,
            is_heard: lease.is_none(),
            is_missed: false,
            needs_sync: false,
            closes_at: None,
            revivals: 0,
        })
    }

    /// What a path of this machine is called there.
    pub fn path(&self, local: &Path) -> PathBuf {
        self.prefix.as_ref().map_or_else(|| local.to_owned(), |prefix| crate::staging::mirrored(prefix, local))
    }
}

impl Engine {
    pub(super) fn receive(&mut self, resource: ResourceId, arrival: Arrival) {
        let now = self.now();
        match arrival {
            Arrival::Reports(reports) => return self.take_reports(reports),
            Arrival::Load(cores) => return self.scheduler.handle(now, Event::Load(resource, cores)),
            Arrival::Traffic { bytes_per_second, held, evicted } => {
                return self.scheduler.handle(now, Event::Traffic { resource, bytes_per_second, held, evicted });
            }
            Arrival::Up(site) => self.welcome(resource, site),
            Arrival::Elder => return self.collect_from_elder(resource),
            Arrival::Queue(listing) => return self.tasks.queues.observe(&listing),
            Arrival::Closing(at) => return self.hear_closing(resource, at),
            Arrival::Barred(why) => return self.bar(resource, why),
            Arrival::Queued { job: Some(job), allocation } => {
                return self.hear_queued(resource, Some(&job), allocation);
            }
            Arrival::Queued { job: None, allocation } => self.hear_queued(resource, None, allocation),
            Arrival::Vacated(why) => self.vacate(resource, why),
            // Most often its job has ended, which Slurm is about to confirm.
            Arrival::Silent(_) if self.tasks.pools[resource.index()].slot.is_some() => {
                self.links[resource.index()].is_heard = false;
                self.scheduler.handle(now, Event::Silent(resource));
            }
            Arrival::Silent(why) => {
                let there = self.flights.values().filter(|flight| flight.start.resource == resource);
                let lease = there.filter_map(|flight| self.custody(flight.start.place, resource)?.lease).next();
                let wait = |lease| {
                    format!("; its tasks that are not pure wait for it, for {} at most (`lease`)", Seconds(lease))
                };
                self.miss(resource, "has fallen silent", &(why + &lease.map(wait).unwrap_or_default()));
                self.scheduler.handle(now, Event::Silent(resource));
            }
            Arrival::Closed(why) if self.revive(resource, &why) => {}
            Arrival::Down(why) | Arrival::Closed(why) => {
                let has_attempts = self.flights.values().any(|flight| flight.start.resource == resource);
                self.links[resource.index()].is_missed &= !has_attempts;
                let was_heard = self.links[resource.index()].is_heard;
                self.miss(resource, if has_attempts || was_heard { "is lost" } else { "cannot be reached" }, &why);
                self.give_up_on(resource);
            }
        }
        if self.halt.is_none() {
            self.record_state(resource);
        }
    }

    /// Nothing runs there any more.
    pub(super) fn give_up_on(&mut self, resource: ResourceId) {
        self.hashing.drop_launches_on(resource);
        self.links[resource.index()].closes_at = None;
        let unsent = self.links[resource.index()].connection.retract();
        self.take_reports(unsent.into_iter().map(Report::Returned).collect());
        self.settle_unreported(resource).into_iter().for_each(|attempt| self.salvage(attempt));
        self.scheduler.handle(self.now(), Event::ResourceDown(resource));
    }

    /// An agent that has gone may have begun attempts without saying so. Where they can have had effects they count as
    /// begun, and otherwise they are given back. Gives all the attempts that it has cut off.
    pub(super) fn settle_unreported(&mut self, resource: ResourceId) -> Vec<AttemptId> {
        let there = self.flights.values().filter(|flight| flight.start.resource == resource && flight.end.is_none());
        let mut there: Vec<AttemptId> = there.map(|flight| flight.start.attempt).collect();
        there.sort();
        there.retain(|&attempt| {
            let Flight { start, started, .. } = &self.flights[&attempt];
            if started.is_some() || !self.tasks.sweep.space.steps()[start.place.step.index()].pure {
                self.start(attempt, self.now(), unix_now(), start.log_start);
                return true;
            }
            let name = start.has_out.then(|| self.tasks.sweep.result_name(start.place));
            self.folder_jobs.extend(name.map(|name| Job::Shelve(attempt, name)));
            self.salvage(attempt);
            self.take_reports(vec![Report::Returned(attempt)]);
            false
        });
        there
    }

    /// `None` on this machine.
    pub(super) fn custody(&self, task: Task, resource: ResourceId) -> Option<Custody> {
        let (link, is_pure) = (&self.links[resource.index()], self.tasks.sweep.space.steps()[task.step.index()].pure);
        Some(Custody { steward: link.steward?, lease: link.lease.filter(|_| !is_pure) })
    }

    /// Starts nothing, and ends what is on each host as soon as it answers.
    pub(super) fn wind_down(&mut self) {
        self.scheduler.handle(self.now(), Event::Halt);
        self.halt = Some(Halt::Signal(libc::SIGTERM));
        self.links.iter_mut().for_each(|link| link.is_heard = true);
    }

    fn welcome(&mut self, resource: ResourceId, Site { capacity, prefix }: Site) {
        let now = self.now();
        let pool = &mut self.tasks.pools[resource.index()];
        let has_changed = pool.slot.is_some() || pool.capacity != capacity;
        match pool.slot {
            // To `requires`, all the jobs of an entry are alike.
            Some(_) => pool.capacity = capacity,
            None => self.tasks.resize(resource, capacity),
        }
        if has_changed {
            self.record_layout(resource);
        }
        self.scheduler.handle(now, Event::Resized(resource, capacity));
        if prefix.is_some() {
            self.scheduler.handle(now, Event::Mirrored(resource));
        }
        if let Some(at) = self.tasks.pools[resource.index()].node.as_ref().and_then(|node| node.closes_at) {
            self.hear_closing(resource, at);
        }
        self.scheduler.handle(now, Event::ResourceUp(resource));
        let link = &mut self.links[resource.index()];
        (link.prefix, link.is_heard) = (prefix, true);
        if self.halt.is_some() {
            link.connection.send(&Request::Shutdown);
        }
        if std::mem::take(&mut link.is_missed) {
            self.tell(News::Note(format!("resource {} is back", self.resource_name(resource))));
        }
    }

    /// The scheduler is not told that the host is up, so nothing is launched there.
    fn collect_from_elder(&mut self, resource: ResourceId) {
        let link = &mut self.links[resource.index()];
        link.is_heard = true;
        if self.halt.is_some() {
            link.connection.send(&Request::Shutdown);
        } else if self.flights.values().any(|flight| flight.start.resource == resource) {
            let name = self.resource_name(resource);
            self.tell(News::Note(format!("{name} takes new tasks once those of the earlier release have ended")));
        }
    }

    fn miss(&mut self, resource: ResourceId, what: &str, why: &str) {
        let link = &mut self.links[resource.index()];
        link.is_heard = false;
        let (is_news, lease) = (!std::mem::replace(&mut link.is_missed, true), link.lease);
        if is_news && (self.halt.is_none() || lease.is_some()) {
            self.tell(News::Warning(format!("resource {} {what}: {why}", self.resource_name(resource))));
        }
    }

    /// Forgets an attempt that never began.
    pub(super) fn withdraw(&mut self, attempt: AttemptId) {
        let Some(flight) = self.flights.remove(&attempt) else { return };
        if self.ordinals.get(&flight.start.place) == Some(&flight.ordinal) {
            self.ordinals.insert(flight.start.place, flight.ordinal - 1);
        }
        if self.links[flight.start.resource.index()].lease.is_some() {
            self.record(Some(flight.start.place), &Record::Withdrawn(attempt));
        }
    }

    /// After a halt, what is on a host that is out of reach is left for the next run to adopt.
    pub(super) fn awaits_nothing(&self) -> bool {
        let is_awaited = |flight: &Flight| self.links[flight.start.resource.index()].is_heard;
        self.publishing == 0 && !self.flights.values().any(is_awaited)
    }
}
