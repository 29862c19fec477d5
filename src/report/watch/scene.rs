//! What the view knows: the sweep's state now, from two small files, and its latest run, from the journal.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use crate::facts::AttemptId;
use crate::report::causes::{self, Examples};
use crate::report::stats::Occupancy;
use crate::store::{Attempt, Counts, Folder, Opening, Reader, Record, RunId, Standing, Tally, Tenancy};

const MOST_ENDED: usize = 1000;
const MOST_CAUSES: usize = 200;

#[derive(Clone, Default)]
pub struct State {
    pub phase: Phase,
    pub steps: Vec<(String, Counts)>,
    /// Of the latest run, which may be over.
    pub standing: Standing,
}

#[derive(Clone, Default, PartialEq)]
pub enum Phase {
    #[default]
    Unread,
    NeverRan,
    /// With the seconds since the run last told of itself.
    Running {
        owner: String,
        silence: f64,
    },
    Over,
}

/// The latest run, as far as the journal has it.
#[derive(Default)]
pub struct Past {
    pub seconds: f64,
    /// Launched and won.
    pub replicas: (u64, u64),
    pub resources: Vec<ResourcePast>,
    pub causes: Vec<Cause>,
    pub unended: BTreeMap<AttemptId, Arc<Attempt>>,
    /// The latest first.
    pub ended: VecDeque<Arc<Attempt>>,
}

pub struct ResourcePast {
    pub name: String,
    pub state: String,
    pub utilisation: f64,
    pub done: u64,
    pub failed: u64,
}

pub struct Cause {
    pub words: String,
    pub count: u64,
    pub faults: String,
    pub example: Option<Arc<Attempt>>,
}

pub struct Lookout<Count> {
    folder: Folder,
    count: Count,
    /// The run that had ended when the tasks were last counted.
    counted: Option<RunId>,
    standing: Standing,
    /// On this machine's clock, which may disagree with that of the run.
    heard: Instant,
}

impl<Count: FnMut() -> Result<Vec<(String, Counts)>, String>> Lookout<Count> {
    pub fn new(folder: &Folder, count: Count) -> Self {
        Lookout { folder: folder.clone(), count, counted: None, standing: Standing::default(), heard: Instant::now() }
    }

    pub fn look(&mut self) -> Option<Result<State, String>> {
        self.state().inspect_err(|_| self.counted = None).transpose()
    }

    fn state(&mut self) -> Result<Option<State>, String> {
        let run = self.folder.latest_run().map_err(|error| error.to_string())?;
        let tenancy = Tenancy::of(&self.folder, run).map_err(|error| error.to_string())?;
        if !tenancy.is_running() && self.counted == Some(run) {
            return Ok(None);
        }
        // A network file system may fail a read while the file is being replaced.
        match Standing::of(&self.folder, run) {
            Some(standing) if standing.at != self.standing.at => {
                (self.standing, self.heard) = (standing, Instant::now())
            }
            None if self.standing.run != run => {
                (self.standing, self.heard) = (Standing { run, ..Standing::default() }, Instant::now());
            }
            _ => {}
        }
        let mut standing = self.standing.clone();
        self.counted = (!tenancy.is_running()).then_some(run);
        let (phase, steps) = match tenancy {
            Tenancy::Running(owner) => {
                let silence = self.heard.elapsed().as_secs_f64();
                (Phase::Running { owner: owner.to_string(), silence }, standing.steps.clone())
            }
            Tenancy::Over(_) => {
                standing.running.clear();
                (if run == RunId::default() { Phase::NeverRan } else { Phase::Over }, (self.count)()?)
            }
        };
        Ok(Some(State { phase, steps, standing }))
    }
}

/// Reads each record of the journal once.
pub struct Follower {
    folder: Folder,
    reader: Reader,
    run: Run,
    is_new: bool,
}

#[derive(Default)]
struct Run {
    id: RunId,
    opening: Arc<Opening>,
    tally: Tally,
    occupancy: Occupancy,
    examples: Examples,
    unended: BTreeMap<AttemptId, Arc<Attempt>>,
    ended: VecDeque<Arc<Attempt>>,
}

impl Follower {
    pub fn new(folder: &Folder) -> Follower {
        Follower { folder: folder.clone(), reader: Reader::new(folder), run: Run::default(), is_new: true }
    }

    pub fn read_on(&mut self) -> Option<Result<Past, String>> {
        let before = self.reader.end();
        if let Err(error) = self.reader.read_on(|location, record| self.run.add(location.run(), record)) {
            // A reader that has failed would give some records twice.
            *self = Follower::new(&self.folder);
            return Some(Err(error.to_string()));
        }
        (std::mem::take(&mut self.is_new) || self.reader.end() != before).then(|| Ok(self.run.past()))
    }
}

impl Run {
    fn add(&mut self, run: RunId, record: Record) {
        match &record {
            // `clean` writes to the journal too, and runs no step.
            Record::Opened(opening) if opening.steps.is_empty() => return,
            Record::Opened(opening) => *self = Run { id: run, opening: Arc::new(opening.clone()), ..Run::default() },
            _ if run != self.id && !self.opening.steps.is_empty() => return,
            Record::Provided { resource, layout, .. } => Arc::make_mut(&mut self.opening).provide(*resource, layout),
            _ => {}
        }
        self.tally.add(&record);
        self.occupancy.add(&record);
        self.examples.add(&self.tally, run, &self.opening, &record);
        let attempt = |start, end| Arc::new(Attempt { run, opening: self.opening.clone(), earlier: None, start, end });
        match record {
            Record::Started(start) => drop(self.unended.insert(start.attempt, attempt(start, None))),
            Record::Ended(start, end) => {
                self.unended.remove(&start.attempt);
                self.ended.truncate(MOST_ENDED - 1);
                self.ended.push_front(attempt(start, Some(end)));
            }
            _ => {}
        }
    }

    fn past(&self) -> Past {
        let (_, utilisation) = self.occupancy.clone().finish(None);
        let resources = self.opening.resources.iter().filter_map(|layout| {
            let tally = self.tally.resources.get(&layout.name)?;
            Some(ResourcePast {
                name: layout.name.clone(),
                state: tally.state.clone(),
                utilisation: utilisation.get(&layout.name).copied().unwrap_or(0.0),
                done: tally.done,
                failed: tally.failed,
            })
        });
        let causes = self.tally.failures().into_iter().take(MOST_CAUSES).map(|failures| Cause {
            words: failures.cause.clone(),
            count: failures.count,
            faults: causes::faults(failures),
            example: self.examples.of(&failures.cause).cloned(),
        });
        Past {
            seconds: self.tally.seconds(),
            replicas: (self.tally.replicas.launched, self.tally.replicas.won),
            resources: resources.collect(),
            causes: causes.collect(),
            unended: self.unended.clone(),
            ended: self.ended.clone(),
        }
    }
}
