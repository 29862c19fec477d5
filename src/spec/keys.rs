//! The keys that each mapping of a spec may have, and the reading of plain values.

use super::SpecError;
use super::yaml::{Entry, Kind, Node};
use crate::expr::suggest;

pub const SWEEP: &[&str] = &["parameters", "zip", "table", "sample", "derive", "where", "steps", "resources", "policy"];
#[rustfmt::skip]
pub const STEP: &[&str] = &[
    "run", "env", "shell", "setup", "pure", "inputs", "outputs", "templates", "metrics", "progress",
    "cores", "gpus", "memory", "timeout", "estimate", "requires", "retries", "checkpoint", "needs", "per", "chain",
];
pub const CHECKPOINT: &[&str] = &["signal", "grace", "every"];
pub const PARAMETER: &[&str] = &["values", "when"];
pub const SAMPLE: &[&str] = &["count", "method", "seed"];
#[rustfmt::skip]
pub const POOL: &[&str] = &[
    "cores", "memory", "gpus", "env", "attributes",
    "ssh", "ssh_options", "via", "scratch", "cache", "mirror", "lease", "agent", "slurm", "reserve",
];
pub const SLURM: &[&str] = &["partition", "time", "max", "options"];
pub const POLICY: &[&str] = &["descriptions", "replicas", "waste", "order", "deadline", "on_finish"];

/// What other tools call our keys.
#[rustfmt::skip]
const SYNONYMS: &[(&str, &str)] = &[
    ("command", "run"), ("cmd", "run"), ("script", "run"), ("params", "parameters"), ("matrix", "parameters"),
    ("filter", "where"), ("if", "when"), ("environment", "env"), ("cpus", "cores"), ("threads", "cores"),
    ("mem", "memory"), ("time", "timeout"), ("depends", "needs"), ("depends_on", "needs"), ("after", "needs"),
    ("n", "count"),
];

/// Refuses a node that is not a mapping of known keys. `place` reads like "under `policy`".
pub fn check(node: &Node, place: &str, known: &[&[&str]]) -> Result<(), SpecError> {
    let entries = node.entries(&format!("a mapping {place}"))?;
    entries.iter().try_for_each(|entry| check_key(entry, place, known))
}

pub fn check_key(entry: &Entry, place: &str, known: &[&[&str]]) -> Result<(), SpecError> {
    let (key, all) = (entry.key.as_str(), known.concat());
    if all.contains(&key) {
        return Ok(());
    }
    let homes = [
        (SWEEP, "at the top level"),
        (POLICY, "under `policy`"),
        (STEP, "in a step or at the top level"),
        (&["slurm", "partition"], "in a resource, as in `resources: {hpc: {slurm: {partition: short}}}`"),
    ];
    let home = homes.iter().find(|(keys, _)| keys.contains(&key)).map(|(_, home)| format!("`{key}` belongs {home}"));
    let synonym = SYNONYMS.iter().find(|(theirs, ours)| *theirs == key && all.contains(ours));
    let help = split_by_comma(entry).or(home).unwrap_or_else(|| nearest(synonym.map_or(key, |pair| pair.1), &all));
    Err(entry.site.error(format!("unknown key `{key}` {place}")).help(help))
}

/// Advice for the stray key that `{x: f(1, 2)}` or `{x:1}` leaves.
pub fn split_by_comma(entry: &Entry) -> Option<String> {
    let advice = match () {
        _ if !matches!(entry.value.kind, Kind::Empty) => return None,
        _ if entry.key.contains(':') => "a key is followed by a colon and a space",
        _ if entry.key.contains([')', ' ']) || entry.key.starts_with(char::is_numeric) => {
            "inside `{ }` a comma ends the value; put a value that holds one in quotes"
        }
        _ => return None,
    };
    Some(advice.into())
}

/// Advice for a word that is none of `known`.
pub fn nearest(word: &str, known: &[impl AsRef<str>]) -> String {
    match suggest(word, known.iter().map(AsRef::as_ref)) {
        Some(close) => format!("did you mean `{close}`?"),
        None if known.is_empty() => "the spec has none".into(),
        None => format!("the choices are {}", listed(known)),
    }
}

pub fn listed(names: &[impl AsRef<str>]) -> String {
    names.iter().map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(", ")
}

/// A scalar, read by one of [`super::units`].
pub fn value<T>(node: &Node, read: impl Fn(&str) -> Result<T, &'static str>) -> Result<T, SpecError> {
    read(if let Kind::Scalar(text) = &node.kind { text } else { "" }).map_err(|expected| node.expected(expected))
}

pub fn optional<T>(node: &Node, key: &str, read: fn(&str) -> Result<T, &'static str>) -> Result<Option<T>, SpecError> {
    node.get(key).map(|node| value(node, read)).transpose()
}

/// One of a few words.
pub fn choice<T: Copy>(node: &Node, choices: &[(&str, T)]) -> Result<T, SpecError> {
    let words: Vec<&str> = choices.iter().map(|(word, _)| *word).collect();
    let what = format!("one of {}", listed(&words));
    let text = node.scalar(&what)?;
    let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
    chosen.map(|(_, choice)| *choice).ok_or_else(|| node.expected(&what))
}

/// The name of a step or a resource, which paths and lists on the command line are made of.
pub fn plain_name<'a>(entry: &'a Entry, of: &str, also: &str) -> Result<&'a str, SpecError> {
    let allowed = |letter: char| letter.is_ascii_alphanumeric() || letter == '_' || also.contains(letter);
    if (1..=64).contains(&entry.key.len()) && entry.key.chars().all(allowed) && !entry.key.starts_with(['-', '.']) {
        return Ok(&entry.key);
    }
    let error = entry.site.error(format!("`{}` cannot be the name of {of}", entry.key));
    Err(error.help(format!("use up to 64 letters, digits and `_{also}`")))
}

/// The name and the text of an environment variable.
pub fn variable(entry: &Entry) -> Result<(&str, &str), SpecError> {
    if entry.key.is_empty() || entry.key.contains(['=', '\0', ' ']) {
        let error = entry.site.error(format!("`{}` cannot be the name of a variable", entry.key));
        return Err(error.help(split_by_comma(entry).unwrap_or_else(|| "write it as `NAME: value`".into())));
    }
    match &entry.value.kind {
        Kind::Empty => Err(entry
            .site
            .error(format!("`{}` has no value", entry.key))
            .help(split_by_comma(entry).unwrap_or_else(|| "write \"\" for empty text".into()))),
        _ => Ok((&entry.key, entry.value.scalar("the variable's value")?)),
    }
}
