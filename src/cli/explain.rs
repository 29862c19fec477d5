//! `sweepstake explain`.

use std::cmp::Reverse;
use std::process::ExitCode;

use anyhow::Result;

use super::pick::Pick;
use super::target::Target;
use crate::facts::Task;
use crate::report::console::say;
use crate::report::story::stories;

/// When no tasks are picked, so many of those with the most attempts are told.
const MOST_UNPICKED: usize = 5;

/// Tell why a task ran where and when it did, and why it was or was not replicated.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    pick: Pick,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let mut sweep = self.target.read()?.open()?;
        let (space, selection) = (sweep.space.clone(), self.pick.selection(&sweep)?);
        let mut tasks: Vec<Task>;
        if self.pick.is_given() || space.tasks().nth(MOST_UNPICKED).is_none() {
            tasks = space.tasks().filter(|&task| selection.holds(task)).collect();
        } else {
            tasks = sweep.known().map(|(task, _)| task).collect();
            tasks.sort_by_cached_key(|&task| Reverse(sweep.entry(task).map(|entry| (entry.failed, entry.attempts))));
            tasks.truncate(MOST_UNPICKED);
            say(match tasks.is_empty() {
                true => "no task has run yet",
                false => "note: these are the tasks with the most to tell; --only EXPR picks others",
            });
        }
        super::print(stories(&mut sweep, &tasks)?.join("\n"))
    }
}
