//! Chooses the resources of a run: from `--resources`, the spec, the user's configuration, or this machine.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::target::Loaded;
use crate::report::words::some_of;
use crate::resource::{self, Pool};
use crate::spec::{Source, load_resources};

pub fn pools(loaded: &Loaded) -> Result<Vec<Pool>> {
    let (recorded, options) = (&loaded.recorded, &loaded.recorded.options);
    let mut specs = match (&options.resources, &loaded.space.spec().resources, configured()) {
        (Some(file), _, _) => Some(load_resources(&recorded.source(file))?),
        (None, Some(specs), _) => Some(specs.clone()),
        (None, None, Some(path)) => Some(load_resources(&Source::read(&path)?)?),
        (None, None, None) => None,
    };
    let wants_gpus = loaded.space.steps().iter().any(|step| step.uses_gpus);
    let names: Vec<String> = match &specs {
        Some(specs) => specs.iter().map(|spec| spec.name.clone()).collect(),
        None if options.on.is_empty() => Vec::new(),
        None => resource::pools(None, None, false)?.into_iter().map(|pool| pool.name).collect(),
    };
    if let Some(unknown) = options.on.iter().find(|name| !names.contains(name)) {
        bail!("--on names `{unknown}`, which is not among the resources: {}", some_of(&names));
    }
    if let Some(specs) = specs.as_mut().filter(|_| !options.on.is_empty()) {
        specs.retain(|spec| options.on.contains(&spec.name));
    }
    Ok(resource::pools(specs.as_deref(), options.jobs, wants_gpus)?)
}

fn configured() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = chosen.or_else(|| Some(std::env::home_dir()?.join(".config")))?;
    Some(folder.join("sweepstake/resources.yaml")).filter(|path| path.exists())
}
