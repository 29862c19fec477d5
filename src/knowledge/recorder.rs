//! Gathers a run's attempts in bounded memory, and adds them to the knowledge base now and then.

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;

use super::privacy::Censor;
use super::session::MOST_RECORDS;
use super::{Error, Knowledge, Program, Record, Session, Tally, file};
use crate::facts::{AttemptId, Fault, Outcome, ResourceId, StepId, Trace, Usage};

/// How many of a session's records are of attempts that did not win.
const ROOM_FOR_SETBACKS: usize = MOST_RECORDS / 4;
/// How many failures wait for a later verdict.
const MOST_UNDECIDED: usize = 256;

/// A step of the sweep being run.
#[derive(Clone, Debug)]
pub struct Subject {
    pub step: String,
    pub program: Program,
}

/// What is counted of every attempt.
#[derive(Clone, Copy, Debug)]
pub struct Attempt {
    pub id: AttemptId,
    pub step: StepId,
    pub resource: ResourceId,
    /// When it ended, in Unix seconds.
    pub time: f64,
    pub cores: u32,
    pub outcome: Outcome,
    pub usage: Usage,
}

/// What is asked for only of failures and of the attempts that are sampled.
#[derive(Clone, Debug, Default)]
pub struct Details {
    /// The names and values of the task's features, absent ones left out.
    pub parameters: Vec<(String, String)>,
    /// Why it failed, in a line.
    pub cause: String,
    pub trace: Trace,
    /// Variables that the attempt had beyond this process's own. Their values are kept out of the record.
    pub env: Vec<(String, String)>,
}

pub struct Recorder {
    base: Knowledge,
    /// Names and hosts, by [`ResourceId`].
    resources: Vec<(String, String)>,
    drafts: Vec<Draft>,
    undecided: VecDeque<(Attempt, Record)>,
    /// How many of `undecided` were already so at the last flush.
    overdue: usize,
    censor: Censor,
    random: fastrand::Rng,
}

/// A session in the making.
struct Draft {
    /// Without records or tallies.
    heading: Session,
    /// By [`ResourceId`].
    tallies: Vec<Tally>,
    wins: Reservoir,
    setbacks: Reservoir,
    changed: bool,
    /// The file of the last revision.
    written: Option<PathBuf>,
}

/// A random sample that leans toward recent attempts.
struct Reservoir {
    records: Vec<Record>,
    room: usize,
    seen: usize,
}

impl Reservoir {
    fn new(room: usize) -> Reservoir {
        Reservoir { records: Vec::new(), room, seen: 0 }
    }

    fn offer(&mut self, random: &mut fastrand::Rng, record: impl FnOnce() -> Record) {
        self.seen += 1;
        if self.records.len() < self.room {
            self.records.push(record());
        } else if let Some(place) = self.records.get_mut(random.usize(..self.room.max(self.seen / 2))) {
            *place = record();
        }
    }
}

impl Draft {
    fn count(&mut self, attempt: &Attempt, cause: &str, random: &mut fastrand::Rng, record: impl FnOnce() -> Record) {
        self.tallies[attempt.resource.index()].count(attempt.outcome, &attempt.usage, cause);
        if attempt.outcome == Outcome::Won { &mut self.wins } else { &mut self.setbacks }.offer(random, record);
        self.heading.time = self.heading.time.max(attempt.time);
        self.changed = true;
    }

    fn write(&mut self, base: &Knowledge) -> Result<(), Error> {
        self.heading.revision += 1;
        let mut session = self.heading.clone();
        session.tallies.extend(self.tallies.iter().filter(|tally| tally.attempts() > 0).cloned());
        session.records.extend(self.wins.records.iter().chain(&self.setbacks.records).cloned());
        session.records.sort_by(|a, b| a.time.total_cmp(&b.time));
        let path = file::add(&base.folder(&session.program), &[session], false)?;
        if let Some(superseded) = self.written.replace(path) {
            // If it stays, the next merge drops it.
            let _ = fs::remove_file(superseded);
        }
        self.changed = false;
        Ok(())
    }
}

