//! From YAML to a checked spec, with located errors.

mod amount;
mod change;
mod checkpoint;
mod deadline;
mod doubts;
mod error;
mod grid;
pub mod import;
mod keys;
pub(crate) mod order;
mod outside;
mod overrides;
mod pipeline;
mod policy;
mod pools;
mod product;
mod recipe;
mod remote;
mod rows;
mod sample;
mod slurm;
mod source;
mod step;
pub mod table;
mod texts;
pub mod units;
mod values;
mod vocabulary;
mod written;
pub mod yaml;

use std::path::Path;
use std::sync::Arc;

pub(crate) use amount::Amount;
pub use change::Change;
pub use checkpoint::Checkpointing;
pub use deadline::Deadline;
pub use error::SpecError;
pub(crate) use grid::Grid;
pub(crate) use keys::listed;
pub use outside::Outside;
pub use overrides::Overrides;
pub use policy::{Descriptions, Policy, TaskOrder};
pub use pools::{PoolSpec, load_resources};
pub(crate) use product::{Axis, Product};
pub(crate) use recipe::Command;
pub use remote::{RemoteSpec, Route};
pub use slurm::SlurmSpec;
pub use source::Source;
pub(crate) use step::StepSpec;
pub(crate) use values::{MAX_POINTS, Values, fingerprint};
pub use vocabulary::Reference;
pub(crate) use vocabulary::{Meaning, Vocabulary};
pub(crate) use written::Written;
use xxhash_rust::xxh3::Xxh3;
use yaml::{Kind, Node};

/// A spec whose every key has been read. What depends on its points is checked by `Space::new`.
#[derive(Clone, Debug)]
pub struct Spec {
    pub resources: Option<Vec<PoolSpec>>,
    pub policy: Policy,
    /// What the user should hear of, though it stops nothing.
    pub notes: Vec<String>,
    pub(crate) grid: Grid,
    /// By `StepId`.
    pub(crate) steps: Vec<StepSpec>,
    pub(crate) vocabulary: Vocabulary,
    /// A hash of all that decides the tasks.
    pub(crate) digest: u64,
}

impl Spec {
    pub fn load(source: &Source, overrides: &Overrides, outside: &mut Outside) -> Result<Spec, SpecError> {
        let root = yaml::parse(source)?;
        if let Kind::Empty = root.kind {
            return Err(SpecError::new(format!("{} is empty", source.name))
                .help("`sweepstake init` writes a spec to start from"));
        }
        keys::check(&root, "at the top level", &[keys::SWEEP, keys::STEP])?;
        let resources = root.get("resources").map(pools::read).transpose()?;
        let mut policy = Policy::default();
        let written = root.get("policy").map_or(Ok(&[][..]), |node| node.entries("a mapping under `policy`"))?;
        written.iter().chain(&overrides.policy_entries()?).try_for_each(|entry| policy.set(entry))?;

        let drafts = pipeline::drafts(&root)?;
        let named_steps = drafts.iter().map(|draft| draft.name).filter(|_| root.get("steps").is_some());
        let launch_names = Vocabulary::launch_names(&named_steps.collect::<Vec<_>>());
        let mut reading = Reading { folder: &source.folder, outside, notes: Vec::new() };
        // Many a sweep has a parameter called `checkpoint`, which is in nobody's way unless a step saves.
        let saves = drafts.iter().any(|draft| draft.get("checkpoint").is_some());
        let taken: Vec<_> = launch_names.iter().filter(|name| saves || *name != "checkpoint").cloned().collect();
        let grid = Grid::read(&root, &overrides.parameter_entries()?, &taken, &mut reading)?;
        let vocabulary = Vocabulary::new(&grid.columns, grid.parameters, &launch_names);
        let steps = drafts.iter().map(|draft| StepSpec::read(draft, &vocabulary, resources.as_deref(), &mut reading));
        let steps: Vec<_> = steps.collect::<Result<_, _>>()?;
        reading.notes.extend(steps.iter().flat_map(|step| doubts::about_placeholders(step, &grid, &vocabulary)));

        // The mappings of a union often share a list, and with it a note.
        let notes = reading.notes.into_iter().collect::<indexmap::IndexSet<_>>().into_iter().collect();
        let mut hasher = Xxh3::new();
        let typed = [env!("CARGO_PKG_VERSION"), &source.text]
            .into_iter()
            .chain(overrides.parameters.iter().map(String::as_str));
        hasher.update(&fingerprint(typed.map(Some)).to_le_bytes());
        reading.outside.hash_into(&mut hasher);
        Ok(Spec { resources, policy, notes, grid, steps, vocabulary, digest: hasher.digest() })
    }
}

/// What the readers of all keys share.
struct Reading<'a> {
    folder: &'a Path,
    outside: &'a mut Outside,
    notes: Vec<String>,
}

impl Reading<'_> {
    /// The file that a node names.
    fn file(&mut self, node: &Node, name: &str) -> Result<Arc<Source>, SpecError> {
        self.outside.file(self.folder, name).cloned().map_err(|cause| {
            node.error(format!("cannot read {name}: {cause}")).note(format!("paths start in {}", self.folder.display()))
        })
    }
}
