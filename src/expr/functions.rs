//! The functions that expressions may call. Maths goes through libm, so that every machine gets the same digits.

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::ops::RangeInclusive;
use std::path::Path;

use smallvec::SmallVec;

use super::error::{Error, Span, excerpt};
use super::eval::{Datum, Evaluated, finite, order};
use super::number::Number;
use super::tree::Node;
use super::{Scope, placeholder};

/// Keeps nested calls of `replace` and `pad` from filling the memory.
const MAX_TEXT: usize = 1 << 20;

#[derive(Debug)]
pub struct Function {
    name: &'static str,
    arguments: RangeInclusive<usize>,
    body: Body,
}

#[derive(Debug)]
enum Body {
    Real(fn(f64) -> f64),
    Decimal(fn(Number) -> Number),
    Text(fn(&str) -> String),
    Test(fn(&str, &str) -> bool),
    Extreme(Ordering),
    Other(fn(&Call) -> Evaluated<Datum<'static>>),
}

use Body::{Decimal, Extreme, Other, Real, Test, Text};

const fn function(name: &'static str, arguments: RangeInclusive<usize>, body: Body) -> Function {
    Function { name, arguments, body }
}

static FUNCTIONS: [Function; 34] = [
    function("abs", 1..=1, Decimal(|x| if x.to_f64() < 0.0 { x.negated() } else { x })),
    function("floor", 1..=1, Decimal(Number::floor)),
    function("ceil", 1..=1, Decimal(ceil)),
    function("int", 1..=1, Decimal(|x| if x.to_f64() < 0.0 { ceil(x) } else { x.floor() })),
    function("float", 1..=1, Decimal(|x| x)),
    function("round", 1..=2, Other(round)),
    function("min", 2..=usize::MAX, Extreme(Ordering::Less)),
    function("max", 2..=usize::MAX, Extreme(Ordering::Greater)),
    function("pow", 2..=2, Other(pow)),
    function("sqrt", 1..=1, Real(libm::sqrt)),
    function("exp", 1..=1, Real(libm::exp)),
    function("log", 1..=2, Other(log)),
    function("log2", 1..=1, Real(libm::log2)),
    function("log10", 1..=1, Real(libm::log10)),
    function("sin", 1..=1, Real(libm::sin)),
    function("cos", 1..=1, Real(libm::cos)),
    function("tan", 1..=1, Real(libm::tan)),
    function("atan", 1..=1, Real(libm::atan)),
    function("str", 1..=1, Other(|call| Ok(Datum::quoted(&call.data[0].text())))),
    function("len", 1..=1, Text(|text| text.chars().count().to_string())),
    function("lower", 1..=1, Text(str::to_lowercase)),
    function("upper", 1..=1, Text(str::to_uppercase)),
    function("strip", 1..=1, Text(|text| text.trim().to_owned())),
    function("startswith", 2..=2, Test(|text, part| text.starts_with(part))),
    function("endswith", 2..=2, Test(|text, part| text.ends_with(part))),
    function("replace", 3..=3, Other(replace)),
    function("split", 3..=3, Other(split)),
    function("pad", 2..=2, Other(pad)),
    function("fixed", 2..=2, Other(fixed)),
    function("basename", 1..=1, Text(|path| part(Path::new(path).file_name()))),
    function("stem", 1..=1, Text(|path| part(Path::new(path).file_stem()))),
    function("extension", 1..=1, Text(|path| part(Path::new(path).extension()))),
    function("dirname", 1..=1, Text(dirname)),
    function("path", 2..=usize::MAX, Other(path)),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.iter().map(|function| function.name).chain(["defined", "default"]).chain(placeholder::FUNCTIONS)
}

pub fn find(name: &str, given: usize, span: &Span) -> Result<&'static Function, Error> {
    let Some(function) = FUNCTIONS.iter().find(|function| function.name == name) else {
        return Err(Error::unknown(span, "function", name, &names().collect::<Vec<_>>()));
    };
    check_count(name, &function.arguments, given, span)?;
    Ok(function)
}

pub fn check_count(name: &str, wanted: &RangeInclusive<usize>, given: usize, span: &Span) -> Result<(), Error> {
    let count = match (*wanted.start(), *wanted.end()) {
        _ if wanted.contains(&given) => return Ok(()),
        (1, 1) => "1 argument".to_owned(),
        (least, usize::MAX) => format!("{least} or more arguments"),
        (least, most) if least == most => format!("{least} arguments"),
        (least, most) => format!("{least} to {most} arguments"),
    };
    Err(Error::new(span, format!("`{name}` takes {count}, not {given}")))
}

