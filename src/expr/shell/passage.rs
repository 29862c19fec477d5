//! One item of a command that is given as a list.

use super::{Dialect, Script, commands};
use crate::expr::{Error, Names, Scope, Template};

#[derive(Clone, Debug)]
pub struct Argument(Reading);

#[derive(Clone, Debug)]
enum Reading {
    Text(Template),
    /// The item after `bash -c`.
    Code(Script),
}

impl Argument {
    pub fn parse(text: &str, earlier: &[impl AsRef<str>], names: &Names) -> Result<Self, Error> {
        let words: Vec<&str> = earlier.iter().map(AsRef::as_ref).chain([text]).collect();
        Ok(Self(if commands::script_argument(&words) == Some(earlier.len()) {
            Reading::Code(Script::parse(text, names, Dialect::Posix)?)
        } else {
            Reading::Text(Template::parse(text, names)?)
        }))
    }

    fn pieces(&self) -> &super::Pieces {
        match &self.0 {
            Reading::Text(template) => &template.0,
            Reading::Code(script) => &script.pieces,
        }
    }

    /// The slots that it reads, in order.
    pub fn slots(&self) -> &[usize] {
        &self.pieces().slots
    }

    /// The slots that each placeholder reads.
    pub fn placeholders(&self) -> impl Iterator<Item = &[usize]> {
        self.pieces().slots_by_placeholder()
    }

    /// Whether one placeholder can be filled at this point.
    pub fn check(&self, placeholder: usize, scope: &(impl Scope + ?Sized)) -> Result<(), Error> {
        match &self.0 {
            Reading::Text(template) => template.check(placeholder, scope),
            Reading::Code(script) => script.check(placeholder, scope),
        }
    }

    pub fn render(&self, scope: &(impl Scope + ?Sized), argv: &mut Vec<String>) -> Result<(), Error> {
        match &self.0 {
            Reading::Text(template) => template.render_words(scope, argv),
            Reading::Code(script) => script.render(scope).map(|code| argv.push(code)),
        }
    }
}
