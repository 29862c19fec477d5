//! An example of each cause of failure, whose log can then be shown.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::store::{Attempt, Failures, Opening, Record, RunId, Start, Tally};

const MOST_EXAMPLES: usize = 1000;

#[derive(Default)]
pub struct Examples {
    /// The first attempt that failed for each cause, by the words of that cause.
    attempts: FxHashMap<String, Arc<Attempt>>,
    kinds: usize,
}

impl Examples {
    /// `tally` has just been given the record, and is the judge of whether its cause is new.
    pub fn add(&mut self, tally: &Tally, run: RunId, opening: &Arc<Opening>, record: &Record) {
        let is_new = std::mem::replace(&mut self.kinds, tally.kinds_of_failure()) < self.kinds;
        if let Record::Ended(start, end) = record
            && is_new
            && self.attempts.len() < MOST_EXAMPLES
        {
            let attempt =
                Attempt { run, opening: opening.clone(), earlier: None, start: start.clone(), end: Some(end.clone()) };
            self.attempts.insert(end.cause(), Arc::new(attempt));
        }
    }

    pub fn of(&self, cause: &str) -> Option<&Arc<Attempt>> {
        self.attempts.get(cause)
    }
}

/// Whose fault these failures were: "command or resource".
pub fn faults(failures: &Failures) -> String {
    failures.faults.keys().copied().collect::<Vec<_>>().join(" or ")
}

/// An attempt's task as its run named it, whatever the spec has become since.
pub fn label(opening: &Opening, start: &Start) -> String {
    let Some(step) = opening.step(start.place) else { return start.id.to_string() };
    crate::space::label(&step.name, opening.steps.len(), opening.parameters(start))
}
