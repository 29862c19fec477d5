//! The Python modules that configuration names, as Hydra's `_target_` and Lightning's `class_path` do.

use super::language::is_data;
use super::mentions::tokens;
use super::shell::without_comment;

pub fn is_file(path: &str) -> bool {
    matches!(path.rsplit_once('.'), Some((_, "yaml" | "yml" | "toml" | "json" | "gin")))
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
