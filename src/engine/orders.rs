//! Carries out the scheduler's orders.

use compact_str::CompactString;

use super::driver::{Chore, Engine};
use super::edits::Winner;
use super::flight::{Flight, unreported_end};
use super::keeper::Job;
use super::links::Link;
use super::news::News;
use super::reports::UNSAVED;
use crate::facts::{AttemptId, Choice, Exit, Kind, Outcome, ResourceId, Task};
use crate::host::clock::{thread_cpu_seconds, unix_now};
use crate::protocol::Request;
use crate::scheduler::{Failure, FitJob, Notice, Order};
use crate::store::{End, Recipe, Record, Start};

/// Past this many kinds of failure, the closing summary has to do.
const MOST_FAILURES_SHOWN: usize = 5;
const MOST_RACES_SHOWN: u64 = 5;

impl Engine {
    /// Gives the time at which the scheduler next wants to be asked.
    pub(super) fn follow_orders(&mut self) -> Option<f64> {
        let mut orders = Vec::new();
        let wake = self.scheduler.poll(self.now(), &mut self.tasks, &mut orders);
        let mut is_answered = false;
        for order in orders {
            is_answered |= self.follow(order);
        }
        if is_answered { Some(0.0) } else { wake }
    }

    /// True if the scheduler was told something at once in return.
    fn follow(&mut self, order: Order) -> bool {
        if self.calls_off_held(&order) {
            return true;
        }
        match order {
            Order::Launch { attempt, task, resource, kind, share, grounds } => {
                let space = &self.tasks.sweep.space;
                let start = Start {
                    attempt,
                    id: space.bind(task).id(),
                    place: task,
                    values: self.values(task),
                    recipe: Recipe::default(),
                    input_bytes: None,
                    has_out: space.steps()[task.step.index()].uses_out,
                    kind,
                    grounds,
                    resource,
                    share,
                    at: 0.0,
                    log_start: 0,
                };
                return self.hold_for_inputs(start).is_some_and(|start| !self.launch(start));
            }
            Order::Acquire(resource, allocation) => self.links[resource.index()].connection.acquire(allocation),
            Order::Release(resource) => self.links[resource.index()].connection.release(),
            Order::Conclude { attempt, outcome } => return self.conclude(attempt, outcome),
            Order::Recall(attempt) => self.ask(attempt, &Request::Recall(attempt)),
            Order::Stop(attempt) => self.ask(attempt, &Request::Stop(attempt)),
            Order::Blame { attempt, fault } => {
                self.record(None, &Record::Blamed(attempt, fault));
                self.experience.blame(attempt, fault);
            }
            Order::Fail(task, failure) => self.give_up(task, &failure),
            Order::Note(task, remark) => {
                let (id, at) = (self.tasks.sweep.space.bind(task).id(), unix_now());
                self.record(None, &Record::Noted { id, at, remark });
            }
            Order::Prefetch { task, resource } => self.prefetch(task, resource),
            Order::Save(attempt) => self.ask(attempt, &Request::Save(attempt)),
            Order::Fit(job) => self.fit(job),
            Order::Tell(notice) => self.announce(&notice),
        }
        false
    }

    /// False if it failed before it could be sent.
    pub(super) fn launch(&mut self, mut start: Start) -> bool {
        let (attempt, earlier) = (start.attempt, self.tasks.sweep.entry(start.place));
        let ordinal = self.ordinals.entry(start.place).or_insert(earlier.map_or(0, |entry| entry.attempts));
        *ordinal += 1;
        let ordinal = *ordinal;
        if start.kind == Kind::First && ordinal > 1 && earlier.is_some_and(|entry| entry.result.is_none()) {
            start.kind = Kind::Retry;
        }
        let origin = self.resume(&start).map(Box::new);
        let prepared = self.prepare(&mut start, ordinal);
        self.identify(start.place);
        let rival_resource = match start.grounds.choice {
            Choice::Replica { original, .. } => self.flights.get(&original).map(|rival| rival.start.resource),
            _ => None,
        };
        let custody = self.custody(start.place, start.resource).filter(|_| prepared.is_ok());
        let sent = custody.map(|custody| Record::Sent { start: start.clone(), custody });
        let (task, launched) = (start.place, Some(self.now()));
        let link = &mut self.links[start.resource.index()];
        link.needs_sync |= custody.is_some_and(|custody| custody.lease.is_some());
        self.flights.insert(attempt, Flight { rival_resource, origin, launched, ..Flight::new(start, ordinal) });
        match prepared {
            Ok((launch, freight)) => {
                link.connection.launch(launch, freight);
                sent.inspect(|sent| self.record(Some(task), sent));
            }
            Err(error) => {
                let report = error.to_string();
                let (headline, rest) = report.split_once('\n').unwrap_or((&report, ""));
                let exit = Exit::NotStarted(headline.trim_start_matches("error: ").into());
                self.end(attempt, unreported_end(exit, 0.0, 0..0), rest.into());
                return false;
            }
        }
        true
    }

