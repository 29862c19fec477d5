//! Predicts waits in one cluster's queue from the knowledge base and from each look at it, and adds to the base.

use std::cell::OnceCell;
use std::mem;

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use crate::behaviour::wait::{Course, Predictor, Replay, Ticket};
use crate::facts::{Allocation, QueuedJob, Wait};
use crate::knowledge::{Error, Job, Knowledge, Log, MOST_JOBS, Pseudonyms};

/// How many of the jobs that have left the queue a sweep learns from before it starts.
const RECALLED: usize = 6000;
const SAVE_EVERY_SECONDS: f64 = 900.0;

/// Times are Unix seconds. Trouble with the knowledge base never stops a sweep: it is collected, to be warned of.
pub struct Waits {
    base: Option<Knowledge>,
    cluster: String,
    pseudonyms: Pseudonyms,
    /// The user who submits.
    us: u32,
    /// From the base, oldest first, until the first look.
    history: Vec<Job>,
    /// Made when it is first needed, which is usually when history can be joined to the first look.
    replay: OnceCell<Replay>,
    /// By id, as of the last look.
    present: FxHashMap<CompactString, (Ticket, Job)>,
    /// Those that have left since the last save.
    gone: Vec<Job>,
    looked_at: Option<f64>,
    saved_at: f64,
    troubles: Vec<Error>,
}

impl Waits {
    pub fn open(cluster: &str) -> Waits {
        let user = ["USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        Waits::in_base(Knowledge::locate(), cluster, &user.unwrap_or_default())
    }

    fn in_base(base: Result<Knowledge, Error>, cluster: &str, user: &str) -> Waits {
        let mut troubles = Vec::new();
        let base = base.map_err(|error| troubles.push(error)).ok();
        let kept = base.as_ref().and_then(|base| base.pseudonyms().map_err(|error| troubles.push(error)).ok());
        let pseudonyms = kept.unwrap_or_else(Pseudonyms::passing);
        let mut history = Vec::new();
        if let Some(mut found) = base.as_ref().map(|base| base.jobs(cluster)) {
            history = found.items.split_off(found.items.len().saturating_sub(RECALLED));
            troubles.extend(found.troubles);
        }
        let (cluster, us, replay) = (Log::name(cluster), pseudonyms.of(user), OnceCell::new());
        let (present, gone) = Default::default();
        Waits {
            base,
            cluster,
            pseudonyms,
            us,
            history,
            replay,
            present,
            gone,
            looked_at: None,
            saved_at: 0.0,
            troubles,
        }
    }

    /// One look at the whole queue. A job that is no longer in it has left.
    pub fn observe(&mut self, now: f64, queue: &[QueuedJob]) {
        let mut log = Log { jobs: queue.iter().map(|job| self.record(now, job)).collect(), ..Log::default() };
        let last_look = self.looked_at.replace(now);
        if last_look.is_none() {
            self.replay.take();
            self.saved_at = now;
            // A log that was read in the wrong time zone may reach into the future.
            log.jobs.extend(mem::take(&mut self.history).into_iter().filter(|job| job.seen < now));
        }
        log.settle();
        let mut replay = self.replay.take().unwrap_or_default();
        let mut before = mem::take(&mut self.present);
        let mut arrivals = Vec::new();
        for job in log.jobs {
            match before.remove(&job.id) {
                Some((ticket, known)) if is_later_view(&known, &job) => {
                    let started = job.started.filter(|_| known.started.is_none());
                    replay.follow(ticket, Course { started, ..Course::default() });
                    let job = Job { held: known.held, estimate: known.estimate.or(job.estimate), ..job };
                    self.present.insert(job.id.clone(), (ticket, job));
                }
                requeued => {
                    self.part_with(requeued, &mut replay);
                    // One that the last look did not show was not yet free to start.
                    let held = last_look.map_or(job.held, |then| (then.floor() - job.submitted).max(0.0));
                    arrivals.push(Job { held, ..job });
                }
            }
        }
        self.part_with(before.into_values(), &mut replay);
        for job in arrivals {
            let is_present = job.seen >= now;
            let course = Course { left: job.course().left.filter(|_| !is_present), ..job.course() };
            let (ticket, _) = replay.submit(job.request(), course);
            if is_present {
                let twin = self.present.insert(job.id.clone(), (ticket, job));
                self.part_with(twin, &mut replay);
            }
        }
        let predictor = replay.advance(now);
        for job in queue.iter().filter(|job| job.started.is_none()) {
            if let Some((ticket, _)) = self.present.get(job.id.as_str()) {
                predictor.expect(now, *ticket, job.expected_start);
            }
        }
        self.replay = replay.into();
        if now - self.saved_at >= SAVE_EVERY_SECONDS {
            self.saved_at = now;
            self.save();
        }
    }

    /// The wait of a job of ours, if it were submitted now.
    pub fn predict(&self, now: f64, partition: &str, allocation: Allocation) -> Wait {
        let (cores, limit) = (allocation.share.cores, Some(allocation.seconds).filter(|limit| limit.is_finite()));
        let job = Job { partition: partition.into(), user: self.us, cores, limit, ..Job::default() };
        self.predictor().predict(now, job.request())
    }

    /// What is left of a job's wait. Nothing if the last look did not show it.
    pub fn remaining(&self, now: f64, job_id: &str) -> Option<Wait> {
        let (ticket, _) = self.present.get(job_id)?;
        Some(self.predictor().remaining(now, *ticket).unwrap_or_default())
    }

    /// Adds what was seen to the knowledge base, and returns what went wrong with it.
    pub fn finish(mut self) -> Vec<Error> {
        self.gone.extend(self.present.drain().map(|(_, (_, job))| job));
        self.save();
        self.troubles
    }

    fn predictor(&self) -> &Predictor {
        let from_history = || {
            let mut replay = Replay::default();
            for job in &self.history {
                replay.submit(job.request(), job.course());
            }
            replay.advance(f64::INFINITY);
            replay
        };
        self.replay.get_or_init(from_history).predictor()
    }

    fn record(&self, now: f64, job: &QueuedJob) -> Job {
        let estimate = job.expected_start.filter(|&start| job.started.is_none() && start > now);
        Job {
            id: job.id.as_str().into(),
            partition: job.partition.as_str().into(),
            user: self.pseudonyms.of(&job.user),
            cores: job.cores,
            limit: job.limit.filter(|limit| limit.is_finite()),
            submitted: job.submitted,
            held: 0.0,
            started: job.started,
            seen: now,
            estimate: estimate.map(|start| (now, start)),
        }
    }

    fn part_with(&mut self, jobs: impl IntoIterator<Item = (Ticket, Job)>, replay: &mut Replay) {
        for (ticket, job) in jobs {
            replay.follow(ticket, Course { left: job.course().left, ..Course::default() });
            self.gone.push(job);
        }
    }

    fn save(&mut self) {
        let mut log = Log { cluster: self.cluster.clone(), jobs: mem::take(&mut self.gone) };
        log.settle();
        log.keep_latest(MOST_JOBS);
        if let Some(Err(trouble)) = self.base.as_ref().filter(|_| !log.jobs.is_empty()).map(|base| base.add_log(log))
            && self.troubles.is_empty()
        {
            self.troubles.push(trouble);
        }
    }
}

/// A job that is requeued keeps its id, and waits anew.
fn is_later_view(known: &Job, job: &Job) -> bool {
    known.submitted == job.submitted && known.started.is_none_or(|_| job.started.is_some())
}

#[cfg(test)]
mod tests;
