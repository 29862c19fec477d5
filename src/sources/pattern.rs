//! File patterns, as `files()` and `inputs` take them: the shell's, with `**` and `{a,b}`.

use std::path::{Component, Path, PathBuf};

const MAX_ALTERNATIVES: usize = 1000;

pub fn with_home(path: &str) -> PathBuf {
    path.strip_prefix("~/").zip(std::env::home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

/// In no order, and relative to `folder` where the pattern is. The error is a cause.
pub fn matches(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>, String> {
    let (mut paths, escaped) = (Vec::new(), glob::Pattern::escape(&folder.to_string_lossy()));
    for pattern in alternatives(pattern)?.iter().map(|pattern| with_home(pattern)) {
        let wants_hidden = is_hidden(&pattern);
        let found = glob::glob(&Path::new(&escaped).join(&pattern).to_string_lossy());
        for found in found.map_err(|error| error.msg.to_string())? {
            let found = found.map_err(|error| error.to_string())?;
            let path = if pattern.is_absolute() { &found } else { found.strip_prefix(folder).unwrap_or(&found) };
            if wants_hidden || !is_hidden(path) {
                paths.push(path.to_owned());
            }
        }
    }
    Ok(paths)
}

/// Whether a folder has a file of this name, or else one that matches it as a pattern.
pub fn is_in(folder: &Path, name: &str) -> bool {
    let exists = |path: &Path| path.is_relative() && folder.join(path).exists();
    exists(name.as_ref()) || matches(folder, name).is_ok_and(|found| found.iter().any(|path| exists(path)))
}

/// Whether a pattern matches a plain, absolute path or a folder above it. The disk is not asked.
pub fn covers(folder: &Path, pattern: &str, path: &Path) -> bool {
    let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    let escaped = PathBuf::from(glob::Pattern::escape(&folder.to_string_lossy()));
    alternatives(pattern).unwrap_or_default().iter().any(|pattern| {
        glob::Pattern::new(&plain(&escaped.join(with_home(pattern))).to_string_lossy())
            .is_ok_and(|pattern| path.ancestors().any(|above| pattern.matches_path_with(above, options)))
    })
}

/// With no `.`, and with `..` only at its start.
pub fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            _ => plain.push(part),
        }
    }
    plain
}

fn is_hidden(path: &Path) -> bool {
    path.iter().any(|part| part.as_encoded_bytes().starts_with(b".") && part != "." && part != "..")
}

/// `*.{fa,fq}` is `*.fa` and `*.fq`.
fn alternatives(pattern: &str) -> Result<Vec<String>, String> {
    let (mut open, mut done) = (vec![pattern.to_owned()], Vec::new());
    while let Some(pattern) = open.pop() {
        match innermost_choice(&pattern) {
            Some((before, choices, after)) => open.extend(choices.split(',').map(|one| [before, one, after].concat())),
            None => done.push(pattern),
        }
        if open.len() + done.len() > MAX_ALTERNATIVES {
            return Err(format!("its braces give more than the limit of {MAX_ALTERNATIVES} patterns"));
        }
    }
    Ok(done)
}

/// The texts before, within and after the braces. `[{]` is a brace that stands for itself.
fn innermost_choice(pattern: &str) -> Option<(&str, &str, &str)> {
    pattern.rmatch_indices('{').filter(|(at, _)| !pattern[..*at].ends_with('[')).find_map(|(at, _)| {
        let (choices, after) = pattern[at + 1..].split_once('}')?;
        choices.contains(',').then_some((&pattern[..at], choices, after))
    })
}
