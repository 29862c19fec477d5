//! Looks up mentions on disk, the way that the shell and Python would.

use compact_str::{CompactString, format_compact};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::closure::Seeds;
use super::config;
use super::folder::{Entry, ancestors, is_outside};
use super::language::{Language, is_data};
use super::mentions::Mention;
use super::shelf::Shelf;

/// Where projects keep code that a build or an installation puts on the search path.
const USUAL_FOLDERS: [&str; 4] = ["", "src", "lib", "include"];
const MODULE_SUFFIXES: [&str; 3] = [".py", ".pyx", ".so"];

pub type Source = (String, Language);

pub struct Search<'a> {
    pub shelf: &'a mut Shelf,
    pub files: IndexSet<Source, FxBuildHasher>,
    /// Where later paths and modules are looked for.
    pub folders: Vec<String>,
    /// How many of those the command gave.
    given_folders: usize,
    /// Python looks beside the script that was started, which may be any file found so far outside a package.
    homes: IndexSet<String, FxBuildHasher>,
    /// How many of the files have added their folder to `homes`.
    homed: usize,
    /// For the first part of a module's name: how many homes were asked, and those that have it.
    providers: FxHashMap<CompactString, (usize, Vec<String>)>,
}

impl<'a> Search<'a> {
    pub fn new(shelf: &'a mut Shelf, Seeds { files, folders, .. }: Seeds) -> Self {
        let (homes, providers) = Default::default();
        Self {
            shelf,
            files: files.into_iter().collect(),
            given_folders: folders.len(),
            folders,
            homes,
            homed: 0,
            providers,
        }
    }

    pub fn finish(self) -> Seeds {
        Seeds { files: self.files.into_iter().collect(), folders: self.folders, written: Vec::new() }
    }

    /// Adds what the mentions lead to. `file` is where they stand; `None` for the command.
    pub fn follow(&mut self, mentions: &[Mention], file: Option<&str>) {
        for mention in mentions {
            if let Mention::Folder(path) = mention {
                self.find_folder(path, file);
            }
        }
        let (known, mut bases) = (self.files.len(), self.folders.clone());
        bases.extend(file.and_then(|file| ancestors(file).next()).filter(|home| !home.is_empty()).map(String::from));
        let bases = || bases.iter().map(String::as_str).chain([""]);
        // Any word in a Python string may name a program, but not one that is sought along `sys.path`.
        let is_python = file.is_some_and(|file| file.ends_with(".py"));
        let is_word = |path: &str| is_python && !path.starts_with("./") && Language::of_name(path).is_none();
        let (given, added) = (self.given_folders, self.folders.len());
        let near = || bases().take(given).chain(bases().skip(added));
        for mention in mentions {
            match mention {
                Mention::Path(path) if added > given && is_word(path) => self.find_path(path, None, file, near()),
                Mention::Path(path) => self.find_path(path, None, file, bases()),
                Mention::Script(path, language) => self.find_path(path, Some(*language), file, bases()),
                Mention::Module(name) => self.find_module(name, file),
                Mention::Main(name) if name.starts_with(|c: char| c.is_alphabetic() || c == '_') => {
                    self.find_module(&format!("{name}.__main__"), None);
                }
                _ => {}
            }
        }
        // These come last, since the first file is taken for the script that was started.
        for mention in mentions {
            // A script that reads the spec, or copies it, must not make results stale whenever a value is added.
            let is_other =
                |path| config::is_named_as_other(path) || self.shelf.folder.is_spec(&self.shelf.folder.join("", path));
            if let Mention::Config(path) = mention
                && !(file.is_some() && is_other(path))
            {
                self.find_path(path, Some(Language::Binary), file, bases());
            }
        }
        for mention in mentions {
            match mention {
                Mention::Path(path) if config::is_file(path) => self.find_configured(path, file, bases()),
                Mention::Configs(path) => self.find_configured(path, file, bases()),
                Mention::Output(output) => {
                    let folder = &self.shelf.folder;
                    let is_written = |(path, _): &Source| bases().any(|base| folder.join(base, output) == *path);
                    self.files.extract_if(known.., is_written).for_each(drop);
                    self.homed = self.homed.min(known);
                }
                _ => {}
            }
        }
    }

