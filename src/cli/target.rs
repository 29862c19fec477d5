//! Finds and loads the sweep that a command is about, from a spec, a sweep folder or a command line.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::report::console::say;
use crate::sources::unwatched;
use crate::space::{Places, Space};
use crate::spec::{Outside, Overrides, Source, Spec};
use crate::store::{Folder, Options, Recorded, Seal, Sweep, Text};
use crate::words;

#[derive(clap::Args)]
pub struct Target {
    /// A spec or a sweep folder; by default, the one sweep folder here.
    #[arg(value_name = "SPEC")]
    path: Option<PathBuf>,
    /// The sweep folder, if it is not NAME.sweep beside NAME.yaml.
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
}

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

pub struct Loaded {
    pub folder: Folder,
    pub recorded: Recorded,
    pub space: Arc<Space>,
    pub outside: Outside,
}

impl Target {
    pub fn new(path: Option<PathBuf>, dir: Option<PathBuf>) -> Target {
        Target { path, dir }
    }

    /// For commands that only read. A spec is seen with the options of its latest run; a folder as that run saw it.
    pub fn read(&self) -> Result<Loaded> {
        self.read_noting(note_edit)
    }

    /// `note` is given what a folder has recorded, where that stands in for the spec.
    pub fn read_noting(&self, note: impl FnOnce(&Recorded)) -> Result<Loaded> {
        let (folder, spec) = self.find()?;
        if self.dir.is_some() && !Folder::is_sweep(folder.root()) {
            bail!(never_ran(&folder));
        }
        match spec {
            Some(spec) => {
                let options =
                    Recorded::read(&folder).ok().flatten().map(|recorded| recorded.options).unwrap_or_default();
                Loaded::new(folder, Recorded::new(spec, options), Outside::live())
            }
            None => Loaded::recorded(folder).inspect(|loaded| note(&loaded.recorded)),
        }
    }

    /// For `run` and `plan`: the spec, the command, or what the folder has recorded.
    pub fn prepare(&self, choices: &Choices, keys: &StepKeys, command: &[String]) -> Result<Loaded> {
        let (folder, spec) = match (command, &self.path) {
            ([], None) if self.dir.is_none() => {
                bail!("name a spec, as in `sweepstake run sweep.yaml`, or give a command after `--`")
            }
            ([], _) => keys.refuse().and_then(|()| self.find())?,
            (_, Some(path)) => bail!("give either {} or a command after `--`, not both", words::path(path)),
            (_, None) => {
                let folder = Folder::open(&self.dir.clone().unwrap_or_else(|| folder_for(command)))?;
                let spec = Source::for_command(command, std::env::current_dir()?);
                (folder, Some(keys.given().fold(spec, |spec, (key, value)| spec.with(key, value))))
            }
        };
        let Some(spec) = spec else { return resumed(folder, choices) };
        let loaded = Loaded::new(folder, Recorded::new(spec, choices.over(Options::default())?), Outside::live())?;
        loaded.space.spec().notes.iter().for_each(|note| say(format!("warning: {}", words::printable(note))));
        loaded.warn_of_unwatched();
        Ok(loaded)
    }

    pub fn resume(&self, choices: &Choices) -> Result<Loaded> {
        resumed(self.folder()?, choices)
    }

    pub fn is_named(&self) -> bool {
        self.path.is_some() || self.dir.is_some()
    }

    pub fn folder(&self) -> Result<Folder> {
        Ok(self.find()?.0)
    }

    fn find(&self) -> Result<(Folder, Option<Source>)> {
        match (&self.path, &self.dir) {
            (Some(path), Some(_)) if path.is_dir() => {
                bail!("--dir goes with a spec, and {} is a folder", words::path(path))
            }
            (Some(path), dir) if !path.is_dir() => {
                let spec = Source::read(path)?;
                Ok((Folder::open(&dir.clone().unwrap_or_else(|| path.with_extension("sweep")))?, Some(spec)))
            }
            (Some(folder), _) | (None, Some(folder)) if Folder::is_sweep(folder) => Ok((Folder::open(folder)?, None)),
            (Some(folder), _) | (None, Some(folder)) => bail!("{} is not a sweep folder", words::path(folder)),
            (None, None) => {
                let folder = the_only_sweep()?;
                let spec =
                    ["yaml", "yml"].map(|ending| folder.with_extension(ending)).into_iter().find(|spec| spec.is_file());
                Ok((Folder::open(&folder)?, spec.as_deref().map(Source::read).transpose()?))
            }
        }
    }
}

