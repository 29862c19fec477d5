//! A step's texts and amounts with one point's values filled in.

use std::path::{Component, Path};

use smallvec::SmallVec;

use super::Space;
use crate::expr::{Scope, Script, Template, Value};
use crate::facts::Demand;
use crate::spec::{Amount, Command, Meaning, Reference, SpecError, StepSpec, Written, fingerprint};

/// What is known only when an attempt is launched.
#[derive(Clone, Copy, Debug)]
pub struct Places<'a> {
    pub out: &'a str,
    pub checkpoint: &'a str,
    pub cores: u32,
    /// A reference that is not listed is empty text, as `previous.out` is for the first task of a chain.
    pub upstream: &'a [(Reference, String)],
}

impl Places<'_> {
    /// For a task that is only looked at. It has the cores that it asks for, and its folders are shown as typed.
    pub fn unknown() -> Places<'static> {
        Places { out: STAND_IN[0], checkpoint: "", cores: 0, upstream: &[] }
    }
}

/// What stands around the name of an unknown folder. Like a real path, it needs no quotes.
const STAND_IN: [&str; 2] = ["/sweepstake-stand-in/", "/stand-in-end"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Invocation {
    /// The setup and the command, for the shell.
    pub script: Option<String>,
    /// Where no shell is needed. With a `script` too, either will do.
    pub argv: Option<Vec<String>>,
    pub env: Vec<(String, String)>,
    /// Each file's name within `{{out}}`, and its content.
    pub templates: Vec<(String, String)>,
    /// Names and patterns, in which the text of values matches only itself.
    pub outputs: Vec<String>,
    /// The command alone, for people.
    pub shown: String,
}

/// Hashes of a task's rendered texts, 0 for none. They depend neither on the sweep's folder nor on the cores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Texts {
    pub command: u64,
    /// With the shell.
    pub setup: u64,
    pub env: u64,
    pub templates: u64,
}

/// A step at a point, as the scope of its texts.
pub(super) struct Setting<'a> {
    space: &'a Space,
    step: &'a StepSpec,
    point: &'a [Option<Value>],
    /// The slots beyond the point's.
    launch: SmallVec<[(usize, Value); 3]>,
}

impl Scope for Setting<'_> {
    fn value(&self, slot: usize) -> Option<&Value> {
        let launch = || self.launch.iter().find(|(known, _)| *known == slot).map(|(_, value)| value);
        self.point.get(slot).map_or_else(launch, Option::as_ref)
    }
}

