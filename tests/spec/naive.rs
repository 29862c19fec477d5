//! Index-to-point, `per` and `needs`, held to an enumeration that builds every point.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use sweepstake::spec::Overrides;

use crate::{task, try_load};

const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];

/// By position in `NAMES`.
type Point = [Option<u8>; 5];

#[derive(Clone, Debug)]
struct Parameter {
    values: Vec<u8>,
    /// Exists where an earlier parameter differs from this value.
    when: Option<(usize, u8)>,
}

#[derive(Clone, Debug)]
struct Sweep {
    /// Each has `a`, and those of the others that are `Some`.
    mappings: Vec<Vec<Option<Parameter>>>,
    zipped: Option<(usize, usize)>,
    /// Keeps the points where these add up to no multiple of 3.
    filtered: Vec<usize>,
}

fn sweeps() -> impl Strategy<Value = Sweep> {
    let parameter = |at: usize| {
        let when = prop::option::weighted(0.25, (0..at.max(1), 0..3u8)).prop_map(move |when| when.filter(|_| at > 0));
        (prop::collection::vec(0..4u8, 1..4), when).prop_map(|(values, when)| Parameter { values, when })
    };
    let mapping = |sure: bool| {
        (0..5)
            .map(|at| prop::option::weighted(0.8, parameter(at)).prop_filter("present", move |p| p.is_some() || !sure))
            .collect::<Vec<_>>()
    };
    let others = prop::collection::vec(mapping(false), 0..3);
    let zipped = prop::option::of((0..2usize, 2..5usize));
    (mapping(true), others, zipped, prop::sample::subsequence((0..5).collect::<Vec<_>>(), 0..4)).prop_map(
        |(first, others, zipped, filtered)| {
            let mut mappings: Vec<_> = [first].into_iter().chain(others).collect();
            for (mapping, (one, other)) in mappings.iter_mut().zip(std::iter::repeat(zipped).map_while(|pair| pair)) {
                if let (Some(length), Some(partner)) =
                    (mapping[one].as_ref().map(|p| p.values.len()), &mut mapping[other])
                {
                    partner.values.resize(length, 1);
                }
            }
            Sweep { mappings, zipped, filtered }
        },
    )
}

impl Sweep {
    fn text(&self) -> String {
        let entry = |(name, parameter): (&&str, &Option<Parameter>)| {
            let Parameter { values, when } = parameter.as_ref()?;
            let when =
                when.map_or(String::new(), |(on, value)| format!(", when: 'default({}, 9) != {value}'", NAMES[on]));
            Some(format!("{name}: {{values: {values:?}{when}}}"))
        };
        let mapping = |mapping: &Vec<_>| {
            format!("- {{{}}}\n", NAMES.iter().zip(mapping).filter_map(entry).collect::<Vec<_>>().join(", "))
        };
        let zip =
            self.zipped.map_or(String::new(), |(one, other)| format!("zip: [[{}, {}]]\n", NAMES[one], NAMES[other]));
        let sum: String = self.filtered.iter().map(|&at| format!(" + default({}, 0)", NAMES[at])).collect();
        format!("parameters:\n{}{zip}where: (1{sum}) % 3 != 0\n", self.mappings.iter().map(mapping).collect::<String>())
    }

    fn points(&self) -> Vec<Point> {
        let mut points = Vec::new();
        for mapping in &self.mappings {
            let lengths = mapping.iter().map(|parameter| parameter.as_ref().map_or(1, |p| p.values.len()));
            let rows = lengths.fold(vec![vec![]], |rows: Vec<Vec<usize>>, length| {
                rows.iter().flat_map(|row| (0..length).map(move |next| [&row[..], &[next]].concat())).collect()
            });
            let zipped = self.zipped.filter(|&(one, other)| mapping[one].is_some() && mapping[other].is_some());
            for row in rows.iter().filter(|row| zipped.is_none_or(|(one, other)| row[one] == row[other])) {
                let mut point: Point = [None; 5];
                for at in 0..5 {
                    let exists = |p: &&Parameter| p.when.is_none_or(|(on, value)| point[on] != Some(value));
                    point[at] = mapping[at].as_ref().filter(exists).map(|p| p.values[row[at]]);
                }
                let sum = 1 + self.filtered.iter().filter_map(|&at| point[at]).sum::<u8>();
                if sum % 3 != 0 && !points.contains(&point) {
                    points.push(point);
                }
            }
        }
        points
    }
}

fn spelled(point: &Point, per: &[usize]) -> String {
    per.iter().filter_map(|&at| Some(format!("{}={}", NAMES[at], point[at]?))).collect::<Vec<_>>().join(" ")
}

fn subsets() -> impl Strategy<Value = Vec<usize>> {
    prop::sample::subsequence((0..5).collect::<Vec<_>>(), 0..=5)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600, rng_seed: prop::test_runner::RngSeed::Fixed(2), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn the_points_are_those_of_a_full_enumeration(sweep in sweeps()) {
        let wanted: Vec<String> = sweep.points().iter().map(|point| spelled(point, &[0, 1, 2, 3, 4])).collect();
        match try_load(&(sweep.text() + "run: x"), &[], &Overrides::default()) {
            Ok(space) => {
                let ids: BTreeSet<_> = (0..space.steps()[0].tasks).map(|index| space.bind(task(0, index)).id()).collect();
                prop_assert_eq!(ids.len(), wanted.len());
                prop_assert_eq!(crate::points(&space, 0), wanted, "{}", sweep.text());
            }
            Err(error) => prop_assert!(wanted.is_empty() && error.message().contains("no point"), "{}", error),
        }
    }

    #[test]
    fn a_task_waits_for_those_that_share_its_points(sweep in sweeps(), first in subsets(), second in subsets()) {
        let all = sweep.points();
        prop_assume!(!all.is_empty());
        let per = |slots: &[usize]| slots.iter().map(|&at| NAMES[at]).collect::<Vec<_>>().join(", ");
        let steps = format!("run: x\nsteps: {{s: {{per: [{}]}}, t: {{per: [{}], needs: s}}}}", per(&first), per(&second));
        let space = try_load(&(sweep.text() + &steps), &[], &Overrides::default()).unwrap();
        let (sources, targets, link) = (crate::points(&space, 0), crate::points(&space, 1), &space.links()[0]);
        let mut sharing = BTreeMap::<String, BTreeSet<String>>::new();
        for point in &all {
            sharing.entry(spelled(point, &second)).or_default().insert(spelled(point, &first));
        }
        prop_assert_eq!(sources.len(), sharing.values().flatten().collect::<BTreeSet<_>>().len());
        prop_assert_eq!(targets.len(), sharing.len());
        let nested = first.iter().all(|at| second.contains(at)) || second.iter().all(|at| first.contains(at));
        for (index, target) in (0..).zip(&targets) {
            let group = link.sources(link.group_of_target(index).unwrap());
            let waited: BTreeSet<String> = group.map(|source| sources[source as usize].clone()).collect();
            let wanted = &sharing[target];
            prop_assert!(if nested { waited == *wanted } else { waited.is_superset(wanted) }, "{}", target);
        }
    }
}
