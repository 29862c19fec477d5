//! Everything that loading a spec reads beyond its text.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::Source;
use super::source::{MAX_FILE_BYTES, decode, read_text};
use crate::sources::pattern::{self, with_home};

/// Files, matches of patterns and output of commands.
///
/// A live one records what it reads. A deserialized one answers from that record alone, so a sweep folder can be read
/// after its table has changed or on another machine. Errors are causes, for the caller to locate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outside {
    files: BTreeMap<String, Arc<Source>>,
    matches: BTreeMap<String, Vec<String>>,
    outputs: BTreeMap<String, String>,
    #[serde(skip)]
    live: bool,
}

impl Outside {
    pub fn live() -> Outside {
        Outside { files: BTreeMap::new(), matches: BTreeMap::new(), outputs: BTreeMap::new(), live: true }
    }

    pub(super) fn file(&mut self, folder: &Path, name: &str) -> Result<&Arc<Source>, String> {
        recall(&mut self.files, self.live, name, || {
            Ok(Arc::new(Source::inline(name, read_text(&folder.join(with_home(name)))?)))
        })
    }

    /// Sorted, and relative where the pattern is.
    pub(super) fn matches(&mut self, folder: &Path, pattern: &str) -> Result<&Vec<String>, String> {
        recall(&mut self.matches, self.live, pattern, || find(folder, pattern))
    }

    pub(super) fn output(&mut self, folder: &Path, command: &str) -> Result<&String, String> {
        recall(&mut self.outputs, self.live, command, || run(folder, command))
    }

    pub(super) fn hash_into(&self, hasher: &mut Xxh3) {
        let files = self.files.iter().flat_map(|(name, file)| [name, &file.text]);
        let matches = self.matches.iter().flat_map(|(pattern, paths)| [pattern].into_iter().chain(paths));
        for text in files.chain(matches).chain(self.outputs.iter().flat_map(|(command, text)| [command, text])) {
            hasher.update(text.as_bytes());
            hasher.update(&[0]);
        }
    }
}

fn recall<'a, T>(
    record: &'a mut BTreeMap<String, T>,
    live: bool,
    key: &str,
    read: impl FnOnce() -> Result<T, String>,
) -> Result<&'a T, String> {
    if live && !record.contains_key(key) {
        record.insert(key.into(), read()?);
    }
    record.get(key).ok_or_else(|| "the sweep folder has no record of it".into())
}

fn find(folder: &Path, pattern: &str) -> Result<Vec<String>, String> {
    let mut paths = Vec::new();
    for path in pattern::matches(folder, pattern)? {
        let path = path.to_str().ok_or_else(|| format!("the name {path:?} is not UTF-8"))?;
        // Otherwise `**/*.csv` would find the sweep's own results, and grow with every run.
        if pattern.contains(".sweep") || !path.split('/').any(|part| part.ends_with(".sweep")) {
            paths.push(path.to_string());
        }
    }
    paths.sort_unstable();
    paths.dedup();
    Ok(paths)
}

fn run(folder: &Path, command: &str) -> Result<String, String> {
    let mut shell = Command::new("bash");
    // Without pipefail, because `sort ids | head` is a usual thing to ask for and ends `sort` with SIGPIPE.
    shell.args(["-ec", command]).current_dir(folder).stdin(Stdio::null()).stdout(Stdio::piped());
    let mut child = shell.spawn().map_err(|error| format!("bash: {error}"))?;
    let mut bytes = Vec::new();
    let read = child.stdout.take().map(|stdout| stdout.take(MAX_FILE_BYTES).read_to_end(&mut bytes));
    let status = child.wait().map_err(|error| error.to_string())?;
    match read.transpose().map_err(|error| error.to_string())? {
        Some(size) if size as u64 == MAX_FILE_BYTES => Err(format!("it prints more than {} GiB", MAX_FILE_BYTES >> 30)),
        _ if !status.success() => Err(format!("it failed ({status})")),
        _ => decode(&bytes),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn patterns_pass_over_hidden_files_and_results() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("odd [name]");
        for name in ["b.csv", "d/a.csv", "d/._a.csv", ".git/c.csv", "s.sweep/results/r.csv"] {
            fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
            fs::write(folder.join(name), "").unwrap();
        }
        assert_eq!(find(&folder, "**/*.csv").unwrap(), ["b.csv", "d/a.csv"]);
        assert_eq!(find(&folder, "{d/*,{b,?}}.{csv,tsv}").unwrap(), ["b.csv", "d/a.csv"]);
        assert!(find(&folder, &"{a,b}".repeat(40)).unwrap_err().contains("limit"));
        assert_eq!(find(&folder, ".git/*").unwrap(), [".git/c.csv"]);
        assert_eq!(find(&folder, "s.sweep/*/*").unwrap(), ["s.sweep/results/r.csv"]);
        assert_eq!(find(&folder.join("d"), "../*.csv").unwrap(), ["../b.csv"]);
    }

    #[test]
    fn a_record_replays_without_the_disk() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("a"), "text").unwrap();
        let read = |outside: &mut Outside, folder: &Path| {
            let file = outside.file(folder, "a").unwrap().text.clone();
            (file, outside.matches(folder, "*").unwrap().clone(), outside.output(folder, "cat a").unwrap().clone())
        };
        let mut live = Outside::live();
        let first = read(&mut live, folder.path());
        assert_eq!(first, ("text".into(), vec!["a".into()], "text".into()));
        let mut replay: Outside = serde_json::from_str(&serde_json::to_string(&live).unwrap()).unwrap();
        assert_eq!(read(&mut replay, Path::new("/gone")), first);
        assert!(replay.output(folder.path(), "echo new").is_err());
    }
}
