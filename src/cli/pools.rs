//! Chooses the resources of a run: from `--resources`, the spec, the user's configuration, or this machine.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::loaded::Loaded;
use crate::resource::{self, Pool, Purpose};
use crate::spec::{PoolSpec, Source, load_resources};
use crate::words::some_of;

/// For a command that runs nothing.
pub fn pools(loaded: &Loaded) -> Result<Vec<Pool>> {
    choose(loaded, Purpose::Looking)
}

/// A request that Slurm would never grant is an error.
pub fn pools_to_run(loaded: &Loaded) -> Result<Vec<Pool>> {
    choose(loaded, Purpose::Running)
}

/// With no `specs`, the Slurm job that this process is in, or else this machine.
pub fn of(purpose: Purpose, specs: Option<&[PoolSpec]>, jobs: Option<u32>, wants_gpus: bool) -> Result<Vec<Pool>> {
    let job = if specs.is_none() { resource::allocation(jobs, wants_gpus)? } else { None };
    Ok(job.map_or_else(|| resource::pools_for(purpose, specs, jobs, wants_gpus), Ok)?)
}

fn choose(loaded: &Loaded, purpose: Purpose) -> Result<Vec<Pool>> {
    let (mut specs, options) = (specs(Some(loaded))?, &loaded.recorded.options);
    let wants_gpus = loaded.space.steps().iter().any(|step| step.uses_gpus);
    if let Some(specs) = specs.as_mut().filter(|_| !options.on.is_empty()) {
        let names: Vec<String> = specs.iter().map(|spec| spec.name.clone()).collect();
        refuse_unknown(options.on.iter().map(|name| group_of(name)), &names)?;
        specs.retain(|spec| options.on.iter().any(|name| group_of(name) == spec.name));
    }
    let mut pools = of(purpose, specs.as_deref(), options.jobs, wants_gpus)?;
    let names: Vec<String> = pools.iter().map(|pool| pool.name.clone()).collect();
    refuse_unknown(options.on.iter().map(String::as_str).filter(|name| specs.is_none() || name.contains('/')), &names)?;
    let is_chosen = |pool: &Pool| options.on.iter().any(|name| *name == pool.name || name == pool.entry());
    pools.retain(|pool| options.on.is_empty() || is_chosen(pool));
    Ok(pools)
}

/// `None` stands for this machine.
pub fn specs(loaded: Option<&Loaded>) -> Result<Option<Vec<PoolSpec>>> {
    let file = loaded.and_then(|loaded| Some(loaded.recorded.source(loaded.recorded.options.resources.as_ref()?)));
    Ok(match (file, loaded.and_then(|loaded| loaded.space.spec().resources.clone()), configured()) {
        (Some(file), _, _) => Some(load_resources(&file)?),
        (None, None, Some(path)) => Some(load_resources(&Source::read(&path)?)?),
        (None, specs, _) => specs,
    })
}

/// `lab` for its host `lab/node1`.
fn group_of(name: &str) -> &str {
    name.split_once('/').map_or(name, |(group, _)| group)
}

fn refuse_unknown<'a>(mut chosen: impl Iterator<Item = &'a str>, names: &[String]) -> Result<()> {
    if let Some(unknown) = chosen.find(|chosen| names.iter().all(|name| name != chosen)) {
        bail!("--on names `{unknown}`, which is not among the resources: {}", some_of(names));
    }
    Ok(())
}

fn configured() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = chosen.or_else(|| Some(std::env::home_dir()?.join(".config")))?;
    Some(folder.join("sweepstake/resources.yaml")).filter(|path| path.exists())
}
