//! The state of every task, in one byte each, and which tasks may start.

use std::collections::VecDeque;

use super::Counts;
use crate::facts::{StepId, Task};
use crate::space::Link;

/// Kept as bytes, so that the states of a new sweep are pages that the system has not even mapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Not looked at yet, or waiting for what it needs.
    Resting = 0,
    Ready,
    Running,
    Done,
    Failed,
    Skipped,
    Excluded,
}

const STATES: [State; 7] =
    [State::Resting, State::Ready, State::Running, State::Done, State::Failed, State::Skipped, State::Excluded];

/// Visits each number below `len` once: in order, or so that every prefix is spread evenly.
#[derive(Clone)]
pub struct Tour {
    len: u64,
    stride: u64,
    at: u64,
    left: u64,
}

impl Tour {
    pub fn listed(len: u32) -> Tour {
        Tour { len: len.into(), stride: 1, at: 0, left: len.into() }
    }

    /// A stride near the golden section covers the slow axes of a grid evenly, and one coprime to its size cycles
    /// through the fast ones.
    pub fn spread(len: u32, seed: u64) -> Tour {
        let len = u64::from(len);
        let coprime = |&stride: &u64| {
            let (mut a, mut b) = (stride, len);
            while b > 0 {
                (a, b) = (b, a % b);
            }
            a == 1
        };
        let stride = ((len as f64 * 0.618_034) as u64..len).find(coprime).unwrap_or(1);
        Tour { len, stride, at: seed % len.max(1), left: len }
    }
}

impl Iterator for Tour {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        self.left = self.left.checked_sub(1)?;
        let here = self.at;
        self.at += self.stride;
        if self.at >= self.len {
            self.at -= self.len;
        }
        Some(here as u32)
    }
}

struct Tasks {
    states: Vec<u8>,
    /// By state.
    counts: [u32; STATES.len()],
    /// Finds the tasks that could start from the beginning.
    tour: Tour,
    released: VecDeque<u32>,
    /// Places in `Graph::links`.
    incoming: Vec<usize>,
    outgoing: Vec<usize>,
}

struct Tie {
    link: Link,
    /// For each group, how many of its sources are done, or `DOOMED`.
    done: Vec<u32>,
}

const DOOMED: u32 = u32::MAX;

pub struct Graph {
    steps: Vec<Tasks>,
    ties: Vec<Tie>,
    /// The seed of the spread-out order, or None for the listed one.
    spread: Option<u64>,
}

impl Graph {
    pub fn new(sizes: impl Iterator<Item = u32>, links: Vec<Link>, spread: Option<u64>) -> Graph {
        let tasks = |size: u32| Tasks {
            states: vec![0; size as usize],
            counts: STATES.map(|state| if state == State::Resting { size } else { 0 }),
            tour: tour(size, spread),
            released: VecDeque::new(),
            incoming: Vec::new(),
            outgoing: Vec::new(),
        };
        let mut steps: Vec<Tasks> = sizes.map(tasks).collect();
        for (place, link) in links.iter().enumerate() {
            steps[link.from.index()].outgoing.push(place);
            steps[link.to.index()].incoming.push(place);
        }
        let ties = links.into_iter().map(|link| Tie { done: vec![0; link.groups() as usize], link }).collect();
        Graph { steps, ties, spread }
    }

    /// Hands out the tasks that are still resting in another order.
    pub fn reorder(&mut self, spread: Option<u64>) {
        self.spread = spread;
        self.steps.iter_mut().for_each(|tasks| tasks.tour = tour(tasks.states.len() as u32, spread));
    }

    pub fn state(&self, task: Task) -> State {
        STATES[usize::from(self.steps[task.step.index()].states[task.index as usize])]
    }

    /// The one place where a state, and every count with it, changes.
    pub fn set(&mut self, task: Task, state: State) {
        let tasks = &mut self.steps[task.step.index()];
        let old = std::mem::replace(&mut tasks.states[task.index as usize], state as u8);
        tasks.counts[usize::from(old)] -= 1;
        tasks.counts[state as usize] += 1;
    }

    pub fn counts(&self, step: StepId) -> Counts {
        let [resting, ready, running, done, failed, skipped, _excluded] = self.steps[step.index()].counts;
        Counts { pending: resting + ready, running, done, failed, skipped }
    }

    /// Marks a task done. With `release`, the tasks that waited only for it become ready.
    pub fn complete(&mut self, task: Task, release: bool) {
        self.set(task, State::Done);
        for place in 0..self.steps[task.step.index()].outgoing.len() {
            let tie = &mut self.ties[self.steps[task.step.index()].outgoing[place]];
            let Some(group) = tie.link.group_of_source(task.index) else { continue };
            let done = &mut tie.done[group as usize];
            *done = done.saturating_add(1);
            if release && *done as usize == tie.link.sources(group).len() {
                let (step, targets) = (tie.link.to, tie.link.targets(group).collect::<Vec<_>>());
                for index in tour(targets.len() as u32, self.spread).map(|place| targets[place as usize]) {
                    if self.wake(Task { step, index }) {
                        self.steps[step.index()].released.push_back(index);
                    }
                }
            }
        }
    }

