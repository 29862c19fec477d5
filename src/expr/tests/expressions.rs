//! What expressions evaluate to, and how they fail.

use super::point;
use crate::expr::{Error, Expr, Value, suggest};

const POINT: [&str; 12] = [
    "n=10",
    "x=0.30",
    "pad=007",
    "s=cg",
    "amp=True",
    "no=no",
    "comma=1,5",
    "id=123456789012345678901234567890",
    "model.lr=1e-3",
    "batch-size=32",
    "f=data/run.1.csv",
    "gone",
];

fn evaluate(text: &str) -> Result<Value, Error> {
    let (names, values) = point(&POINT);
    Expr::parse(text, &names)?.value(&values)
}

#[track_caller]
fn gives(cases: &[(&str, &str)]) {
    for (text, wanted) in cases {
        assert_eq!(evaluate(text).map(|value| value.to_string()).as_deref(), Ok(*wanted), "{text}");
    }
}

#[track_caller]
fn all_hold(texts: &[&str]) {
    texts.iter().for_each(|text| gives(&[(text, "true")]));
}

#[test]
fn a_value_keeps_its_spelling_until_something_is_computed() {
    gives(&[
        ("x", "0.30"),
        ("pad if amp else 0", "007"),
        ("min(model.lr, 1)", "1e-3"),
        ("1.10", "1.10"),
        ("pad + 0", "7"),
    ]);
}

#[test]
fn only_decimal_numbers_are_numbers() {
    for text in
        ["0x10", "1_000", "inf", "nan", "", "-", ".", "1e", "e5", "1.2.3", " 1", "12:30", "12e4567", "1e1.5", "٣"]
    {
        assert_eq!(Value::new(text).number(), None, "{text}");
    }
    assert_eq!(
        ["+5", ".5", "5.", "-1E-2", "1e300"].map(|text| Value::new(text).number().unwrap()),
        [5.0, 0.5, 5.0, -0.01, 1e300]
    );
}

#[test]
fn decimal_arithmetic_is_exact_and_prints_cleanly() {
    all_hold(&[
        "0.1 + 0.2 == x",
        "0.1 * 3 == 0.3",
        "x % 0.1 == 0",
        "1 / 3 * 3 == 1",
        "sqrt(2) ** 2 == 2",
        "model.lr == 0.001",
    ]);
    gives(&[
        ("0.1 + 0.2", "0.3"),
        ("1001 / n - 100", "0.1"),
        ("n / 2", "5"),
        ("2 / 3", "0.666666666666667"),
        ("model.lr ** 3", "1e-9"),
        ("model.lr / 10", "0.0001"),
        ("1e6 * 2", "2000000"),
        ("2 ** 100", "1267650600228229401496703205376"),
        ("2 ** -2", "0.25"),
        ("10.0 ** 300", "1e300"),
        ("floor(log(1000, 10))", "3"),
        ("-0 * 1", "0"),
    ]);
}

#[test]
fn long_ids_compare_exactly() {
    all_hold(&[
        "id != 123456789012345678901234567891",
        "id + 1 > id",
        "id % 7 == 0",
        "id in [1, 123456789012345678901234567890]",
    ]);
    let (low, high) = ("9".repeat(50), format!("1{}", "0".repeat(50)));
    all_hold(&[&format!("{low}1 < {low}2"), &format!("{low} < {high}"), &format!("{high} == 1e50")]);
}

#[test]
fn operators_bind_and_round_as_in_python() {
    gives(&[
        ("1 + 2 * 3", "7"),
        ("-2 ** 2", "-4"),
        ("2 ** 3 ** 2", "512"),
        ("10 - 3 - 2", "5"),
        ("-7 // 2", "-4"),
        ("7 % -3", "-2"),
    ]);
    gives(&[
        ("round(2.5)", "2"),
        ("round(2.675, 2)", "2.68"),
        ("round(1250, -2)", "1200"),
        ("int(-1.5)", "-1"),
        ("ceil(x)", "1"),
    ]);
    all_hold(&[
        "1 < n <= 10",
        "not 1 < n < 5",
        "false and false or true",
        "n not in (1, 2)",
        "'c' in s",
        "amp == true",
        "9 < n",
    ]);
}

