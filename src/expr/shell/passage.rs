//! Text that may be shell code: an item of a command that is given as a list, or a template file.

use super::{Dialect, Script, commands};
use crate::expr::{Error, Names, Scope, Template};

#[derive(Clone, Debug)]
pub struct Passage(Reading);

#[derive(Clone, Debug)]
enum Reading {
    Text(Template),
    Code(Script),
}

impl Passage {
    /// The item after `bash -c` is code.
    pub fn argument(text: &str, earlier: &[impl AsRef<str>], names: &Names) -> Result<Self, Error> {
        let words: Vec<&str> = earlier.iter().map(AsRef::as_ref).chain([text]).collect();
        Ok(Self(if commands::script_argument(&words) == Some(earlier.len()) {
            Reading::Code(Script::parse(text, names, Dialect::Posix)?)
        } else {
            Reading::Text(Template::parse(text, names)?)
        }))
    }

    /// A shell script is known by its `#!` line or, failing that, by its name.
    pub fn file(name: &str, text: &str, names: &Names) -> Result<Self, Error> {
        let is_script = match text.strip_prefix("#!").and_then(|rest| rest.lines().next()) {
            Some(line) => line.split_whitespace().any(commands::is_shell),
            None => [".sh", ".bash"].iter().any(|extension| name.ends_with(extension)),
        };
        Ok(Self(match is_script {
            true => Reading::Code(Script::parse(text, names, Dialect::File)?),
            false => Reading::Text(Template::parse(text, names)?),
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

    pub fn text(&self, scope: &(impl Scope + ?Sized)) -> Result<String, Error> {
        match &self.0 {
            Reading::Text(template) => template.render(scope),
            Reading::Code(script) => script.render(scope),
        }
    }

    pub fn render(&self, scope: &(impl Scope + ?Sized), argv: &mut Vec<String>) -> Result<(), Error> {
        match &self.0 {
            Reading::Text(template) => template.render_words(scope, argv),
            Reading::Code(script) => script.render(scope).map(|code| argv.push(code)),
        }
    }
}