    /// Skips everything that needs a task which will not be done.
    pub fn doom(&mut self, task: Task) {
        let mut doomed = vec![task];
        while let Some(task) = doomed.pop() {
            for place in self.steps[task.step.index()].outgoing.clone() {
                let tie = &mut self.ties[place];
                let Some(group) = tie.link.group_of_source(task.index) else { continue };
                if std::mem::replace(&mut tie.done[group as usize], DOOMED) == DOOMED {
                    continue;
                }
                let link = tie.link.clone();
                for target in link.targets(group).map(|index| Task { step: link.to, index }) {
                    if self.state(target) == State::Resting {
                        self.set(target, State::Skipped);
                        doomed.push(target);
                    }
                }
            }
        }
    }

    pub fn doom_excluded(&mut self) {
        for step in (0..self.steps.len() as u16).map(StepId) {
            let tasks = &self.steps[step.index()];
            if tasks.counts[State::Excluded as usize] > 0 && !tasks.outgoing.is_empty() {
                for task in (0..tasks.states.len() as u32).map(|index| Task { step, index }) {
                    if self.state(task) == State::Excluded {
                        self.doom(task);
                    }
                }
            }
        }
    }

    /// Whether `next_ready` may yet find something without another task being completed.
    pub fn may_have_ready(&self, step: StepId) -> bool {
        let tasks = &self.steps[step.index()];
        !tasks.released.is_empty() || (tasks.tour.left > 0 && tasks.counts[State::Resting as usize] > 0)
    }

    /// Hands out each task once, when it may start. Every task that is passed over costs one of `patience`.
    pub fn next_ready(&mut self, step: StepId, patience: &mut u32) -> Option<Task> {
        if let Some(index) = self.steps[step.index()].released.pop_front() {
            return Some(Task { step, index });
        }
        while *patience > 0 && self.may_have_ready(step) {
            let task = Task { step, index: self.steps[step.index()].tour.next()? };
            if self.wake(task) {
                return Some(task);
            }
            *patience -= 1;
        }
        None
    }

    /// An even sample of at most `count` of the tasks that have not started, from a bounded search.
    pub fn sample_pending(&self, step: StepId, count: usize) -> impl Iterator<Item = Task> + '_ {
        let tasks =
            Tour::spread(self.steps[step.index()].states.len() as u32, 0).map(move |index| Task { step, index });
        tasks.take(count * 256).filter(|&task| matches!(self.state(task), State::Resting | State::Ready)).take(count)
    }

    /// The steps that need this one, itself excepted.
    pub fn dependants(&self, step: StepId) -> impl Iterator<Item = StepId> + '_ {
        self.steps[step.index()].outgoing.iter().map(|&place| self.ties[place].link.to).filter(move |&to| to != step)
    }

    /// How many tasks follow this one along its chain, counting no further than `limit`.
    pub fn chained_after(&self, task: Task, limit: usize) -> usize {
        let mut links = self.steps[task.step.index()].outgoing.iter().map(|&place| &self.ties[place].link);
        links.find(|link| link.to == task.step).map_or(0, |link| {
            let next = |index: &u32| link.targets(link.group_of_source(*index)?).next();
            std::iter::successors(next(&task.index), next).take(limit).count()
        })
    }

    /// Makes a resting task ready if all that it needs is done.
    fn wake(&mut self, task: Task) -> bool {
        let met = |&place: &usize| {
            let Tie { link, done } = &self.ties[place];
            link.group_of_target(task.index)
                .is_none_or(|group| done[group as usize] as usize == link.sources(group).len())
        };
        let ready = self.state(task) == State::Resting && self.steps[task.step.index()].incoming.iter().all(met);
        if ready {
            self.set(task, State::Ready);
        }
        ready
    }
}

fn tour(len: u32, spread: Option<u64>) -> Tour {
    spread.map_or(Tour::listed(len), |seed| Tour::spread(len, seed))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(step: u16, index: u32) -> Task {
        Task { step: StepId(step), index }
    }

    /// Two meshes, two solves on each, and one total.
    fn pipeline() -> Graph {
        let solves = Link::new(StepId(0), StepId(1), [0, 1].map(Some), [0, 0, 1, 1].map(Some));
        let total = Link::new(StepId(1), StepId(2), [Some(0); 4], [Some(0)]);
        Graph::new([2, 4, 1].into_iter(), vec![solves, total], None)
    }

    fn ready(graph: &mut Graph, step: u16) -> Vec<u32> {
        std::iter::from_fn(|| graph.next_ready(StepId(step), &mut 100)).map(|task| task.index).collect()
    }

    #[test]
    fn a_spread_tour_visits_everything_once() {
        for len in 0..200 {
            let mut visited: Vec<u32> = Tour::spread(len, 7).collect();
            visited.sort_unstable();
            assert_eq!(visited, (0..len).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_task_is_ready_as_soon_as_what_it_needs_is_done() {
        let mut graph = pipeline();
        assert_eq!((ready(&mut graph, 0), ready(&mut graph, 1)), (vec![0, 1], vec![]));
        graph.complete(task(0, 1), true);
        assert_eq!((ready(&mut graph, 1), ready(&mut graph, 2)), (vec![2, 3], vec![]));
    }

    #[test]
    fn a_failure_skips_only_what_needs_it() {
        let mut graph = pipeline();
        graph.set(task(0, 0), State::Failed);
        graph.doom(task(0, 0));
        graph.complete(task(0, 1), true);
        assert_eq!(ready(&mut graph, 1), [2, 3]);
        assert_eq!((graph.counts(StepId(1)).skipped, graph.counts(StepId(2)).skipped), (2, 1));
    }
}
