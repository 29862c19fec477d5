//! The tasks that `--only` picks.

use crate::facts::{StepId, Task};
use crate::space::Space;
use crate::spec::SpecError;

/// A bit for each task, by step; `None` stands for every task.
#[derive(Default)]
pub struct Selection(Option<Vec<Vec<u64>>>);

impl Selection {
    /// The tasks where the expression holds. It holds for none of a step that lacks one of its names.
    pub fn matching(space: &Space, expression: Option<&str>) -> Result<Selection, SpecError> {
        let Some(expression) = expression else { return Ok(Selection(None)) };
        let filter = space.filter(expression)?;
        let mut selection = Selection::none(space);
        space.step_ids().try_for_each(|step| space.each_match(step, &filter, |task| selection.add(task)))?;
        Ok(selection)
    }

    fn none(space: &Space) -> Selection {
        Selection(Some(space.steps().iter().map(|step| vec![0; step.tasks.div_ceil(64) as usize]).collect()))
    }

    pub fn narrowed(self, space: &Space, keep: impl Fn(Task) -> bool) -> Selection {
        let mut narrowed = Selection::none(space);
        space.tasks().filter(|&task| self.holds(task) && keep(task)).for_each(|task| narrowed.add(task));
        narrowed
    }

    pub fn count(&self, space: &Space, step: StepId) -> u64 {
        match &self.0 {
            Some(bits) => bits[step.index()].iter().map(|word| u64::from(word.count_ones())).sum(),
            None => space.steps()[step.index()].tasks.into(),
        }
    }

    /// Adds everything that the selected tasks need.
    pub fn with_needs(mut self, space: &Space) -> Selection {
        if !self.is_everything() && !space.links().is_empty() {
            space.walk_upstream(space.tasks().filter(|&task| self.holds(task)).collect(), |task| {
                self.add(task);
                true
            });
        }
        self
    }

    fn add(&mut self, task: Task) {
        if let Some(bits) = &mut self.0 {
            bits[task.step.index()][task.index as usize / 64] |= 1 << (task.index % 64);
        }
    }

    pub fn holds(&self, task: Task) -> bool {
        self.0
            .as_ref()
            .is_none_or(|bits| bits[task.step.index()][task.index as usize / 64] >> (task.index % 64) & 1 == 1)
    }

    pub fn is_everything(&self) -> bool {
        self.0.is_none()
    }

    pub fn is_empty(&self) -> bool {
        self.0.as_ref().is_some_and(|bits| bits.iter().flatten().all(|&word| word == 0))
    }
}
