//! Text with placeholders that no shell will read: an environment value, a path, a file's content.

use super::placeholder::Pieces;
use super::{Error, Names, Scope};

#[derive(Clone, Debug)]
pub struct Template(pub(super) Pieces);

impl Template {
    pub fn parse(text: &str, names: &Names) -> Result<Self, Error> {
        Pieces::parse(text, names).map(Self)
    }

    /// The slots that it reads, in order.
    pub fn slots(&self) -> &[usize] {
        &self.0.slots
    }

    /// The slots that each placeholder reads.
    pub fn placeholders(&self) -> impl Iterator<Item = &[usize]> {
        self.0.slots_by_placeholder()
    }

    pub fn render(&self, scope: &(impl Scope + ?Sized)) -> Result<String, Error> {
        self.fill(scope, false)
    }

    /// A glob pattern in which the values match only themselves, unless they are `raw`.
    pub fn render_glob(&self, scope: &(impl Scope + ?Sized)) -> Result<String, Error> {
        self.fill(scope, true)
    }

    /// Adds one word, or any number where the whole text is `args()`, `overrides()` or `flag()`.
    pub fn render_words(&self, scope: &(impl Scope + ?Sized), words: &mut Vec<String>) -> Result<(), Error> {
        match self.0.placeholders.as_slice() {
            [only] if self.0.texts.iter().all(String::is_empty) => only.words(scope, |label, value| {
                words.push([label, value].concat());
                Ok(())
            }),
            _ => self.render(scope).map(|word| words.push(word)),
        }
    }

    fn fill(&self, scope: &(impl Scope + ?Sized), glob: bool) -> Result<String, Error> {
        let mut text = self.0.texts[0].clone();
        for (placeholder, after) in self.0.placeholders.iter().zip(&self.0.texts[1..]) {
            let value = placeholder.text(scope)?;
            let escaped = || glob::Pattern::escape(&value).replace('{', "[{]").into();
            text.push_str(&if glob && !placeholder.is_raw() { escaped() } else { value });
            text.push_str(after);
        }
        Ok(text)
    }
}
