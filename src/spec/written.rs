//! Parsed text that remembers where it was written, so that an error at any later time can point there.

use std::sync::Arc;

use super::SpecError;
use super::yaml::Site;
use crate::expr;

#[derive(Clone, Debug)]
pub struct Written<T> {
    pub parsed: T,
    pub origin: Arc<Origin>,
}

#[derive(Debug)]
pub struct Origin {
    pub text: String,
    pub site: Site,
}

impl<T> Written<T> {
    pub fn new(
        text: &str,
        site: &Site,
        parse: impl FnOnce(&str) -> Result<T, expr::Error>,
    ) -> Result<Written<T>, SpecError> {
        let origin = Arc::new(Origin { text: text.into(), site: site.clone() });
        Ok(Written { parsed: parse(text).map_err(|error| origin.locate(error))?, origin })
    }

    /// Evaluates or renders the text.
    pub fn apply<R>(&self, action: impl FnOnce(&T) -> Result<R, expr::Error>) -> Result<R, SpecError> {
        action(&self.parsed).map_err(|error| self.origin.locate(error))
    }
}

impl Origin {
    pub fn locate(&self, error: expr::Error) -> SpecError {
        self.site.error_within(&self.text, error.span, error.message).maybe_help(error.help)
    }

    /// An error at the first use of a name, which is within a placeholder if the text has any.
    pub fn error_at_name(&self, name: &str, message: impl Into<String>) -> SpecError {
        let (text, in_word) = (&self.text, |letter: char| letter.is_alphanumeric() || letter == '_');
        let is_use = |&at: &usize| {
            let (before, after) = (&text[..at], &text[at + name.len()..]);
            let inside = before.rfind("{{") > before.rfind("}}") || !text.contains("{{");
            inside && !before.ends_with(in_word) && !after.starts_with(in_word)
        };
        match text.match_indices(name).map(|(at, _)| at).find(is_use) {
            Some(at) => self.site.error_within(text, at..at + name.len(), message),
            None => self.site.error(message),
        }
    }
}
