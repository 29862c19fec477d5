//! The event loop: waits for something to happen, tells the scheduler, and carries out its orders.

use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::briefing::{Briefing, Tasks};
use super::edits::Edits;
use super::experience::Experience;
use super::flight::Flight;
use super::hashing::Hashing;
use super::journalling::Syncing;
use super::keeper::{Job, Keeper};
use super::links::Link;
use super::mishaps::Vigil;
use super::news::News;
use super::signals;
use super::switchboard::{Call, Switchboard};
use crate::facts::{AttemptId, ResourceId, Task};
use crate::host::clock::unix_now;
use crate::protocol::Request;
use crate::resource::{Arrival, Inbox};
use crate::scheduler::{Event, Fitted, Gains, Scheduler};
use crate::sources::Stamps;
use crate::space::Reference;
use crate::spec::Policy;
use crate::store::{At, Claim, Counts, Error, Mailbox, Record, Result, RunId, Seal, Tally, Writer};

/// A run that is about to begin.
pub struct Run {
    pub briefing: Briefing,
    pub claim: Claim,
    pub journal: Writer,
    pub news: Sender<News>,
    /// Only to end what earlier runs left on other hosts, and collect what has finished there.
    pub winds_down: bool,
}

pub struct Conclusion {
    /// Of the tasks that the run was to do or found done.
    pub counts: Counts,
    pub tally: Tally,
    pub gains: Gains,
    /// Files changed during the run, so some of its results are stale.
    pub has_stale: bool,
    pub halt: Option<Halt>,
    /// Seconds from its end to the deadline: below zero if that had passed.
    pub margin: Option<f64>,
    /// As it stood at the end.
    pub on_finish: Option<String>,
}

pub enum Halt {
    Signal(i32),
    Error(Error),
}

/// Work finished on another thread.
pub enum Chore {
    Published(Vec<(AttemptId, Task)>),
    /// With the CPU seconds that it took.
    Fitted(Fitted, f64),
    /// The files of this pattern among `inputs`.
    Hashed(String, Stamps),
    /// A folder that is no result could not be cleared away.
    Untidy(Error),
    Failed(Error),
    /// The journal is on disk up to this length.
    Synced(Result<u64>),
}

pub(super) struct Engine {
    pub tasks: Tasks,
    pub scheduler: Scheduler,
    pub policy: Policy,
    /// The deadline in Unix seconds, and on the scheduler's clock as that was last told.
    pub due: Option<f64>,
    pub told_due: Option<f64>,
    pub experience: Experience,
    pub run: RunId,
    pub journal: Writer,
    pub syncing: Syncing,
    pub vigil: Vigil,
    pub tally: Tally,
    pub keeper: Keeper,
    pub links: Vec<Link>,
    pub inbox: Inbox,
    /// Ends that their hosts may forget once the journal has them.
    pub unacknowledged: Vec<(ResourceId, AttemptId)>,
    /// How many winners are with the keeper.
    pub publishing: usize,
    pub chores: UnboundedSender<Chore>,
    pub news: Sender<News>,
    pub flights: FxHashMap<AttemptId, Flight>,
    /// Started since the journal was last flushed.
    pub newly_started: Vec<AttemptId>,
    /// Given to the keeper once the journal has the records that they follow from.
    pub folder_jobs: Vec<Job>,
    /// The latest ordinal of each task that is under way.
    pub ordinals: FxHashMap<Task, u32>,
    /// By step: whether another reads its rows as a table, so that the ledger must follow it.
    pub gathered: Vec<bool>,
    pub tables: FxHashSet<PathBuf>,
    pub sources_used: FxHashSet<u64>,
    pub edits: Edits,
    pub hashing: Hashing,
    /// Warnings that are given once.
    pub warned: FxHashSet<String>,
    pub halt: Option<Halt>,
    /// Moves on by the time that the run spends suspended.
    pub began: Instant,
}

