//! The options that pick tasks in `logs`, `export` and `explain`.

use anyhow::{Result, bail};

use crate::facts::{StepId, Task};
use crate::space::Space;
use crate::store::{Selection, Status, Sweep};
use crate::words::some_of;

#[derive(clap::Args)]
pub struct Pick {
    /// Only the tasks where this holds.
    #[arg(long, value_name = "EXPR")]
    only: Option<String>,
    /// Only the tasks of this step.
    #[arg(long, value_name = "NAME")]
    step: Option<String>,
    /// Only the tasks that failed.
    #[arg(long)]
    failed: bool,
    /// Only the task whose id begins with this.
    #[arg(long, value_name = "ID")]
    task: Option<String>,
}

impl Pick {
    pub fn is_given(&self) -> bool {
        self.only.is_some() || self.step.is_some() || self.failed || self.task.is_some()
    }

    pub fn is_by_status(&self) -> bool {
        self.failed
    }

    pub fn steps(&self, space: &Space) -> Result<Vec<StepId>> {
        let Some(name) = &self.step else { return Ok(space.step_ids().collect()) };
        match space.step_ids().find(|step| space.steps()[step.index()].name == *name) {
            Some(step) => Ok(vec![step]),
            None => {
                bail!("there is no step `{name}`; the steps are {}", some_of(space.steps().iter().map(|s| &s.name)))
            }
        }
    }

    pub fn selection(&self, sweep: &Sweep) -> Result<Selection> {
        let (space, steps) = (&sweep.space, self.steps(&sweep.space)?);
        let mut selection = Selection::matching(space, self.only.as_deref())?;
        if self.step.is_some() || self.failed || self.task.is_some() {
            let has_id = |task: Task, id: &String| space.bind(task).id().to_string().starts_with(id);
            selection = selection.narrowed(space, |task| {
                steps.contains(&task.step)
                    && (!self.failed || sweep.status(task) == Status::Failed)
                    && self.task.as_ref().is_none_or(|id| has_id(task, id))
            });
        }
        if selection.is_empty() && !self.failed {
            bail!("no task matches");
        }
        Ok(selection)
    }
}
