//! Every attempt in a few bytes, on a clock that stands still between runs, from one pass over the journal.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexSet;

use crate::facts::{AttemptId, Choice, Kind, Outcome, Span, Symptom, TaskId};
use crate::report::causes::{Examples, label};
use crate::report::stats::Stats;
use crate::store::{Opening, Record, Result, RunId, Start, Sweep, Tally};

/// Up to so many attempts are drawn one by one.
pub const MOST_NAMED: usize = 2000;
const MOST_RACES: usize = 10;

#[derive(Default)]
pub struct Chronicle {
    /// In the order of their ends, and then those whose ends are not on record.
    pub stints: Vec<Stint>,
    /// Of the first [`MOST_NAMED`] stints.
    pub names: Vec<Name>,
    pub resources: IndexSet<String>,
    pub steps: IndexSet<String>,
    /// When each run began: on this clock, and in Unix seconds.
    pub runs: Vec<(f64, f64)>,
    pub seconds: f64,
    /// Those that go on, or were killed.
    pub unclosed_runs: i32,
    pub live: Option<RunId>,
    pub is_damaged: bool,
    pub examples: Examples,
    /// Those won against the originals that had run longest.
    pub races: Vec<Race>,
}

pub struct Stint {
    pub from: f64,
    pub seconds: f32,
    /// The part of that which fell between two runs, as on a host that went on alone.
    pub unseen: f32,
    pub predicted: Option<Span>,
    pub resource: u32,
    pub step: u32,
    pub cores: u32,
    pub kind: Kind,
    /// `None` while it runs.
    pub outcome: Option<Outcome>,
}

pub struct Name {
    pub attempt: AttemptId,
    pub task: TaskId,
    pub label: String,
    /// The attempt that a replica raced.
    pub original: Option<AttemptId>,
}

/// A replica that won.
pub struct Race {
    pub label: String,
    pub resource: u32,
    pub seconds: f64,
    /// How long the original had run when the replica began.
    pub lead: f32,
    pub symptom: Symptom,
}

impl Stint {
    pub fn until(&self) -> f64 {
        self.from + f64::from(self.seconds - self.unseen)
    }
}

#[derive(Default)]
struct Pass {
    chronicle: Chronicle,
    opening: Arc<Opening>,
    /// The run's resources and steps, as indices into the chronicle's.
    resources: Vec<u32>,
    steps: Vec<u32>,
    unended: BTreeMap<AttemptId, Start>,
    /// What was under way when its run was killed. A later run may adopt it.
    cut_off: BTreeMap<AttemptId, (Stint, Name)>,
}

impl Chronicle {
    /// Shares its pass with the statistics.
    pub fn read(sweep: Sweep) -> Result<(Chronicle, Stats)> {
        let (mut pass, live) = (Pass::default(), sweep.ledger.live());
        (pass.chronicle.live, pass.chronicle.is_damaged) = (live, sweep.ledger.damage().next().is_some());
        let stats = Stats::watching(sweep, |run, record, tally| pass.add(run, record, tally))?;
        pass.chronicle.seconds = stats.tally.seconds();
        pass.close_run(live.is_none().then_some(Outcome::Interrupted));
        for (stint, name) in std::mem::take(&mut pass.cut_off).into_values() {
            pass.chronicle.push(stint, || name);
        }
        pass.chronicle.seconds = pass.chronicle.stints.iter().map(Stint::until).fold(stats.tally.seconds(), f64::max);
        Ok((pass.chronicle, stats))
    }

    fn push(&mut self, stint: Stint, name: impl FnOnce() -> Name) {
        self.stints.push(stint);
        self.names.extend((self.names.len() < MOST_NAMED).then(name));
    }
}

fn index(names: &mut IndexSet<String>, name: &str) -> u32 {
    names.insert_full(name.into()).0 as u32
}

