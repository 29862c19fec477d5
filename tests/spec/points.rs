//! Which points a spec has, and what identifies them.

use std::collections::BTreeSet;

use sweepstake::spec::{Descriptions, Overrides, Policy, TaskOrder};

use crate::{load, load_with, point, points, task, try_load};

fn of(keys: &str) -> Vec<String> {
    points(&load(&format!("{keys}\nrun: x")), 0)
}

fn overridden(keys: &str, parameters: &[&str]) -> Vec<String> {
    let overrides = Overrides { parameters: parameters.iter().map(|text| text.to_string()).collect(), policy: vec![] };
    points(&try_load(&format!("{keys}\nrun: x"), &[("t.csv", "a,b\n1,x\n2,x\n")], &overrides).unwrap(), 0)
}

#[test]
fn the_last_name_is_fastest_and_spellings_stay() {
    assert_eq!(
        of("parameters: {a: [1.10, no], b: 09..10, c: 2.50}"),
        ["a=1.10 b=09 c=2.50", "a=1.10 b=10 c=2.50", "a=no b=09 c=2.50", "a=no b=10 c=2.50"]
    );
}

#[test]
fn a_spec_without_parameters_is_one_point() {
    assert_eq!(of(""), [""]);
    assert_eq!(of("derive: {k: 6 * 7}"), ["k=42"]);
}

#[test]
fn repeats_run_once_and_the_user_is_told() {
    let space = load_with("table: t.csv\nparameters: {b: [1, 1.0, 1]}\nrun: x", &[("t.csv", "a\nx\ny\nx\n")]);
    assert_eq!(points(&space, 0), ["a=x b=1", "a=x b=1.0", "a=y b=1", "a=y b=1.0"]);
    let notes = &space.spec().notes;
    assert!(notes[0].contains("t.csv:4 repeats") && notes[1].contains("only 2 of 3"), "{notes:?}");
    assert_eq!(of("parameters: {a: [1, 1, 1], b: [x, y, x]}\nzip: [a, b]"), ["a=1 b=x", "a=1 b=y"]);
}

#[test]
fn a_condition_may_read_a_later_or_derived_value() {
    assert_eq!(
        of("parameters: {r: {values: [1, 2], when: big}, n: [1, 9]}\nderive: {big: n > 5}"),
        ["n=1 big=false", "r=1 n=9 big=true", "r=2 n=9 big=true"]
    );
}

#[test]
fn many_exclusive_conditions_cost_only_their_points() {
    let own = |at| format!("  p{at}: {{values: 1..5, when: kind == {}}}\n", at / 2);
    assert_eq!(of(&format!("parameters:\n  kind: 0..29\n{}", (0..60).map(own).collect::<String>())).len(), 30 * 25);
}

#[test]
fn a_filter_guards_a_derived_value() {
    assert_eq!(of("parameters: {b: 0..2}\nderive: {q: 2 / b}\nwhere: b != 0 and q > 1"), ["b=1 q=2"]);
}

#[test]
fn huge_spaces_are_indexed_without_being_built() {
    let grid = "parameters: {a: 1..100, b: 1..100000, c: 1..100}\nrun: x {{a}} {{b}} {{c}}\n";
    let (whole, filtered) = (load(grid), load(&format!("{grid}where: a < c")));
    assert_eq!((whole.steps()[0].tasks, filtered.steps()[0].tasks), (1_000_000_000, 495_000_000));
    assert_eq!(point(&whole, task(0, 999_999_999)), "a=100 b=100000 c=100");
    assert_eq!(point(&filtered, task(0, 99)), "a=1 b=2 c=2");
    assert_eq!(point(&filtered, task(0, 494_999_999)), "a=99 b=100000 c=100");
    let union = load("parameters: [{k: a, i: 1..1000000000}, {k: b, i: 1..1000000000}]\nrun: x");
    assert_eq!(point(&union, task(0, 1_000_000_000)), "k=b i=1");
}

#[test]
fn values_come_from_files_lines_and_commands() {
    let text = "parameters:\n  f: files(\"*.dat\")\n  l: lines(\"ids\")\n  o: output(\"wc -l < ids\")\nrun: x";
    let space = load_with(text, &[("b.dat", ""), ("a.dat", ""), ("ids", "\u{feff}007 \r\n\r\n")]);
    assert_eq!(points(&space, 0), ["f=a.dat l=007 o=2", "f=b.dat l=007 o=2"]);
}

