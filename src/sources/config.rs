//! Configuration files, and the Python modules that they name, as Hydra's `_target_` and Lightning's `class_path` do.

use super::language::is_data;
use super::mentions::tokens;
use super::shell::without_comment;

/// What stands near the name of a file that is written.
const WRITTEN: [&str; 8] = ["out", "save", "dump", "write", "log", "result", "report", "metric"];
const LOOKALIKES: [&str; 5] = ["dropout", "layout", "timeout", "rollout", "topolog"];
/// Such a file decides no result, and must not go to a host unasked.
const SECRET: [&str; 8] = ["secret", "credential", "cred", "password", "token", "key", "apikey", "auth"];

/// Of a kind that may name modules.
pub fn is_file(path: &str) -> bool {
    matches!(path.rsplit_once('.'), Some((_, "yaml" | "yml" | "toml" | "json" | "gin")))
}

pub fn says(text: &str, signs: &[&str]) -> bool {
    let text = text.to_ascii_lowercase();
    signs.iter().any(|sign| text.contains(sign))
}

/// Whether a command's word is a configuration file that is read.
pub fn is_given(previous: &str, word: &str) -> bool {
    is_read(if previous.contains(['.', '/']) { "" } else { previous }, word)
}

/// The same for a path amid some code. JSON is as often data or a result, so it must say that it is configuration.
pub fn is_read(context: &str, path: &str) -> bool {
    let signs = ["conf", "cfg", "param", "setting"];
    has_extension(path)
        && (!path.ends_with(".json") || says(context, &signs) || says(path, &signs))
        && !context.split(|c: char| !c.is_alphabetic()).any(|word| says(word, &WRITTEN) && !says(word, &LOOKALIKES))
}

pub fn has_extension(path: &str) -> bool {
    is_file(path) || matches!(path.rsplit_once('.'), Some((_, "ini" | "cfg" | "conf" | "nml")))
}

/// Whether a file's name says that it is written or holds secrets, as `results.yaml` does and `logreg.yaml` does not.
pub fn is_named_as_other(path: &str) -> bool {
    let is_ending = |rest: &str| ["", "s", "d", "ed", "put", "puts", "file", "ging"].contains(&rest);
    let is_sign = |word: &str| {
        let word = word.to_ascii_lowercase();
        WRITTEN.iter().chain(&SECRET).any(|sign| word.strip_prefix(sign).is_some_and(is_ending))
    };
    path.split(|c: char| !c.is_alphabetic()).any(is_sign)
}

/// Whether this setting's value is a dotted name that the program imports.
pub fn names_module(key: &str, value: &str) -> bool {
    const KEYS: [&str; 8] =
        ["_target_", "class_path", "target", "class", "module", "entry_point", "callable", "import"];
    value.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && key.rsplit(['.', '+']).next().is_some_and(|last| KEYS.contains(&last))
        && value.contains('.')
        && !is_data(value)
}

pub fn modules(text: &str) -> Vec<String> {
    let pairs = text.lines().map(without_comment).flat_map(|line| tokens(line).zip(tokens(line).skip(1)));
    pairs.filter(|(key, value)| names_module(key, value)).map(|(_, value)| value.to_owned()).collect()
}