impl Run {
    /// `opening` is the record that [`begin`](super::begin) wrote.
    pub fn execute(self, opening: Record) -> Result<Conclusion> {
        let root = self.briefing.tasks.sweep.folder.root().to_owned();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().at("run", &root)?;
        let conclusion = runtime.block_on(async {
            let mut signals = signals::interruptions().at("run", &root)?;
            let (inbox, mut arrivals) = mpsc::channel(256);
            let (chores, mut finished_chores) = mpsc::unbounded_channel();
            let mut engine = self.start(&inbox, chores)?;
            engine.tally.add(&opening);
            engine.record_states();
            let mut switchboard = engine.open_switchboard();
            engine.drive(&mut arrivals, &mut finished_chores, &mut signals, &mut switchboard.calls).await?;
            switchboard.close();
            drop(arrivals);
            // The journal has been written, so a close that is stuck may be cut short.
            tokio::spawn(async move {
                while let Some(signal) = signals.recv().await {
                    signals::heed_while_ending(signal);
                }
            });
            Ok(engine.close(finished_chores).await)
        });
        // A fit that is still running is of no use any more.
        runtime.shutdown_background();
        conclusion
    }

    fn start(mut self, inbox: &mpsc::Sender<(ResourceId, Arrival)>, chores: UnboundedSender<Chore>) -> Result<Engine> {
        let Briefing { tasks, scheduler, experience, inheritance } = self.briefing;
        let (sweep, run) = (&tasks.sweep, self.claim.run());
        let resources = (0..tasks.pools.len() as u32).map(ResourceId);
        let packs = resources.clone().map(|resource| sweep.folder.pack(run, resource)).collect();
        let open = |resource| Link::open(resource, &tasks, run, inheritance.tenure(resource, sweep), inbox);
        let links = resources.map(open).collect::<Result<Vec<_>>>()?;
        self.claim.add_agents(links.iter().filter_map(|link| link.connection.pid()).map(|pid| pid as u32))?;
        let references: Vec<_> = sweep.space.steps().iter().flat_map(|step| &step.references).collect();
        let policy = sweep.space.spec().policy.clone();
        let mut engine = Engine {
            due: policy.deadline.map(|deadline| deadline.due(unix_now())),
            told_due: None,
            policy,
            gathered: sweep.space.step_ids().map(|step| references.contains(&&Reference::Table(step))).collect(),
            keeper: Keeper::start(sweep, self.claim, packs, chores.clone()),
            sources_used: sweep.current_sources(),
            tasks,
            scheduler,
            experience,
            run,
            journal: self.journal,
            syncing: Syncing::default(),
            vigil: Vigil::default(),
            tally: Tally::default(),
            links,
            inbox: inbox.clone(),
            unacknowledged: Vec::new(),
            publishing: 0,
            chores,
            news: self.news,
            flights: FxHashMap::default(),
            newly_started: Vec::new(),
            folder_jobs: Vec::new(),
            ordinals: FxHashMap::default(),
            tables: FxHashSet::default(),
            edits: Edits::default(),
            hashing: Hashing::default(),
            warned: FxHashSet::default(),
            halt: None,
            began: Instant::now(),
        };
        engine.tell_deadline();
        engine.adopt(inheritance);
        if self.winds_down {
            engine.wind_down();
        } else {
            engine.review_checkpoints();
        }
        Ok(engine)
    }
}

