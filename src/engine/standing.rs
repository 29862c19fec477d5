//! The engine's periodic look around at the sweep's progress.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::driver::Engine;
use super::keeper::Job;
use super::news::News;
use crate::facts::{ResourceId, Task};
use crate::host::clock::unix_now;
use crate::scheduler::ResourceState;
use crate::store::{Counts, ResourceStanding, RunningAttempt, Standing, Status};

const MOST_ATTEMPTS_SHOWN: usize = 200;

impl Engine {
    pub(super) fn look_around(&mut self) {
        self.look_at_files();
        self.experience.save_if_due(self.now()).into_iter().for_each(|trouble| self.warn(trouble));
        let standing = self.standing();
        self.keeper.give(Job::Show(standing.clone()));
        self.tell(News::Standing(standing));
    }

    /// A task that only waits at an agent is pending, as its user sees it.
    pub(super) fn step_counts(&self) -> Vec<Counts> {
        let started = self.flights.values().filter(|flight| flight.started.is_some());
        let started: BTreeSet<Task> = started.map(|flight| flight.start.place).collect();
        let of_step = |step| {
            let known = self.scheduler.counts(step);
            let running = known.running.min(started.iter().filter(|task| task.step == step).count() as u32);
            let mut counts = Counts::all(Status::Done, known.done);
            counts[Status::Failed] = known.failed.into();
            counts[Status::Skipped] = known.skipped.into();
            counts[Status::Running] = running.into();
            counts[Status::Pending] = (known.pending + known.running - running).into();
            counts
        };
        self.tasks.sweep.space.step_ids().map(of_step).collect()
    }

    pub(super) fn state_of(&self, resource: ResourceId) -> String {
        let name = match self.scheduler.resource_state(resource) {
            ResourceState::Starting => "starting",
            ResourceState::Silent => "silent",
            ResourceState::Up => "up",
            ResourceState::ShutOut => "shut out",
            ResourceState::Down => "down",
            ResourceState::Drained => "drained",
            ResourceState::Spare => "in reserve",
            ResourceState::Vacant => "no job",
            ResourceState::Queued => "queued",
        };
        name.into()
    }

    /// Races and the overdue come first, then the oldest. The attempts of one task stand together.
    fn running_attempts(&self, now: f64) -> Vec<RunningAttempt> {
        let mut tasks: FxHashMap<Task, SmallVec<[_; 1]>> = FxHashMap::default();
        for running in self.scheduler.running(now) {
            if let Some(flight) = self.flights.get(&running.attempt)
                && let Some(started) = flight.started
            {
                tasks.entry(flight.start.place).or_default().push((running, &flight.start, started));
            }
        }
        let mut tasks: Vec<_> = tasks.into_values().collect();
        tasks.iter_mut().for_each(|rivals| rivals.sort_by_key(|(running, ..)| running.attempt));
        tasks.sort_by_key(|rivals| (rivals.len() == 1, !rivals[0].0.overdue, rivals[0].0.attempt));
        let attempts = tasks.iter().flat_map(|rivals| {
            rivals.iter().map(|&(running, start, started)| RunningAttempt {
                attempt: running.attempt,
                label: self.tasks.sweep.space.label(start.place),
                resource: self.resource_name(start.resource),
                kind: start.kind,
                seconds: now - started,
                predicted: running.predicted,
                progress: running.progress,
                overdue: running.overdue,
                is_resumed: self.origin_of(running.attempt).is_some(),
                is_racing: rivals.len() > 1,
            })
        });
        attempts.take(MOST_ATTEMPTS_SHOWN).collect()
    }

    fn standing(&mut self) -> Standing {
        let (now, space) = (self.now(), self.tasks.sweep.space.clone());
        let resources = (0..).map(ResourceId).zip(&self.tasks.pools).map(|(resource, pool)| ResourceStanding {
            name: pool.name.clone(),
            state: self.state_of(resource),
            busy_cores: 0,
            cores: pool.capacity.cores,
            slowness: self.scheduler.slowness(resource),
            crowding: self.scheduler.crowding(resource),
        });
        let (running, mut resources) = (self.running_attempts(now), resources.collect::<Vec<_>>());
        for flight in self.flights.values().filter(|flight| flight.started.is_some()) {
            resources[flight.start.resource.index()].busy_cores += flight.start.share.cores;
        }
        let forecast = self.scheduler.forecast(now, &mut self.tasks);
        Standing {
            run: self.run,
            at: unix_now(),
            steps: space.steps().iter().map(|step| step.name.clone()).zip(self.step_counts()).collect(),
            replicas: self.tally.replicas.launched,
            forecast,
            deadline: self.prospect(),
            running,
            resources,
        }
    }
}
