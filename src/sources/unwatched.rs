//! The JSON files that a command names, which may be configuration but are as likely data or results.

use std::path::Path;

use super::mentions::Mention;
use super::pattern::{covers, plain};
use super::shell;

/// Those that exist and are neither sources nor among the patterns of `inputs`.
pub fn unwatched(folder: &Path, command_text: &str, inputs: &[String]) -> Vec<String> {
    let (mut words, mut settled) = (Vec::new(), Vec::new());
    shell::scan(command_text, &mut |mention| match mention {
        Mention::Path(path) if path.ends_with(".json") => words.push(path),
        Mention::Output(path) | Mention::Config(path) => settled.push(path),
        _ => {}
    });
    words.retain(|word| {
        let full = plain(&folder.join(word));
        !settled.contains(word) && full.is_file() && !inputs.iter().any(|pattern| covers(folder, pattern, &full))
    });
    words.into_iter().map(String::from).collect()
}
