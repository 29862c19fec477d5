//! `sweepstake set`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::post;
use super::target::Target;
use crate::host::clock::unix_now;
use crate::report::console::say;
use crate::spec::Change;
use crate::store::Letter;
use crate::words::policy;

/// Change the policy, deadline, slots or resources of a running sweep, or show the policy in force.
#[derive(clap::Args)]
pub struct Args {
    /// A spec or a sweep folder; by default, the one sweep folder here.
    #[arg(value_name = "SPEC")]
    path: Option<PathBuf>,
    /// A key of `policy`, slots=N, NAME.slots=N, drain=NAME, restore=NAME or add='NAME: {...}'.
    #[arg(value_name = "KEY=VALUE")]
    changes: Vec<String>,
    /// The sweep folder, if it is not NAME.sweep beside NAME.yaml.
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
}

impl Args {
    pub fn execute(mut self) -> Result<ExitCode> {
        let is_change = |path: &Path| path.to_string_lossy().contains('=') && !path.exists();
        if let Some(first) = self.path.take_if(|path| is_change(path)) {
            self.changes.insert(0, first.to_string_lossy().into());
        }
        for change in &self.changes {
            Change::read(change)?;
        }
        let (target, is_question) = (Target::new(self.path, self.dir), self.changes.is_empty());
        match post::send(&target.folder()?, &Letter::Set(self.changes))? {
            Some(answer) if is_question => super::print(answer),
            Some(answer) => {
                say(answer.trim_end());
                Ok(ExitCode::SUCCESS)
            }
            None if is_question => {
                let policy = target.read()?.space.spec().policy.clone();
                say("note: this sweep is not running; a run that began now would have this policy");
                super::print(policy::in_force(&policy, policy.deadline.map(|deadline| deadline.due(unix_now()))))
            }
            None => {
                bail!("this sweep is not running, so nothing was changed; `run` takes `--set KEY=VALUE` and `-j N`")
            }
        }
    }
}
