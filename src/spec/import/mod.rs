//! Turns the sweep definitions of other tools into specs.

mod draft;
mod hydra;
mod hydra_sweep;
mod python;
#[cfg(test)]
mod tests;
mod wandb;
mod wandb_parameter;

use super::{Outside, Overrides, Source, Spec, SpecError, yaml};

#[derive(Debug)]
pub struct Imported {
    /// The spec, as YAML.
    pub text: String,
    /// What could not be carried over exactly.
    pub notes: Vec<String>,
}

/// A Weights & Biases sweep file, or a Hydra config file with the command that uses it. `count` limits a sweep that draws at random.
pub fn from_file(source: &Source, command: &[String], count: Option<u32>) -> Result<Imported, SpecError> {
    let root = yaml::parse(source)?;
    root.entries("a sweep definition")?;
    if command.is_empty() && root.get("hydra").is_none() {
        checked(wandb::read(source, &root, count)?)
    } else {
        checked(hydra::read(Some(&root), command, count)?)
    }
}

/// A Hydra multirun command line.
pub fn from_hydra_command(command: &[String], count: Option<u32>) -> Result<Imported, SpecError> {
    checked(hydra::read(None, command, count)?)
}

fn checked(draft: draft::Draft) -> Result<Imported, SpecError> {
    let text = draft.to_yaml();
    let spec = Spec::load(&Source::inline("the imported spec", &text), &Overrides::default(), &mut Outside::live())?;
    Ok(Imported { text, notes: [draft.notes, spec.notes].concat() })
}
