//! A task in words: its values by name, its name for people, and the files that it mentions.

use std::borrow::Cow;

use super::{Bound, Invocation, Space, Step};
use crate::facts::Task;

impl Step {
    /// Parameters, then derived values, without the absent ones.
    pub fn values_of<'a>(&'a self, bound: &'a Bound) -> impl Iterator<Item = (&'a str, &'a str)> {
        named(&self.columns, bound)
    }

    pub fn parameters_of<'a>(&'a self, bound: &'a Bound) -> impl Iterator<Item = (&'a str, &'a str)> {
        named(&self.columns[..self.parameters], bound)
    }
}

fn named<'a>(columns: &'a [String], bound: &'a Bound) -> impl Iterator<Item = (&'a str, &'a str)> {
    columns.iter().zip(bound.values()).filter_map(|(name, value)| Some((name.as_str(), value.as_ref()?.as_ref())))
}

impl Space {
    /// "n=64 seed=1", after the step's name where that is needed.
    pub fn label(&self, task: Task) -> String {
        let (step, bound) = (&self.steps()[task.step.index()], self.bind(task));
        label(&step.name, self.steps().len(), step.parameters_of(&bound))
    }
}

/// The name of a task of one of so many `steps`.
pub fn label<'a>(step: &str, steps: usize, parameters: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let mut words: Vec<String> = parameters.map(|(name, value)| format!("{name}={value}")).collect();
    if steps > 1 || words.is_empty() {
        words.insert(0, step.into());
    }
    words.join(" ")
}

impl Invocation {
    /// All the text in which it may name a source file.
    pub fn mentions(&self) -> Cow<'_, str> {
        let mut text = Cow::Borrowed(self.script.as_deref().unwrap_or(&self.shown));
        self.env.iter().for_each(|(name, value)| *text.to_mut() += &format!("\n{name}={value}"));
        self.templates.iter().for_each(|(_, content)| *text.to_mut() += &format!("\n{content}"));
        text
    }
}
