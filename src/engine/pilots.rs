//! The engine's side of Slurm: the pilots that earlier runs left, the news of each slot, and the waits to expect.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::briefing::{Briefing, Tasks};
use super::driver::Engine;
use super::news::News;
use super::waits::Waits;
use crate::facts::{Allocation, ResourceId, Wait};
use crate::host::clock::unix_now;
use crate::resource::{Cluster, Inbox, Listing, Papers, Pool, Queue, Slot, Ticket};
use crate::scheduler::{Event, PilotPlan, ResourcePlan};
use crate::store::Folder;
use crate::words::{count, printable};

/// A pilot of an earlier run, with the resource that it goes to unless a later pilot has its slot.
pub(super) type Left = (Papers, Ticket, Option<ResourceId>);

/// Nothing here is touched by a run that has no Slurm resource.
#[derive(Default)]
pub struct Queues {
    /// With the look at the queue that it began with.
    waits: OnceLock<(Waits, Option<Arc<Listing>>)>,
    cluster: OnceLock<Arc<Cluster>>,
    /// Jobs of earlier runs that are being cancelled.
    disowned: Vec<tokio::task::JoinHandle<()>>,
}

impl Queues {
    fn opened(&self) -> &(Waits, Option<Arc<Listing>>) {
        self.waits.get_or_init(|| {
            let (mut waits, first) = (Waits::open(Cluster::name()), Listing::now().ok().map(Arc::new));
            first.iter().for_each(|listing| waits.observe(unix_now(), &listing.all));
            (waits, first)
        })
    }

    /// How much longer a job has to wait, or how long a new one would.
    pub fn wait(&self, queue: &Queue, job: Option<&str>, allocation: Allocation) -> Wait {
        let (waits, now) = (&self.opened().0, unix_now());
        let remaining = job.and_then(|job| waits.remaining(now, job));
        remaining.unwrap_or_else(|| waits.predict(now, &queue.partition, queue.request(allocation)))
    }

    /// `id` is that of any Slurm resource.
    pub(super) fn cluster(&self, id: ResourceId, inbox: &Inbox) -> Arc<Cluster> {
        self.cluster.get_or_init(|| Cluster::start(self.opened().1.clone(), id, inbox.clone())).clone()
    }

    pub(super) fn observe(&mut self, listing: &Listing) {
        self.waits.get_mut().into_iter().for_each(|(waits, _)| waits.observe(unix_now(), &listing.all));
    }

    /// Gives what the user should be warned of.
    pub(super) async fn finish(self) -> Vec<String> {
        for cancelled in self.disowned {
            let _ = cancelled.await;
        }
        let unlearned = self.waits.into_inner().into_iter().flat_map(|(waits, _)| waits.finish());
        let troubles = self.cluster.get().map(|cluster| cluster.troubles()).unwrap_or_default();
        unlearned.map(|trouble| format!("knowledge base: {trouble}")).chain(troubles).collect()
    }
}

/// What the scheduler is told of a resource.
pub fn resource_plan(pools: &[Pool], pool: &Pool) -> ResourcePlan {
    let pilot = pool.slot.as_ref().map(|slot| {
        let first = pools
            .iter()
            .position(|other| other.slot.as_ref().is_some_and(|other| Arc::ptr_eq(&other.queue, &slot.queue)));
        PilotPlan { queue: ResourceId(first.unwrap_or(pools.len()) as u32), longest: slot.queue.longest }
    });
    ResourcePlan { capacity: pool.capacity, remote: pool.reach.is_some(), reserve: pool.reserve, pilot }
}

impl Briefing {
    /// The jobs that a run would begin with, each with its wait.
    pub fn first_pilots(mut self) -> Vec<(Arc<Queue>, Allocation, Wait)> {
        let described = |(resource, allocation): (ResourceId, Allocation), tasks: &Tasks| {
            let queue = tasks.pools[resource.index()].slot.as_ref()?.queue.clone();
            Some((queue.clone(), queue.request(allocation), tasks.queue_wait(resource, None, allocation)))
        };
        let pilots = self.scheduler.expected_pilots(&mut self.tasks);
        pilots.into_iter().filter_map(|pilot| described(pilot, &self.tasks)).collect()
    }
}

impl Tasks {
    pub(super) fn queue_wait(&self, resource: ResourceId, job: Option<&str>, allocation: Allocation) -> Wait {
        let slot = self.pools[resource.index()].slot.as_ref();
        slot.map_or_else(Wait::default, |slot| self.queues.wait(&slot.queue, job, allocation))
    }
}