    fn find_folder(&mut self, path: &str, file: Option<&str>) {
        let bases = self.folders.iter().map(String::as_str).chain(ancestors(file.unwrap_or_default()));
        let mut found: Vec<_> = bases.map(|base| self.shelf.folder.join(base, path)).collect();
        // Symbolic links can make a path grow for ever.
        found.retain(|folder| {
            self.shelf.folder.entry(folder) == Some(Entry::Folder) && folder.matches('/').count() < 16
        });
        // A file is read again and again, so its `..` would climb to the top.
        if let Some(file) = file {
            let own: Vec<_> = ancestors(file).map(|base| self.shelf.folder.join(base, path)).collect();
            let nearest = own.iter().find(|folder| found.contains(folder));
            found.retain(|folder| !is_outside(folder) || Some(folder) == nearest);
        }
        found.iter().for_each(|folder| self.add_folder(folder));
    }

    fn add_folder(&mut self, folder: &str) {
        if !self.folders.iter().any(|known| known == folder) {
            self.folders.push(folder.to_owned());
        }
    }

    fn find_path<'b>(
        &mut self,
        path: &str,
        language: Option<Language>,
        file: Option<&str>,
        bases: impl Iterator<Item = &'b str>,
    ) {
        // Outside the folder each look is a system call, and most paths are data. A command may name a program there.
        if path.starts_with(['/', '~', '.']) && language.or(Language::of_name(path)).is_none() {
            let is_plain = !path.rsplit('/').next().is_some_and(|name| name.contains('.'));
            let may_be_program = if path.starts_with('.') { !is_data(path) } else { file.is_none() && is_plain };
            if !may_be_program && is_outside(&self.shelf.folder.join("", path)) {
                return;
            }
        }
        let exists = bases.filter(|base| self.try_path(base, path, language)).count() > 0;
        let is_code = || Language::of_name(path).is_some() || language == Some(Language::Binary);
        if let Some(file) = file.filter(|_| !exists && is_code()) {
            // Rust keeps the modules of `a.rs` in `a/`.
            let mut bases = ancestors(file).chain(USUAL_FOLDERS).chain(file.strip_suffix(".rs"));
            bases.any(|base| self.try_path(base, path, language));
        }
    }

    /// Returns whether there is a file at the path, source or not.
    fn try_path(&mut self, base: &str, path: &str, language: Option<Language>) -> bool {
        let path = self.shelf.folder.join(base, path);
        match self.shelf.folder.entry(&path) {
            // Such as `~/.bashrc`, which belongs to the account and not to the work.
            Some(Entry::File)
                if is_outside(&path) && path.rsplit('/').next().is_some_and(|name| name.starts_with('.')) =>
            {
                return true;
            }
            Some(Entry::File) => {
                let language = Language::of_name(&path).or(language).or_else(|| self.shelf.language_by_content(&path));
                self.files.extend(language.map(|language| (path.into_owned(), language)));
                return true;
            }
            Some(Entry::Folder) if language == Some(Language::Python) => _ = self.try_path(&path, "__main__.py", None),
            None if path.contains('*')
                && !path.starts_with('/')
                && Language::of_name(&path).is_some()
                && self.shelf.takes_wholesale =>
            {
                for path in self.shelf.matches(&path).iter().filter(|path| !path.contains('*')) {
                    self.try_path("", path, None);
                }
            }
            _ => {}
        }
        false
    }

    /// Only a Python program is taken to import what its configuration names.
    fn find_configured<'b>(&mut self, path: &str, file: Option<&str>, bases: impl Iterator<Item = &'b str>) {
        if !self.files.iter().any(|(_, language)| *language == Language::Python) {
            return;
        }
        for base in bases {
            let path = self.shelf.folder.join(base, path);
            let takes_folder =
                self.shelf.takes_wholesale && !(is_outside(&path) && self.shelf.folder.holds_root(&path));
            if let Some(entry) = self.shelf.folder.entry(&path).filter(|&entry| entry == Entry::File || takes_folder) {
                let configuration = self.shelf.configuration(&path);
                configuration.modules.iter().for_each(|name| self.find_module(name, file));
                // The spec's own folder holds the spec, and whatever tasks write.
                let is_read = |file: &&String| entry == Entry::Folder && !path.is_empty() && file.ends_with(".yaml");
                self.files
                    .extend(configuration.files.iter().filter(is_read).map(|file| (file.clone(), Language::Binary)));
            }
        }
    }

    fn find_module(&mut self, name: &str, file: Option<&str>) {
        let (file, absolute) = (file.unwrap_or_default(), name.trim_start_matches('.'));
        if let Some(levels) = (name.len() - absolute.len()).checked_sub(1) {
            if let Some(package) = ancestors(file).nth(levels) {
                self.try_path(package, "__init__.py", None);
                self.import(package, absolute);
            }
            return;
        }
        let mut homes = self.homes_with(name.split('.').next().unwrap_or(name));
        // A file in a package that nothing imports was started as a script.
        let own = ancestors(file).next().unwrap_or_default();
        if self.is_package(own) && !self.files.contains(&(format!("{own}/__init__.py"), Language::Python)) {
            homes.push(own.to_owned());
        }
        if file.is_empty() && self.import("", name) {
            // `python -m` and `python -c` search the working directory.
            self.add_folder("");
        }
        if homes.iter().filter(|home| self.import(home, name)).count() == 0 {
            let bases: Vec<&str> = ancestors(file).filter(|base| !self.is_package(base)).chain(USUAL_FOLDERS).collect();
            bases.into_iter().any(|base| self.import(base, name));
        }
    }

    /// The folders on Python's search path that hold a module or a package of this name.
    fn homes_with(&mut self, top: &str) -> Vec<String> {
        self.homes.extend(self.folders.iter().cloned());
        while let Some((path, language)) = self.files.get_index(self.homed).cloned() {
            let home = ancestors(&path).next().unwrap_or_default();
            let is_script = self.homed == 0 && !path.ends_with("__init__.py") || !self.is_package(home);
            if is_script && language != Language::Binary {
                self.homes.insert(home.to_owned());
            }
            self.homed += 1;
        }
        let (asked, providers) = self.providers.entry(top.into()).or_default();
        for home in self.homes.iter().skip(std::mem::replace(asked, self.homes.len())) {
            let mut names = MODULE_SUFFIXES.iter().chain([&""]).map(|suffix| format_compact!("{top}{suffix}"));
            if names.any(|name| self.shelf.folder.entry_in(home, &name).is_some()) {
                providers.push(home.clone());
            }
        }
        providers.clone()
    }

    fn is_package(&mut self, folder: &str) -> bool {
        !folder.is_empty() && self.shelf.folder.entry_in(folder, "__init__.py").is_some()
    }

    /// Adds the module and each package on the way to it. Returns whether there were any.
    pub fn import(&mut self, base: &str, name: &str) -> bool {
        let (mut package, mut any) = (base.to_owned(), false);
        for part in name.split('.').take_while(|part| !part.is_empty()) {
            for suffix in MODULE_SUFFIXES {
                any |= self.try_path(&package, &format_compact!("{part}{suffix}"), None);
            }
            package = self.shelf.folder.join(&package, part).into_owned();
            if self.shelf.folder.entry(&package) != Some(Entry::Folder) {
                break;
            }
            any |= self.try_path(&package, "__init__.py", None);
        }
        any
    }
}
