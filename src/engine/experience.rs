//! Past attempts, from the journal and the knowledge base, and this run's additions to the knowledge base.

use std::path::Path;

use super::briefing::{INPUT_BYTES, Tasks};
use crate::behaviour::Feature;
use crate::facts::{AttemptId, Fault, FileSet, ResourceId, StepId, Task};
use crate::knowledge::{self, Details, Knowledge, Program, Recorder, Subject};
use crate::scheduler::Recollection;
use crate::space::{Places, Step};
use crate::store::{Earlier, End, Result, Start, Sweep};

const SAVE_EVERY_SECONDS: f64 = 60.0;

/// Trouble with the knowledge base never stops a sweep: it is collected, to be warned of.
pub struct Experience {
    base: Option<(Knowledge, Recorder)>,
    sweep_id: String,
    /// By step.
    programs: Vec<Program>,
    /// By step: whether a task has been launched, by which time its program has been built.
    met: Vec<bool>,
    troubles: Vec<knowledge::Error>,
    saved_at: f64,
}

/// What a step runs, judged by its first task.
pub fn program(sweep: &mut Sweep, step: StepId) -> Program {
    let sources = sweep.recipes.sources(&sweep.space.bind(Task { step, index: 0 }));
    Program::new(&sweep.space.steps()[step.index()].command_template, &sources.unwrap_or_default(), &sweep.spec_folder)
}

impl Experience {
    pub fn open(tasks: &mut Tasks) -> Experience {
        let space = tasks.sweep.space.clone();
        let programs: Vec<_> = space.step_ids().map(|step| program(&mut tasks.sweep, step)).collect();
        let (sweep_id, mut troubles) = (format!("{:x}", tasks.sweep.folder.id()), Vec::new());
        let base = Knowledge::locate().map_err(|error| troubles.push(error)).ok().map(|base| {
            let subject =
                |(step, program): (&Step, &Program)| Subject { step: step.name.clone(), program: program.clone() };
            let subjects = space.steps().iter().zip(&programs).map(subject).collect();
            let resources = tasks.pools.iter().map(|pool| (pool.name.clone(), pool.host.clone())).collect();
            (base.clone(), Recorder::new(base, &sweep_id, subjects, resources))
        });
        Experience { base, sweep_id, met: vec![false; programs.len()], programs, troubles, saved_at: 0.0 }
    }

    /// Other sweeps' attempts of the step's program, then this sweep's.
    pub fn recall(&mut self, step: StepId, columns: &[String], tasks: &mut Tasks) -> Result<Vec<Recollection>> {
        let Tasks { sweep, pools, .. } = tasks;
        let resource = |name: &str, host: &str| {
            pools.iter().position(|pool| pool.name == name && pool.host == host).map(|index| ResourceId(index as u32))
        };
        let features = |values: &[(String, String)]| {
            let value = |column: &String| values.iter().find(|(name, _)| name == column);
            columns.iter().map(|column| value(column).map_or(Feature::Absent, |(_, text)| Feature::of(text))).collect()
        };
        let mut past = Vec::new();
        if let Some((base, _)) = &self.base {
            let found = base.recall(&self.programs[step.index()], &self.sweep_id);
            self.troubles.extend(found.troubles);
            past.extend(found.items.into_iter().map(|record| Recollection {
                features: features(&record.parameters),
                resource: resource(&record.resource, &record.host),
                outcome: record.outcome,
                usage: record.usage,
                trace: record.trace,
                cores: record.cores,
                this_sweep: false,
            }));
        }
        for location in sweep.ledger.recent(&sweep.space.steps()[step.index()].name) {
            let attempt = sweep.ledger.attempt(location)?;
            let (layout, start) = (attempt.opening.resources.get(attempt.start.resource.index()), &attempt.start);
            let features = features(&named_features(attempt.opening.values(start), start));
            let Some(End { outcome, usage, trace, .. }) = attempt.end else { continue };
            let (usage, trace, cores) = Earlier::as_one(attempt.earlier, start, usage, trace);
            let resource = layout.and_then(|layout| resource(&layout.name, &layout.host));
            past.push(Recollection { features, resource, outcome, usage, trace, cores, this_sweep: true });
        }
        Ok(past)
    }

    pub fn add_resource(&mut self, pool: &crate::resource::Pool) {
        self.base.iter_mut().for_each(|(_, recorder)| recorder.add_resource(&pool.name, &pool.host));
    }

    pub fn meet(&mut self, id: StepId, step: &Step, sources: &FileSet, spec_folder: &Path) {
        if !std::mem::replace(&mut self.met[id.index()], true)
            && let Some((_, recorder)) = &mut self.base
        {
            recorder.identify(id, Program::new(&step.command_template, sources, spec_folder));
        }
    }

    pub fn note(&mut self, start: &Start, end: &End, tasks: &Tasks) {
        let Some((_, recorder)) = &mut self.base else { return };
        let earlier = tasks.sweep.ledger.checkpoints.origin(start.attempt);
        let (usage, trace, cores) = Earlier::as_one(earlier, start, end.usage, end.trace.clone());
        let attempt = knowledge::Attempt {
            id: start.attempt,
            step: start.place.step,
            resource: start.resource,
            time: start.at + end.usage.seconds,
            cores,
            outcome: end.outcome,
            usage,
        };
        recorder.record(attempt, || {
            let (step, bound) = (&tasks.sweep.space.steps()[attempt.step.index()], tasks.sweep.space.bind(start.place));
            let mut env = bound.invocation(&Places::unknown()).map(|invocation| invocation.env).unwrap_or_default();
            env.extend_from_slice(&tasks.pools[start.resource.index()].env);
            Details {
                parameters: named_features(step.values_of(&bound), start),
                // Stderr may quote a variable that the command set itself, which no censor can know.
                cause: if matches!(end.outcome, crate::facts::Outcome::Failed(_)) {
                    end.how_it_ended()
                } else {
                    String::new()
                },
                trace,
                env,
            }
        });
    }

    pub fn blame(&mut self, attempt: AttemptId, fault: Fault) {
        if let Some((_, recorder)) = &mut self.base {
            recorder.blame(attempt, fault);
        }
    }

    /// Gives the warnings that have come up since the last call.
    pub fn save_if_due(&mut self, now: f64) -> Vec<String> {
        if let Some((_, recorder)) = self.base.as_mut().filter(|_| now - self.saved_at >= SAVE_EVERY_SECONDS) {
            self.saved_at = now;
            self.troubles.extend(recorder.flush().err());
        }
        self.warnings()
    }

    pub fn finish(mut self) -> Vec<String> {
        self.troubles.extend(self.base.take().and_then(|(_, recorder)| recorder.finish().err()));
        self.warnings()
    }

    fn warnings(&mut self) -> Vec<String> {
        self.troubles.drain(..).map(|trouble| format!("knowledge base: {trouble}; the sweep does without it")).collect()
    }
}

fn named_features<'a>(values: impl Iterator<Item = (&'a str, &'a str)>, start: &Start) -> Vec<(String, String)> {
    let size = start.input_bytes.map(|bytes| (INPUT_BYTES.to_owned(), bytes.to_string()));
    values.map(|(name, value)| (name.to_owned(), value.to_owned())).chain(size).collect()
}