/// Adds a retired slot to `pools` for each pilot that has no place there.
pub(super) fn left_behind(folder: &Folder, pools: &mut Vec<Pool>) -> Vec<Left> {
    let mut placed: Vec<Left> = Vec::new();
    for (papers, ticket) in Papers::left_in(folder.root(), folder.placed_id()) {
        let index = pools.iter().position(|pool| pool.slot.as_ref().is_some_and(|slot| slot.is_place_of(&ticket)));
        let resource = Some(ResourceId(index.unwrap_or(pools.len()) as u32));
        pools.extend(index.is_none().then(|| Pool::of_slot(Slot::retired(&ticket))));
        let resource = resource.filter(|resource| placed.iter().all(|(.., other)| *other != Some(*resource)));
        placed.push((papers, ticket, resource));
    }
    placed
}

impl Engine {
    pub(super) fn hear_queued(&mut self, resource: ResourceId, job: Option<&str>, allocation: Allocation) {
        self.links[resource.index()].lease = Some(allocation.seconds);
        let wait = self.tasks.queue_wait(resource, job, allocation);
        self.scheduler.handle(self.now(), Event::Queued(resource, allocation, wait));
    }

    pub(super) fn hear_closing(&mut self, resource: ResourceId, at: Instant) {
        self.links[resource.index()].closes_at = Some(at);
        let (now, left) = (self.now(), at.saturating_duration_since(Instant::now()));
        self.scheduler.handle(now, Event::Closing(resource, now + left.as_secs_f64()));
    }

    /// The slot has no pilot any more.
    pub(super) fn vacate(&mut self, resource: ResourceId, why: Option<String>) {
        if let Some(why) = why.filter(|_| self.halt.is_none()) {
            let name = self.tasks.pools[resource.index()].entry().to_owned();
            self.warn(format!("resource {name}: {}", printable(&why)));
        }
        // Its job is over, so even at a halt there is nothing left for another run to adopt.
        self.links[resource.index()].is_heard = true;
        self.give_up_on(resource);
        if self.is_retired(resource) {
            // A sweep with nowhere else to run would wait for a drained resource to be given back.
            self.scheduler.handle(self.now(), Event::Barred(resource));
            self.scheduler.handle(self.now(), Event::Restore(resource));
        }
        let pool = &mut self.tasks.pools[resource.index()];
        pool.capacity = pool.slot.as_ref().map_or(pool.capacity, |slot| slot.queue.capacity);
    }

    fn is_retired(&self, resource: ResourceId) -> bool {
        self.tasks.pools[resource.index()].slot.as_ref().is_some_and(|slot| slot.is_retired)
    }

    /// Bars every slot of the resource's entry.
    pub(super) fn bar(&mut self, resource: ResourceId, why: Option<String>) {
        let entry = self.tasks.pools[resource.index()].entry().to_owned();
        let slots = (0..).map(ResourceId).zip(&self.tasks.pools).filter(|(_, pool)| pool.entry() == entry);
        for slot in slots.map(|(slot, _)| slot).collect::<Vec<_>>() {
            self.scheduler.handle(self.now(), Event::Barred(slot));
        }
        if let Some(why) = why.filter(|_| self.warned.insert(format!("barred {entry}"))) {
            self.tell(News::Warning(format!("resource {entry} gets no more jobs, as {}", printable(&why))));
        }
    }

    /// Tells the scheduler of the pilots that are being adopted, and gives up the others.
    pub(super) fn adopt_pilots(&mut self, left: Vec<Left>) {
        let is_held = |resource| left.iter().any(|(.., holder)| *holder == Some(resource));
        let slots = (0..).map(ResourceId).zip(&self.tasks.pools).filter(|(_, pool)| pool.slot.is_some());
        let has_attempts = |resource| self.flights.values().any(|flight| flight.start.resource == resource);
        let deserted: Vec<_> =
            slots.map(|(slot, _)| slot).filter(|&slot| !is_held(slot) && has_attempts(slot)).collect();
        deserted.into_iter().for_each(|slot| self.vacate(slot, None));
        let adopted = left.iter().filter(|(.., resource)| resource.is_some()).count() as u64;
        for (papers, ticket, resource) in left {
            let Some(resource) = resource else {
                self.tasks.queues.disowned.push(tokio::spawn(Cluster::disown(papers)));
                continue;
            };
            self.hear_queued(resource, None, ticket.allocation);
            if self.is_retired(resource) {
                self.scheduler.handle(self.now(), Event::Drain(resource));
            }
        }
        if adopted > 0 && self.halt.is_none() {
            self.tell(News::Note(format!("taking over {} of the last run", count(adopted, "Slurm job"))));
        }
    }
}
