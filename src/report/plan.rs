//! The text of `plan`.

use std::io::{self, Write};

use serde_json::{Map, Value, json};

use super::words::printable;
use crate::facts::Task;
use crate::space::{Places, Space};
use crate::spec::SpecError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Spec(#[from] SpecError),
    #[error(transparent)]
    Write(#[from] io::Error),
}

/// A task's command, with the folders that exist only once it runs left as placeholders.
fn command(space: &Space, task: Task) -> Result<String, SpecError> {
    Ok(space.bind(task).invocation(&Places::unknown())?.shown)
}

pub fn write_json_line(space: &Space, task: Task, to: &mut impl Write) -> Result<(), Error> {
    let (step, bound) = (&space.steps()[task.step.index()], space.bind(task));
    let params: Map<_, _> = step.values_of(&bound).map(|(name, value)| (name.into(), Value::from(value))).collect();
    let line = json!({"step": step.name, "params": params, "command": command(space, task)?});
    Ok(writeln!(to, "{line}")?)
}

pub fn write_command(space: &Space, task: Task, to: &mut impl Write) -> Result<(), Error> {
    writeln!(to, "  # {}", printable(&space.label(task)))?;
    for line in command(space, task)?.trim_end().lines() {
        writeln!(to, "  {}", printable(&line.replace('\t', "    ")))?;
    }
    Ok(())
}
