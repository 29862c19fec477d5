//! The options of `run`, `resume` and `plan` that stand beside the spec.

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::spec::Source;
use crate::store::{Options, Text};
use crate::words;

/// What `run` and `plan` take beyond the spec.
#[derive(clap::Args)]
pub struct Choices {
    /// Slots on this machine.
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1 << 16))]
    jobs: Option<u32>,
    /// Use only these resources.
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    on: Vec<String>,
    /// Take the resources from this file.
    #[arg(long, value_name = "FILE")]
    resources: Option<PathBuf>,
    /// Only the tasks where this holds, and what they need.
    #[arg(long, value_name = "EXPR")]
    only: Option<String>,
    /// Add or replace a parameter: n=64,128 or seed=1..5.
    #[arg(short, long = "parameter", value_name = "NAME=FORM")]
    parameters: Vec<String>,
    /// Change a policy: replicas=0 or deadline=18:00.
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Go on even if the first 20 tasks all fail.
    #[arg(long)]
    keep_going: bool,
}

/// The spec's keys that a sweep without one takes as options.
#[derive(clap::Args, Default)]
pub struct StepKeys {
    /// With a command after `--`: it writes only in {{out}}, so it may be replicated.
    #[arg(long)]
    pure: bool,
    /// With a command after `--`: end an attempt that takes longer, such as 10m.
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
    /// With a command after `--`: how often to try a failed task again.
    #[arg(long, value_name = "N")]
    retries: Option<String>,
}

impl Choices {
    pub fn has_filter(&self) -> bool {
        self.only.is_some()
    }

    /// What is given replaces what was recorded; parameters and policies are added after it.
    pub fn over(&self, mut options: Options) -> Result<Options> {
        let replace_by_name = |old: &mut Vec<String>, new: &[String]| {
            old.retain(|old| new.iter().all(|new| new.split('=').next() != old.split('=').next()));
            old.extend_from_slice(new);
        };
        replace_by_name(&mut options.parameters, &self.parameters);
        replace_by_name(&mut options.policy, &self.set);
        if let Some(path) = &self.resources {
            let Source { name, text, .. } = Source::read(path)?;
            options.resources = Some(Text { name, text });
        }
        if !self.on.is_empty() {
            options.on.clone_from(&self.on);
        }
        options.only = self.only.clone().or(options.only);
        options.jobs = self.jobs.or(options.jobs);
        options.keep_going |= self.keep_going;
        Ok(options)
    }
}

impl StepKeys {
    pub fn given(&self) -> impl Iterator<Item = (&str, &str)> {
        let values = [self.pure.then_some("true"), self.timeout.as_deref(), self.retries.as_deref()];
        ["pure", "timeout", "retries"].into_iter().zip(values).filter_map(|(key, value)| Some((key, value?)))
    }

    pub fn refuse(&self) -> Result<()> {
        let Some((key, value)) = self.given().next() else { return Ok(()) };
        bail!("--{key} goes with a command after `--`; in a spec, write `{key}: {}`", words::printable(value))
    }
}
