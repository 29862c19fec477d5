//! Evaluates an expression at a point.

use std::borrow::Cow;
use std::cmp::Ordering;

use compact_str::{CompactString, ToCompactString, format_compact};

use super::error::{Error, Span, excerpt};
use super::number::Number;
use super::small::Small;
use super::tree::{Comparison, Kind, Node, Operator};
use super::{Scope, Value};

/// The error is boxed so that results stay small in the loop of a filter.
pub type Evaluated<T> = Result<T, Box<Error>>;

/// The result of an expression.
#[derive(Clone, Debug)]
pub enum Datum<'a> {
    Number(Number),
    Boolean(bool),
    /// Means whatever it looks like.
    Spelled(Cow<'a, Value>),
    /// Was in quotes, so `==` compares its spelling and `+` joins it.
    Quoted(Cow<'a, Value>),
}

impl Datum<'_> {
    pub fn spelled(text: &str) -> Self {
        Self::Spelled(Cow::Owned(Value::new(text)))
    }

    pub fn quoted(text: &str) -> Self {
        Self::Quoted(Cow::Owned(Value::new(text)))
    }

    pub fn into_value(self) -> Value {
        match self {
            Self::Number(number) => number.into(),
            Self::Boolean(_) => Value::new(&self.text()),
            Self::Spelled(value) | Self::Quoted(value) => value.into_owned(),
        }
    }

    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Number(number) => number.to_string().into(),
            Self::Boolean(truth) => if *truth { "true" } else { "false" }.into(),
            Self::Spelled(value) | Self::Quoted(value) => value.as_str().into(),
        }
    }

    pub fn as_boolean(&self) -> Option<bool> {
        match self {
            Self::Boolean(truth) => Some(*truth),
            Self::Number(_) => None,
            Self::Spelled(value) | Self::Quoted(value) => value.boolean(),
        }
    }

    #[inline]
    pub fn as_number(&self) -> Option<Number> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Boolean(_) => None,
            Self::Spelled(value) | Self::Quoted(value) => value.decimal(),
        }
    }

    #[inline]
    pub fn number(&self, span: &Span) -> Evaluated<Number> {
        self.as_number().ok_or_else(|| self.not_a_number(span))
    }

    fn has_decimal_comma(&self) -> bool {
        let text = self.text();
        text.contains(',') && Number::parse(&text.replace('.', "").replacen(',', ".", 1)).is_some()
    }

    #[cold]
    fn not_a_number(&self, span: &Span) -> Box<Error> {
        let error = Error::new(span, format!("`{}` is not a number", excerpt(&self.text())));
        Box::new(if self.has_decimal_comma() {
            error.help("it may have a decimal comma; write numbers with a point and no separator of thousands")
        } else {
            error
        })
    }

    fn is_quoted(&self) -> bool {
        matches!(self, Self::Quoted(_))
    }
}

impl Node {
    pub fn eval<'a, S: Scope + ?Sized>(&'a self, scope: &'a S) -> Evaluated<Datum<'a>> {
        Ok(match &self.kind {
            Kind::Literal(value) => Datum::Spelled(Cow::Borrowed(value)),
            Kind::Quoted(value) => Datum::Quoted(Cow::Borrowed(value)),
            Kind::Text(template) => Datum::spelled(&template.render(scope)?),
            Kind::Name(slot, name) => {
                Datum::Spelled(Cow::Borrowed(scope.value(*slot).ok_or_else(|| self.absent(name))?))
            }
            Kind::Default(slot, otherwise) => match scope.value(*slot) {
                Some(value) => Datum::Spelled(Cow::Borrowed(value)),
                None => otherwise.eval(scope)?,
            },
            Kind::Negate(operand) => Datum::Number(operand.eval(scope)?.number(&operand.span)?.negated()),
            Kind::Arithmetic(operator, operands) => {
                self.arithmetic(*operator, operands, &operands[0].eval(scope)?, &operands[1].eval(scope)?)?
            }
            Kind::Choose(parts) => parts[if parts[0].truth(scope)? { 1 } else { 2 }].eval(scope)?,
            Kind::Call(function, arguments) => function.call(arguments, scope, &self.span)?,
            Kind::Defined(_)
            | Kind::Compare(..)
            | Kind::InList(..)
            | Kind::InText(_)
            | Kind::Not(_)
            | Kind::All(_)
            | Kind::Any(_) => Datum::Boolean(self.truth(scope)?),
        })
    }

    pub fn truth<S: Scope + ?Sized>(&self, scope: &S) -> Evaluated<bool> {
        Ok(match &self.kind {
            Kind::Defined(slot) => scope.value(*slot).is_some(),
            Kind::Not(operand) => !operand.truth(scope)?,
            Kind::All(operands) => !any(operands, |operand| Ok(!operand.truth(scope)?))?,
            Kind::Any(operands) => any(operands, |operand| operand.truth(scope))?,
            Kind::Compare(first, others) => {
                let mut left = &**first;
                !any(others, |(comparison, right)| {
                    Ok(!std::mem::replace(&mut left, right).compare(*comparison, right, scope)?)
                })?
            }
            Kind::InList(item, list) => {
                let datum = item.eval(scope)?;
                any(list, |other| equal((item, &datum), (other, &other.eval(scope)?)))?
            }
            Kind::InText(parts) => parts[1].eval(scope)?.text().contains(&*parts[0].eval(scope)?.text()),
            _ => self.truth_of(&self.eval(scope)?)?,
        })
    }

    fn truth_of(&self, datum: &Datum) -> Evaluated<bool> {
        datum.as_boolean().or_else(|| Some(!datum.as_number()?.is_zero())).ok_or_else(|| {
            let error = Error::new(&self.span, format!("`{}` is neither true nor false", excerpt(&datum.text())));
            error.help("compare it with something, as in `x == \"yes\"`").into()
        })
    }