#[test]
fn quoted_text_is_compared_by_spelling_and_joined() {
    all_hold(&["pad == 7", "pad == '007'", "pad != '7'", "s != 3", "s < 'gmres'", "startswith(f, \"data/\")"]);
    gives(&[
        ("s + '-' + pad", "cg-007"),
        ("str(n) + str(n)", "1010"),
        ("pad(n, 4)", "0010"),
        ("fixed(1 / 8, 2)", "0.12"),
    ]);
    gives(&[
        ("stem(f)", "run.1"),
        ("dirname(s)", "."),
        ("split(f, '.', -2) + 1", "2"),
        ("path(s, basename(f))", "cg/run.1.csv"),
    ]);
}

#[test]
fn hyphens_subtract_unless_they_are_part_of_a_name() {
    gives(&[("n-1", "9"), ("batch-size-2", "30"), ("`batch-size` * 2", "64")]);
    assert_eq!(evaluate("batch-sise").unwrap_err().help.unwrap(), "did you mean `batch-size`?");
}

#[test]
fn an_absent_parameter_can_only_be_asked_about() {
    gives(&[("defined(gone) and gone > 1", "false"), ("default(gone, 4)", "4"), ("default(pad, 4)", "007")]);
    assert!(evaluate("gone == 1").unwrap_err().message.contains("absent"));
}

#[test]
fn errors_point_at_their_cause() {
    for (text, at, words) in [
        ("1 + n / (n - 10)", "n / (n - 10)", "division by zero"),
        ("2 * s", "s", "`cg` is not a number"),
        ("comma > 1", "comma", "decimal comma"),
        ("comma == 1.5", "comma", "decimal comma"),
        ("comma + comma", "comma", "decimal comma"),
        ("no or amp", "no", "neither true nor false"),
        ("n = 1", "=", "`==`"),
        ("s == gmres", "gmres", "quotes"),
        ("sqr(n)", "sqr", "`sqrt`"),
        ("min(1)", "min", "2 or more"),
        ("log(0)", "log(0)", "finite"),
        ("9 ** 9 ** 9", "9 ** 9 ** 9", "finite"),
        ("(1 + 2", "", "expected `)`"),
        ("1 if amp", "", "`else`"),
        ("s == 'cg", "'", "never closed"),
    ] {
        let error = evaluate(text).unwrap_err();
        assert!(format!("{error} {:?}", error.help).contains(words), "{text}: {error:?}");
        assert_eq!(&text[error.span], at);
    }
}

#[test]
fn absurd_expressions_are_refused_and_large_ones_are_not() {
    for piece in ["(", "-", "not ", "abs(", "2**", "1+", "1 if 1 else ", "n in ["] {
        assert!(evaluate(&piece.repeat(100_000)).unwrap_err().message.contains("more than"), "{piece}");
    }
    gives(&[(&format!("{}{}1{}", "abs(".repeat(62), "1+".repeat(499), ")".repeat(62)), "500")]);
    all_hold(&[&format!("n in [{}10]", "1,".repeat(20_000)), &format!("{}true", "n == 1 or ".repeat(5000))]);
}

#[test]
fn whole_number_shortcuts_agree_with_decimal_arithmetic() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let [a, b] = [0; 2].map(|_| random.i64(..) >> random.u32(..64));
        let operator = random.choice(["+", "-", "*", "//", "%"]).unwrap();
        if let Ok(result) =
            evaluate(&format!("a {operator} b").replace('a', &a.to_string()).replace('b', &b.to_string()))
        {
            let (names, values) = point(&[&format!("a={a}"), &format!("b={b}"), &format!("c={result}")]);
            assert!(
                Expr::parse(&format!("a {operator} b == c"), &names).unwrap().holds(&values).unwrap(),
                "{a} {operator} {b}"
            );
        }
    }
}

#[test]
fn suggestions_are_near_misses_only() {
    assert_eq!(suggest("rat", ["seed", "rate"]), Some("rate"));
    assert_eq!(suggest("paramters", ["parameters"]), Some("parameters"));
    assert_eq!(suggest("y", ["x", "solver"]), None);
}
