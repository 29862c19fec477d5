//! What a parameter's scalar stands for: a constant, a range, a generator or a distribution. See `grammar/form.ebnf`.

use std::ops::RangeInclusive;

use nom::branch::alt;
use nom::bytes::complete::is_not;
use nom::character::complete::{char, multispace0};
use nom::combinator::{all_consuming, opt};
use nom::multi::separated_list0;
use nom::sequence::{delimited, preceded, terminated};
use nom::{Offset, Parser};

use super::distribution::Shape;
use super::error::{Error, Span, excerpt};
use super::functions::check_count;
use super::number::Number;
use super::tokens::{Parsed, identifier, quoted, signed_number, symbol};
use super::{Distribution, Expr, Names, Sequence, Value};

#[derive(Clone, Debug)]
pub enum Form {
    Constant(Value),
    Sequence(Sequence),
    /// The paths that match a glob.
    Files(String),
    /// The lines of a file.
    Lines(String),
    /// The lines that a command prints.
    Output(String),
    Distribution(Distribution),
}

pub const CALLS: [(&str, RangeInclusive<usize>); 13] = [
    ("range", 1..=3),
    ("linspace", 3..=3),
    ("geomspace", 3..=3),
    ("logspace", 3..=4),
    ("files", 1..=1),
    ("lines", 1..=1),
    ("output", 1..=1),
    ("uniform", 2..=3),
    ("loguniform", 2..=3),
    ("randint", 2..=2),
    ("normal", 2..=3),
    ("lognormal", 2..=3),
    ("choice", 1..=usize::MAX),
];

impl Form {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let (trimmed, whole) = (text.trim(), 0..text.len());
        if let Ok((rest, (first, _, last))) = (signed_number, symbol(".."), signed_number).parse(trimmed) {
            match all_consuming(opt(preceded(symbol("by"), signed_number))).parse(rest) {
                Ok((_, step)) => {
                    return range([first, last, step.unwrap_or("1")].map(Value::new), step.is_some(), &whole);
                }
                Err(_) if rest.starts_with(' ') || rest.starts_with("..") => {
                    let error = Error::new(&whole, format!("`{}` is not a range", excerpt(trimmed)));
                    return Err(error.help("write `1..9` or `1..9 by 2`; to mean this very text, put it in a list"));
                }
                Err(_) => {}
            }
        }
        match terminated(identifier, char('(')).parse(trimmed) {
            Ok((rest, name)) if rest.ends_with(')') || CALLS.iter().any(|call| call.0 == name) => {
                Call::parse(text, name, rest)?.form()
            }
            _ => match terminated(identifier, symbol("(")).parse(trimmed) {
                Ok((rest, name)) if CALLS.iter().any(|call| call.0 == name) => Call::parse(text, name, rest)?.form(),
                _ => Ok(Self::Constant(Value::new(text))),
            },
        }
    }
}

fn range([first, last, step]: [Value; 3], has_step: bool, span: &Span) -> Result<Form, Error> {
    let fractional = |value: &Value| value.decimal().is_some_and(|number| number.to_integer().is_none());
    if !has_step && (fractional(&first) || fractional(&last)) {
        let error = Error::new(span, "a range of fractions needs a step");
        return Err(error.help(format!("write, say, `{first}..{last} by 0.1` or `linspace({first}, {last}, 5)`")));
    }
    Sequence::stepped(&first, &last, &step, true).map(Form::Sequence).map_err(|message| Error::new(span, message))
}

struct Call<'a> {
    name: &'a str,
    span: Span,
    arguments: Vec<(Value, Span)>,
}

impl<'a> Call<'a> {
    fn parse(text: &'a str, name: &'a str, input: &'a str) -> Result<Self, Error> {
        let (span, start) = (0..text.len(), text.offset(name));
        let Some((_, wanted)) = CALLS.iter().find(|call| call.0 == name) else {
            let mut error = Error::unknown(&(start..start + name.len()), "function", name, &CALLS.map(|call| call.0));
            error.help = error.help.map(|help| format!("{help} (to mean this very text, put it in a list)"));
            return Err(error);
        };
        let argument = |input: &'a str| -> Parsed<'a, (Value, Span)> {
            let bare = is_not(",()[]\"'").map(|word: &str| word.trim_end().to_owned());
            let (rest, value) = alt((quoted, bare)).parse(input)?;
            Ok((rest, (Value::new(&value), text.offset(input)..text.offset(rest))))
        };
        let list = || terminated(separated_list0(symbol(","), preceded(multispace0, argument)), opt(symbol(",")));
        let arguments = alt((delimited(symbol("["), list(), symbol("]")), list()));
        let Ok((_, arguments)) = all_consuming(terminated(arguments, symbol(")"))).parse(input) else {
            let error = Error::new(&span, format!("cannot read the arguments of `{name}`"));
            return Err(error.help("they are numbers or quoted text, with commas between them and `)` after them"));
        };
        check_count(name, wanted, arguments.len(), &span)?;
        let mut call = Self { name, span, arguments };
        if !["files", "lines", "output", "choice"].contains(&name) {
            call.compute_arguments();
        }
        Ok(call)
    }

    /// As in `linspace(0, 2*pi, 9)`. What cannot be computed is refused later, as no number.
    fn compute_arguments(&mut self) {
        let (names, point): (_, [Option<Value>; 0]) = (Names::new([""; 0], 0), []);
        for (value, _) in self.arguments.iter_mut().filter(|(value, _)| value.decimal().is_none()) {
            if let Ok(computed) = Expr::parse(value.as_str(), &names).and_then(|sum| sum.value(&point[..])) {
                *value = computed;
            }
        }
    }

