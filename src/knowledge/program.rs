//! Which steps of which sweeps run the same program.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::privacy::shorten;
use crate::facts::FileSet;

/// Stands for a placeholder while a command is split into words.
const HOLE: char = '\0';
const MOST_HASHES: usize = 256;

/// A program's identity. Only hashes of its command are kept, since a command may spell out a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    /// What a person would call it.
    pub name: String,
    /// Of the command's words that do not pass a value.
    pub(super) key: u64,
    /// Of each word that passes a value, sorted.
    options: Vec<u64>,
    /// Of each source file's contents, sorted.
    sources: Vec<u64>,
    /// Of the spec's folder.
    home: u64,
}

impl Program {
    /// From a step's command as typed, the source files of any one of its tasks, and the spec's folder.
    pub fn new(command_template: &str, sources: &FileSet, spec_folder: &Path) -> Program {
        let command = punch_holes(command_template);
        let words: Vec<&str> = command.split_whitespace().filter(|&word| word != "\\").collect();
        let (mut fixed, mut options) = (Vec::new(), Vec::new());
        for (index, &word) in words.iter().enumerate() {
            let takes_value = word.starts_with('-') && words.get(index + 1).is_some_and(|next| next.contains(HOLE));
            if takes_value || word.contains(HOLE) { &mut options } else { &mut fixed }.push(word);
        }
        let home = xxh3_64(spec_folder.as_os_str().as_bytes());
        let mut key = Xxh3::new();
        key.update(fixed.join(" ").as_bytes());
        if fixed.is_empty() {
            // Nothing says what such a command runs, so it is known only where it was seen.
            key.update(&home.to_le_bytes());
        }
        Program {
            name: name(&fixed, sources),
            key: key.digest(),
            options: hashes(options.iter().map(|word| word.as_bytes())),
            sources: hashes(sources.files.iter().map(|(_, hash)| hash.as_slice())),
            home,
        }
    }

    /// Names the program's folder, and tells apart programs of one name.
    pub fn id(&self) -> String {
        format!("{:016x}", self.key)
    }

    /// Whether what was learned of one is worth starting the other with: their commands differ at most by added
    /// options, and they are in the same folder or at least half of their source files are identical.
    pub(super) fn resembles(&self, other: &Program) -> bool {
        let options = shared(&self.options, &other.options) == self.options.len().min(other.options.len());
        let sources = 2 * shared(&self.sources, &other.sources) >= self.sources.len().max(other.sources.len());
        self.key == other.key && options && (self.home == other.home || sources)
    }

    pub(super) fn bound(&mut self) {
        shorten(&mut self.name);
        for hashes in [&mut self.options, &mut self.sources] {
            hashes.sort_unstable();
            hashes.truncate(MOST_HASHES);
        }
    }
}

fn punch_holes(template: &str) -> String {
    let (mut command, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once("{{").and_then(|(a, b)| Some((a, b.split_once("}}")?.1))) {
        command.push_str(before);
        command.push(HOLE);
        rest = after;
    }
    command + rest
}

/// The first source file that the command names, or else the command's first word if it is a plain one.
fn name(fixed: &[&str], sources: &FileSet) -> String {
    let words = || fixed.iter().map(|word| word.trim_matches(['"', '\'', ';']).trim_start_matches("./"));
    let script = words().find(|word| sources.files.iter().any(|(path, _)| path == word));
    let plain = |word: &&str| word.chars().all(|c| c.is_alphanumeric() || "/._-+".contains(c));
    let path = script.or_else(|| words().next().filter(plain));
    path.and_then(|path| path.rsplit('/').next()).filter(|name| !name.is_empty()).unwrap_or("command").to_owned()
}

fn hashes<'a>(items: impl Iterator<Item = &'a [u8]>) -> Vec<u64> {
    let mut hashes: Vec<u64> = items.map(xxh3_64).collect();
    hashes.sort_unstable();
    hashes.dedup();
    hashes.truncate(MOST_HASHES);
    hashes
}

fn shared(left: &[u64], right: &[u64]) -> usize {
    left.iter().filter(|hash| right.binary_search(hash).is_ok()).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn program(command: &str, contents: &[u8], folder: &str) -> Program {
        let names = ["train.py", "model.py", "data.py"];
        let files = names.iter().zip(contents).map(|(name, &byte)| (name.to_string(), [byte; 16])).collect();
        Program::new(command, &FileSet { digest: 0, files }, Path::new(folder))
    }

    #[test]
    fn a_program_is_recognised_after_a_move_an_edit_or_a_new_option() {
        let known = program("python train.py --n {{n}}", &[1, 2, 3], "/a");
        assert!(known.resembles(&program("python  train.py --n {{ 2 * size }}", &[1, 2, 3], "/b")));
        assert!(known.resembles(&program("python train.py --n {{n}}", &[7, 8, 9], "/a")));
        assert!(known.resembles(&program("python train.py --n {{n}} --lr={{lr}}", &[1, 2, 9], "/b")));
    }

    #[test]
    fn other_programs_are_not_confused_with_it() {
        let known = program("python train.py --n {{n}}", &[1, 2, 3], "/a");
        assert!(!known.resembles(&program("python train.py --n {{n}}", &[7, 8, 9], "/b")));
        assert!(!known.resembles(&program("python train.py evaluate --n {{n}}", &[1, 2, 3], "/a")));
        assert!(!known.resembles(&program("python train.py --test {{n}}", &[1, 2, 3], "/a")));
        assert!(!program("{{raw(x)}}", &[], "/a").resembles(&program("{{raw(x)}}", &[], "/b")));
    }

    #[test]
    fn the_name_is_the_script_or_the_program_and_never_an_assignment() {
        assert_eq!(program("python3 -S ./train.py {{n}}", &[1], "/a").name, "train.py");
        assert_eq!(program("/bin/sleep {{n}}", &[], "/a").name, "sleep");
        assert_eq!(program("TOKEN='two words' curl {{url}}", &[], "/a").name, "command");
    }

    #[test]
    fn the_key_is_frozen() {
        assert_eq!(program("python train.py --n {{n}}", &[1], "/a").id(), "b1c7bcf73defb9f8");
    }
}
