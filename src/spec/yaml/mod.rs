//! YAML as a tree whose scalars keep their spelling and whose nodes know their place.

mod guards;
mod read;
mod site;
mod slips;

use std::sync::Arc;

pub use site::Site;

use super::{Source, SpecError};

/// The largest document, in bytes. It also bounds the text that aliases expand to.
pub const MAX_BYTES: usize = 32 << 20;
/// The most nodes in a document, once aliases are expanded.
pub const MAX_NODES: u32 = 1_000_000;
pub const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: Kind,
    pub site: Site,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// Nothing was written, as after `key:`. `null` and `~` are scalars like any other.
    Empty,
    Scalar(String),
    List(Vec<Node>),
    /// Keys are distinct, and `<<` is already merged.
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    /// The key's place.
    pub site: Site,
    pub value: Node,
}

/// Reads the one document of a source.
pub fn parse(source: &Source) -> Result<Node, SpecError> {
    if source.text.len() > MAX_BYTES {
        let message = format!("{} is larger than the limit of {} MiB", source.name, MAX_BYTES >> 20);
        return Err(SpecError::new(message).help("long lists of values belong in a `table:` or in `lines(...)`"));
    }
    let text = source.text.trim_start_matches('\u{feff}');
    read::document(&Arc::new(Source::inline(&source.name, text)))
}

impl Node {
    pub fn error(&self, message: impl Into<String>) -> SpecError {
        self.site.error(message)
    }

    /// The error for a node of the wrong kind.
    pub fn expected(&self, what: &str) -> SpecError {
        let (found, help) = match &self.kind {
            Kind::Empty => ("nothing".into(), None),
            Kind::Scalar(text) => (format!("`{text}`"), slips::in_scalar(text)),
            Kind::List(_) => ("a list".into(), None),
            Kind::Map(_) => ("a mapping".into(), None),
        };
        self.error(format!("expected {what}, found {found}")).maybe_help(help)
    }

    /// `what` describes the node for the error, as in "a file name".
    pub fn scalar(&self, what: &str) -> Result<&str, SpecError> {
        match &self.kind {
            Kind::Scalar(text) => Ok(text),
            Kind::Empty => Err(self.expected(what)),
            _ => Err(self.expected(what).help("if this is text that holds `: ` or starts with a bracket, quote it")),
        }
    }

    pub fn entries(&self, what: &str) -> Result<&[Entry], SpecError> {
        match &self.kind {
            Kind::Map(entries) => Ok(entries),
            Kind::Empty => Ok(&[]),
            _ => Err(self.expected(what)),
        }
    }

    /// A list's items. Any other node stands for a list of itself.
    pub fn items(&self) -> &[Node] {
        match &self.kind {
            Kind::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// A mapping's value for a key.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let Kind::Map(entries) = &self.kind else { return None };
        entries.iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }
}

#[cfg(test)]
mod tests;
