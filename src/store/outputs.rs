//! `outputs` that were added after a result was made. The others were checked then, and its files are the user's since.

use std::collections::BTreeMap;

use super::entry::Accepted;
use super::folder::{Folder, RunId};
use super::recorded::Recorded;
use super::results::ResultName;
use super::survey::Evidence;
use crate::facts::Task;
use crate::sources::pattern;
use crate::space::{Places, Space};

/// For the results of each run and later ones, by step: the positions of those `outputs`.
pub struct Added(BTreeMap<RunId, Vec<Vec<usize>>>);

/// Each with its step's name.
pub fn typed(space: &Space) -> Vec<(String, String)> {
    space.steps().iter().flat_map(|step| step.outputs.iter().map(|text| (step.name.clone(), text.clone()))).collect()
}

/// For a journal that does not record them: those that the spec of its latest run spells.
pub fn of_recorded_spec(folder: &Folder, space: &Space) -> Vec<(String, String)> {
    let (mut patterns, recorded) = (typed(space), Recorded::read(folder).ok().flatten());
    let spec = recorded.as_ref().map(|recorded| &recorded.spec.text);
    // An escape may spell a pattern in another way.
    let may_spell = |spec: &String, text: &str| spec.contains(text) || text.contains(['\'', '"', '\\']);
    patterns.retain(|(_, text)| spec.is_none_or(|spec| spec.contains("outputs") && may_spell(spec, text)));
    patterns
}

impl Added {
    pub fn since_earlier_runs(Evidence { folder, space, ledger, .. }: &Evidence) -> Added {
        let mut then = ledger.outputs.clone();
        then.entry(RunId(0)).or_insert_with(|| of_recorded_spec(folder, space));
        let by_step = |known: Vec<(String, String)>| {
            let is_new = |step: &String, text: &String| !known.iter().any(|known| (&known.0, &known.1) == (step, text));
            let steps = space.steps().iter();
            steps
                .map(|step| (0..step.outputs.len()).filter(|&at| is_new(&step.name, &step.outputs[at])).collect())
                .collect()
        };
        Added(then.into_iter().map(|(run, known)| (run, by_step(known))).collect())
    }

    /// The first that a result lacks, as typed.
    pub fn lacking(&self, task: Task, accepted: &Accepted, at: &Evidence) -> Option<String> {
        let added = &self.0.range(..=accepted.basis.run()).next_back()?.1[task.step.index()];
        added.first()?;
        let (step, bound) = (&at.space.steps()[task.step.index()], at.space.bind(task));
        let folder = at.folder.result(&ResultName::new(&step.name, step.parameters_of(&bound), bound.id()));
        let patterns = bound.invocation(&Places::unknown()).ok()?.outputs;
        let lacking = added.iter().find(|&&at| !(accepted.has_folder && pattern::is_in(&folder, &patterns[at])))?;
        Some(step.outputs[*lacking].clone())
    }
}
