//! `sweepstake describe`.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Map, json};

use super::pools::pools;
use super::target::Target;
use crate::engine::Briefing;
use crate::facts::ResourceId;
use crate::store::Selection;

/// Show what has been learned of each step: what drives its time and memory, its kinds of run, and its resources.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// JSON, not YAML.
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let loaded = self.target.read()?;
        let Briefing { mut scheduler, tasks, .. } =
            Briefing::new(loaded.open()?, pools(&loaded)?, &Selection::default())?;
        scheduler.fit_now();
        let mut steps = Map::new();
        for (id, step) in loaded.space.step_ids().zip(loaded.space.steps()) {
            let pace = |(resource, name)| (name, json!(scheduler.pace(id, ResourceId(resource))));
            let mut portrait = json!(scheduler.description(id).portrait());
            portrait["resources"] = (0..).zip(tasks.resource_names()).map(pace).collect::<Map<_, _>>().into();
            steps.insert(step.name.clone(), portrait);
        }
        super::print(if self.json { format!("{:#}\n", json!(steps)) } else { serde_yaml::to_string(&steps)? })
    }
}
