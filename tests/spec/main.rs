//! The spec language, from text to tasks, through the library.

mod commands;
mod fuzz;
mod mistakes;
mod naive;
mod pipelines;
mod points;
mod schema;

use std::fs;

use sweepstake::facts::{StepId, Task};
use sweepstake::space::Space;
use sweepstake::spec::{Outside, Overrides, Source, Spec, SpecError};

/// Loads `s.yaml` in a folder that holds these files.
fn try_load(text: &str, files: &[(&str, &str)], overrides: &Overrides) -> Result<Space, SpecError> {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        fs::write(folder.path().join(name), content).unwrap();
    }
    let source = Source { name: "s.yaml".into(), text: text.into(), folder: folder.path().into() };
    Space::new(Spec::load(&source, overrides, &mut Outside::live())?)
}

#[track_caller]
fn load_with(text: &str, files: &[(&str, &str)]) -> Space {
    try_load(text, files, &Overrides::default()).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn load(text: &str) -> Space {
    load_with(text, &[])
}

fn task(step: u16, index: u32) -> Task {
    Task { step: StepId(step), index }
}

/// A task's values, as in "a=1 b=x".
fn point(space: &Space, task: Task) -> String {
    let bound = space.bind(task);
    let pairs = space.steps()[task.step.index()].columns.iter().zip(bound.values());
    pairs.filter_map(|(name, value)| Some(format!("{name}={}", value.as_ref()?))).collect::<Vec<_>>().join(" ")
}

fn points(space: &Space, step: u16) -> Vec<String> {
    (0..space.steps()[usize::from(step)].tasks).map(|index| point(space, task(step, index))).collect()
}
