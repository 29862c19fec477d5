//! The place of one placeholder in shell code, and how a value is written there.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64;

use super::commands::KEYWORDS;
use crate::expr::error::excerpt;
use crate::expr::number::Number;
use crate::expr::placeholder::Placeholder;
use crate::expr::{Error, Scope};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Quote {
    #[default]
    Bare,
    Single,
    Double,
    /// `$'...'`.
    Ansi,
    /// A here-document with an unquoted delimiter.
    Heredoc,
    /// A here-document with a quoted delimiter.
    Verbatim {
        can_unquote: bool,
    },
    Arithmetic,
    Comment,
    /// Not shell code at all.
    Foreign,
}

/// The values that a place can hold safely. The text says where the place is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Limit {
    #[default]
    Any,
    /// Only those that no language would need to quote.
    Plain(&'static str),
    Numbers(&'static str),
    Nothing(&'static str),
}

/// Which values may be written as they are, if they hold no special character.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unquoted {
    #[default]
    All,
    /// Beside braces, brackets and the operators of `${ }`, where punctuation has a meaning.
    Alphanumeric,
    /// Where even a letter or digit would join the syntax beside it, as in `$name{{x}}` and `{{x}}>file`.
    None,
}

#[derive(Clone, Debug, Default)]
pub struct Site {
    pub quote: Quote,
    pub limit: Limit,
    pub unquoted: Unquoted,
    /// Here the text is unescaped more than once, or differently by different shells. A value that needs quoting
    /// goes into a variable, which no shell reads as code.
    pub indirect: bool,
    /// The placeholder is a whole word.
    pub alone: bool,
    /// The placeholder continues a number, so its leading zeros count.
    pub after_digit: bool,
    /// A `$` or `\` taken out of the text before the placeholder, to be written as part of the value.
    pub prefix: &'static str,
    /// Texts that would end a here-document if they came next.
    pub terminators: Vec<String>,
    /// The place as a second shell will see it, in `bash -c "..."` and its like.
    pub inner: Option<Box<Site>>,
}

pub enum Refusal {
    Unevaluated(Error),
    /// The message and the advice.
    Unsafe(String, &'static str),
}

#[derive(Default)]
pub struct Output {
    pub text: String,
    /// The assignments that must come before `text`.
    variables: String,
    heredocs_unquoted: bool,
    pub needs_unquoted_heredocs: bool,
}

impl Output {
    pub fn new(capacity: usize, heredocs_unquoted: bool) -> Self {
        Self { text: String::with_capacity(capacity), heredocs_unquoted, ..Self::default() }
    }

    /// The variables are set after the first `header` bytes.
    pub fn finish(mut self, header: usize) -> String {
        self.text.insert_str(header, &self.variables);
        self.text
    }

    /// The name comes from the value, so scripts can be joined. It is exported for functions that are.
    fn refer(&mut self, open: &str, value: &str, close: &str) {
        let name = format!("_sweepstake_{:016x}", xxh3_64(value.as_bytes()));
        if !self.variables.contains(&name) {
            self.variables.extend(["export ", &name, "="]);
            push_quoted(&mut self.variables, value);
            self.variables.push_str("; ");
        }
        self.text.extend([open, "${", &name, "}", close]);
    }
}

const PASS_AS_ARGUMENT: &str =
    "pass it through `env:` and read the variable there, or write `{{raw(...)}}` if it is code";

impl Site {
    pub fn restrict(&mut self, limit: Limit) {
        self.limit = self.limit.max(limit);
    }

    pub fn forbidden(&self) -> Option<&'static str> {
        if let Limit::Nothing(reason) = self.limit { Some(reason) } else { self.inner.as_ref()?.forbidden() }
    }

    pub fn fill<S: Scope + ?Sized>(
        &self,
        placeholder: &Placeholder,
        scope: &S,
        output: &mut Output,
    ) -> Result<(), Refusal> {
        if let Some(inner) = &self.inner {
            let mut code = Output::default();
            inner.fill(placeholder, scope, &mut code)?;
            // A variable would not reach a shell on another machine or in a container.
            if !code.variables.is_empty() || code.needs_unquoted_heredocs {
                let value = placeholder.text(scope).map_err(Refusal::Unevaluated)?;
                return Err(unsafe_value(&value, "at this place in code for a second shell"));
            }
            return self.write(&code.text, output);
        }
        let splits = placeholder.is_list() && self.quote == Quote::Bare && self.alone;
        if !splits {
            return match placeholder.text(scope) {
                Err(_) if self.quote == Quote::Comment => self.write("...", output),
                text => self.write(&text.map_err(Refusal::Unevaluated)?, output),
            };
        }
        let (mut separator, mut outcome) = ("", Ok(()));
        let evaluated = placeholder.words(scope, |label, value| {
            output.text.push_str(std::mem::replace(&mut separator, " "));
            let written = if label.bytes().all(|byte| is_inert(byte) || byte == b'=') {
                output.text.push_str(label);
                self.write(value, output)
            } else {
                self.write(&[label, value].concat(), output)
            };
            outcome = std::mem::replace(&mut outcome, Ok(())).and(written);
            Ok(())
        });
        evaluated.map_err(Refusal::Unevaluated).and(outcome)
    }

    fn write(&self, value: &str, output: &mut Output) -> Result<(), Refusal> {
        let value = &*self.admit(value)?;
        // dash drops a byte where a line starts like the terminator and goes on with a character beyond ASCII.
        let ends_heredoc =
            self.terminators.iter().any(|end| end.starts_with(value) || value.starts_with(end) || !value.is_ascii());
        let as_it_is = match self.unquoted {
            Unquoted::All => value.bytes().all(is_inert),
            Unquoted::Alphanumeric => {
                value.strip_prefix('-').is_some_and(is_digits) || value.bytes().all(|b| b.is_ascii_alphanumeric())
            }
            Unquoted::None => false,
        };
        let as_it_is = as_it_is && !ends_heredoc && !value.is_empty();
        let awkward = || self.indirect || ends_heredoc || value.bytes().any(|byte| byte.is_ascii_control());
        let text = &mut output.text;
        match self.quote {
            Quote::Comment => text.push_str(if as_it_is { value } else { "..." }),
            Quote::Foreign => text.push_str(value),
            Quote::Arithmetic if value.starts_with(['-', '+']) => text.extend(["(", value, ")"]),
            Quote::Arithmetic => text.push_str(value),
            Quote::Bare if as_it_is && !KEYWORDS.contains(&value) => text.push_str(value),
            Quote::Bare if self.indirect || ends_heredoc => output.refer("\"", value, "\""),
            Quote::Bare => push_quoted(text, value),
            _ if as_it_is => text.push_str(value),
            Quote::Ansi => output.refer("'\"", value, "\"$'"),
            Quote::Single if self.indirect || ends_heredoc => output.refer("'\"", value, "\"'"),
            Quote::Single => push_in_single_quotes(text, value),
            Quote::Double if self.indirect || ends_heredoc => output.refer("", value, ""),
            Quote::Double => {
                text.push_str(if self.unquoted == Unquoted::None { "\"\"" } else { "" });
                push_escaped(text, value, "$`\\\"");
            }
            Quote::Verbatim { can_unquote: false } if awkward() => {
                return Err(unsafe_value(value, "in this here-document"));
            }
            Quote::Verbatim { can_unquote } if !(can_unquote && output.heredocs_unquoted) => {
                output.needs_unquoted_heredocs |= awkward();
                text.push_str(value);
            }
            _ if awkward() || self.unquoted == Unquoted::None => output.refer("", value, ""),
            Quote::Heredoc | Quote::Verbatim { .. } => push_escaped(text, value, "$`\\"),
        }
        Ok(())
    }

    /// The text to write for a value, if the value is within this place's limit.
    fn admit<'a>(&self, value: &'a str) -> Result<Cow<'a, str>, Refusal> {
        let value: Cow<str> = if self.prefix.is_empty() { value.into() } else { [self.prefix, value].concat().into() };
        match self.limit {
            Limit::Any => Ok(value),
            Limit::Plain(_) if value.chars().all(|c| c.is_alphanumeric() || "_-+./:@%,=".contains(c)) => Ok(value),
            Limit::Plain(place) | Limit::Nothing(place) => Err(unsafe_value(&value, place)),
            Limit::Numbers(place) => match Number::parse(&value) {
                // To the shell, 010 is 8 and 1e3 is an error.
                Some(number) if !self.after_digit => {
                    Ok(number.to_integer().map_or(value, |whole| whole.to_string().into()))
                }
                Some(_) => Ok(value),
                None => Err(Refusal::Unsafe(
                    format!("`{}` is not a number, and {place} the shell would run it as code", excerpt(&value)),
                    "only numbers can stand there; to insert shell code, write `{{raw(...)}}`",
                )),
            },
        }
    }
}

