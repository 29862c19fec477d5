//! Feeds damaged sentences to every parser. `FUZZ_ROUNDS` makes the run longer.

use fastrand::Rng;

use super::ebnf::{Grammar, NAMES};
use crate::expr::{Dialect, Error, Expr, Form, Names, Script, Template, Value, split_list};

const SHELL: &str = "{{n}} {{n}} {{args()}} {{raw(n)}} $( ) $(( )) ${ } $' ' \" ` \\ $ [ ] [[ ]] <<E <<'E' <<- E # ; ;; case in esac \
    a=( x= : ~ é eval ssh sh -c declare -A trap let -eq < > & | ( @( read";
const VALUES: [&str; 12] = [
    "0",
    "-1",
    "1e260",
    "1e-260",
    "1e308",
    "170141183460469231731687303715884105727",
    "-9223372036854775808",
    ".5",
    "é'\n",
    "",
    "E",
    "true",
];

fn exercise(text: &str, values: &[Option<Value>]) {
    let names = Names::new(NAMES, 3);
    let located = |error: Error| assert!(text.get(error.span.clone()).is_some(), "{error:?}");
    let _ = Expr::parse(text, &names).and_then(|expression| expression.value(values)).map_err(located);
    let _ = Template::parse(text, &names).and_then(|template| template.render(values)).map_err(located);
    let script = Script::parse(text, &names, Dialect::Plain);
    let _ = script.and_then(|script| script.argv(values).and(script.render(values))).map_err(located);
    assert_eq!(split_list(text).join(","), text);
    match Form::parse(text) {
        Ok(Form::Sequence(sequence)) => assert!(sequence.nth(sequence.len() - 1).number().is_some()),
        Ok(Form::Distribution(distribution)) => drop(distribution.at(0.5)),
        other => drop(other.map_err(located)),
    }
}

#[test]
fn no_text_causes_a_panic_or_an_error_that_points_outside_it() {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(10_000, |rounds| rounds.parse().unwrap());
    let (grammar, mut random) = (Grammar::load(), Rng::with_seed(rounds));
    let pieces: Vec<&str> = SHELL.split(' ').chain([" ", " ", " ", "\n", "\n", "\t"]).chain(VALUES).collect();
    for _ in 0..rounds {
        let rule = random.choice(["expression", "form", "TEMPLATE"]).unwrap();
        let mut text = grammar.sentence(rule, &mut random);
        for _ in 0..random.usize(..if rule == "TEMPLATE" { 30 } else { 3 }) {
            let start = text.floor_char_boundary(if random.bool() { random.usize(..=text.len()) } else { text.len() });
            let end = text.floor_char_boundary(start + random.usize(..2));
            text.replace_range(start..end, pieces[random.usize(..pieces.len())]);
        }
        let values = NAMES.map(|_| random.choice(VALUES).map(Value::new));
        assert!(std::panic::catch_unwind(|| exercise(&text, &values)).is_ok(), "{text:?} with {values:?}");
    }
}