    pub(super) fn values(&self, task: Task) -> Vec<Option<CompactString>> {
        let bound = self.tasks.sweep.space.bind(task);
        bound.values().iter().map(|value| value.as_ref().map(|value| value.as_str().into())).collect()
    }

    fn ask(&mut self, about: AttemptId, request: &Request) {
        if let Some(flight) = self.flights.get(&about) {
            self.links[flight.start.resource.index()].connection.send(request);
        }
    }

    /// True if it released the task's dependants at once.
    fn conclude(&mut self, attempt: AttemptId, outcome: Outcome) -> bool {
        let Some(Flight { start, started, end, rival_resource, is_unsure, is_obsolete, .. }) =
            self.flights.remove(&attempt)
        else {
            return false;
        };
        if let Link { lease: Some(_), is_heard, .. } = self.links[start.resource.index()] {
            if end.is_none() && !is_heard && outcome == Outcome::Interrupted {
                // It may be running still, so it keeps its place in the journal for the next run.
                return false;
            }
            self.unacknowledged.push((start.resource, attempt));
            self.links[start.resource.index()].needs_sync |=
                !self.tasks.sweep.space.steps()[start.place.step.index()].pure;
        }
        let seconds = self.now() - started.unwrap_or(self.now());
        let cut_off = || (unreported_end(Exit::LinkLost, seconds, start.log_start..u64::MAX), String::new());
        let (mut end, stderr_tail) = end.unwrap_or_else(cut_off);
        let outcome = if is_obsolete { Outcome::Interrupted } else { outcome };
        end.outcome = outcome;
        let (task, name) = (start.place, start.has_out.then(|| self.tasks.sweep.result_name(start.place)));
        match outcome {
            Outcome::Won => {
                self.show_race(&start, &end, rival_resource);
                self.check_metrics(task, &end);
            }
            Outcome::Failed(_) if end.exit == Exit::LinkLost => self.show_cut_off(&start),
            Outcome::Failed(_) => self.show_failure(&start, &end, stderr_tail),
            _ => {}
        }
        self.experience.note(&start, &end, &self.tasks);
        self.clear_checkpoints_of(attempt, task, start.id);
        let winner = Winner::of(&start);
        self.record(Some(task), &Record::Ended(start, end));
        if outcome == Outcome::Won {
            self.ordinals.remove(&task);
            self.watch(winner, is_unsure);
        }
        match (outcome, name) {
            (Outcome::Won, None) => {
                self.release(task);
                return true;
            }
            (Outcome::Won, Some(name)) => {
                self.publishing += 1;
                self.folder_jobs.push(Job::Publish(attempt, task, name));
            }
            (Outcome::Lost, Some(_)) => self.folder_jobs.push(Job::Discard(attempt)),
            (_, Some(name)) => self.folder_jobs.push(Job::Shelve(attempt, name)),
            (_, None) => {}
        }
        false
    }

    fn show_cut_off(&mut self, start: &Start) {
        if self.warned.insert("cut off".into()) {
            let (label, resource) = (self.tasks.sweep.space.label(start.place), self.resource_name(start.resource));
            let outlook = "such tasks run again using no retry, unless `retries` is `never`";
            self.tell(News::Note(format!("{label} was cut off on {resource}; {outlook}")));
        }
    }

