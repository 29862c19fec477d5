//! The files that a command names and that people would expect to be sources, though they are not.

use std::path::{Path, PathBuf};

use super::language::Language;
use super::mentions::Mention;
use super::pattern::{covers, plain, with_home};
use super::shell;

/// Words and folders past these many are not looked for.
const MAX_WORDS: usize = 200;
const MAX_FOLDERS: usize = 8;

/// A file's path from the spec's folder, as `inputs` would take it.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Unwatched {
    /// Configuration outside the spec's folder, or JSON that may as well be data or a result.
    Config(PathBuf),
    /// A script or program outside the spec's folder.
    Program(PathBuf),
}

/// `inputs` holds the task's patterns. This asks the disk, so it is not for every task.
pub fn unwatched(folder: &Path, command_text: &str, inputs: &[String]) -> Vec<Unwatched> {
    let (mut bases, mut words, mut written, mut given) = (vec![PathBuf::new()], Vec::new(), Vec::new(), Vec::new());
    shell::scan(command_text, &mut |mention| match mention {
        Mention::Folder(path) if bases.len() < MAX_FOLDERS => bases.push(with_home(&path)),
        Mention::Path(path) | Mention::Script(path, _) if words.len() < MAX_WORDS => words.push(path),
        Mention::Output(path) => written.push(path),
        Mention::Config(path) => given.push(path),
        _ => {}
    });
    let judge = |word: &str| {
        let mut paths = bases.iter().rev().map(|base| base.join(with_home(word)));
        let path = plain(&paths.find(|path| folder.join(path).is_file())?);
        let full = plain(&folder.join(&path));
        if inputs.iter().any(|pattern| covers(folder, pattern, &full)) {
            None
        } else if given.iter().any(|config| config == word) {
            (path.is_relative() && !full.starts_with(folder)).then_some(Unwatched::Config(path))
        } else if word.ends_with(".json") {
            (path.is_relative() || full.starts_with(folder)).then_some(Unwatched::Config(path))
        } else {
            let is_program =
                || Language::of_name(word).is_some() || path.is_relative() && Language::of_content(&full).is_some();
            (!full.starts_with(folder) && is_program() && !is_installed(&full, folder))
                .then_some(Unwatched::Program(path))
        }
    };
    words.iter().filter(|word| !written.contains(word)).filter_map(|word| judge(word)).collect()
}

fn is_installed(path: &Path, folder: &Path) -> bool {
    path.ancestors().take_while(|above| !folder.starts_with(above)).any(|above| {
        ["/usr", "/opt", "/etc", "/nix", "site-packages", "node_modules", "profile.d"]
            .iter()
            .any(|name| above.ends_with(name))
            || ["pyvenv.cfg", "conda-meta"].iter().any(|mark| above.join(mark).exists())
    })
}
