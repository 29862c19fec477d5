//! Hosts that must be sent their inputs: what each holds, how long the rest would take to arrive, and what to send ahead.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::select::ALIKE;
use super::state::*;
use super::{Content, Order, Scheduler};
use crate::facts::*;
use crate::spec::TaskOrder;

/// The bytes a second of a link that has not been measured.
const USUAL_SPEED: f64 = 50e6;
/// How far down a lane a host looks for a task whose files are cheaper to have.
const SIGHT: usize = 48;
/// The files whose waiting tasks a host always considers.
const RECENT: usize = 8;
/// A transfer counts once it takes this share of its task's run time.
const MATERIAL: f64 = 0.05;
/// A launch is not late before this many seconds.
const START_SECONDS: f64 = 1.5;

/// The file cache of a host that does not see our files, and the link to it.
#[derive(Default)]
pub struct Cache {
    held: BTreeSet<Content>,
    coming: BTreeMap<Content, u64>,
    /// When the link last delivered, or was given something to.
    since: f64,
    speed: Option<f64>,
    recent: VecDeque<Content>,
}

impl Cache {
    fn has(&self, file: &Content) -> bool {
        self.held.contains(file) || self.coming.contains_key(file)
    }

    /// The seconds until these files would all be there. A delivery that is overdue is taken to be half done.
    fn wait(&self, files: &[(Content, u64)], now: f64) -> f64 {
        if files.iter().all(|(file, _)| self.held.contains(file)) {
            return 0.0;
        }
        let missing: u64 = files.iter().filter(|(file, _)| !self.has(file)).map(|(_, size)| size).sum();
        let (queued, speed) = (self.coming.values().sum::<u64>() as f64, self.speed.unwrap_or(USUAL_SPEED));
        match now - self.since {
            waited if queued > 0.0 && waited > queued / speed => waited * (1.0 + missing as f64 / queued),
            waited => (queued / speed - waited).max(0.0) + missing as f64 / speed,
        }
    }

    fn send(&mut self, files: &[(Content, u64)], now: f64) {
        if self.coming.is_empty() {
            self.since = now;
        }
        self.coming.extend(files.iter().filter(|(file, _)| !self.held.contains(file)).copied());
        if let Some(&(file, _)) = files.first().filter(|(file, _)| !self.recent.contains(file)) {
            self.recent.push_front(file);
            self.recent.truncate(RECENT);
        }
    }

    fn receive(&mut self, file: Content, now: f64) {
        if self.coming.remove(&file).is_some() {
            self.since = now;
        }
        self.held.insert(file);
    }
}

impl Scheduler {
    pub(super) fn note_traffic(
        &mut self,
        id: ResourceId,
        speed: Option<f64>,
        held: Vec<Content>,
        evicted: Vec<Content>,
    ) {
        let Some(cache) = &mut self.resources[id.index()].cache else { return };
        cache.speed = speed.filter(|&speed| speed > 0.0).or(cache.speed);
        cache.held.retain(|file| !evicted.contains(file));
        held.into_iter().for_each(|file| cache.receive(file, self.now));
        self.stirred = true;
        self.hungry.insert(id);
        self.review_resource(id);
    }

    pub(super) fn identify(&mut self, hashes: &BTreeMap<Content, Content>) {
        let rename = |file: &mut Content| *file = hashes.get(file).copied().unwrap_or(*file);
        self.jobs.values_mut().flat_map(|job| &mut job.files).for_each(|(file, _)| rename(file));
        for (stand_in, &hash) in hashes {
            if let Some(tasks) = self.waiting_for.remove(stand_in) {
                self.waiting_for.entry(hash).or_default().extend(tasks);
            }
            for cache in self.resources.iter_mut().filter_map(|resource| resource.cache.as_mut()) {
                let size = cache.coming.remove(stand_in).filter(|_| !cache.held.contains(&hash));
                cache.coming.extend(size.map(|size| (hash, size)));
                cache.recent.iter_mut().for_each(rename);
            }
        }
    }

    /// The seconds for which a task would wait for its files on a resource.
    pub(super) fn staging(&self, job: &Job, id: ResourceId) -> f64 {
        self.resources[id.index()].cache.as_ref().map_or(0.0, |cache| cache.wait(&job.files, self.now))
    }

    /// The seconds that these bytes would take on a resource's link.
    pub(super) fn transfer(&self, id: ResourceId, bytes: u64) -> f64 {
        self.resources[id.index()].cache.as_ref().map_or(0.0, |cache| bytes as f64 / cache.speed.unwrap_or(USUAL_SPEED))
    }

    /// The shortest such wait on another of the fastest resources.
    fn staging_elsewhere(&self, job: &Job, id: ResourceId) -> f64 {
        let best = self.usable(&job.reach).next().map_or(0.0, |(_, best)| best);
        let fastest = self.usable(&job.reach).take_while(|&(_, slowness)| slowness <= best * ALIKE);
        fastest
            .filter(|&(other, _)| other != id)
            .map(|(other, _)| self.staging(job, other))
            .fold(f64::INFINITY, f64::min)
    }

    /// Whether a task's files would reach a resource without holding up the end.
    pub(super) fn is_affordable(&self, job: &Job, id: ResourceId) -> bool {
        let wait = self.staging(job, id);
        wait <= MATERIAL * job.mean() || wait <= 0.6 * self.backlog() || wait <= ALIKE * self.staging_elsewhere(job, id)
    }