    fn show_failure(&self, start: &Start, end: &End, stderr_tail: String) {
        if self.tally.kinds_of_failure() < MOST_FAILURES_SHOWN && !self.tally.has_seen(end.likeness(start.given())) {
            let sweep = &self.tasks.sweep;
            let has_files =
                || sweep.folder.work(start.attempt).read_dir().is_ok_and(|mut files| files.next().is_some());
            self.tell(News::Failure {
                label: sweep.space.label(start.place),
                resource: self.resource_name(start.resource),
                cause: end.how_it_ended(),
                stderr_tail,
                out: has_files().then(|| sweep.folder.unfinished(&sweep.result_name(start.place), start.attempt)),
            });
            if let Some(earlier) = self.origin_of(start.attempt) {
                let (label, folder) = (sweep.space.label(start.place), sweep.folder.checkpoint(earlier.attempt));
                let folder = folder.display();
                self.tell(News::Note(format!("{label} went on from {folder}; remove that to have it start afresh")));
            }
        }
    }

    fn check_metrics(&mut self, task: Task, end: &End) {
        let space = self.tasks.sweep.space.clone();
        for (name, _) in &space.steps()[task.step.index()].metrics {
            if end.metrics.iter().all(|(found, _)| found != name) && self.warned.insert(format!("metric {name}")) {
                self.tell(News::Warning(format!(
                    "the metric `{name}` matched nothing in the stdout of {}; a mended pattern needs no rerun",
                    space.label(task)
                )));
            }
        }
    }

    fn show_race(&self, winner: &Start, end: &End, rival_resource: Option<ResourceId>) {
        if let (Choice::Replica { elapsed, .. }, Some(rival_resource)) = (winner.grounds.choice, rival_resource)
            && self.tally.replicas.won < MOST_RACES_SHOWN
        {
            self.tell(News::Overtaken {
                label: self.tasks.sweep.space.label(winner.place),
                resource: self.resource_name(winner.resource),
                seconds: end.usage.seconds,
                rival_resource: self.resource_name(rival_resource),
                rival_seconds: elapsed.into(),
            });
        }
    }

    fn give_up(&mut self, task: Task, failure: &Failure) {
        let space = self.tasks.sweep.space.clone();
        let why = (!matches!(failure, Failure::Attempt(_))).then(|| failure.words());
        if let Some(why) = why.as_ref().filter(|&why| self.warned.insert(why.clone())) {
            self.warn(format!("{} cannot run: {why}", space.label(task)));
        }
        self.ordinals.remove(&task);
        self.record(Some(task), &Record::Failed { id: space.bind(task).id(), place: task, why });
    }

    fn fit(&self, job: FitJob) {
        let chores = self.chores.clone();
        tokio::task::spawn_blocking(move || {
            let (before, fitted) = (thread_cpu_seconds(), job.run());
            let _ = chores.send(Chore::Fitted(fitted, thread_cpu_seconds() - before));
        });
    }

    fn announce(&mut self, notice: &Notice) {
        let words = notice.words(&self.tasks.resource_names());
        match *notice {
            Notice::TriedElsewhere { .. } | Notice::LongWait { .. } | Notice::Called(_) | Notice::Dismissed(_) => {
                self.tell(News::Note(words))
            }
            Notice::NotSaved(_) if self.warned.contains(UNSAVED) => {}
            Notice::AllFailing { .. }
            | Notice::Stranded { .. }
            | Notice::Overdue { .. }
            | Notice::NotSaved(_)
            | Notice::OutOfTime { .. }
            | Notice::DeadlineLost { .. }
            | Notice::AllDrained => self.tell(News::Warning(words)),
            Notice::Restored(resource) => {
                self.record_state(resource);
                self.tell(News::Note(words));
            }
            Notice::ShutOut { resource, .. } | Notice::Distrusted(resource) => {
                self.record_state(resource);
                self.tell(News::Warning(words));
            }
        }
    }

    pub(super) fn record_states(&mut self) {
        (0..self.tasks.pools.len() as u32).for_each(|resource| self.record_state(ResourceId(resource)));
    }

    pub(super) fn record_state(&mut self, resource: ResourceId) {
        let (at, state) = (unix_now(), self.state_of(resource));
        self.record(None, &Record::Resource { resource, at, state });
    }

    pub(super) fn resource_name(&self, resource: ResourceId) -> String {
        self.tasks.pools[resource.index()].name.clone()
    }
}
