//! The engine's periodic look around at the sweep's progress.

use std::collections::BTreeSet;
use std::time::SystemTime;

use super::driver::Engine;
use super::keeper::Job;
use super::news::News;
use crate::facts::{ResourceId, Task};
use crate::scheduler::ResourceState;
use crate::store::{Counts, ResourceStanding, RunningAttempt, Standing, Status, unix_seconds};

/// The overdue come first, then the oldest.
const MOST_ATTEMPTS_SHOWN: usize = 20;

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

    fn standing(&mut self) -> Standing {
        let (now, space) = (self.now(), self.tasks.sweep.space.clone());
        let mut running: Vec<_> = self.scheduler.running(now).collect();
        running.sort_by_key(|running| (!running.overdue, running.attempt));
        let running = running.iter().take(MOST_ATTEMPTS_SHOWN).filter_map(|running| {
            let flight = self.flights.get(&running.attempt)?;
            Some(RunningAttempt {
                label: space.label(flight.start.place),
                resource: self.resource_name(flight.start.resource),
                kind: flight.start.kind,
                seconds: now - flight.started?,
                predicted: running.predicted,
                progress: running.progress,
                overdue: running.overdue,
            })
        });
        let resources = (0..).map(ResourceId).zip(&self.tasks.pools).map(|(resource, pool)| ResourceStanding {
            name: pool.name.clone(),
            state: self.state_of(resource),
            busy_cores: 0,
            cores: pool.capacity.cores,
        });
        let (running, mut resources) = (running.collect(), resources.collect::<Vec<_>>());
        for flight in self.flights.values().filter(|flight| flight.started.is_some()) {
            resources[flight.start.resource.index()].busy_cores += flight.start.share.cores;
        }
        Standing {
            run: self.run,
            at: unix_seconds(SystemTime::now()),
            steps: space.steps().iter().map(|step| step.name.clone()).zip(self.step_counts()).collect(),
            replicas: self.tally.replicas.launched,
            forecast: self.scheduler.forecast(now, &mut self.tasks),
            running,
            resources,
        }
    }
}
