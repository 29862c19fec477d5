//! What a source file says about other files, before anything is looked up on disk.

use compact_str::{CompactString, format_compact};

use super::language::{Language, Syntax};
use super::{config, python, shell};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Mention {
    /// A path or a glob that counts if it leads to a script or a program.
    Path(CompactString),
    /// A path that is run as this language, whatever its name.
    Script(CompactString, Language),
    /// A Python module: dotted, with a leading dot for each level of a relative import.
    Module(CompactString),
    /// A Python module that is run with `-m`.
    Main(CompactString),
    /// A folder in which later paths and modules may be found.
    Folder(CompactString),
    /// A configuration file that a program is given to read.
    Config(CompactString),
    /// A folder of configuration files.
    Configs(CompactString),
    /// A file that the code writes.
    Output(CompactString),
    /// The code imports a module whose name it computes, perhaps from its arguments.
    ComputedImport,
}

pub fn of(text: &str, language: Language) -> Vec<Mention> {
    let mut mentions = Vec::new();
    let mut note = |mention| mentions.push(mention);
    match language {
        Language::Shell => {
            shell::scan(text, &mut note);
            let written = shell::written_through_variables(text, &mentions);
            mentions.extend(written);
        }
        Language::Python => python::scan(text, &mut note),
        Language::Notebook => python::scan(&notebook_code(text), &mut note),
        Language::Other(syntax) => scan(text, syntax, &mut note),
        Language::Binary => {}
    }
    mentions.sort_unstable();
    mentions.dedup();
    mentions
}

fn notebook_code(text: &str) -> String {
    let notebook: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
    let cells = notebook["cells"].as_array().into_iter().flatten().filter(|cell| cell["cell_type"] == "code");
    let code = cells.map(|cell| match &cell["source"] {
        serde_json::Value::Array(lines) => lines.iter().filter_map(|line| line.as_str()).collect(),
        source => source.as_str().unwrap_or_default().to_owned(),
    });
    code.collect::<Vec<String>>().join("\n")
}

/// The runs of characters that paths and module names are usually made of.
pub fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !(c.is_alphanumeric() || "_-./".contains(c))).filter(|token| !token.is_empty())
}

/// Any language but the shell's and Python.
pub fn scan(text: &str, syntax: &Syntax, note: &mut dyn FnMut(Mention)) {
    for line in text.lines().map(|line| without_comment(line, syntax.comment)) {
        let strings = || line.split(['"', '\'']).skip(1).step_by(2);
        let sets_path = ["addpath", "setwd", "chdir", "use lib", "LOAD_PATH"].iter().any(|call| line.contains(call));
        for string in strings() {
            note(Mention::Path(string.into()));
            if config::is_read(line, string) && !strings().any(|mode| ["w", "wb", "a"].contains(&mode)) {
                note(Mention::Config(string.into()));
            }
            if sets_path {
                note(Mention::Folder(string.rsplit_once("Bin/").map_or(string, |(_, rest)| rest).into()));
            }
        }
        // As in `file.path("R", "fit.R")`.
        note(Mention::Path(strings().collect::<Vec<_>>().join("/").into()));
        let imports = syntax.importers.is_empty() || tokens(line).any(|token| syntax.importers.contains(&token));
        for token in tokens(&line.replace("::", "/")) {
            if token.contains('.') {
                note(Mention::Path(token.trim_start_matches('/').into()));
            }
            if imports {
                note_module(token, syntax, note);
            }
        }
    }
}

fn note_module(token: &str, syntax: &Syntax, note: &mut dyn FnMut(Mention)) {
    let (nested, packaged) = (token.replace('.', "/"), format!("+{}", token.replace('.', "/")));
    // Where any word may be a call, `a-f(x)` and `a/f(x)` are calls too.
    let operands = token.split(['-', '/', '.']).filter(|_| syntax.importers.is_empty());
    for name in [token, &nested, &packaged, token.trim_end_matches(".js")].into_iter().chain(operands) {
        syntax.suffixes.iter().for_each(|suffix| note(Mention::Path(format_compact!("{name}{suffix}"))));
    }
}

/// Leaves the line whole if the marker may be inside a string.
fn without_comment<'a>(line: &'a str, marker: &str) -> &'a str {
    let outside_strings =
        |before: &str| ['"', '\''].iter().all(|&quote| before.matches(quote).count().is_multiple_of(2));
    let starts_comment =
        |before: &&str| (before.is_empty() || before.ends_with([' ', '\t', ';'])) && outside_strings(before);
    line.match_indices(marker).take(8).map(|(at, _)| &line[..at]).find(starts_comment).unwrap_or(line)
}
