//! A sweep whose spec has been loaded, and whose journal has not been read yet.

use std::sync::Arc;

use anyhow::{Context, Result};

use crate::report::console::say;
use crate::sources::unwatched;
use crate::space::{Places, Space};
use crate::spec::{Outside, Overrides, Spec};
use crate::store::{Folder, Options, Recorded, Seal, Sweep};
use crate::words;

pub struct Loaded {
    pub folder: Folder,
    pub recorded: Recorded,
    pub space: Arc<Space>,
    pub outside: Outside,
}

impl Loaded {
    pub fn new(folder: Folder, recorded: Recorded, mut outside: Outside) -> Result<Loaded> {
        let Options { parameters, policy, .. } = recorded.options.clone();
        let spec = Spec::load(&recorded.source(&recorded.spec), &Overrides { parameters, policy }, &mut outside)?;
        Ok(Loaded { folder, recorded, space: Arc::new(Space::new(spec)?), outside })
    }

    /// Each step's first task stands for the rest. Files are pointed out only until the spec has run.
    pub fn warn_of_unwatched(&self) {
        let of_step = |step| {
            let bound = self.space.bind(self.space.tasks_of(step).next()?);
            let invocation = bound.invocation(&Places::unknown()).ok()?;
            Some(unwatched(&self.recorded.folder, &invocation.mentions(), &bound.inputs().ok()?))
        };
        let files: indexmap::IndexSet<_> = self.space.step_ids().filter_map(of_step).flatten().collect();
        for path in files.iter().filter(|_| !self.differs_only_in_how()).map(|path| words::printable(path)) {
            say(format!("warning: {path} is not watched; if the command reads it, list it under `inputs` in a spec"));
        }
    }

    /// As the latest run saw it.
    pub fn recorded(folder: Folder) -> Result<Loaded> {
        let recorded = Recorded::read(&folder)?.with_context(|| never_ran(&folder))?;
        let outside = Recorded::outside(&folder)?.unwrap_or_else(Outside::live);
        Loaded::new(folder, recorded, outside)
    }

    /// Whether every task is known to be done, without reading the journal.
    pub fn is_sealed(&self) -> bool {
        Seal::holds(&self.folder, &self.space, &self.recorded.folder)
    }

    /// Whether the latest run had the same spec and parameters, so that readers see the same tasks.
    pub fn differs_only_in_how(&self) -> bool {
        let what = |recorded: &Recorded| (recorded.spec.text.clone(), recorded.options.parameters.clone());
        Recorded::read(&self.folder).ok().flatten().is_some_and(|earlier| what(&earlier) == what(&self.recorded))
    }

    pub fn open(&self) -> Result<Sweep> {
        let sweep = Sweep::open(self.folder.clone(), self.space.clone(), &self.recorded.folder)?;
        sweep.ledger.damage().take(5).for_each(|damage| say(format!("warning: {damage}")));
        Ok(sweep)
    }

    /// How to name this sweep in a suggested command.
    pub fn name(&self) -> String {
        crate::expr::Script::join([words::path(self.folder.root())])
    }
}

pub fn never_ran(folder: &Folder) -> String {
    format!("no run is recorded in {}; start one with `sweepstake run SPEC`", words::path(folder.root()))
}