impl<'a> Setting<'a> {
    pub fn new(space: &'a Space, step: &'a StepSpec, point: &'a [Option<Value>]) -> Setting<'a> {
        Setting { space, step, point, launch: SmallVec::new() }
    }

    /// With 0 for `cores`, at the fewest that it asks for.
    pub fn demand(&mut self, cores: u32) -> Result<Demand, SpecError> {
        let amounts = &self.step.amounts;
        let cores = if cores > 0 { cores } else { self.amount(&amounts.cores)?.unwrap_or(1) };
        self.launch.clear();
        self.launch.push((self.space.spec.vocabulary.cores_slot(), u64::from(cores).into()));
        Ok(Demand {
            cores,
            gpus: self.amount(&amounts.gpus)?.unwrap_or(0),
            memory: self.amount(&amounts.memory)?,
            timeout: self.amount(&amounts.timeout)?,
            estimate: self.amount(&amounts.estimate)?,
        })
    }

    fn amount<T: Copy>(&self, amount: &Option<Amount<T>>) -> Result<Option<T>, SpecError> {
        amount.as_ref().map(|amount| amount.at(self)).transpose()
    }

    pub fn inputs(&self) -> Result<Vec<String>, SpecError> {
        let pattern = |input: &Written<Template>| match input.apply(|input| input.render_glob(self))? {
            pattern if pattern.is_empty() => Err(input.origin.site.error("this input is empty text, not a path")),
            pattern => Ok(pattern),
        };
        self.step.recipe.inputs.iter().map(pattern).collect()
    }

    pub fn invocation(&mut self, places: &Places) -> Result<Invocation, SpecError> {
        self.enter(places)?;
        let recipe = &self.step.recipe;
        let (command, argv) = self.command()?;
        let mut shown = command.trim_end().to_string();
        if places.out == STAND_IN[0] {
            shown = shown.replace(STAND_IN[0], "{{").replace(STAND_IN[1], "}}");
        }
        let (script, argv) = match &recipe.command {
            _ if !recipe.setup.is_empty() => (Some(self.setup()? + &command), None),
            Command::Words(_) => (None, argv),
            Command::Script(script) if recipe.may_skip_shell() => {
                (Some(command), script.apply(|script| script.argv(self))?)
            }
            Command::Script(_) => (Some(command), None),
        };
        let pattern = |name| self.name_in_out(name).and_then(|_| name.apply(|name| name.render_glob(self)));
        let outputs = recipe.outputs.iter().map(pattern).collect::<Result<_, _>>()?;
        Ok(Invocation { script, argv, env: self.env()?, templates: self.templates()?, outputs, shown })
    }

    pub fn texts(&mut self) -> Result<Texts, SpecError> {
        // A command that cannot be written for one core is hashed with the cores that it asks for.
        self.texts_at(&Places { cores: 1, ..Places::unknown() }).or_else(|_| self.texts_at(&Places::unknown()))
    }

    /// Does all that a launch will, to see whether any of it fails.
    pub fn rehearse(&mut self) -> Result<(), SpecError> {
        let step = self.step;
        let is_sized = step.launch_slots.contains(&self.space.spec.vocabulary.cores_slot());
        for cores in [0].into_iter().chain(step.amounts.widths.iter().copied().skip(1).filter(|_| is_sized)) {
            self.demand(cores)?;
            self.inputs()?;
            self.invocation(&Places { cores, ..Places::unknown() })?;
        }
        Ok(())
    }

    fn texts_at(&mut self, places: &Places) -> Result<Texts, SpecError> {
        self.enter(places)?;
        let hash = |text: &str| fingerprint([Some(text)]) as u64;
        let hash_pairs = |mut pairs: Vec<(String, String)>| {
            pairs.sort_unstable();
            let texts = pairs.iter().flat_map(|(name, text)| [Some(name.as_str()), Some(text.as_str())]);
            if pairs.is_empty() { 0 } else { fingerprint(texts) as u64 }
        };
        let recipe = &self.step.recipe;
        let setup = match recipe.setup.is_empty() && recipe.has_default_shell() {
            true => 0,
            false => hash(&format!("{}\n{}", Script::join(&recipe.shell), self.setup()?)),
        };
        let command = hash(self.command()?.0.trim_end_matches('\n'));
        Ok(Texts { command, setup, env: hash_pairs(self.env()?), templates: hash_pairs(self.templates()?) })
    }

    fn enter(&mut self, places: &Places) -> Result<(), SpecError> {
        let vocabulary = &self.space.spec.vocabulary;
        self.launch.clear();
        for &slot in &self.step.launch_slots {
            let value = match vocabulary.meaning(slot) {
                Meaning::Cores if places.cores == 0 => {
                    u64::from(self.amount(&self.step.amounts.cores)?.unwrap_or(1)).into()
                }
                Meaning::Cores => u64::from(places.cores).into(),
                _ if places.out == STAND_IN[0] => {
                    Value::new(&[STAND_IN[0], &vocabulary.all[slot], STAND_IN[1]].concat())
                }
                Meaning::Upstream(wanted) => Value::new(
                    places.upstream.iter().find(|(reference, _)| *reference == wanted).map_or("", |(_, path)| path),
                ),
                Meaning::Checkpoint => Value::new(places.checkpoint),
                Meaning::Out | Meaning::Column => Value::new(places.out),
            };
            self.launch.push((slot, value));
        }
        Ok(())
    }

    /// As shell code, and as words if it was written as a list.
    fn command(&self) -> Result<(String, Option<Vec<String>>), SpecError> {
        let arguments = match &self.step.recipe.command {
            Command::Script(script) => return Ok((script.apply(|script| script.render(self))?, None)),
            Command::Words(arguments) => arguments,
        };
        let mut words = Vec::with_capacity(arguments.len());
        arguments.iter().try_for_each(|argument| argument.apply(|argument| argument.render(self, &mut words)))?;
        if words.first().is_none_or(String::is_empty) {
            return Err(arguments[0].origin.site.error("the command names no program"));
        }
        Ok((Script::join(&words), Some(words)))
    }

    fn setup(&self) -> Result<String, SpecError> {
        self.step.recipe.setup.iter().map(|lines| Ok(lines.apply(|lines| lines.render(self))? + "\n")).collect()
    }

    fn text(&self, text: &Written<Template>) -> Result<String, SpecError> {
        text.apply(|text| text.render(self))
    }

    fn env(&self) -> Result<Vec<(String, String)>, SpecError> {
        self.step.recipe.env.iter().map(|(name, text)| Ok((name.clone(), self.text(text)?))).collect()
    }

    fn templates(&self) -> Result<Vec<(String, String)>, SpecError> {
        let templates = self.step.recipe.templates.iter();
        templates.map(|(name, file)| Ok((self.name_in_out(name)?, file.apply(|file| file.text(self))?))).collect()
    }

    fn name_in_out(&self, written: &Written<Template>) -> Result<String, SpecError> {
        let name = self.text(written)?;
        let parts = || Path::new(&name).components().filter(|part| *part != Component::CurDir);
        if parts().next().is_some() && parts().all(|part| matches!(part, Component::Normal(_))) {
            return Ok(name);
        }
        let error = written.origin.site.error(format!("`{name}` is not the name of a file within `{{{{out}}}}`"));
        Err(error.help("use a relative name without `..`"))
    }
}