    fn form(&self) -> Result<Form, Error> {
        let text = || self.arguments[0].0.to_string();
        let sequence = match self.name {
            "files" => return Ok(Form::Files(text())),
            "lines" => return Ok(Form::Lines(text())),
            "output" => return Ok(Form::Output(text())),
            "range" => {
                (0..self.arguments.len()).try_for_each(|index| self.real(index).map(drop))?;
                let given = |index: usize| self.arguments.get(index).map(|argument| &argument.0);
                let (zero, one) = (Value::from(0), Value::from(1));
                let (first, end) = given(1).map_or((&zero, &self.arguments[0].0), |end| (&self.arguments[0].0, end));
                Sequence::stepped(first, end, given(2).unwrap_or(&one), false)
            }
            "linspace" => Sequence::linear(self.real(0)?, self.real(1)?, self.count()?),
            "logspace" => {
                let base = if self.arguments.len() == 4 { self.positive(3)? } else { 10.0 };
                Sequence::powers(1.0, base, self.real(0)?, self.real(1)?, self.count()?)
            }
            "geomspace" => {
                let (first, last) = (self.real(0)?, self.real(1)?);
                self.demand(0, first != 0.0, "a number other than 0")?;
                self.demand(
                    1,
                    last != 0.0 && first.signum() == last.signum(),
                    "a number of the same sign as the first",
                )?;
                Sequence::powers(first.signum(), 10.0, libm::log10(first.abs()), libm::log10(last.abs()), self.count()?)
            }
            _ => return self.distribution().map(Form::Distribution),
        };
        sequence.map(Form::Sequence).map_err(|message| Error::new(&self.span, message))
    }

    fn distribution(&self) -> Result<Distribution, Error> {
        let shape = match self.name {
            "choice" => {
                return Ok(Distribution(Shape::Choice(self.arguments.iter().map(|item| item.0.clone()).collect())));
            }
            "randint" => {
                let (low, high) = (self.integer(0)?, self.integer(1)?);
                let count = high.checked_sub(low).and_then(|gap| u64::try_from(gap).ok()?.checked_add(1));
                let wanted = "a number no less than the first, and within 2^64 of it";
                Shape::Integers { low, count: count.ok_or_else(|| self.wrong(1, wanted))? }
            }
            "normal" => Shape::Normal { mean: self.real(0)?, deviation: self.positive(1)? },
            "lognormal" => Shape::LogNormal { mean: self.real(0)?, deviation: self.positive(1)? },
            _ => {
                let (low, high) = (self.real(0)?, self.real(1)?);
                self.demand(1, high > low, "a number above the first")?;
                if self.name == "uniform" {
                    Shape::Uniform { low, high }
                } else {
                    Shape::LogUniform { low: self.positive(0)?, high }
                }
            }
        };
        let mut distribution = Distribution(shape);
        if self.arguments.len() == 3 {
            self.positive(2)?;
            distribution = Distribution(Shape::Stepped(Box::new(distribution), self.number(2)?));
        }
        if [0.0, 1.0].iter().any(|&unit| distribution.at(unit).number().is_none()) {
            return Err(Error::new(&self.span, "the values of this distribution are too large to compute"));
        }
        Ok(distribution)
    }

    fn wrong(&self, index: usize, wanted: &str) -> Error {
        let (value, span) = &self.arguments[index];
        let error = Error::new(span, format!("`{}` needs {wanted} here, not `{}`", self.name, excerpt(value.as_str())));
        if value.as_str().contains('=') { error.help("arguments go by position, without names") } else { error }
    }

    fn demand(&self, index: usize, holds: bool, wanted: &str) -> Result<(), Error> {
        if holds { Ok(()) } else { Err(self.wrong(index, wanted)) }
    }

    fn number(&self, index: usize) -> Result<Number, Error> {
        self.arguments[index].0.decimal().ok_or_else(|| self.wrong(index, "a number"))
    }

    fn real(&self, index: usize) -> Result<f64, Error> {
        self.number(index).map(Number::to_f64)
    }

    fn positive(&self, index: usize) -> Result<f64, Error> {
        Some(self.real(index)?).filter(|&x| x > 0.0).ok_or_else(|| self.wrong(index, "a number above 0"))
    }

    fn integer(&self, index: usize) -> Result<i128, Error> {
        self.number(index)?.to_integer().ok_or_else(|| self.wrong(index, "a whole number"))
    }

    fn count(&self) -> Result<u64, Error> {
        u64::try_from(self.integer(2)?)
            .ok()
            .filter(|&count| count > 0)
            .ok_or_else(|| self.wrong(2, "a count of 1 or more"))
    }
}

/// Splits at the commas that stand outside brackets and quotes.
pub fn split_list(text: &str) -> Vec<&str> {
    let (mut items, mut start, mut depth, mut rest) = (Vec::new(), 0, 0_usize, text);
    while let Some(next) = rest.chars().next() {
        let at = text.offset(rest);
        let opens_text = text[..at].trim_end().chars().next_back().is_none_or(|before| ",([{:=".contains(before));
        match (next, opens_text.then(|| quoted(rest))) {
            (_, Some(Ok((after, _)))) => {
                rest = after;
                continue;
            }
            ('(' | '[' | '{', _) => depth += 1,
            (')' | ']' | '}', _) => depth = depth.saturating_sub(1),
            (',', _) if depth == 0 => items.push(&text[std::mem::replace(&mut start, at + 1)..at]),
            _ => {}
        }
        rest = &rest[next.len_utf8()..];
    }
    items.push(&text[start..]);
    items
}
