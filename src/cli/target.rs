//! Finds the sweep that a command is about, from a spec, a sweep folder or a command line.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::choices::{Choices, StepKeys};
use super::loaded::{Loaded, never_ran};
use crate::report::console::say;
use crate::spec::{Outside, Source};
use crate::store::{Folder, Options, Recorded};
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
