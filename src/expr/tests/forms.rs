//! The values that forms give. They identify tasks, so none of these may change.

use crate::expr::{Form, split_list};

fn values(text: &str) -> String {
    let values: Vec<_> = match Form::parse(text).unwrap() {
        Form::Sequence(sequence) => (0..sequence.len()).map(|index| sequence.nth(index)).collect(),
        Form::Distribution(distribution) => [0.0, 0.25, 0.5, 0.999].map(|unit| distribution.at(unit)).into(),
        other => return format!("{other:?}"),
    };
    values.iter().map(|value| value.as_str()).collect::<Vec<_>>().join(" ")
}

#[test]
fn forms_give_these_values() {
    for (text, wanted) in [
        ("1..3", "1 2 3"),
        ("linspace(0, 2*pi, 3)", "0 3.14159265359 6.28318530718"),
        ("range(0, 2**10, 1024 / 2)", "0 512"),
        ("-1 .. 1", "-1 0 1"),
        ("008..010", "008 009 010"),
        ("10..08 by -1", "10 09 08"),
        ("0..10 by 5", "0 5 10"),
        ("0.1..0.45 by 0.1", "0.1 0.2 0.3 0.4"),
        ("0.5..1.5 by 0.50", "0.5 1 1.5"),
        ("1e3..3e3 by 1e3", "1000 2000 3000"),
        (
            "123456789012345678901234567890..123456789012345678901234567891",
            "123456789012345678901234567890 123456789012345678901234567891",
        ),
        ("range(3)", "0 1 2"),
        ("range(0.1, 0.4, 0.1)", "0.1 0.2 0.3"),
        ("range(3, 0, -2)", "3 1"),
        ("linspace(0, 1, 4)", "0 0.333333333333 0.666666666667 1"),
        ("linspace(-0.1, 0.2, 4)", "-0.1 0 0.1 0.2"),
        ("linspace(2, 9, 1)", "2"),
        ("geomspace(1, 256, 5)", "1 4 16 64 256"),
        ("geomspace(-1e-4, -1e-2, 3)", "-0.0001 -0.001 -0.01"),
        ("logspace(-30, -29, 2)", "1e-30 1e-29"),
        ("logspace(0, 3, 4, 2)", "1 2 4 8"),
        ("uniform(2, 4)", "2 2.5 3 3.998"),
        ("uniform(0, 100, 20)", "0 20 40 100"),
        ("loguniform(1e-4, 1)", "0.0001 0.001 0.01 0.990831944893"),
        ("randint(1, 4)", "1 2 3 4"),
        ("normal(10, 2, 0.0001)", "-4.069 8.651 10 16.1805"),
        ("normal(0, 1)", "-7.0344838253 -0.674489750196 0 3.09023230617"),
        ("lognormal(0, 1, 0.001)", "0.001 0.509 1 21.982"),
        ("choice(1.10, 'a, b', no, x y)", "1.10 a, b no x y"),
        ("files(\"data/*.csv\")", "Files(\"data/*.csv\")"),
        (r#"output('grep -o "\d" f')"#, r#"Output("grep -o \"\\d\" f")"#),
    ] {
        assert_eq!(values(text), wanted, "{text}");
    }
}

#[test]
fn other_scalars_are_constants_as_typed() {
    for text in ["adam", "1.10", "../data", "a..b", "1.2.3", "1..2.csv", "", "fast (default)", "f(x) + 1"] {
        assert_eq!(values(text), format!("Constant({text:?})"));
    }
}

#[test]
fn mistaken_forms_are_named() {
    for (text, words) in [
        ("linspce(0, 1, 3)", "`linspace`"),
        ("5..1", "negative step"),
        ("1..5 by 0", "cannot be 0"),
        ("1..5 step 2", "by 2"),
        ("0.1..0.5", "needs a step"),
        ("0..1e30", "2^64"),
        ("range(2, 2)", "empty"),
        ("linspace(0, 1)", "3 arguments"),
        ("linspace(0, 1, 2.5)", "whole number"),
        ("linspace(1, 1, 3)", "too close"),
        ("linspace(0, 1, 3", "cannot read"),
        ("logspace(0, 400, 3)", "too large"),
        ("geomspace(-1, 1, 3)", "same sign"),
        ("loguniform(0, 1)", "above 0"),
        ("uniform(a, 1)", "a number"),
        ("randint(3, 1)", "no less"),
    ] {
        let error = Form::parse(text).unwrap_err();
        assert!(format!("{error} {:?}", error.help).contains(words), "{text}: {error:?}");
    }
}

#[test]
fn lists_split_outside_brackets_and_quotes() {
    assert_eq!(split_list("a,f(1,2),[3,4],'x,y',it's,o'k"), ["a", "f(1,2)", "[3,4]", "'x,y'", "it's", "o'k"]);
}