impl Function {
    pub fn call<'a, S: Scope + ?Sized>(&self, nodes: &'a [Node], scope: &'a S, span: &Span) -> Evaluated<Datum<'a>> {
        let mut data = SmallVec::<[Datum; 3]>::new();
        for node in nodes {
            data.push(node.eval(scope)?);
        }
        let call = Call { nodes, data: &data, span };
        match self.body {
            Real(body) => finite(Number::Rounded(body(call.number(0)?.to_f64())), span),
            Decimal(body) => finite(body(call.number(0)?), span),
            Text(body) => Ok(Datum::spelled(&body(&data[0].text()))),
            Test(body) => Ok(Datum::Boolean(body(&data[0].text(), &data[1].text()))),
            Other(body) => body(&call),
            Extreme(side) => {
                let mut best = 0;
                for next in 1..data.len() {
                    if order((&nodes[next], &data[next]), (&nodes[best], &data[best]))? == side {
                        best = next;
                    }
                }
                Ok(data.swap_remove(best))
            }
        }
    }
}

struct Call<'a> {
    nodes: &'a [Node],
    data: &'a [Datum<'a>],
    span: &'a Span,
}

impl Call<'_> {
    fn number(&self, index: usize) -> Evaluated<Number> {
        self.data[index].number(&self.nodes[index].span)
    }

    fn integer(&self, index: usize, range: RangeInclusive<i32>) -> Evaluated<i32> {
        let integer = self.number(index)?.to_integer().and_then(|integer| i32::try_from(integer).ok());
        integer.filter(|integer| range.contains(integer)).ok_or_else(|| {
            let (least, most, found) = (range.start(), range.end(), excerpt(&self.data[index].text()));
            let message = format!("expected a whole number from {least} to {most}, found {found}");
            Error::new(&self.nodes[index].span, message).into()
        })
    }
}

fn ceil(x: Number) -> Number {
    x.negated().floor().negated()
}

fn round(call: &Call) -> Evaluated<Datum<'static>> {
    let places = if call.data.len() == 2 { call.integer(1, -100..=100)? } else { 0 };
    finite(call.number(0)?.round(places), call.span)
}

fn pow(call: &Call) -> Evaluated<Datum<'static>> {
    finite(call.number(0)?.power(call.number(1)?).ok_or_else(|| Error::new(call.span, "division by zero"))?, call.span)
}

fn log(call: &Call) -> Evaluated<Datum<'static>> {
    let base = if call.data.len() == 2 { libm::log(call.number(1)?.to_f64()) } else { 1.0 };
    finite(Number::Rounded(libm::log(call.number(0)?.to_f64()) / base), call.span)
}

fn replace(call: &Call) -> Evaluated<Datum<'static>> {
    let [text, old, new] = [0, 1, 2].map(|index| call.data[index].text());
    if text.len() + text.matches(&*old).count() * new.len() > MAX_TEXT {
        return Err(Error::new(call.span, "the result is longer than 1 MiB").into());
    }
    Ok(Datum::spelled(&text.replace(&*old, &new)))
}

fn split(call: &Call) -> Evaluated<Datum<'static>> {
    let (text, separator, index) = (call.data[0].text(), call.data[1].text(), call.integer(2, -9999..=9999)?);
    let parts: Vec<&str> = text.split(&*separator).collect();
    let position =
        if index < 0 { parts.len().checked_sub(index.unsigned_abs() as usize) } else { Some(index as usize) };
    match position.and_then(|position| parts.get(position)) {
        Some(part) => Ok(Datum::spelled(part)),
        None => Err(Error::new(call.span, format!("`{}` has no part number {index}", excerpt(&text))).into()),
    }
}

fn pad(call: &Call) -> Evaluated<Datum<'static>> {
    let (text, width) = (call.data[0].text(), call.integer(1, 0..=1000)? as usize);
    let (sign, digits) = text.split_at(usize::from(text.starts_with('-')));
    Ok(Datum::spelled(&format!("{sign}{digits:0>width$}", width = width.saturating_sub(sign.len()))))
}

fn fixed(call: &Call) -> Evaluated<Datum<'static>> {
    let places = call.integer(1, 0..=30)?;
    let rounded = call.number(0)?.round(places);
    Ok(Datum::spelled(&match rounded.digits_at(-places) {
        Some(digits) => super::sequence::fixed_point(digits, places as usize, 1).into(),
        None => format!("{:.*}", places as usize, rounded.to_f64()),
    }))
}

fn part(name: Option<&OsStr>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}

/// As the program `dirname`, so that `{{dirname(f)}}/x` never becomes `/x`.
fn dirname(path: &str) -> String {
    match Path::new(path).parent().and_then(Path::to_str) {
        None if path.starts_with('/') => "/",
        None | Some("") => ".",
        Some(parent) => parent,
    }
    .to_owned()
}

fn path(call: &Call) -> Evaluated<Datum<'static>> {
    let path: std::path::PathBuf = call.data.iter().map(|part| part.text().into_owned()).collect();
    Ok(Datum::spelled(&path.to_string_lossy()))
}