fn resumed(folder: Folder, choices: &Choices) -> Result<Loaded> {
    let mut recorded = Recorded::read(&folder)?.with_context(|| never_ran(&folder))?;
    if !recorded.folder.is_dir() {
        bail!("the sweep ran in {}, which is gone; name its spec, with --dir", recorded.folder.display());
    }
    note_edit(&recorded);
    recorded.options = choices.over(recorded.options)?;
    Loaded::new(folder, recorded, Outside::live()).inspect(Loaded::warn_of_unwatched)
}

fn note_edit(recorded: &Recorded) {
    let file = recorded.spec_file(&recorded.folder);
    if Source::read(&file).is_ok_and(|now| now.text != recorded.spec.text) {
        let file = words::path(&file);
        say(format!(
            "note: {file} has been edited since the last run; name it in place of the folder to take the edits"
        ));
    }
}

fn never_ran(folder: &Folder) -> String {
    format!("no run is recorded in {}; start one with `sweepstake run SPEC`", words::path(folder.root()))
}

fn the_only_sweep() -> Result<PathBuf> {
    let entries = std::fs::read_dir(".")?.filter_map(|entry| Some(PathBuf::from(entry.ok()?.file_name())));
    let mut sweeps: Vec<_> = entries.filter(|path| Folder::is_sweep(path)).collect();
    sweeps.sort();
    match sweeps.len() {
        0 if Folder::is_sweep(Path::new(".")) => Ok(".".into()),
        0 => bail!("there is no sweep folder here; name a spec or a sweep folder"),
        1 => Ok(sweeps.remove(0)),
        _ => bail!("name one of the sweeps here: {}", words::some_of(sweeps.iter().map(|path| words::path(path)))),
    }
}

/// Named for the script among the first words, or else the program: `heat-py.sweep`. The words alone decide, so the
/// same command always finds the same folder.
fn folder_for(command: &[String]) -> PathBuf {
    let words = || command.iter().flat_map(|word| word.split_whitespace());
    let is_script =
        |word: &&str| !word.contains("{{") && !word.starts_with('-') && Path::new(word).extension().is_some();
    let program = words().take(3).find(is_script).or_else(|| words().next()).unwrap_or_default();
    let name = program.rsplit('/').next().unwrap_or_default().replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
    let name: String = name.trim_matches('-').chars().take(40).collect();
    format!("{}.sweep", if name.is_empty() { "command" } else { &name }).into()
}

impl Choices {
    pub fn has_filter(&self) -> bool {
        self.only.is_some()
    }

    /// What is given replaces what was recorded; parameters and policies are added after it.
    fn over(&self, mut options: Options) -> Result<Options> {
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
    fn given(&self) -> impl Iterator<Item = (&str, &str)> {
        let values = [self.pure.then_some("true"), self.timeout.as_deref(), self.retries.as_deref()];
        ["pure", "timeout", "retries"].into_iter().zip(values).filter_map(|(key, value)| Some((key, value?)))
    }

    fn refuse(&self) -> Result<()> {
        let Some((key, value)) = self.given().next() else { return Ok(()) };
        bail!("--{key} goes with a command after `--`; in a spec, write `{key}: {}`", words::printable(value))
    }
}

impl Loaded {
    fn new(folder: Folder, recorded: Recorded, mut outside: Outside) -> Result<Loaded> {
        let Options { parameters, policy, .. } = recorded.options.clone();
        let spec = Spec::load(&recorded.source(&recorded.spec), &Overrides { parameters, policy }, &mut outside)?;
        Ok(Loaded { folder, recorded, space: Arc::new(Space::new(spec)?), outside })
    }

    /// Each step's first task stands for the rest. Files are pointed out only until the spec has run.
    fn warn_of_unwatched(&self) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_filed_under_its_script_or_program() {
        let folder = |command: &str| folder_for(&command.split(' ').map(String::from).collect::<Vec<_>>());
        assert_eq!(folder("python -u src/heat.py --n {{n}}"), Path::new("heat-py.sweep"));
        assert_eq!(folder("/usr/bin/gzip -{{level}} {{file}}.txt"), Path::new("gzip.sweep"));
        assert_eq!(folder("../.."), Path::new("command.sweep"));
    }
}
