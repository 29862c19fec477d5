//! The parser of expressions, from the loosest-binding rule to the tightest. See `grammar/expression.ebnf`.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use nom::branch::alt;
use nom::bytes::complete::take_till1;
use nom::character::complete::char;
use nom::combinator::{opt, value};
use nom::multi::many0;
use nom::sequence::{delimited, preceded, terminated};
use nom::{Offset, Parser};

use super::error::{Error, Span, excerpt};
use super::tokens::{Parsed, Stop, identifier, is_name_part, keyword, number, quoted, skip_space, symbol};
use super::tree::{Comparison, Kind, Node, Operator};
use super::{Names, Value, functions, placeholder};

const MAX_NESTING: usize = 64;
/// Each operator makes the tree one level deeper, and evaluation recurses through it.
const MAX_OPERATORS: usize = 500;
const KEYWORDS: [&str; 6] = ["and", "or", "not", "in", "if", "else"];

pub struct Reader<'a> {
    text: &'a str,
    pub names: &'a Names,
    nesting: Cell<usize>,
    operators: Cell<usize>,
    slots: RefCell<BTreeSet<usize>>,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str, names: &'a Names) -> Self {
        Self { text, names, nesting: Cell::new(0), operators: Cell::new(0), slots: RefCell::default() }
    }

    pub fn note_use(&self, slot: usize) {
        self.slots.borrow_mut().insert(slot);
    }

    /// The slots used since the last call, in order.
    pub fn take_slots(&self) -> Vec<usize> {
        self.slots.take().into_iter().collect()
    }

    pub fn whole_expression(&self) -> Result<Node, Error> {
        let (rest, node) = self.finish(self.text, self.expression(self.text))?;
        if skip_space(rest).is_empty() { Ok(node) } else { Err(self.expected("an operator", rest)) }
    }

    /// Turns nom's result for the rule tried at `input` into ours.
    pub fn finish<T>(&self, input: &'a str, parsed: Parsed<'a, T>) -> Result<(&'a str, T), Error> {
        self.operators.set(0);
        parsed.map_err(|stop| match stop {
            nom::Err::Failure(Stop(Some(error))) => *error,
            _ => self.expected("a value", input),
        })
    }

    pub fn span(&self, from: &str, to: &str) -> Span {
        let end = self.text.offset(to);
        self.text.offset(skip_space(from)).min(end)..end
    }

    pub fn expected(&self, what: &str, input: &str) -> Error {
        let input = skip_space(input);
        let word = input.find(|c| !is_name_part(c)).unwrap_or(input.len());
        let (found, rest) = input.split_at(input.ceil_char_boundary(word.max(1)));
        let shown = if found.is_empty() { "the end".into() } else { format!("`{}`", excerpt(found)) };
        let error = Error::new(&self.span(input, rest), format!("expected {what}, found {shown}"));
        match found {
            "=" => error.help("compare with `==`"),
            "&" => error.help("write `and`"),
            "|" => error.help("write `or`; there are no filters, so call a function instead, as in `upper(x)`"),
            "!" => error.help("write `not`"),
            "^" => error.help("a power is written `**`"),
            "?" => error.help("write `a if condition else b`"),
            ":" => error.help("there are no format codes; use `pad(n, 3)` or `fixed(x, 2)`"),
            "." if input.starts_with("..") || self.text[..self.text.offset(input)].ends_with('.') => {
                error.help("an expression has no ranges; write, say, `1 <= n <= 5`")
            }
            "AND" | "OR" | "NOT" | "IN" => error.help(format!("write `{}`", found.to_lowercase())),
            "[" => error.help("a list can only follow `in`"),
            "\"" | "'" | "`" if what == "a value" => error.help("this quote is never closed"),
            _ => error,
        }
    }

    pub fn require(&self, token: &'static str, input: &'a str) -> Parsed<'a, &'a str> {
        symbol(token).parse(input).map_err(|_| self.expected(&format!("`{token}`"), input).into())
    }

    fn node(&self, from: &str, rest: &'a str, kind: Kind) -> Parsed<'a, Node> {
        Ok((rest, Node { kind, span: self.span(from, rest) }))
    }

    fn nested(&self, input: &'a str, rule: fn(&Self, &'a str) -> Parsed<'a, Node>) -> Parsed<'a, Node> {
        if self.nesting.get() >= MAX_NESTING {
            let message = format!("this expression is nested more than {MAX_NESTING} deep");
            return Err(Error::new(&self.span(input, input), message).into());
        }
        self.nesting.update(|depth| depth + 1);
        let parsed = rule(self, input);
        self.nesting.update(|depth| depth - 1);
        parsed
    }

    pub fn expression(&self, input: &'a str) -> Parsed<'a, Node> {
        self.nested(input, Self::conditional)
    }

    fn conditional(&self, input: &'a str) -> Parsed<'a, Node> {
        let (rest, chosen) = self.disjunction(input)?;
        let Ok((rest, _)) = keyword("if").parse(rest) else { return Ok((rest, chosen)) };
        let (rest, condition) = self.disjunction(rest)?;
        let (rest, _) = keyword("else").parse(rest).map_err(|_| self.expected("`else`", rest))?;
        let (rest, otherwise) = self.expression(rest)?;
        self.node(input, rest, Kind::Choose(Box::new([condition, chosen, otherwise])))
    }

    fn disjunction(&self, input: &'a str) -> Parsed<'a, Node> {
        self.joined(input, "or", |reader, input| reader.joined(input, "and", Self::negation, Kind::All), Kind::Any)
    }

    fn joined(
        &self,
        input: &'a str,
        word: &'static str,
        operand: fn(&Self, &'a str) -> Parsed<'a, Node>,
        kind: fn(Vec<Node>) -> Kind,
    ) -> Parsed<'a, Node> {
        let (rest, first) = operand(self, input)?;
        let (rest, mut others) = many0(preceded(keyword(word), |input| operand(self, input))).parse(rest)?;
        if others.is_empty() {
            return Ok((rest, first));
        }
        others.insert(0, first);
        self.node(input, rest, kind(others))
    }

    fn negation(&self, input: &'a str) -> Parsed<'a, Node> {
        let Ok((rest, _)) = keyword("not").parse(input) else { return self.comparison(input) };
        let (rest, operand) = self.nested(rest, Self::negation)?;
        self.node(input, rest, Kind::Not(Box::new(operand)))
    }

    fn comparison(&self, input: &'a str) -> Parsed<'a, Node> {
        let (rest, first) = self.sum(input)?;
        if let Ok((rest, negated)) = terminated(opt(keyword("not")), keyword("in")).parse(rest) {
            let (rest, test) = self.membership(input, first, rest)?;
            return if negated.is_some() {
                self.node(input, rest, Kind::Not(Box::new(test)))
            } else {
                Ok((rest, test))
            };
        }
        let (rest, others) = many0((comparator, |input| self.sum(input))).parse(rest)?;
        if others.is_empty() { Ok((rest, first)) } else { self.node(input, rest, Kind::Compare(first.into(), others)) }
    }

    fn membership(&self, from: &'a str, item: Node, input: &'a str) -> Parsed<'a, Node> {
        // `x in (a)` is a list of one, as its writer means it to be.
        let (rest, kind) = if let Ok((rest, bracket)) = alt((symbol("["), symbol("("))).parse(input) {
            let (rest, list) = self.list(rest, if bracket == "[" { "]" } else { ")" })?;
            (rest, Kind::InList(Box::new(item), list))
        } else {
            let (rest, text) = self.atom(skip_space(input))?;
            (rest, Kind::InText(Box::new([item, text])))
        };
        self.node(from, rest, kind)
    }

    /// Expressions between commas, up to and including `close`.
    pub fn list(&self, mut input: &'a str, close: &'static str) -> Parsed<'a, Vec<Node>> {
        let mut items = Vec::new();
        while symbol(close).parse(input).is_err() {
            let (rest, item) = self.expression(input)?;
            items.push(item);
            let (rest, comma) = opt(symbol(",")).parse(rest)?;
            input = rest;
            if comma.is_none() {
                break;
            }
        }
        Ok((self.require(close, input)?.0, items))
    }

    fn sum(&self, input: &'a str) -> Parsed<'a, Node> {
        self.chain(input, adder, |reader, input| reader.chain(input, multiplier, Self::signed))
    }

    fn chain(
        &self,
        input: &'a str,
        operator: fn(&'a str) -> Parsed<'a, Operator>,
        operand: fn(&Self, &'a str) -> Parsed<'a, Node>,
    ) -> Parsed<'a, Node> {
        let (mut rest, mut left) = operand(self, input)?;
        while let Ok((after, operator)) = operator(rest) {
            self.operators.update(|count| count + 1);
            if self.operators.get() > MAX_OPERATORS {
                let message = format!("this expression has more than {MAX_OPERATORS} arithmetic operators");
                return Err(Error::new(&self.span(rest, after), message).into());
            }
            let (after, right) = operand(self, after)?;
            (rest, left) = self.node(input, after, Kind::Arithmetic(operator, Box::new([left, right])))?;
        }
        Ok((rest, left))
    }

    fn signed(&self, input: &'a str) -> Parsed<'a, Node> {
        if let Ok((rest, sign)) = adder(input) {
            let (rest, operand) = self.nested(rest, Self::signed)?;
            return self.node(
                input,
                rest,
                if sign == Operator::Add { operand.kind } else { Kind::Negate(operand.into()) },
            );
        }
        let (rest, base) = self.atom(skip_space(input))?;
        let Ok((rest, _)) = symbol("**").parse(rest) else { return Ok((rest, base)) };
        let (rest, exponent) = self.nested(rest, Self::signed)?;
        self.node(input, rest, Kind::Arithmetic(Operator::Power, Box::new([base, exponent])))
    }

    fn atom(&self, input: &'a str) -> Parsed<'a, Node> {
        if let Some(rest) = input.strip_prefix('(') {
            let (rest, inner) = self.expression(rest)?;
            return self.node(input, self.require(")", rest)?.0, inner.kind);
        }
        let (rest, kind) = match identifier(input) {
            Ok((rest, word)) if !KEYWORDS.contains(&word) => match symbol("(").parse(rest) {
                Ok((arguments, _)) => {
                    let (end, arguments) = self.list(arguments, ")")?;
                    (end, call(word, &self.span(input, rest), arguments)?)
                }
                Err(_) => self.word(input, word)?,
            },
            _ => self.literal(input)?,
        };
        self.node(input, rest, kind)
    }

    fn literal(&self, input: &'a str) -> Parsed<'a, Kind> {
        let backticked: Parsed<&str> = delimited(char('`'), take_till1(|c| c == '`'), char('`')).parse(input);
        if let Ok((rest, name)) = backticked {
            return Ok((rest, self.name(name, &self.span(input, rest))?));
        }
        let number = number.map(|text| Kind::Literal(Value::new(text)));
        let text = quoted.map(|text| Kind::Quoted(Value::new(&text)));
        alt((number, text)).parse(input).map_err(|_| self.expected("a value", input).into())
    }

    /// A name or a constant. `batch-size` is one name if there is such a name and none called `batch`.
    fn word(&self, input: &'a str, word: &'a str) -> Parsed<'a, Kind> {
        let mut name = word;
        if self.names.slot(word).is_none() {
            let starts_here =
                |name: &&str| input.strip_prefix(name).is_some_and(|rest| !rest.starts_with(is_name_part));
            let hyphenated = |name: &&str| name.strip_prefix(word).is_some_and(|rest| rest.starts_with('-'));
            let longest =
                self.names.all().into_iter().filter(hyphenated).filter(starts_here).max_by_key(|name| name.len());
            name = longest.unwrap_or(word);
        }
        let rest = &input[name.len()..];
        let kind = match self.name(name, &self.span(input, rest)) {
            Err(_) if Value::new(word).boolean().is_some() => Kind::Literal(Value::new(word)),
            Err(_) if word == "pi" => Kind::Literal(Value::new("3.141592653589793")),
            Err(_) if rest.starts_with('-') && rest[1..].starts_with(char::is_alphabetic) => {
                let (whole, rest) =
                    input.split_at(input.find(|c| !is_name_part(c) && c != '-' && c != '.').unwrap_or(input.len()));
                return Err(Error::unknown(&self.span(input, rest), "name", whole, &self.names.all()).into());
            }
            found => found?,
        };
        Ok((rest, kind))
    }

    pub fn name(&self, name: &str, span: &Span) -> Result<Kind, Error> {
        let slot = self.names.slot(name).ok_or_else(|| {
            let mut error = Error::unknown(span, "name", name, &self.names.all());
            if self.text[..span.start].trim_end().ends_with("==") && !error.help.iter().any(|help| help.ends_with('?'))
            {
                error = error.help(format!("text goes in quotes: \"{}\"", excerpt(name)));
            }
            error
        })?;
        self.note_use(slot);
        Ok(Kind::Name(slot, name.into()))
    }
}

fn call(name: &str, span: &Span, mut arguments: Vec<Node>) -> Result<Kind, Error> {
    match (name, arguments.as_slice()) {
        ("defined", &[Node { kind: Kind::Name(slot, _), .. }]) => Ok(Kind::Defined(slot)),
        ("default", &[Node { kind: Kind::Name(slot, _), .. }, _]) => {
            Ok(Kind::Default(slot, arguments.remove(1).into()))
        }
        ("defined", _) => Err(Error::new(span, "`defined` takes the name of a parameter")),
        ("default", _) => Err(Error::new(span, "`default` takes the name of a parameter and a value")),
        _ if placeholder::FUNCTIONS.contains(&name) => Err(Error::new(
            span,
            format!("`{name}` can only stand alone in a placeholder, as in `{{{{{name}(...)}}}}`"),
        )),
        _ => Ok(Kind::Call(functions::find(name, arguments.len(), span)?, arguments)),
    }
}

fn comparator(input: &str) -> Parsed<'_, Comparison> {
    alt((
        value(Comparison::Equal, symbol("==")),
        value(Comparison::Unequal, symbol("!=")),
        value(Comparison::AtMost, symbol("<=")),
        value(Comparison::AtLeast, symbol(">=")),
        value(Comparison::Less, symbol("<")),
        value(Comparison::Greater, symbol(">")),
    ))
    .parse(input)
}

fn adder(input: &str) -> Parsed<'_, Operator> {
    alt((value(Operator::Add, symbol("+")), value(Operator::Subtract, symbol("-")))).parse(input)
}

fn multiplier(input: &str) -> Parsed<'_, Operator> {
    alt((
        value(Operator::Multiply, symbol("*")),
        value(Operator::FloorDivide, symbol("//")),
        value(Operator::Divide, symbol("/")),
        value(Operator::Remainder, symbol("%")),
    ))
    .parse(input)
}