    /// The task that a resource should take in place of `first`, going by its files. None if all are too dear there.
    pub(super) fn localise(&self, first: Task, id: ResourceId) -> Option<Task> {
        let (job, resource) = (&self.jobs[&first], &self.resources[id.index()]);
        let Some(cache) = resource.cache.as_ref().filter(|_| self.staging(job, id) > MATERIAL * job.mean()) else {
            return Some(first);
        };
        let sight = if self.policy.order == TaskOrder::Listed { 0 } else { SIGHT };
        let sharing = cache
            .recent
            .iter()
            .filter_map(|file| self.waiting_for.get(file))
            .flat_map(|tasks| tasks.iter().take(sight / 8));
        let candidates = self.window.from(&job.reach, job.priority).take(1 + sight).chain(sharing.copied());
        let cost = |task: &Task| {
            let other = &self.jobs[task];
            // A file that is elsewhere already is left to the tasks there.
            let taken = other.files.first().is_some_and(|(file, _)| !cache.has(file) && self.holders(file) > 0);
            (self.staging(other, id) * if taken { 2.0 } else { 1.0 }, other.priority)
        };
        let eligible = |task: &Task| {
            let other = &self.jobs[task];
            other.reach == job.reach
                && other.priority >= job.priority
                && resource.free().holds(other.share)
                && self.is_affordable(other, id)
        };
        let costed = candidates.filter(eligible).map(|task| (cost(&task), task));
        costed.min_by(|(a, _), (b, _)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))).map(|(_, task)| task)
    }

    fn holders(&self, file: &Content) -> usize {
        self.resources.iter().filter(|resource| resource.cache.as_ref().is_some_and(|cache| cache.has(file))).count()
    }

    /// While a host computes and its link is idle, sends it the file that most waiting tasks need.
    pub(super) fn prefetch(&mut self, id: ResourceId) {
        let resource = &self.resources[id.index()];
        let Some(cache) = resource.cache.as_ref().filter(|cache| cache.coming.is_empty() && resource.takes_work())
        else {
            return;
        };
        let demand =
            |file: &Content, holders: usize| self.waiting_for.get(file).map_or(0, BTreeSet::len) / holders.max(1);
        let in_stock: usize = cache.recent.iter().map(|file| demand(file, self.holders(file))).sum();
        if resource.seat.is_some() || in_stock > 2 * resource.capacity.cores as usize {
            return;
        }
        let open = self
            .window
            .lanes()
            .filter(|(reach, _)| reach.covers(id, resource.capacity) && self.standing(reach.step, id).health.is_open());
        let worth = |&task: &Task| {
            let job = &self.jobs[&task];
            let (file, _) = job.files.first().filter(|(file, _)| !cache.has(file))?;
            let tasks = demand(file, self.holders(file) + 1);
            (tasks >= 2 && self.staging(job, id) < self.backlog() / 2.0).then_some((
                std::cmp::Reverse(tasks),
                job.priority,
                task,
            ))
        };
        if let Some((_, _, task)) = open.flat_map(|(_, lane)| lane.values().take(SIGHT)).filter_map(worth).min() {
            self.send_files(task, id);
            self.orders.push(Order::Prefetch { task, resource: id });
        }
    }

    pub(super) fn send_files(&mut self, task: Task, id: ResourceId) {
        if let Some(cache) = &mut self.resources[id.index()].cache {
            cache.send(&self.jobs[&task].files, self.now);
            self.hungry.insert(id);
        }
    }

    /// An attempt that has started has its files.
    pub(super) fn files_arrived(&mut self, task: Task, id: ResourceId) {
        if let Some((cache, job)) = self.resources[id.index()].cache.as_mut().zip(self.jobs.get(&task)) {
            job.files.iter().for_each(|&(file, _)| cache.receive(file, self.now));
        }
    }

    /// What was on its way may never arrive, and the link is slower than it has taken so far.
    pub(super) fn forget_transfers(&mut self, id: ResourceId) {
        if let Some(cache) = self.resources[id.index()].cache.as_mut().filter(|cache| !cache.coming.is_empty()) {
            let queued: u64 = std::mem::take(&mut cache.coming).values().sum();
            let at_most = queued as f64 / (self.now - cache.since).max(1e-3);
            cache.speed = Some(cache.speed.unwrap_or(USUAL_SPEED).min(at_most / 4.0));
        }
    }

    /// Takes back a task's launches that are far behind in starting, when it would be done sooner elsewhere.
    pub(super) fn chase_launches(&mut self, task: Task) {
        for id in self.jobs[&task].attempts.clone() {
            let Attempt { resource, sent, started, stopping, .. } = self.attempts[&id];
            let host = &self.resources[resource.index()];
            if started.is_some() || stopping || !host.remote || host.presence != Presence::Up {
                continue;
            }
            let (job, waited) = (&self.jobs[&task], self.now - sent);
            let wait = if self.staging(job, resource) > 0.0 { self.staging(job, resource) } else { waited };
            let hopeless = wait > 2.0 * self.staging_elsewhere(job, resource) + self.backlog().max(START_SECONDS);
            if hopeless && waited > START_SECONDS {
                self.orders.push(Order::Recall(id));
            }
            self.review_at(task, self.now + (waited / 4.0).max(START_SECONDS / 3.0));
        }
    }
}
