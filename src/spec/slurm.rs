//! The keys that make a resource of Slurm jobs.

use super::yaml::Node;
use super::{SpecError, keys, remote, units};

const DEFAULT_JOBS: u32 = 16;
const MOST_JOBS: u32 = 4096;

/// Options of `sbatch` that a pilot cannot do without setting itself, each with its letter and what to write instead.
const OURS: [(&str, &str, &str); 19] = [
    ("partition", "p", "use `partition` under `slurm`"),
    ("time", "t", "use `time` under `slurm`"),
    ("cpus-per-task", "c", "use the resource's `cores`"),
    ("cpus-per-gpu", "", "use the resource's `cores`"),
    ("ntasks", "n", "use the resource's `cores`"),
    ("ntasks-per-node", "", "use the resource's `cores`"),
    ("nodes", "N", "each job has one node, and `max` counts the jobs"),
    ("array", "a", "each job runs many tasks, and `max` counts the jobs"),
    ("job-name", "J", "jobs are found again by their names; `--comment` can label them"),
    ("output", "o", "`sweepstake logs` shows what tasks print"),
    ("error", "e", "`sweepstake logs` shows what tasks print"),
    ("chdir", "D", "tasks run in the spec's folder"),
    ("clusters", "M", "run the sweep on that cluster"),
    ("wrap", "", "the command goes in `run`"),
    ("wait", "W", "leave it out"),
    ("test-only", "", "`sweepstake plan` tests the request"),
    ("requeue", "", "a job that is cut off is replaced by a new one"),
    ("signal", "", "a step's `checkpoint` has it save before its job ends"),
    ("quiet", "Q", "leave it out"),
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SlurmSpec {
    pub partition: Option<String>,
    /// The most seconds that one job may ask for.
    pub time: Option<f64>,
    /// The most jobs at once, queued or running.
    pub max: u32,
    /// More arguments for `sbatch`.
    pub options: Vec<String>,
    /// A folder on each node.
    pub scratch: Option<String>,
    /// This release, at a path that the nodes see.
    pub agent: Option<String>,
}

impl SlurmSpec {
    /// The last value that `options` gives to `--long` or its letter.
    pub fn option(&self, long: &str, letter: &str) -> Option<&str> {
        self.options.iter().enumerate().rev().find_map(|(index, word)| match value_in(word, long, letter)? {
            "" => self.options.get(index + 1).map(String::as_str),
            value => Some(value),
        })
    }
}

/// What follows the option's name in a word, if the word is that option.
fn value_in<'a>(word: &'a str, long: &str, letter: &str) -> Option<&'a str> {
    match word.strip_prefix("--") {
        Some(rest) => rest.strip_prefix(long).and_then(|rest| rest.strip_prefix('=').or(rest.is_empty().then_some(""))),
        None => word.strip_prefix('-')?.strip_prefix(letter).filter(|_| !letter.is_empty()),
    }
}

/// Reads a resource. `None` if it has no `slurm`.
pub(super) fn read(resource: &Node) -> Result<Option<SlurmSpec>, SpecError> {
    let Some(node) = resource.get("slurm") else { return Ok(None) };
    let foreign = ["ssh", "ssh_options", "via", "cache", "mirror", "lease"];
    if let Some((key, value)) = foreign.iter().find_map(|key| Some((key, resource.get(key)?))) {
        return Err(value.error(format!("a resource with `slurm` has no `{key}`")));
    }
    let entries = node.entries("a mapping, as in `slurm: {partition: short}`")?;
    if let Some(entry) = entries.iter().find(|entry| ["cores", "memory", "gpus"].contains(&&*entry.key)) {
        return Err(entry.site.error(format!("`{}` goes beside `slurm`, not under it", entry.key)));
    }
    if let Some(entry) = entries.iter().find(|entry| ["account", "qos", "reservation"].contains(&&*entry.key)) {
        let error = entry.site.error(format!("unknown key `{}` under `slurm`", entry.key));
        return Err(error.help(format!("write `options: [--{}=...]`", entry.key)));
    }
    keys::check(node, "under `slurm`", &[keys::SLURM])?;
    Ok(Some(SlurmSpec {
        partition: keys::optional(node, "partition", partition)?,
        time: keys::optional(node, "time", time)?,
        max: keys::optional(node, "max", jobs)?.unwrap_or(DEFAULT_JOBS),
        options: node.get("options").map_or(Ok(Vec::new()), options)?,
        scratch: keys::optional(resource, "scratch", absolute_path)?,
        agent: keys::optional(resource, "agent", remote::path)?,
    }))
}

