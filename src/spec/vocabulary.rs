//! The names that a step's texts may use: the columns of a point, then those that are known only at launch.

use super::SpecError;
use crate::expr::Names;
use crate::facts::StepId;

/// A folder or file of another task, which a command names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reference {
    /// `{{step.out}}`
    Out(StepId),
    /// `{{step.table}}`
    Table(StepId),
    /// `{{previous.out}}`
    Previous,
}

/// What a slot stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Column,
    Out,
    Cores,
    Checkpoint,
    Upstream(Reference),
}

#[derive(Clone, Debug)]
pub struct Vocabulary {
    pub all: Vec<String>,
    columns: usize,
    pub(super) names: Names,
    /// The same, but `args()` and its kin list nothing. What a text then reads is what it names outright.
    pub(super) outright: Names,
}

impl Vocabulary {
    /// In the order that [`Vocabulary::meaning`] expects. `steps` is by [`StepId`].
    pub(super) fn launch_names(steps: &[&str]) -> Vec<String> {
        let of_steps = steps.iter().flat_map(|step| [format!("{step}.out"), format!("{step}.table")]);
        ["out", "cores", "checkpoint", "previous.out"].map(String::from).into_iter().chain(of_steps).collect()
    }

    pub(super) fn new(columns: &[String], parameters: usize, launch_names: &[String]) -> Vocabulary {
        let all = [columns, launch_names].concat();
        Vocabulary { names: Names::new(&all, parameters), outright: Names::new(&all, 0), columns: columns.len(), all }
    }

    pub fn meaning(&self, slot: usize) -> Meaning {
        let step = |at: usize| StepId(((at - 4) / 2) as u16);
        match slot.checked_sub(self.columns) {
            None => Meaning::Column,
            Some(0) => Meaning::Out,
            Some(1) => Meaning::Cores,
            Some(2) => Meaning::Checkpoint,
            Some(3) => Meaning::Upstream(Reference::Previous),
            Some(at) if at % 2 == 0 => Meaning::Upstream(Reference::Out(step(at))),
            Some(at) => Meaning::Upstream(Reference::Table(step(at))),
        }
    }

    pub fn columns(&self) -> &[String] {
        &self.all[..self.columns]
    }

    pub fn cores_slot(&self) -> usize {
        self.columns + 1
    }

    pub fn checkpoint_slot(&self) -> usize {
        self.columns + 2
    }
}

/// The columns that `export` adds of its own.
#[rustfmt::skip]
const EXPORTED: &[&str] = &[
    "task_id", "task_step", "task_status", "task_attempts", "task_resource", "task_seconds", "task_cpu_seconds",
    "task_peak_memory_bytes", "task_exit_code", "task_out",
    "attempt_kind", "attempt_outcome", "attempt_resource", "attempt_start", "attempt_seconds", "attempt_cores",
];

/// Refuses a name for a parameter, a derived value or a metric that would be mistaken for something else.
pub(super) fn check_column(name: &str, taken: &[String], error: impl Fn(String) -> SpecError) -> Result<(), SpecError> {
    if name.is_empty() || name.trim() != name || name.contains(char::is_control) || name.contains(['`', '{', '}']) {
        let help = "a name holds no backtick, brace or control character, and no space at either end";
        Err(error(format!("{name:?} cannot be a name")).help(help))
    } else if EXPORTED.contains(&name) {
        Err(error(format!("the name `{name}` is taken by a column that `export` adds")).help("choose another"))
    } else if taken.iter().any(|taken| taken == name) {
        let help = match name {
            "cores" => "call it `threads`, say, and give the step `cores: threads`",
            _ => "choose another",
        };
        Err(error(format!("the name `{name}` is taken: `{{{{{name}}}}}` has a meaning of its own")).help(help))
    } else {
        Ok(())
    }
}