    #[inline]
    fn compare<S: Scope + ?Sized>(&self, comparison: Comparison, other: &Self, scope: &S) -> Evaluated<bool> {
        let ordering = match Small::of(self, scope).and_then(|left| left.compare(Small::of(other, scope)?)) {
            Some(ordering) => ordering,
            None => {
                let (left, right) = ((self, &self.eval(scope)?), (other, &other.eval(scope)?));
                if matches!(comparison, Comparison::Equal | Comparison::Unequal) {
                    return Ok(equal(left, right)? == (comparison == Comparison::Equal));
                }
                order(left, right)?
            }
        };
        Ok(match comparison {
            Comparison::Equal => ordering.is_eq(),
            Comparison::Unequal => ordering.is_ne(),
            Comparison::Less => ordering.is_lt(),
            Comparison::AtMost => ordering.is_le(),
            Comparison::Greater => ordering.is_gt(),
            Comparison::AtLeast => ordering.is_ge(),
        })
    }

    fn arithmetic<'a>(
        &self,
        operator: Operator,
        nodes: &[Node; 2],
        left: &Datum,
        right: &Datum,
    ) -> Evaluated<Datum<'a>> {
        let both_text = || left.as_number().is_none() && right.as_number().is_none() && !left.has_decimal_comma();
        if operator == Operator::Add && (left.is_quoted() || right.is_quoted() || both_text()) {
            return Ok(Datum::quoted(&format_compact!("{}{}", left.text(), right.text())));
        }
        let (a, b) = (left.number(&nodes[0].span)?, right.number(&nodes[1].span)?);
        let result = match operator {
            Operator::Add => Some(a.plus(b)),
            Operator::Subtract => Some(a.plus(b.negated())),
            Operator::Multiply => Some(a.times(b)),
            Operator::Divide => a.over(b),
            Operator::FloorDivide => a.floor_over(b).map(|(quotient, _)| quotient),
            Operator::Remainder => a.floor_over(b).map(|(_, remainder)| remainder),
            Operator::Power => a.power(b),
        };
        finite(result.ok_or_else(|| Error::new(&self.span, "division by zero"))?, &self.span)
    }

    #[cold]
    fn absent(&self, name: &str) -> Box<Error> {
        let error = Error::new(&self.span, format!("`{name}` is absent at this point"));
        error
            .help(format!(
                "use `defined({name})`, `default({name}, ...)` or, in a command, `flag(\"--{name}\", {name})`"
            ))
            .into()
    }
}

pub fn finite<'a>(number: Number, span: &Span) -> Evaluated<Datum<'a>> {
    match number {
        Number::Rounded(x) if !x.is_finite() => Err(Error::new(span, "the result is not a finite number").into()),
        _ => Ok(Datum::Number(number)),
    }
}

#[inline]
fn any<'a, T>(items: &'a [T], mut test: impl FnMut(&'a T) -> Evaluated<bool>) -> Evaluated<bool> {
    for item in items {
        if test(item)? {
            return Ok(true);
        }
    }
    Ok(false)
}

type Operand<'a> = (&'a Node, &'a Datum<'a>);

fn equal(left: Operand, right: Operand) -> Evaluated<bool> {
    let (a, b) = (left.1, right.1);
    if let (Some(a), Some(b)) = (a.as_boolean(), b.as_boolean()) {
        return Ok(a == b);
    }
    if a.is_quoted() || b.is_quoted() {
        return Ok(a.text() == b.text());
    }
    match (a.as_number(), b.as_number()) {
        (Some(_), Some(_)) => Ok(order(left, right)?.is_eq()),
        (None, Some(_)) if a.has_decimal_comma() => Err(a.not_a_number(&left.0.span)),
        (Some(_), None) if b.has_decimal_comma() => Err(b.not_a_number(&right.0.span)),
        (None, None) => Ok(a.text() == b.text()),
        _ => Ok(false),
    }
}

/// Numbers by size and texts by their characters. A number and a text have no order.
pub fn order((left, a): Operand, (right, b): Operand) -> Evaluated<Ordering> {
    match (a.as_number(), b.as_number()) {
        (Some(x @ Number::Rounded(_)), Some(y)) | (Some(x), Some(y @ Number::Rounded(_)))
            if matches!((a, b), (Datum::Spelled(_), Datum::Spelled(_))) =>
        {
            Ok(x.compare(y).then_with(|| order_of_near_numbers(&a.text(), &b.text())))
        }
        (Some(x), Some(y)) => Ok(x.compare(y)),
        (None, None) if !a.has_decimal_comma() || a.is_quoted() || b.is_quoted() => Ok(a.text().cmp(&b.text())),
        (None, _) => Err(a.not_a_number(&left.span)),
        (_, None) => Err(b.not_a_number(&right.span)),
    }
}

/// Tells apart numbers that are too long to hold exactly and agree in their first digits.
fn order_of_near_numbers(a: &str, b: &str) -> Ordering {
    let figures = |text: &str| {
        let digits: CompactString =
            text.chars().take_while(|c| !"eE".contains(*c)).filter(char::is_ascii_digit).collect();
        // Near numbers that start with 9 and 1 lie on either side of a power of ten.
        (digits.trim_matches('0').starts_with('1'), digits.trim_matches('0').to_compact_string())
    };
    let (left, right) = (figures(a), figures(b));
    let across = left.1.starts_with('9') || right.1.starts_with('9');
    let ordering = if across { left.cmp(&right) } else { left.1.cmp(&right.1) };
    if a.starts_with('-') { ordering.reverse() } else { ordering }
}