#[test]
fn an_empty_cell_is_absent_and_a_decimal_comma_is_pointed_out() {
    let space = load_with("table: t.csv\nrun: x", &[("t.csv", "a;b\n1;\n2;0,5\n")]);
    assert_eq!(points(&space, 0), ["a=1", "a=2 b=0,5"]);
    assert!(space.spec().notes[0].contains("t.csv:3"));
}

#[test]
fn rows_of_units_or_totals_are_pointed_out() {
    let notes = |rows| load_with("table: t.csv\nrun: x", &[("t.csv", rows)]).spec().notes.join("\n");
    assert!(notes("k,t\n,ms\na,1\nb,2\n").starts_with("t.csv:2: `t` is `ms`"));
    assert!(notes("k,t\na,1\nb,2\nTotal,3\n").starts_with("t.csv:4: `k` is `Total`"));
    assert!(notes("k,t\na,1\n#b,2\nc,3\n").starts_with("t.csv:3: `k` is `#b`"));
    assert_eq!(notes("k,t\na,1\nb,auto\nc,3\n"), "");
}

#[test]
fn what_is_literal_against_appearances_is_pointed_out() {
    let notes = |text: &str| load_with(text, &[]).spec().notes.join("\n");
    assert!(notes("parameters:\n  a: 1, 2\nrun: x").contains("the one value `1, 2`"));
    assert!(notes("parameters: {a: [1..3, 7]}\nrun: x").contains("`1..3` is one value"));
    assert!(notes("parameters: {a: 1, b: 'd/{{a}}'}\nrun: x").contains("`derive`"));
    assert!(notes("env: {PATH: 'bin:$PATH'}\nrun: x").contains("export PATH"));
    assert!(notes("run: [make all, ./test]").contains("`run: |`"));
    assert_eq!(notes("parameters: {a: ['1,2', ../d], b: 'x, y'}\nenv: {A: 5$}\nrun: [./a b]"), "");
}

#[test]
fn habits_from_other_tools_are_pointed_out() {
    let notes = |text: &str| load(text).spec().notes.join("\n");
    for written in ["{lr}", "${lr}", "$lr"] {
        let said = notes(&format!("parameters: {{lr: [1, 2]}}\nrun: train lr={written} {written}.txt"));
        assert_eq!(said, format!("`{written}` is not filled in, so the values of `lr` go unused; write `{{{{lr}}}}`"));
    }
    for run in ["x", "x $idle", "i={{i}}; x $i", "for i in a b; do x $i; done", "i=1; x ${i}", "x $i\nenv: {i: a}"] {
        assert_eq!(notes(&format!("parameters: {{i: 1..3}}\nrun: {run}")), "");
    }
    let of_values = |values: &str| notes(&format!("parameters:\n  a: {values}\nrun: x"));
    assert!(of_values("1-5").contains("`1..5`") && of_values("'{1..5}'").contains("`1..5`"));
    assert!(of_values("d/*.csv").contains("`files(\"d/*.csv\")`"));
    assert_eq!(["2024-01", "1e-5", "-5", "[1-5]", "a*b", "linspace(0,2*0.5,3)"].map(of_values).concat(), "");
    let braced = crate::try_load("parameters:\n  a: {1..5}\nrun: x", &[], &Default::default());
    assert!(braced.err().unwrap().to_string().contains("write `a: 1..5`"));
}

#[test]
fn a_derived_value_may_be_text_with_placeholders() {
    assert_eq!(of("parameters: {n: 07}\nderive: {f: 'd/{{g}}.txt', g: 'n{{n}}'}"), ["n=07 f=d/n07.txt g=n07"]);
}

#[test]
fn a_pasted_range_is_still_a_range() {
    assert_eq!(of("parameters: {a: 1..3\u{a0}by\u{a0}2, b: x\u{a0}y}"), ["a=1 b=x\u{a0}y", "a=3 b=x\u{a0}y"]);
}

