//! Configuration files, and the Python modules that they name, as Hydra's `_target_` and Lightning's `class_path` do.

use super::language::is_data;
use super::mentions::tokens;
use super::shell::without_comment;

pub fn is_file(path: &str) -> bool {
    matches!(path.rsplit_once('.'), Some((_, "yaml" | "yml" | "toml" | "json" | "gin")))
}

/// Whether a command's word is a configuration file that is read. JSON is as often data or a result, so it must say so.
pub fn is_given(previous: &str, word: &str) -> bool {
    let says = |text: &str, signs: &[&str]| signs.iter().any(|sign| text.to_ascii_lowercase().contains(sign));
    let option = if previous.contains(['.', '/']) { "" } else { previous };
    let is_config = match word.rsplit_once('.') {
        Some((_, "yaml" | "yml" | "toml" | "gin" | "ini" | "cfg" | "conf" | "nml")) => true,
        Some((_, "json")) => [option, word].iter().any(|text| says(text, &["conf", "cfg", "param", "setting"])),
        _ => false,
    };
    is_config && !says(option, &["out", "save", "dump", "write", "log", "result", "report", "metric"])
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
