//! The smallest pieces of the grammar, shared by expressions, forms and templates.

use nom::branch::alt;
use nom::bytes::complete::{tag, take_while};
use nom::character::complete::{anychar, char, digit1, multispace0, none_of, one_of, satisfy};
use nom::combinator::{not, opt, recognize};
use nom::error::{ErrorKind, ParseError};
use nom::multi::{fold_many0, many0_count};
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

use super::Error;

/// Either no match, so that another rule may be tried, or a mistake to report.
#[derive(Debug)]
pub struct Stop(pub Option<Box<Error>>);

impl ParseError<&str> for Stop {
    fn from_error_kind(_: &str, _: ErrorKind) -> Self {
        Self(None)
    }

    fn append(_: &str, _: ErrorKind, other: Self) -> Self {
        other
    }
}

impl From<Error> for nom::Err<Stop> {
    fn from(error: Error) -> Self {
        nom::Err::Failure(Stop(Some(Box::new(error))))
    }
}

pub type Parsed<'a, T> = IResult<&'a str, T, Stop>;

pub fn is_name_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub fn skip_space(input: &str) -> &str {
    input.trim_start_matches([' ', '\t', '\r', '\n'])
}

pub fn symbol<'a>(text: &'static str) -> impl Parser<&'a str, Output = &'a str, Error = Stop> {
    preceded(multispace0, tag(text))
}

pub fn keyword<'a>(text: &'static str) -> impl Parser<&'a str, Output = &'a str, Error = Stop> {
    terminated(symbol(text), not(satisfy(is_name_part)))
}

/// `lr`, `model.lr`.
pub fn identifier(input: &str) -> Parsed<'_, &str> {
    let dotted = (char('.'), satisfy(is_name_part), take_while(is_name_part));
    recognize((satisfy(|c| c.is_alphabetic() || c == '_'), take_while(is_name_part), many0_count(dotted))).parse(input)
}

/// An unsigned decimal number. A point that begins `..` is not part of it.
pub fn number(input: &str) -> Parsed<'_, &str> {
    // Not `digit0`, which in nom 8.0 misleads `recognize` at the end of the input.
    let mantissa =
        alt((recognize((digit1, opt((char('.'), not(char('.')), opt(digit1))))), recognize((char('.'), digit1))));
    recognize((mantissa, opt((one_of("eE"), opt(one_of("+-")), digit1)))).parse(input)
}

pub fn signed_number(input: &str) -> Parsed<'_, &str> {
    preceded(multispace0, recognize((opt(one_of("+-")), number))).parse(input)
}

/// Text in single or double quotes. A backslash that begins no escape stays, as patterns and commands need.
pub fn quoted(input: &str) -> Parsed<'_, String> {
    let (_, quote) = one_of("\"'").parse(input)?;
    let escape = preceded(char('\\'), anychar).map_opt(|c| match c {
        'n' => Some('\n'),
        't' => Some('\t'),
        '\\' | '"' | '\'' => Some(c),
        _ => None,
    });
    let other = none_of(if quote == '"' { "\"" } else { "'" });
    let body = fold_many0(alt((escape, other)), String::new, |mut text, c| {
        text.push(c);
        text
    });
    delimited(char(quote), body, char(quote)).parse(input)
}
