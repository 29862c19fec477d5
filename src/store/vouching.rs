//! Puts on record what results are held to: versions of files, how they were found, and `outputs`.

use std::sync::Arc;

use super::folder::RunId;
use super::journal::Writer;
use super::outputs;
use super::recipes::Inputs;
use super::record::Record;
use super::status::Status;
use super::sweep::Sweep;
use crate::facts::FileSet;

impl Sweep {
    /// Sees that the journal has this version of a task's files.
    pub fn record_files(&mut self, sources: &Arc<FileSet>, inputs: &Inputs, journal: &mut Writer) {
        for files in inputs.parts.iter().chain([sources]) {
            if !self.ledger.knows_files(files.digest) {
                self.record(&Record::Files(FileSet::clone(files)), journal);
            }
        }
        if !self.ledger.knows_files(inputs.digest) {
            let parts = inputs.parts.iter().map(|files| files.digest).collect();
            self.record(&Record::Union { digest: inputs.digest, parts }, journal);
        }
        if let Some(origin) = self.recipes.tracker.take_origin(sources.digest) {
            if !self.ledger.origins.contains_key(&sources.digest) {
                self.record(&Record::Sought { sources: sources.digest, origin }, journal);
            }
            // The set is what a task would run with now, so nothing that is there now is news to it.
            let arrivals = self.arrivals(sources.digest);
            self.pass(sources.digest, arrivals, journal);
        }
    }

    /// The files that a recorded version of some sources mentions, and that have appeared since.
    pub fn arrivals(&mut self, sources: u64) -> Vec<String> {
        let recorded = self.ledger.file_sets(sources).next().zip(self.ledger.origins.get(&sources));
        recorded.map(|(files, origin)| self.recipes.tracker.arrivals(files, origin)).unwrap_or_default()
    }

    /// Has such files count as no edit.
    pub fn pass(&mut self, sources: u64, arrivals: Vec<String>, journal: &mut Writer) {
        if let Some(mut origin) = self.ledger.origins.get(&sources).filter(|_| !arrivals.is_empty()).cloned() {
            origin.passed.extend(arrivals);
            self.record(&Record::Sought { sources, origin }, journal);
        }
    }

    /// False until a release that records `outputs` and where sources were sought has run the sweep.
    pub fn has_terms(&self) -> bool {
        self.ledger.outputs.contains_key(&RunId(0))
    }

    /// For the start of a run, while the folder still has the spec of the one before.
    pub fn record_terms(&mut self, run: RunId, journal: &mut Writer) {
        if !self.has_terms() {
            self.widen(journal);
            let patterns = outputs::of_recorded_spec(&self.folder, &self.space);
            self.record(&Record::Outputs { since: RunId(0), patterns }, journal);
        }
        let patterns = outputs::typed(&self.space);
        if self.ledger.outputs.values().next_back() != Some(&patterns) {
            self.record(&Record::Outputs { since: run, patterns }, journal);
        }
    }

    /// Holds current results to all that are their source files now, as those are now.
    fn widen(&mut self, journal: &mut Writer) {
        let space = self.space.clone();
        for (task, _) in self.known().filter(|&(_, status)| status == Status::Done).collect::<Vec<_>>() {
            let bound = space.bind(task);
            let Ok(sources) = self.recipes.sources(&bound) else { continue };
            self.record_files(&sources, &Inputs::default(), journal);
            if self.entry(task).and_then(|entry| entry.result).is_some_and(|result| result.sources != sources.digest) {
                self.record(&Record::Widened { id: bound.id(), sources: sources.digest }, journal);
            }
        }
    }
}
