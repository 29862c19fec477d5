//! Mutated specs and tables either load and render, or give a report. `FUZZ_ROUNDS` makes the search longer.

use std::panic::catch_unwind;

use sweepstake::space::Places;
use sweepstake::spec::Overrides;

use crate::{task, try_load};

pub const TABLE: &str = "Title\n\nname;size\n\"a;b\";1\nZoë;2.5\nc;\n";

pub const SPECS: [&str; 4] = [
    "parameters:\n  a: &v [1, 2]\n  b: *v\n  c: {values: 1..3, when: 'a > 1'}\nzip: [[a, b]]\nderive: {d: a / b}\n\
     where: d < 3\nrun: |\n  echo \"{{a}}\" {{flag('-c', c)}} > {{out}}/é\ncores: a\nmemory: \"{{b}}\\x47\"\n",
    "table: t.csv\nparameters:\n- x: uniform(0, 1)\n  k: choice(a, b)\n- {x: 1}\nsample: {count: 4, method: lhs}\n\
     run: [p, '{{name}}', '{{args()}}']\ntemplates: {f: t.csv}\noutputs: ['{{out}}/{{x}}']\nrequires: host != k\n",
    "parameters: {n: [2, 3], s: 1..3}\nenv: &e {A: '{{n}}'}\nsteps:\n  m: {per: [n], run: m, env: {<<: *e}}\n  \
     s:\n    needs: [m]\n    chain: s\n    run: >-\n      s {{m.out}}\n      {{previous.out}}\n  \
     t: {per: [], env: {A: 1}, needs: s, run: 't {{s.table}}'}\n",
    "resources: {a: {cores: 2, memory: 1GiB, attributes: {d: 1}}}\npolicy: {waste: 5%}\nshell: sh -e\nsetup: [a]\n\
     metrics: {l: 'l=(\\S+)'}\ntimeout: 1:00:00\nretries: never\ninputs: '*.csv'\nrun: \"a \\\n  {{1 + 1}}\"\n",
];

#[rustfmt::skip]
const SCRAPS: &[&str] = &[
    "{{", "}}", "[", "]", "{", "}", ": ", ",", ";", "\n", "\r", "\t", " ", "- ", "'", "\"", "\\", "#", "&v ", "*v", "!",
    "!!str ", "|", "? ", "---\n", "<<: ", "é", "\u{2028}", "\u{85}", "\u{feff}", "\\0", "0", "-", "..", "[]", "{}", "~",
    "4294967296", "1e999", "a", "n", "out", "cores", "per: []\n", "chain: a\n", "when", "values",
];

fn mutate(text: &str, random: &mut fastrand::Rng) -> String {
    let mut text = text.to_string();
    for _ in 0..random.usize(1..4) {
        let start = text.floor_char_boundary(random.usize(..=text.len()));
        let end = text.floor_char_boundary(start + random.usize(..8) * random.usize(..2));
        let donor = SPECS[random.usize(..SPECS.len())];
        let scrap = match random.u8(..4) {
            0 => "",
            1 => random.choice(donor.split_inclusive([' ', '\n']).collect::<Vec<_>>()).unwrap(),
            _ => SCRAPS[random.usize(..SCRAPS.len())],
        };
        text.replace_range(start..end, scrap);
    }
    text
}

/// Whether it loads.
fn exercise(spec: &str, table: &str, overrides: &Overrides) -> bool {
    let outcome = try_load(spec, &[("t.csv", table)], overrides);
    let Ok(space) = outcome.map_err(|error| assert!(error.to_string().starts_with("error: "))) else { return false };
    for (id, step) in (0..).zip(space.steps()) {
        for bound in [0, step.tasks - 1].map(|index| space.bind(task(id, index))) {
            assert!(bound.demand().is_ok() && bound.texts().is_ok() && bound.invocation(&Places::unknown()).is_ok());
        }
    }
    true
}

#[test]
fn no_mutation_causes_a_panic_or_an_error_that_comes_late() {
    assert!(SPECS.iter().all(|spec| exercise(spec, TABLE, &Overrides::default())));
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(3000, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds {
        let random = &mut fastrand::Rng::with_seed(seed);
        let (mut spec, mut table, mut overrides) = (SPECS[1].to_string(), TABLE.to_string(), Overrides::default());
        match seed % 8 {
            0 => table = mutate(TABLE, random),
            1 => overrides.parameters.push(mutate("x=[1, 'a,b'],range(3)", random)),
            _ => spec = mutate(SPECS[random.usize(..SPECS.len())], random),
        }
        let survived = catch_unwind(|| exercise(&spec, &table, &overrides)).is_ok();
        assert!(survived, "seed {seed}: {spec:?}, {table:?}, {overrides:?}");
    }
}