fn unsafe_value(value: &str, place: &str) -> Refusal {
    Refusal::Unsafe(format!("the value `{}` cannot be kept as data {place}", excerpt(value)), PASS_AS_ARGUMENT)
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a byte means nothing to the shell in the middle of an ordinary word.
pub fn is_inert(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'+' | b'.' | b'/' | b':' | b'@' | b',')
}

/// Writes a word that is safe even as the first of a command.
pub fn push_word(text: &mut String, word: &str) {
    if word.contains('=') || KEYWORDS.contains(&word) { push_quoted(text, word) } else { push_argument(text, word) }
}

pub fn push_argument(text: &mut String, word: &str) {
    let inert = !word.is_empty() && word.bytes().all(|byte| is_inert(byte) || byte == b'=');
    if inert { text.push_str(word) } else { push_quoted(text, word) }
}

fn push_quoted(text: &mut String, value: &str) {
    text.push('\'');
    push_in_single_quotes(text, value);
    text.push('\'');
}

fn push_in_single_quotes(text: &mut String, value: &str) {
    for (index, part) in value.split('\'').enumerate() {
        text.extend([if index == 0 { "" } else { r"'\''" }, part]);
    }
}

fn push_escaped(text: &mut String, value: &str, special: &str) {
    for c in value.chars() {
        if special.contains(c) {
            text.push('\\');
        }
        text.push(c);
    }
}
