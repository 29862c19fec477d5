//! A Hydra multirun: its command line, and `hydra.sweeper.params` in a config file.

use super::draft::{Draft, Values, placeholder, word};
use super::hydra_sweep::{Reader, Sweep};
use crate::spec::SpecError;
use crate::spec::yaml::{Kind, Node};

/// Settings of the multirun itself, which a single run has no use for.
const MULTIRUN_KEYS: [&str; 7] = [
    "hydra/launcher",
    "hydra/sweeper",
    "hydra.launcher.",
    "hydra.sweeper.",
    "hydra.sweep.",
    "hydra.mode",
    "hydra.run.dir",
];

pub fn read(config: Option<&Node>, command: &[String], mut count: Option<u32>) -> Result<Draft, SpecError> {
    let mut draft = Draft { origin: "a Hydra multirun", ..Draft::default() };
    let mut overrides = add_program(&mut draft, command);
    let hydra = config.and_then(|config| config.get("hydra"));
    let sweeper = hydra.and_then(|hydra| hydra.get("sweeper"));
    match (config, sweeper.and_then(|sweeper| sweeper.get("params"))) {
        (_, Some(params)) => {
            let mut from_file = Vec::new();
            for entry in params.entries("a mapping of keys to sweeps")? {
                if !overrides.iter().any(|given| given.split('=').next().map(bare) == Some(bare(&entry.key))) {
                    from_file.push(format!("{}={}", entry.key, as_override(&entry.value)));
                }
            }
            overrides.splice(..0, from_file);
        }
        (Some(config), None) => return Err(config.error("this Hydra config has no `hydra.sweeper.params`")),
        (None, None) => {
            draft.notes.push("no config file was read; if yours has `hydra.sweeper.params`, name it before `--`".into())
        }
    }
    for entry in
        sweeper.map_or(Ok(&[][..]), |sweeper| sweeper.entries(""))?.iter().filter(|entry| entry.key != "params")
    {
        overrides.push(format!("hydra.sweeper.{}={}", entry.key, as_override(&entry.value)));
    }

    let mut sweeps = Vec::new();
    for given in &overrides {
        let (key, value) = given.split_once('=').unwrap_or((given, ""));
        if MULTIRUN_KEYS.iter().any(|multirun| bare(key).starts_with(multirun)) {
            match value.parse().ok().filter(|_| bare(key) == "hydra.sweeper.n_trials") {
                Some(trials) => count = count.or(Some(trials)),
                None => draft
                    .notes
                    .push(format!("`{key}` is left out: Sweepstake places the runs and gives each its folder")),
            }
            continue;
        }
        let sweep = Reader { key, notes: &mut draft.notes }.read(value);
        sweeps.push((given, key, sweep.map_err(|cause| cannot_import(given, &cause))?));
    }
    let drawn = sweeps.iter().any(|(_, _, sweep)| matches!(sweep, Sweep::Interval { .. }));
    for (given, key, sweep) in sweeps {
        let code = match values(sweep, drawn).map_err(|cause| cannot_import(given, &cause))? {
            Values::Listed(_) if key == given => word(given),
            Values::Listed(items) if items.len() == 1 => word(&format!("{key}={}", items[0])),
            values => word(&format!("{key}=")) + &placeholder(&draft.add(bare(key), values)),
        };
        draft.run.push(code);
    }
    match (drawn, count) {
        (true, Some(count)) => {
            draft.notes.push("`interval` becomes an evenly spread sample: results do not steer the search".into());
            draft.draw(count, "sobol");
        }
        (true, None) => {
            return Err(SpecError::new("an `interval` has no end of values")
                .help("say how many points to draw with `--count N`"));
        }
        (false, Some(count)) => draft.notes.push(format!("the limit of {count} runs is left out: a grid runs whole")),
        (false, None) => {}
    }
    draft.run.extend(hydra.and_then(|hydra| hydra.get("mode")).map(|_| "hydra.mode=RUN".into()));
    draft.run.push("hydra.run.dir={{out}}".into());
    Ok(draft)
}

fn cannot_import(given: &str, cause: &str) -> SpecError {
    SpecError::new(format!("cannot import `{}`: {cause}", given.chars().take(200).collect::<String>()))
}

fn bare(key: &str) -> &str {
    key.trim_start_matches(['+', '~'])
}

fn is_override(word: &str) -> bool {
    let key = bare(word.split('=').next().unwrap_or(word));
    let is_key = !key.starts_with(['-', '/'])
        && !key.is_empty()
        && key.chars().all(|c| c.is_alphanumeric() || "_-./@$".contains(c));
    is_key && (word.contains('=') || word.starts_with('~'))
}

/// Puts the program and its options in the draft, and returns the overrides.
fn add_program(draft: &mut Draft, command: &[String]) -> Vec<String> {
    let is_python =
        |word: &String| word.rsplit('/').next().is_some_and(|name| name.starts_with("python") || name == "torchrun");
    let script = command.iter().position(|word| word.ends_with(".py") && !is_override(word));
    let module = || {
        let python = command.iter().position(is_python)?;
        Some(python + command[python..].iter().position(|word| word == "-m")? + 1)
    };
    let is_multirun = |word: &String| word == "-m" || word == "--multirun";
    let program =
        script.or_else(module).or_else(|| command.iter().position(|word| !is_override(word) && !is_multirun(word)));
    let (program, arguments) = command.split_at(program.map_or(0, |last| command.len().min(last + 1)));
    if program.is_empty() {
        draft.notes.push("no program was named, so the spec runs `python main.py`; change that".into());
        draft.run.push("python main.py".into());
    }
    for item in program {
        // Only the value of `NAME=value` may be quoted, or it would no longer set a variable.
        draft.run.push(match item.split_once('=').filter(|_| is_override(item)) {
            Some((name, value)) => format!("{}={}", word(name), word(value)),
            None => word(item),
        });
    }
    let (overrides, options): (Vec<_>, Vec<_>) = arguments.iter().cloned().partition(|word| is_override(word));
    draft.run.extend(options.iter().filter(|option| !is_multirun(option)).map(|option| word(option)));
    overrides
}

fn as_override(node: &Node) -> String {
    match &node.kind {
        Kind::Empty => "null".into(),
        Kind::Scalar(text) => text.clone(),
        Kind::List(items) => format!("[{}]", items.iter().map(as_override).collect::<Vec<_>>().join(",")),
        Kind::Map(entries) => {
            let entries = entries.iter().map(|entry| format!("{}:{}", entry.key, as_override(&entry.value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(","))
        }
    }
}

fn values(sweep: Sweep, drawn: bool) -> Result<Values, String> {
    Ok(match sweep {
        Sweep::Range(bounds) if !drawn => {
            Values::Form(format!("range({})", bounds[..if bounds[2] == "1" { 2 } else { 3 }].join(", ")))
        }
        Sweep::Interval { low, high, logarithmic, whole } => Values::Form(match (logarithmic, whole) {
            (false, false) => format!("uniform({low}, {high})"),
            (false, true) => format!("randint({low}, {high})"),
            (true, false) => format!("loguniform({low}, {high})"),
            (true, true) => format!("loguniform({low}, {high}, 1)"),
        }),
        sweep => Values::Listed(sweep.listed()?),
    })
}