#[test]
fn lists_are_crossed_with_every_draw() {
    let drawn = of("parameters:\n  x: uniform(0, 1)\nsample: {count: 3}");
    let crossed: Vec<_> = drawn.iter().flat_map(|x| [format!("{x} k=a"), format!("{x} k=b")]).collect();
    assert_eq!(of("parameters:\n  x: uniform(0, 1)\n  k: [a, b]\nsample: {count: 3}"), crossed);
}

#[test]
fn draws_that_coincide_make_one_point() {
    let drawn = of("parameters:\n  o: choice(a, b)\n  m:\n    values: uniform(0, 1)\n    when: o == 'a'\nsample: 16");
    assert_eq!((drawn.len(), drawn.iter().collect::<BTreeSet<_>>().len()), (9, 9));
    assert_eq!(of("parameters:\n  k: randint(1, 3)\nsample: {count: 50, method: random}").len(), 3);
}

/// Sweep folders on users' disks depend on these staying as they are.
#[test]
fn draws_and_ids_are_frozen() {
    let last = |method| {
        of(&format!(
            "parameters:\n  x: uniform(0, 1)\n  y: normal(0, 1)\nsample: {{count: 5, seed: 7, method: {method}}}"
        ))
        .remove(4)
    };
    assert_eq!(
        ["sobol", "random", "lhs"].map(last),
        [
            "x=0.49963071347 y=-0.298096065074",
            "x=0.432705535661 y=-2.49207993915",
            "x=0.686541107132 y=-0.837093615186"
        ]
    );
    let id = load("parameters: {b: [x], a: [1]}\nrun: x").bind(task(0, 0)).id();
    assert_eq!(id.0, xxhash_rust::xxh3::xxh3_128(b"run\xffa\xff1\xffb\xffx\xff").to_be_bytes());
}

#[test]
fn identity_lies_in_the_step_and_the_present_parameters_alone() {
    let id = |text: &str| load(text).bind(task(0, 0)).id();
    let plain = id("parameters: {a: 1, b: x}\nrun: x");
    assert_eq!(plain, id("parameters: {b: [x, y], c: {values: [1], when: a > 1}, a: 1}\nderive: {d: a}\nrun: y"));
    for other in [
        "parameters: {a: 1.0, b: x}\nrun: x",
        "parameters: {a: 1, b: x, c: ''}\nrun: x",
        "parameters: {a: 1, b: x}\nsteps: {s: {run: x}}",
    ] {
        assert_ne!(plain, id(other), "{other}");
    }
}

#[test]
fn the_digest_follows_the_files_that_were_read() {
    let digest = |rows| load_with("table: t.csv\nrun: x", &[("t.csv", rows)]).digest();
    assert_eq!(digest("a\n1\n"), digest("a\n1\n"));
    assert_ne!(digest("a\n1\n"), digest("a\n2\n"));
}

#[test]
fn the_command_line_replaces_or_adds_a_parameter() {
    assert_eq!(overridden("parameters: {a: 1..9, b: x}", &["c=1..2", "a=7"]), ["a=7 b=x c=1", "a=7 b=x c=2"]);
    assert_eq!(overridden("", &["a=linspace(0, 1, 2)"]), ["a=0", "a=1"]);
    assert_eq!(overridden("", &["a=x, 'y,z',"]), ["a=x", "a=y,z"]);
    assert_eq!(overridden("", &["a=[1..3, 010]"]), ["a=1..3", "a=010"]);
    assert_eq!(overridden("parameters: [{k: a, r: 1}, {k: b}]", &["r=2"]), ["k=a r=2", "k=b"]);
    assert_eq!(overridden("parameters: {k: [a, b], r: {values: 1, when: k == 'b'}}", &["r=2"]), ["k=a", "k=b r=2"]);
    assert_eq!(overridden("table: t.csv\nderive: {d: a * 2}", &["a=5", "d=0"]), ["b=x a=5 d=0"]);
}

#[test]
fn the_command_line_has_the_last_word_on_policy() {
    let overrides = Overrides { parameters: vec![], policy: vec!["replicas=0".into(), "order=listed".into()] };
    let space = try_load("run: x\npolicy: {replicas: 3, waste: 25%, descriptions: single}", &[], &overrides).unwrap();
    let wanted = Policy {
        descriptions: Descriptions::Single,
        replicas: 0,
        waste: 0.25,
        order: TaskOrder::Listed,
        ..Policy::default()
    };
    assert_eq!(space.spec().policy, wanted);
}