impl Pass {
    fn add(&mut self, run: RunId, record: &Record, tally: &Tally) {
        self.chronicle.examples.add(tally, run, &self.opening, record);
        match record {
            Record::Opened(opening) => {
                self.chronicle.seconds = tally.seconds();
                self.close_run(Some(Outcome::Interrupted));
                // `clean` writes to the journal too, and runs no step.
                if !opening.steps.is_empty() {
                    self.chronicle.runs.push((tally.seconds(), opening.at));
                    self.chronicle.unclosed_runs += 1;
                }
                self.opening = Arc::new(opening.clone());
                self.index_names();
            }
            Record::Closed { .. } if !self.opening.steps.is_empty() => self.chronicle.unclosed_runs -= 1,
            Record::Provided { resource, layout, .. } => {
                Arc::make_mut(&mut self.opening).provide(*resource, layout);
                self.index_names();
            }
            Record::Started(start) => drop(self.unended.insert(start.attempt, start.clone())),
            Record::Ended(start, end) => {
                self.unended.remove(&start.attempt);
                let mut stint = self.stint(start, Some(end.usage.seconds), Some(end.outcome));
                if tally.total(start, end) != end.usage {
                    // It went on from a checkpoint, so its time is not that of a whole task.
                    stint.predicted = None;
                }
                self.note_race(start, &stint);
                self.chronicle.push(stint, || Name::of(start, &self.opening));
            }
            _ => {}
        }
    }

    fn index_names(&mut self) {
        let Chronicle { resources, steps, .. } = &mut self.chronicle;
        self.resources = self.opening.resources.iter().map(|resource| index(resources, &resource.name)).collect();
        self.steps = self.opening.steps.iter().map(|step| index(steps, &step.name)).collect();
    }

    fn close_run(&mut self, outcome: Option<Outcome>) {
        for (attempt, start) in std::mem::take(&mut self.unended) {
            let stint = self.stint(&start, None, outcome);
            self.cut_off.insert(attempt, (stint, Name::of(&start, &self.opening)));
        }
    }

    /// Without `seconds`, it lasted as long as its run.
    fn stint(&mut self, start: &Start, seconds: Option<f64>, outcome: Option<Outcome>) -> Stint {
        let chronicle = &mut self.chronicle;
        let known = |indices: &[u32], at: usize, names: &mut _| {
            indices.get(at).copied().unwrap_or_else(|| index(names, "unknown"))
        };
        let resource = known(&self.resources, start.resource.index(), &mut chronicle.resources);
        let step = known(&self.steps, start.place.step.index(), &mut chronicle.steps);
        let (began, unix_began) = chronicle.runs.last().copied().unwrap_or((0.0, start.at));
        // An attempt that this run adopted began before it, by a clock that counts the pause.
        let reckoned = began + start.at - unix_began;
        let before = self.cut_off.remove(&start.attempt).map(|(stint, _)| stint);
        let from = before.as_ref().map_or(reckoned.max(0.0), |before| before.from);
        let seconds = seconds.unwrap_or((chronicle.seconds - reckoned).max(0.0));
        let until = (reckoned + seconds).max(before.map_or(from, |before| before.until()));
        let (seconds, unseen) = (seconds as f32, (seconds - (until - from)).max(0.0) as f32);
        let (predicted, cores, kind) = (start.grounds.predicted, start.share.cores, start.kind);
        Stint { from, seconds, unseen, predicted, resource, step, cores, kind, outcome }
    }

    fn note_race(&mut self, start: &Start, stint: &Stint) {
        let Choice::Replica { elapsed: lead, symptom, .. } = start.grounds.choice else { return };
        let races = &mut self.chronicle.races;
        let rank = races.partition_point(|race| race.lead >= lead);
        if stint.outcome == Some(Outcome::Won) && rank < MOST_RACES {
            let (label, seconds) = (label(&self.opening, start), stint.seconds.into());
            races.insert(rank, Race { label, resource: stint.resource, seconds, lead, symptom });
            races.truncate(MOST_RACES);
        }
    }
}

impl Name {
    fn of(start: &Start, opening: &Opening) -> Name {
        let original = if let Choice::Replica { original, .. } = start.grounds.choice { Some(original) } else { None };
        Name { attempt: start.attempt, task: start.id, label: label(opening, start), original }
    }
}