impl Engine {
    /// Seconds since the run began, on a clock that never jumps.
    pub fn now(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    fn open_switchboard(&mut self) -> Switchboard {
        let mailbox = Mailbox::open(&self.tasks.sweep.folder, self.run);
        let mailbox = mailbox.map_err(|error| self.warn(format!("`set` cannot reach this run: {error}")));
        Switchboard::start(mailbox.ok(), self.tasks.sweep.space.steps().iter().any(|step| step.uses_gpus))
    }

    /// Fails if another run has taken over: the folder and what is on other hosts are then that one's alone.
    async fn drive(
        &mut self,
        arrivals: &mut mpsc::Receiver<(ResourceId, Arrival)>,
        chores: &mut UnboundedReceiver<Chore>,
        signals: &mut UnboundedReceiver<i32>,
        calls: &mut UnboundedReceiver<Call>,
    ) -> Result<()> {
        let mut next_look = 0.1;
        loop {
            self.check_tenure()?;
            let wake = self.follow_orders();
            self.flush();
            let is_over = if self.halt.is_some() { self.awaits_nothing() } else { self.scheduler.is_finished() };
            if is_over {
                return Ok(());
            }
            if self.now() >= next_look {
                self.tell_deadline();
                self.look_around();
                next_look = self.now() + (self.now() / 10.0).clamp(0.2, 1.0);
            }
            let deadline = self.began + Duration::from_secs_f64(wake.unwrap_or(next_look).clamp(0.0, next_look));
            tokio::select! {
                Some((resource, arrival)) = arrivals.recv() => self.receive(resource, arrival),
                Some(chore) = chores.recv() => self.accept(chore),
                Some((wish, reply)) = calls.recv() => {
                    let answer = self.grant(wish);
                    self.flush();
                    let _ = reply.send(answer);
                }
                Some(signal) = signals.recv() => match self.halt {
                    _ if signal == libc::SIGTSTP => self.suspend().await,
                    None => self.halt(Halt::Signal(signal)),
                    Some(_) => signals::heed_while_ending(signal),
                },
                () = tokio::time::sleep_until(deadline.into()) => {}
            }
            while let Ok((resource, arrival)) = arrivals.try_recv() {
                self.receive(resource, arrival);
            }
        }
    }

    pub fn tell(&self, news: News) {
        // The sweep goes on when nobody listens.
        let _ = self.news.send(news);
    }

    pub fn halt(&mut self, why: Halt) {
        if self.halt.is_none() {
            self.scheduler.handle(self.now(), Event::Halt);
            self.links.iter_mut().for_each(|link| link.connection.send(&Request::Shutdown));
        }
        if !matches!(self.halt, Some(Halt::Error(_))) || matches!(why, Halt::Error(Error::TakenOver)) {
            self.halt = Some(why);
        }
    }

    async fn close(mut self, mut chores: UnboundedReceiver<Chore>) -> Conclusion {
        self.finish_syncing();
        self.record_states();
        let closing: Vec<_> = std::mem::take(&mut self.links).into_iter().map(|link| link.connection.close()).collect();
        for closed in closing {
            closed.await;
        }
        self.look_at_files();
        self.look_for_arrivals();
        let (counts, gains) = (self.step_counts().into_iter().sum::<Counts>(), self.scheduler.gains());
        let at = unix_now();
        let margin = self.due.map(|due| due - at);
        self.record(None, &Record::Closed { at, seconds_saved_by_replicas: gains.saved_seconds });

        let Engine { keeper, mut journal, tasks: Tasks { sweep, queues, .. }, mut halt, experience, .. } = self;
        let _claim = tokio::task::spawn_blocking(|| keeper.finish()).await;
        let late_failure = std::iter::from_fn(|| chores.try_recv().ok()).find_map(|chore| match chore {
            Chore::Failed(error) => Some(error),
            _ => None,
        });
        if let Some(error) = journal.sync().err().or(late_failure).filter(|_| !matches!(halt, Some(Halt::Error(_)))) {
            halt = Some(Halt::Error(error));
        }
        for trouble in experience
            .finish()
            .into_iter()
            .chain(queues.finish().await)
            .filter(|trouble| !self.warned.contains(trouble))
        {
            let _ = self.news.send(News::Warning(trouble));
        }
        sweep.save_caches();
        let every_task: u64 = sweep.space.steps().iter().map(|step| u64::from(step.tasks)).sum();
        let has_stale = self.edits.has_stale();
        if halt.is_none() && !has_stale && counts.is_complete() && counts.total() == every_task {
            Seal::set(&sweep, &self.sources_used);
        }
        Conclusion { counts, tally: self.tally, gains, has_stale, halt, margin, on_finish: self.policy.on_finish }
    }
}
