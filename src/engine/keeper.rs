//! The thread that waits for the disk, so that the event loop never does.

use std::fs::File;
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tokio::sync::mpsc::UnboundedSender;

use super::driver::Chore;
use crate::facts::{AttemptId, Task};
use crate::host::folders::remove_tree;
use crate::host::lock;
use crate::protocol::{DRAFT, LIVE, REPLACED};
use crate::resource::Connection;
use crate::store::{At, Claim, Folder, RENEW_EVERY, Result, ResultName, Standing, Sweep, if_present};

/// The most that a power cut can take from the journal.
const SYNC_EVERY: Duration = Duration::from_secs(1);

/// Results that no task waits for are put in place no more often than this, so that quick ones share a sync.
const PUBLISH_EVERY: Duration = Duration::from_millis(50);

pub enum Job {
    Publish(AttemptId, Task, ResultName),
    Shelve(AttemptId, ResultName),
    Discard(AttemptId),
    /// Removes a checkpoint, once the records that make it spare are on disk.
    Forget(AttemptId),
    Show(Standing),
    /// The pack of a resource that has joined the run.
    Enlist(PathBuf),
}

pub struct Keeper {
    jobs: mpsc::Sender<Job>,
    thread: JoinHandle<()>,
    claim: Arc<Mutex<Claim>>,
}

struct Work {
    folder: Folder,
    /// Each with its length at the last sync. The packs come before the journal that points into them.
    growing: Vec<(PathBuf, u64)>,
    done: UnboundedSender<Chore>,
    synced: Instant,
    published: Instant,
    /// By step: whether tasks wait for its results.
    is_awaited: Vec<bool>,
}

impl Keeper {
    pub fn start(sweep: &Sweep, claim: Claim, packs: Vec<PathBuf>, done: UnboundedSender<Chore>) -> Keeper {
        let (folder, space, now) = (sweep.folder.clone(), &sweep.space, Instant::now());
        let is_awaited = space.step_ids().map(|step| space.links().iter().any(|link| link.from == step)).collect();
        let growing = packs.into_iter().chain([folder.segment(claim.run())]).map(|path| (path, 0)).collect();
        let mut work = Work { folder, growing, done: done.clone(), synced: now, published: now, is_awaited };
        // A long wait for the disk must not look like the run's death, so the claim has a thread of its own.
        let (claim, (working, finished)) = (Arc::new(Mutex::new(claim)), mpsc::channel::<()>());
        let renewed = claim.clone();
        let renewer = thread::spawn(move || {
            while finished.recv_timeout(RENEW_EVERY) == Err(RecvTimeoutError::Timeout) {
                let renewal = lock(&renewed).renew();
                let _ = renewal.map_err(|error| done.send(Chore::Failed(error)));
            }
        });
        let (jobs, queue) = mpsc::channel();
        let thread = thread::spawn(move || {
            while work.take_turn(&queue) {}
            drop(working);
            renewer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        Keeper { jobs, thread, claim }
    }

    /// Waits for the disk, since the next run must know of an agent before that starts anything.
    pub fn add_agent(&self, connection: &Connection) -> Result<()> {
        let Some(pid) = connection.pid() else { return Ok(()) };
        lock(&self.claim).add_agents([pid as u32])
    }

    pub fn give(&self, job: Job) {
        self.jobs.send(job).expect("the keeper runs until it is finished");
    }

    /// Waits for every job, and hands the claim back.
    pub fn finish(self) -> Arc<Mutex<Claim>> {
        drop(self.jobs);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        self.claim
    }
}

impl Work {
    /// False once no more jobs can come.
    fn take_turn(&mut self, queue: &mpsc::Receiver<Job>) -> bool {
        let first = queue.recv_timeout(SYNC_EVERY);
        let is_last = matches!(first, Err(RecvTimeoutError::Disconnected));
        let mut batch: Vec<Job> = first.into_iter().collect();
        while batch.last().is_some_and(|job| self.can_wait(job))
            && let Some(left) = PUBLISH_EVERY.checked_sub(self.published.elapsed())
            && let Ok(job) = queue.recv_timeout(left)
        {
            batch.push(job);
        }
        batch.extend(queue.try_iter());
        if let Err(error) = self.carry_out(batch).and_then(|()| self.sync_files(is_last)) {
            let _ = self.done.send(Chore::Failed(error));
        }
        !is_last
    }

    fn can_wait(&self, job: &Job) -> bool {
        matches!(job, Job::Publish(_, task, _) if !self.is_awaited[task.step.index()])
    }

    fn carry_out(&mut self, batch: Vec<Job>) -> Result<()> {
        let (mut winners, mut published, mut standing) = (Vec::new(), Vec::new(), None);
        let mut spare = Vec::new();
        for job in batch {
            let tidied = match job {
                Job::Shelve(attempt, name) => self.folder.shelve(attempt, &name),
                Job::Discard(attempt) => self.folder.discard(attempt),
                Job::Publish(attempt, task, name) => {
                    winners.push((attempt, name));
                    published.push((attempt, task));
                    Ok(())
                }
                Job::Forget(attempt) => {
                    let kept = self.folder.checkpoint(attempt);
                    spare.extend(["", LIVE, DRAFT, REPLACED].map(|ending| kept.with_extension(ending)));
                    Ok(())
                }
                Job::Enlist(pack) => {
                    self.growing.insert(0, (pack, 0));
                    Ok(())
                }
                Job::Show(latest) => {
                    standing = Some(latest);
                    Ok(())
                }
            };
            if let Err(error) = tidied {
                let _ = self.done.send(Chore::Untidy(error));
            }
        }
        if !winners.is_empty() {
            self.published = Instant::now();
            self.folder.publish(&winners)?;
            let _ = self.done.send(Chore::Published(published));
        }
        // An empty one is no loss to anybody.
        spare.retain(|folder| if_present(std::fs::remove_dir(folder)).is_err());
        if !spare.is_empty() {
            self.sync_files(true)?;
            spare.iter().for_each(|folder| remove_tree(folder));
        }
        standing.inspect(|standing| standing.save(&self.folder));
        Ok(())
    }

    fn sync_files(&mut self, is_urgent: bool) -> Result<()> {
        if is_urgent || self.synced.elapsed() >= SYNC_EVERY {
            for (path, synced_length) in &mut self.growing {
                let length = path.metadata().map_or(0, |file| file.len());
                if length != std::mem::replace(synced_length, length) {
                    File::open(&path).and_then(|file| file.sync_data()).at("write", path)?;
                }
            }
            self.synced = Instant::now();
        }
        Ok(())
    }
}
