//! Names, resolved once to slots, and the values that fill those slots at a point.

use super::Value;

/// The names that a text may use. A name's position is its slot.
#[derive(Clone, Debug, Default)]
pub struct Names {
    all: Vec<String>,
    parameters: usize,
}

impl Names {
    /// The first `parameters` of `all` are those that `args()`, `overrides()` and `json()` list.
    pub fn new(all: impl IntoIterator<Item: AsRef<str>>, parameters: usize) -> Self {
        let all: Vec<String> = all.into_iter().map(|name| name.as_ref().to_owned()).collect();
        Self { parameters: parameters.min(all.len()), all }
    }

    pub fn slot(&self, name: &str) -> Option<usize> {
        self.all.iter().position(|known| known == name)
    }

    pub(super) fn all(&self) -> Vec<&str> {
        self.all.iter().map(String::as_str).collect()
    }

    pub(super) fn parameters(&self) -> &[String] {
        &self.all[..self.parameters]
    }
}

/// The values at one point.
pub trait Scope {
    /// `None` where the parameter is absent.
    fn value(&self, slot: usize) -> Option<&Value>;
}

impl Scope for [Option<Value>] {
    fn value(&self, slot: usize) -> Option<&Value> {
        self.get(slot)?.as_ref()
    }
}

impl Scope for [Option<&Value>] {
    fn value(&self, slot: usize) -> Option<&Value> {
        *self.get(slot)?
    }
}

impl<T> Scope for Vec<T>
where
    [T]: Scope,
{
    fn value(&self, slot: usize) -> Option<&Value> {
        self.as_slice().value(slot)
    }
}
