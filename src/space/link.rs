//! Which tasks of one step wait for which tasks of another.

use std::sync::Arc;

use crate::facts::StepId;

/// A dependency between two steps, or from a step to itself along a chain.
///
/// Tasks are tied through groups, and a target waits for every source of its group. A million tasks gathered by a
/// million others so cost two million entries, not their product.
#[derive(Clone, Debug)]
pub struct Link {
    pub from: StepId,
    pub to: StepId,
    groups: u32,
    sources: Grouping,
    targets: Grouping,
}

impl Link {
    /// Takes the group of each task of `from` and of `to`, or `None` for a task that takes no part.
    pub fn new(
        from: StepId,
        to: StepId,
        sources: impl IntoIterator<Item = Option<u32>>,
        targets: impl IntoIterator<Item = Option<u32>>,
    ) -> Link {
        Link::between(from, to, Grouping::listed(sources), Grouping::listed(targets))
    }

    pub(super) fn between(from: StepId, to: StepId, sources: Grouping, targets: Grouping) -> Link {
        Link { from, to, groups: sources.groups().max(targets.groups()), sources, targets }
    }

    pub fn groups(&self) -> u32 {
        self.groups
    }

    pub fn group_of_source(&self, index: u32) -> Option<u32> {
        self.sources.group_of(index)
    }

    pub fn group_of_target(&self, index: u32) -> Option<u32> {
        self.targets.group_of(index)
    }

    /// The tasks of `from` in a group, in ascending order.
    pub fn sources(&self, group: u32) -> impl ExactSizeIterator<Item = u32> + '_ {
        self.sources.members(group)
    }

    /// The tasks of `to` in a group, in ascending order.
    pub fn targets(&self, group: u32) -> impl ExactSizeIterator<Item = u32> + '_ {
        self.targets.members(group)
    }
}

/// How the tasks at one end of a link fall into groups, or the points into a step's tasks.
#[derive(Clone, Debug)]
pub(super) enum Grouping {
    /// Consecutive runs of `size` tasks, which covers "all together" and "each alone" at no cost in memory.
    Runs {
        size: u32,
        groups: u32,
    },
    Listed(Arc<Lists>),
}

#[derive(Debug)]
pub(super) struct Lists {
    group_of: Vec<u32>,
    /// Where each group begins in `members`, and where the last one ends.
    starts: Vec<u32>,
    members: Vec<u32>,
}

const NO_GROUP: u32 = u32::MAX;

impl Grouping {
    pub(super) fn each(count: u32) -> Grouping {
        Grouping::Runs { size: 1, groups: count }
    }

    pub(super) fn together(count: u32) -> Grouping {
        Grouping::Runs { size: count, groups: 1 }
    }

    pub(super) fn listed(groups: impl IntoIterator<Item = Option<u32>>) -> Grouping {
        Grouping::numbered(groups.into_iter().map(|group| group.unwrap_or(NO_GROUP)).collect())
    }

    pub(super) fn numbered(group_of: Vec<u32>) -> Grouping {
        let size = group_of.iter().take_while(|&&group| group == 0).count();
        if size > 0 && group_of.chunks(size).zip(0..).all(|(run, at)| run.len() == size && run.iter().all(|&g| g == at))
        {
            return Grouping::Runs { size: size as u32, groups: (group_of.len() / size) as u32 };
        }
        let grouped = || group_of.iter().zip(0u32..).filter(|(group, _)| **group != NO_GROUP);
        let count = grouped().map(|(&group, _)| group as usize + 1).max().unwrap_or(0);
        let mut starts = vec![0u32; count + 1];
        for (&group, _) in grouped() {
            starts[group as usize + 1] += 1;
        }
        for group in 0..count {
            starts[group + 1] += starts[group];
        }
        let mut next = starts.clone();
        let mut members = vec![0; starts[count] as usize];
        for (&group, index) in grouped() {
            members[next[group as usize] as usize] = index;
            next[group as usize] += 1;
        }
        Grouping::Listed(Arc::new(Lists { group_of, starts, members }))
    }

    pub(super) fn groups(&self) -> u32 {
        match self {
            Grouping::Runs { groups, .. } => *groups,
            Grouping::Listed(lists) => lists.starts.len() as u32 - 1,
        }
    }

    pub(super) fn group_of(&self, index: u32) -> Option<u32> {
        match self {
            Grouping::Runs { size, groups } => Some(index / size).filter(|group| group < groups),
            Grouping::Listed(lists) => lists.group_of.get(index as usize).copied().filter(|&group| group != NO_GROUP),
        }
    }

    /// Of a group that is not empty.
    pub(super) fn first_member(&self, group: u32) -> u32 {
        self.members(group).next().expect("every task has a point")
    }

    fn members(&self, group: u32) -> impl ExactSizeIterator<Item = u32> + '_ {
        let places = match self {
            _ if group >= self.groups() => 0..0,
            Grouping::Runs { size, .. } => group * size..(group + 1) * size,
            Grouping::Listed(lists) => lists.starts[group as usize]..lists.starts[group as usize + 1],
        };
        places.map(move |place| match self {
            Grouping::Runs { .. } => place,
            Grouping::Listed(lists) => lists.members[place as usize],
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn groups() -> impl Strategy<Value = Vec<Option<u32>>> {
        let runs = (1..4u32, 0..12u32).prop_map(|(size, tasks)| (0..tasks).map(|task| Some(task / size)).collect());
        prop_oneof![runs, prop::collection::vec(prop::option::of(0..5u32), 0..12)]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_group_holds_exactly_the_tasks_given_for_it(sources in groups(), targets in groups()) {
            let link = Link::new(StepId(0), StepId(1), sources.clone(), targets.clone());
            let members = |given: &[Option<u32>], group| -> Vec<u32> {
                (0..).zip(given).filter(|(_, of)| **of == Some(group)).map(|(index, _)| index).collect()
            };
            for group in 0..=link.groups() {
                prop_assert_eq!(link.sources(group).collect::<Vec<_>>(), members(&sources, group));
                prop_assert_eq!(link.targets(group).collect::<Vec<_>>(), members(&targets, group));
            }
            for (index, group) in (0..).zip(&sources) {
                prop_assert_eq!(link.group_of_source(index), *group);
            }
        }
    }
}
