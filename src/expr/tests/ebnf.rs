//! Holds the files in `grammar/` to the parser, in both directions.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;
use regex::Regex;

use crate::expr::{Expr, Form, Names, Template, form, functions};

const FILES: [&str; 3] = [
    include_str!("../../../grammar/expression.ebnf"),
    include_str!("../../../grammar/form.ebnf"),
    include_str!("../../../grammar/template.ebnf"),
];
pub const NAMES: [&str; 3] = ["n", "model.lr", "batch-size"];

enum Rule {
    Literal(&'static str),
    Class(&'static str),
    Reference(&'static str),
    Sequence(Vec<Rule>),
    Choice(Vec<Rule>),
    Repeat(Box<Rule>, usize),
}

pub struct Grammar(HashMap<&'static str, Rule>);

type Tokens = std::iter::Peekable<std::vec::IntoIter<&'static str>>;

fn alternatives(tokens: &mut Tokens) -> Rule {
    let mut choices = vec![Vec::new()];
    while let Some(token) = tokens.next().filter(|token| ![";", ")", "]", "}"].contains(token)) {
        let rule = match token.as_bytes()[0] {
            b',' => continue,
            b'|' => {
                choices.push(Vec::new());
                continue;
            }
            b'(' => alternatives(tokens),
            b'[' => Rule::Repeat(Box::new(alternatives(tokens)), 1),
            b'{' => Rule::Repeat(Box::new(alternatives(tokens)), usize::MAX),
            b'"' | b'\'' => Rule::Literal(&token[1..token.len() - 1]),
            b'?' => Rule::Class(token.trim_matches(['?', ' '])),
            _ => Rule::Reference(token),
        };
        choices.last_mut().unwrap().push(rule);
    }
    Rule::Choice(choices.into_iter().map(Rule::Sequence).collect())
}

fn members(class: &str) -> &'static [&'static str] {
    match class {
        "a known name" => &NAMES,
        "a digit" => &["0", "1", "2", "7"],
        "any character but a quote or backslash" => &["a", " ", "}}", "é", ","],
        "text with no comma, bracket or quote" => &["adam", "1.10", "a b/*"],
        "text without two opening braces in a row" => &["echo ", "${A}", "}}", "'"],
        other => panic!("the class `{other}` has no members"),
    }
}

impl Grammar {
    pub fn load() -> Self {
        let token = Regex::new(r#"(?s)\(\*.*?\*\)|"[^"]*"|'[^']*'|\?[^?]*\?|\w+|\S"#).unwrap();
        let found = FILES.iter().flat_map(|file| token.find_iter(file)).map(|found| found.as_str());
        let mut tokens = found.filter(|token| !token.starts_with("(*")).collect::<Vec<_>>().into_iter().peekable();
        let mut rules = HashMap::new();
        while let Some(name) = tokens.next() {
            assert_eq!(tokens.next(), Some("="), "after {name}");
            rules.insert(name, alternatives(&mut tokens));
        }
        Self(rules)
    }

    pub fn sentence(&self, name: &'static str, random: &mut Rng) -> String {
        let mut text = String::new();
        self.write(&Rule::Reference(name), "", random, &mut text);
        text
    }

    fn write(&self, rule: &Rule, gap: &str, random: &mut Rng, text: &mut String) {
        match rule {
            Rule::Literal(literal) => text.extend([literal, gap]),
            Rule::Class(class) => text.extend([random.choice(members(class)).unwrap(), gap]),
            Rule::Reference(name) => {
                self.write(&self.0[name], if *name == name.to_uppercase() { "" } else { " " }, random, text);
                text.push_str(if text.ends_with(' ') { "" } else { gap });
            }
            Rule::Sequence(parts) => parts.iter().for_each(|part| self.write(part, gap, random, text)),
            Rule::Choice(choices) => {
                // Once the text is long, the choices that lead to no further expression bring it to an end.
                let ends = |choice: &&Rule| matches!(choice, Rule::Sequence(parts) if matches!(parts[..], [Rule::Reference("NUMBER")]));
                let choice = choices.iter().find(ends).filter(|_| text.len() > 40);
                self.write(choice.unwrap_or(&choices[random.usize(..choices.len())]), gap, random, text);
            }
            Rule::Repeat(inner, most) => {
                for _ in 0..*most {
                    if text.len() > 80 || random.u8(..4) > 0 {
                        break;
                    }
                    self.write(inner, gap, random, text);
                }
            }
        }
    }

    /// Where a rule can end if it starts at any of `starts`. Each word is a whole token.
    fn ends(&self, rule: &Rule, words: &[&str], starts: BTreeSet<usize>) -> BTreeSet<usize> {
        let step = |token: &str| starts.iter().filter(|&&at| words.get(at) == Some(&token)).map(|at| at + 1).collect();
        match rule {
            _ if starts.is_empty() => starts,
            Rule::Literal(literal) => step(literal),
            Rule::Reference("NUMBER") => step("1"),
            Rule::Reference("TEXT") => step("'a'"),
            Rule::Class(_) => step("n"),
            Rule::Reference(name) => self.ends(&self.0[name], words, starts),
            Rule::Sequence(parts) => parts.iter().fold(starts, |starts, part| self.ends(part, words, starts)),
            Rule::Choice(choices) => {
                choices.iter().flat_map(|choice| self.ends(choice, words, starts.clone())).collect()
            }
            Rule::Repeat(inner, most) => {
                let rounds = std::iter::successors(Some(starts), |last| Some(self.ends(inner, words, last.clone())));
                rounds.take(most.saturating_add(1)).take_while(|ends| !ends.is_empty()).flatten().collect()
            }
        }
    }
}

#[test]
fn every_sentence_of_the_grammar_is_parsed() {
    let (grammar, names, mut random) = (Grammar::load(), Names::new(NAMES, 3), Rng::with_seed(2));
    let mut usable_forms = 0;
    for _ in 0..2000 {
        let text = grammar.sentence("expression", &mut random);
        Expr::parse(&text, &names).expect(&text);
        let text = grammar.sentence("TEMPLATE", &mut random);
        Template::parse(&text, &names).expect(&text);
        // A well-formed form may still be empty or out of bounds.
        let text = grammar.sentence("form", &mut random);
        match Form::parse(&text) {
            Ok(Form::Constant(_)) => panic!("{text} was taken for a constant"),
            Ok(_) => usable_forms += 1,
            Err(error) => assert!(
                ["cannot read", "not a range", "takes", "unknown"].iter().all(|words| !error.message.contains(words)),
                "{text}: {error}"
            ),
        }
    }
    assert!(usable_forms > 500);
}

#[test]
fn the_parser_accepts_just_what_the_grammar_does() {
    let tokens: Vec<_> =
        "1 1 n n 'a' true + - * ** // < == not in and or if else ( ( ) ) [ ] , abs min defined".split(' ').collect();
    let (grammar, names, mut random) = (Grammar::load(), Names::new(NAMES, 3), Rng::with_seed(3));
    let mut words = vec!["1"];
    let mut accepted = 0;
    // A walk that moves only to valid sentences keeps close to the edge of the language.
    for _ in 0..20_000 {
        let (mut next, at) = (words.clone(), random.usize(..=words.len()));
        let removed = at..random.usize(at..=next.len().min(at + 2));
        next.splice(removed, (0..random.usize(..4)).map(|_| tokens[random.usize(..tokens.len())]));
        let text = next.join(" ");
        let in_grammar = grammar.ends(&Rule::Reference("expression"), &next, [0].into()).contains(&next.len());
        assert!(in_grammar == Expr::parse(&text, &names).is_ok() || text.contains(", )"), "{text}");
        if in_grammar && next.len() < 10 {
            (words, accepted) = (next, accepted + 1);
        }
    }
    assert!(accepted > 1000);
}

#[test]
fn every_function_is_in_the_grammar_and_the_manual() {
    for name in functions::names().chain(form::CALLS.map(|call| call.0)) {
        assert!(FILES.iter().any(|file| file.contains(&format!("\"{name}\""))), "{name}");
        assert!(include_str!("../../../docs/expressions.md").contains(&format!("{name}(")), "{name}");
    }
}
