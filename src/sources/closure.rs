//! Follows mentions from a command to all of its source files.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::folder::{Entry, Folder, ancestors};
use super::language::{self, Language};
use super::mentions::{self, Mention};
use super::shell;

/// Mentions are looked for in this much of a file.
const MAX_SCANNED_BYTES: u64 = 8 << 20;
/// Words that differ from task to task would otherwise fill the memory.
const MAX_REMEMBERED_WORDS: usize = 10_000;
/// Where projects keep code that a build or an installation puts on the search path.
const USUAL_FOLDERS: [&str; 4] = ["", "src", "lib", "include"];

type Source = (String, Language);

/// What a command names itself. Most tasks of a sweep share it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Seeds {
    files: Vec<Source>,
    folders: Vec<String>,
}

impl Seeds {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }
}

pub struct Closure {
    pub files: BTreeSet<String>,
    /// The search path, if some file imports a module whose name it computes.
    computed_imports: Option<Arc<[String]>>,
}

pub struct Finder {
    pub folder: Folder,
    contents: FxHashMap<String, Option<Language>>,
    globs: FxHashMap<String, Vec<String>>,
    mentions: FxHashMap<Source, Arc<[Mention]>>,
    closures: FxHashMap<Seeds, Arc<Closure>>,
    /// The files that a word of a command gives when it is imported along a search path.
    named_modules: FxHashMap<(Arc<[String]>, String), Vec<Source>>,
}

impl Finder {
    pub fn new(folder: Folder) -> Self {
        let (contents, globs, mentions, closures, named_modules) = Default::default();
        Self { folder, contents, globs, mentions, closures, named_modules }
    }

    /// Forgets what may no longer hold. Returns whether any closure may differ now.
    pub fn refresh(&mut self, edited: &[String]) -> bool {
        let moved = self.folder.refresh() || !edited.is_empty();
        if moved {
            self.mentions.retain(|(path, _), _| !edited.contains(path));
            self.contents.clear();
            self.globs.clear();
            self.closures.clear();
            self.named_modules.clear();
        }
        moved
    }

    pub fn seeds(&mut self, command: &str) -> Seeds {
        let (mut mentions, mut seeds) = (Vec::with_capacity(16), Seeds::default());
        shell::scan(command, &mut |mention| mentions.push(mention));
        self.follow(&mentions, None, &mut seeds);
        if !seeds.is_empty()
            && let Some(folders) = &self.closure(&seeds).computed_imports
        {
            // The name of such a module is likely to be among the arguments.
            for word in mentions::tokens(command).filter(|word| word.starts_with(char::is_alphabetic)) {
                self.named_module(folders, word).into_iter().for_each(|source| add(&mut seeds.files, source));
            }
        }
        seeds
    }

    fn named_module(&mut self, folders: &Arc<[String]>, word: &str) -> Vec<Source> {
        let key = (folders.clone(), word.to_owned());
        if let Some(files) = self.named_modules.get(&key) {
            return files.clone();
        }
        let mut files = Vec::new();
        folders.iter().for_each(|base| _ = self.import(base, word, &mut files));
        if self.named_modules.len() < MAX_REMEMBERED_WORDS {
            self.named_modules.insert(key, files.clone());
        }
        files
    }

    pub fn closure(&mut self, seeds: &Seeds) -> Arc<Closure> {
        if let Some(closure) = self.closures.get(seeds) {
            return closure.clone();
        }
        let (mut found, mut computes) = (seeds.clone(), false);
        // A folder that one file puts on the search path serves the files that were read before it too.
        let mut folders_tried = None;
        while folders_tried.replace(found.folders.len()) != Some(found.folders.len()) {
            let mut next = 0;
            while let Some(source) = found.files.get(next).cloned() {
                let mentions = self.mentions_in(&source);
                computes |= mentions.contains(&Mention::ComputedImport);
                self.follow(&mentions, Some(&source.0), &mut found);
                next += 1;
            }
        }
        let homes = found.files.iter().filter_map(|(path, _)| ancestors(path).next());
        let folders: BTreeSet<&str> = homes.chain(found.folders.iter().map(String::as_str)).chain([""]).collect();
        let computed_imports = computes.then(|| folders.into_iter().map(str::to_owned).collect());
        let files = found.files.into_iter().map(|(path, _)| path).collect();
        self.closures.entry(seeds.clone()).or_insert(Arc::new(Closure { files, computed_imports })).clone()
    }

    fn mentions_in(&mut self, source: &Source) -> Arc<[Mention]> {
        let read = || {
            let mut bytes = Vec::new();
            let limit = if source.1 == Language::Binary { 0 } else { MAX_SCANNED_BYTES };
            // A file that cannot be read is reported when it is hashed.
            let _ = File::open(self.folder.root().join(&source.0))
                .and_then(|file| file.take(limit).read_to_end(&mut bytes));
            mentions::of(&String::from_utf8_lossy(&bytes), source.1).into()
        };
        self.mentions.entry(source.clone()).or_insert_with(read).clone()
    }