fn options(node: &Node) -> Result<Vec<String>, SpecError> {
    let (words, mut may_be_value) = (remote::words(node)?, false);
    for (word, item) in words.iter().zip(node.items()) {
        if let Some((long, _, advice)) = OURS.iter().find(|(long, letter, _)| value_in(word, long, letter).is_some()) {
            return Err(item.error(format!("`--{long}` cannot be among the `options`")).help(*advice));
        }
        // `sbatch` would take a stray word for the script to run.
        let is_option = word.starts_with('-') && !word.trim_start_matches('-').is_empty();
        let is_split = is_option && word.split('=').next().is_some_and(|name| name.contains(' '));
        if !(is_option || may_be_value) || is_split || word.contains(char::is_control) {
            let error = item.error(format!("`{}` is not an option of sbatch", word.escape_debug()));
            return Err(error.help("write each as in `--account=abc`, and put one that holds a comma in quotes"));
        }
        may_be_value = is_option && !word.contains('=') && (word.starts_with("--") || word.len() == 2);
    }
    Ok(words)
}

fn partition(text: &str) -> Result<String, &'static str> {
    let is_plain = |letter: char| letter.is_alphanumeric() || "._-+:@".contains(letter);
    let name = (!text.is_empty() && text.chars().all(is_plain)).then(|| text.into());
    name.ok_or("the name of one partition (make a resource of each)")
}

/// A bare number would be minutes to Slurm, and seconds everywhere else in a spec.
fn time(text: &str) -> Result<f64, &'static str> {
    if text.trim().parse::<f64>().is_ok() {
        return Err("a duration with its unit, such as 30m, 4h or 1-00:00:00");
    }
    Some(units::duration(text)?).filter(|seconds| *seconds >= 60.0).ok_or("a duration of 1m or more")
}

fn jobs(text: &str) -> Result<u32, &'static str> {
    units::positive(text).ok().filter(|count| *count <= MOST_JOBS).ok_or("a number of jobs from 1 to 4096")
}

fn absolute_path(text: &str) -> Result<String, &'static str> {
    remote::path(text).ok().filter(|path| path.starts_with('/')).ok_or("an absolute path on the nodes")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::{Source, load_resources};

    fn load(keys: &str) -> Result<SlurmSpec, String> {
        let pools = load_resources(&Source::inline("r.yaml", format!("hpc: {{{keys}}}")));
        pools.map(|mut pools| pools.remove(0).slurm.unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn every_key_may_be_left_out() {
        for keys in ["slurm: {}", "slurm: "] {
            assert_eq!(load(keys), Ok(SlurmSpec { max: DEFAULT_JOBS, ..SlurmSpec::default() }));
        }
    }

    #[test]
    fn an_option_is_found_however_it_is_spelled() {
        for options in ["--gpus=2", "--gpus, 2", "-G2", "-G, 2", "--gpus=1, --gpus-per-node=3, -G2"] {
            assert_eq!(load(&format!("slurm: {{options: [{options}]}}")).unwrap().option("gpus", "G"), Some("2"));
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (keys, complaint) in [
            ("slurm: short", "slurm: {partition: short}"),
            ("slurm: {time: 30}", "with its unit"),
            ("slurm: {time: 30s}", "1m or more"),
            ("slurm: {max: 0}", "from 1 to"),
            ("slurm: {partition: 'a,b'}", "one partition"),
            ("slurm: {cores: 4}", "beside `slurm`"),
            ("slurm: {account: abc}", "--account="),
            ("slurm: {options: [-N2]}", "`max` counts"),
            ("slurm: {options: [--time=5]}", "use `time`"),
            ("slurm: {options: [--exclude=n1,n2]}", "in quotes"),
            ("slurm: {options: [--account abc]}", "not an option"),
            ("slurm: {}, ssh: a", "has no `ssh`"),
        ] {
            assert!(load(keys).unwrap_err().contains(complaint), "{keys}");
        }
    }
}
