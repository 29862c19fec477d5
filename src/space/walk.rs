//! Going through tasks: in the spec's order, and along the links between steps.

use std::collections::BTreeSet;

use super::{Link, Space};
use crate::facts::{StepId, Task, TaskId};

impl Space {
    pub fn step_ids(&self) -> impl Iterator<Item = StepId> + Clone + use<> {
        (0..self.steps().len() as u16).map(StepId)
    }

    pub fn tasks_of(&self, step: StepId) -> impl Iterator<Item = Task> + Clone + use<> {
        (0..self.steps()[step.index()].tasks).map(move |index| Task { step, index })
    }

    /// Every task, in the spec's order.
    pub fn tasks(&self) -> impl Iterator<Item = Task> + Clone {
        self.step_ids().flat_map(|step| self.tasks_of(step))
    }

    /// Whether this task still stands at this place.
    pub fn holds(&self, place: Task, id: TaskId) -> bool {
        self.steps().get(place.step.index()).is_some_and(|step| place.index < step.tasks) && self.bind(place).id() == id
    }

    /// The groups that a task waits for, each with its link and that link's index.
    pub fn needs_of(&self, task: Task) -> impl Iterator<Item = (usize, &Link, u32)> {
        let links = self.links().iter().enumerate().filter(move |(_, link)| link.to == task.step);
        links.filter_map(move |(index, link)| Some((index, link, link.group_of_target(task.index)?)))
    }

    /// The groups that wait for a task, each with its link and that link's index.
    pub fn waiting_on(&self, task: Task) -> impl Iterator<Item = (usize, &Link, u32)> {
        let links = self.links().iter().enumerate().filter(move |(_, link)| link.from == task.step);
        links.filter_map(move |(index, link)| Some((index, link, link.group_of_source(task.index)?)))
    }

    /// Visits what depends on `start`, going on past each task for which `visit` is true.
    pub fn walk_downstream(&self, start: Vec<Task>, visit: impl FnMut(Task) -> bool) {
        let targets = |link: &Link, group| link.targets(group).map(|index| Task { step: link.to, index }).collect();
        walk(start, |task| self.waiting_on(task), targets, visit);
    }

    /// Visits what `start` depends on, going on past each task for which `visit` is true.
    pub fn walk_upstream(&self, start: Vec<Task>, visit: impl FnMut(Task) -> bool) {
        let sources = |link: &Link, group| link.sources(group).map(|index| Task { step: link.from, index }).collect();
        walk(start, |task| self.needs_of(task), sources, visit);
    }
}

/// Crosses each group once, so the cost is linear even where many tasks need many.
fn walk<'a, Groups: Iterator<Item = (usize, &'a Link, u32)>>(
    mut frontier: Vec<Task>,
    groups: impl Fn(Task) -> Groups,
    across: impl Fn(&Link, u32) -> Vec<Task>,
    mut visit: impl FnMut(Task) -> bool,
) {
    let mut crossed = BTreeSet::new();
    while let Some(task) = frontier.pop() {
        for (_, link, group) in groups(task).filter(|&(index, _, group)| crossed.insert((index, group))) {
            frontier.extend(across(link, group).into_iter().filter(|&task| visit(task)));
        }
    }
}