    /// Adds what the mentions lead to. `file` is where they stand; `None` for the command.
    fn follow(&mut self, mentions: &[Mention], file: Option<&str>, found: &mut Seeds) {
        for mention in mentions {
            if let Mention::Folder(path) = mention {
                let bases = found.folders.iter().map(String::as_str).chain(ancestors(file.unwrap_or_default()));
                let folders: Vec<_> = bases.filter_map(|base| self.folder.join(base, path)).collect();
                let existing = folders.iter().filter(|folder| self.folder.entry(folder) == Some(Entry::Folder));
                // Symbolic links can make a path grow for ever.
                existing
                    .filter(|folder| folder.matches('/').count() < 16)
                    .for_each(|folder| add(&mut found.folders, folder.to_string()));
            }
        }
        let known = found.files.len();
        for mention in mentions {
            match mention {
                Mention::Path(path) => self.find_path(path, None, file, found),
                Mention::Script(path, language) => self.find_path(path, Some(*language), file, found),
                Mention::Module(name) => self.find_module(name, file, found),
                Mention::Main(name) if name.starts_with(|c: char| c.is_alphabetic() || c == '_') => {
                    self.find_module(&format!("{name}.__main__"), None, found);
                }
                _ => {}
            }
        }
        for mention in mentions {
            if let Mention::Output(output) = mention {
                let bases = || found.folders.iter().map(String::as_str).chain([""]);
                let written = |(path, _): &mut Source| {
                    bases().any(|base| self.folder.join(base, output).as_deref() == Some(path))
                };
                found.files.extract_if(known.., written).for_each(drop);
            }
        }
    }

    fn find_path(&mut self, path: &str, language: Option<Language>, file: Option<&str>, found: &mut Seeds) {
        let home = file.and_then(|file| ancestors(file).next()).filter(|home| !home.is_empty());
        let mut exists = false;
        for base in found.folders.iter().map(String::as_str).chain(home).chain([""]) {
            exists |= self.try_path(base, path, language, &mut found.files);
        }
        if let Some(file) = file.filter(|_| !exists && Language::of_name(path).is_some()) {
            // Rust keeps the modules of `a.rs` in `a/`.
            let mut bases = ancestors(file).chain(USUAL_FOLDERS).chain(file.strip_suffix(".rs"));
            bases.any(|base| self.try_path(base, path, language, &mut found.files));
        }
    }

    /// Returns whether there is a file at the path, source or not.
    fn try_path(&mut self, base: &str, path: &str, language: Option<Language>, files: &mut Vec<Source>) -> bool {
        let Some(path) = self.folder.join(base, path) else { return false };
        match self.folder.entry(&path) {
            Some(Entry::File) => {
                let language = Language::of_name(&path).or(language).or_else(|| self.language_by_content(&path));
                language.into_iter().for_each(|language| add(files, (path.to_string(), language)));
                return true;
            }
            Some(Entry::Folder) if language == Some(Language::Python) => {
                _ = self.try_path(&path, "__main__.py", None, files)
            }
            None if path.contains('*') && Language::of_name(&path).is_some() => {
                let matches =
                    self.globs.entry(path.to_string()).or_insert_with(|| self.folder.glob(&path).unwrap_or_default());
                matches
                    .clone()
                    .iter()
                    .filter(|path| !path.contains('*'))
                    .for_each(|path| _ = self.try_path("", path, None, files));
            }
            _ => {}
        }
        false
    }

    fn language_by_content(&mut self, path: &str) -> Option<Language> {
        if language::is_data(path) {
            return None;
        }
        *self.contents.entry(path.to_owned()).or_insert_with(|| Language::of_content(&self.folder.root().join(path)))
    }

    fn find_module(&mut self, name: &str, file: Option<&str>, found: &mut Seeds) {
        let (file, absolute) = (file.unwrap_or_default(), name.trim_start_matches('.'));
        if let Some(levels) = (name.len() - absolute.len()).checked_sub(1) {
            if let Some(package) = ancestors(file).nth(levels) {
                self.try_path(package, "__init__.py", None, &mut found.files);
                self.import(package, absolute, &mut found.files);
            }
            return;
        }
        // Python looks beside the script that was started, which may be any file found so far outside a package.
        let mut homes: Vec<String> = found.folders.clone();
        for (index, (path, _)) in found.files.iter().enumerate().filter(|(_, source)| source.1 != Language::Binary) {
            let home = ancestors(path).next().unwrap_or_default();
            let is_script = index == 0 && !path.ends_with("__init__.py")
                || !self.is_package(home)
                || path == file && !self.is_imported(found, home);
            if is_script && !homes.iter().any(|known| known == home) {
                homes.push(home.to_owned());
            }
        }
        if file.is_empty() && self.import("", name, &mut found.files) {
            // `python -m` and `python -c` search the working directory.
            add(&mut found.folders, String::new());
        }
        if homes.iter().filter(|home| self.import(home, name, &mut found.files)).count() == 0 {
            let bases: Vec<&str> = ancestors(file).filter(|base| !self.is_package(base)).chain(USUAL_FOLDERS).collect();
            bases.into_iter().any(|base| self.import(base, name, &mut found.files));
        }
    }

    fn is_package(&mut self, folder: &str) -> bool {
        !folder.is_empty() && self.folder.entry(&format!("{folder}/__init__.py")).is_some()
    }

    fn is_imported(&self, found: &Seeds, package: &str) -> bool {
        found.files.iter().any(|(path, _)| path.strip_prefix(package) == Some("/__init__.py"))
    }

    /// Adds the module and each package on the way to it. Returns whether there were any.
    fn import(&mut self, base: &str, name: &str, files: &mut Vec<Source>) -> bool {
        let (mut path, mut any) = (String::new(), false);
        for part in name.split('.').take_while(|part| !part.is_empty()) {
            path.extend([if path.is_empty() { "" } else { "/" }, part]);
            for suffix in [".py", "/__init__.py", ".pyx", ".so"] {
                any |= self.try_path(base, &format!("{path}{suffix}"), None, files);
            }
        }
        any
    }
}

fn add<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}