impl Recorder {
    /// `steps` are by [`StepId`]; `resources` are names and hosts, by [`ResourceId`]. Touches no file.
    pub fn new(base: Knowledge, sweep: &str, steps: Vec<Subject>, resources: Vec<(String, String)>) -> Recorder {
        let tally = |(resource, host): (String, String)| Tally { resource, host, ..Tally::default() };
        let draft = |Subject { step, program }| Draft {
            heading: Session {
                id: file::random(),
                revision: 0,
                program,
                sweep: sweep.to_owned(),
                step,
                time: 0.0,
                tallies: Vec::new(),
                records: Vec::new(),
            },
            tallies: resources.iter().cloned().map(tally).collect(),
            wins: Reservoir::new(MOST_RECORDS - ROOM_FOR_SETBACKS),
            setbacks: Reservoir::new(ROOM_FOR_SETBACKS),
            changed: false,
            written: None,
        };
        let drafts = steps.into_iter().map(draft).collect();
        let (censor, random) = (Censor::of_this_process(), fastrand::Rng::with_seed(0));
        Recorder { base, resources, drafts, undecided: VecDeque::new(), overdue: 0, censor, random }
    }

    /// It gets the next [`ResourceId`].
    pub fn add_resource(&mut self, name: &str, host: &str) {
        self.resources.push((name.into(), host.into()));
        let tally = Tally { resource: name.into(), host: host.into(), ..Tally::default() };
        self.drafts.iter_mut().for_each(|draft| draft.tallies.push(tally.clone()));
    }

    /// Replaces a step's program, as when its source files have only now been built.
    pub fn identify(&mut self, step: StepId, program: Program) {
        self.drafts[step.index()].heading.program = program;
    }

    pub fn record(&mut self, attempt: Attempt, details: impl FnOnce() -> Details) {
        let record = || make_record(&attempt, details(), &self.resources[attempt.resource.index()], &self.censor);
        if matches!(attempt.outcome, Outcome::Failed(_)) {
            self.undecided.push_back((attempt, record()));
            self.decide(self.undecided.len().saturating_sub(MOST_UNDECIDED));
        } else {
            self.drafts[attempt.step.index()].count(&attempt, "", &mut self.random, record);
        }
    }

    /// A later verdict on a failure. It is ignored after two flushes.
    pub fn blame(&mut self, id: AttemptId, fault: Fault) {
        if let Some((attempt, record)) = self.undecided.iter_mut().find(|(attempt, _)| attempt.id == id) {
            attempt.outcome = Outcome::Failed(fault);
            record.outcome = attempt.outcome;
        }
    }

    /// Saves what has been gathered. After an error nothing is lost, and a later call tries again.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.decide(self.overdue);
        self.overdue = self.undecided.len();
        self.drafts.iter_mut().filter(|draft| draft.changed).try_for_each(|draft| draft.write(&self.base))
    }

    /// Saves the rest and tidies the base.
    pub fn finish(mut self) -> Result<(), Error> {
        self.overdue = self.undecided.len();
        self.flush()?;
        let mut written = self.drafts.iter().filter(|draft| draft.written.is_some());
        written.try_for_each(|draft| self.base.tidy(&draft.heading.program))
    }

    /// Counts this many of the oldest failures as they stand.
    fn decide(&mut self, failures: usize) {
        self.overdue = self.overdue.saturating_sub(failures);
        for (attempt, record) in self.undecided.drain(..failures) {
            self.drafts[attempt.step.index()].count(&attempt, &record.cause, &mut self.random, || record.clone());
        }
    }
}

fn make_record(attempt: &Attempt, details: Details, resource: &(String, String), censor: &Censor) -> Record {
    let Attempt { time, cores, outcome, usage, .. } = *attempt;
    let Details { parameters, mut cause, mut trace, env } = details;
    let own_censor = Censor::new(env);
    let paths = trace.files.iter_mut().map(|file| &mut file.path);
    for text in paths.chain([&mut cause]).filter(|text| !text.is_empty()) {
        own_censor.apply(text);
        censor.apply(text);
    }
    let (resource, host) = resource.clone();
    let mut record = Record { time, resource, host, parameters, cores, outcome, cause, usage, trace };
    record.bound();
    record
}
