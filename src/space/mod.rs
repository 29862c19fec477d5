//! Points by index, the identity of tasks, and the graph of steps.

mod block;
mod bound;
mod label;
mod layout;
mod link;
mod matching;
mod overlap;
mod pipeline;
mod points;
mod render;
mod selection;
mod sift;
mod vet;
mod walk;

pub use bound::{Bound, Filter};
pub use label::label;
use layout::Layout;
pub use link::Link;
use points::Points;
pub use render::{Invocation, Places, Texts};

use crate::facts::{Retries, StepId};
pub use crate::spec::Reference;
use crate::spec::{Amount, Checkpointing, Meaning, Spec, SpecError, StepSpec};

/// The tasks of a spec. A task is found from its index when it is wanted, so a space of any size is small.
pub struct Space {
    spec: Spec,
    points: Points,
    layouts: Vec<Layout>,
    steps: Vec<Step>,
    links: Vec<Link>,
}

/// What holds for all tasks of a step.
#[derive(Clone, Debug)]
pub struct Step {
    pub name: String,
    pub tasks: u32,
    /// The names that the step sees.
    pub columns: Vec<String>,
    /// How many of the columns, from the first, identify a task.
    pub parameters: usize,
    pub pure: bool,
    pub retries: Retries,
    pub checkpoint: Option<Checkpointing>,
    /// The numbers of cores to choose from, ascending. Empty where there is no choice.
    pub widths: Vec<u32>,
    /// Whether its attempts need a folder, for themselves or for a task that follows.
    pub uses_out: bool,
    pub uses_gpus: bool,
    pub has_inputs: bool,
    /// As typed.
    pub outputs: Vec<String>,
    /// Whether it has `requires`.
    pub restricted: bool,
    /// Each metric's name and regular expression.
    pub metrics: Vec<(String, String)>,
    pub progress: Option<String>,
    /// As typed.
    pub command_template: String,
    /// The words before the script.
    pub shell: Vec<String>,
    pub references: Vec<Reference>,
}

impl Space {
    pub fn new(spec: Spec) -> Result<Space, SpecError> {
        let points = Points::new(&spec.grid)?;
        let layouts = spec.steps.iter().map(|step| Layout::new(&spec.grid, &points, step)).collect::<Result<_, _>>()?;
        let mut space = Space { spec, points, layouts, steps: Vec::new(), links: Vec::new() };
        space.links = space.link_steps()?;
        space.vet()?;
        space.steps = (0..space.layouts.len() as u16).map(|id| space.describe(StepId(id))).collect();
        Ok(space)
    }

    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// By [`StepId`]: needed steps first.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn links(&self) -> &[Link] {
        &self.links
    }

    /// Spaces with equal digests have the same tasks at the same places, with the same texts.
    pub fn digest(&self) -> u64 {
        self.spec.digest
    }

    fn describe(&self, id: StepId) -> Step {
        let (step, layout, vocabulary) =
            (&self.spec.steps[id.index()], &self.layouts[id.index()], &self.spec.vocabulary);
        let meanings =
            |step: &StepSpec| step.launch_slots.iter().map(|&slot| vocabulary.meaning(slot)).collect::<Vec<_>>();
        let (own, recipe) = (meanings(step), &step.recipe);
        let is_read =
            self.spec.steps.iter().any(|other| meanings(other).contains(&Meaning::Upstream(Reference::Out(id))));
        let reference =
            |meaning: &Meaning| if let Meaning::Upstream(reference) = meaning { Some(*reference) } else { None };
        Step {
            name: step.name.clone(),
            tasks: layout.tasks.groups(),
            columns: layout.slots.iter().map(|&slot| vocabulary.all[slot].clone()).collect(),
            parameters: layout.identifying,
            pure: step.pure,
            retries: step.retries,
            checkpoint: step.checkpoint,
            widths: step.amounts.widths.clone(),
            uses_out: is_read
                || own.iter().any(|meaning| matches!(meaning, Meaning::Out | Meaning::Upstream(Reference::Previous)))
                || !(recipe.outputs.is_empty() && recipe.templates.is_empty()),
            uses_gpus: !matches!(step.amounts.gpus, None | Some(Amount::Fixed(0))),
            has_inputs: !recipe.inputs.is_empty(),
            outputs: recipe.outputs.iter().map(|output| output.origin.text.clone()).collect(),
            restricted: step.requires.is_some(),
            metrics: step.metrics.clone(),
            progress: step.progress.clone(),
            command_template: recipe.typed(),
            shell: recipe.shell.clone(),
            references: own.iter().filter_map(reference).collect(),
        }
    }
}
