//! Follows mentions from a command to all of its source files, and remembers the answer while it holds.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::config;
use super::folder::{Folder, ancestors};
use super::language::{self, Language};
use super::mentions::{self, Mention};
use super::search::{Search, Source};
use super::shelf::Shelf;
use super::shell;

/// Words that differ from task to task would otherwise fill the memory.
const MAX_REMEMBERED_WORDS: usize = 10_000;
/// Likewise for tasks that each have a script or a working folder of their own.
pub const MAX_CLOSURES: usize = 256;

/// What a command names itself. Most tasks of a sweep share it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Seeds {
    pub files: Vec<Source>,
    pub folders: Vec<String>,
    /// The configuration that it writes for its program to read.
    pub written: Vec<String>,
}

impl Seeds {
    pub fn configuration(&self) -> impl Iterator<Item = &String> {
        self.files.iter().filter(|source| is_configuration(source)).map(|(path, _)| path)
    }
}

/// The modules that such a file names are seeds themselves, so it leads nowhere.
fn is_configuration((path, language): &Source) -> bool {
    *language == Language::Binary && config::has_extension(path)
}

/// Where the search for some source files began, so that it can be made again. This is part of the journal's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    scripts: Vec<String>,
    folders: Vec<String>,
    /// What that search finds beyond them and is no edit, such as a program that a later step built.
    pub passed: Vec<String>,
}

impl From<&Seeds> for Origin {
    fn from(Seeds { files, folders, .. }: &Seeds) -> Origin {
        let scripts =
            files.iter().filter(|(_, language)| *language != Language::Binary).map(|(path, _)| path.clone()).collect();
        Origin { scripts, folders: folders.clone(), passed: Vec::new() }
    }
}

pub struct Closure {
    pub files: BTreeSet<String>,
    /// The search path, if some file imports a module whose name it computes.
    computed_imports: Option<Arc<[String]>>,
}

pub struct Finder {
    pub shelf: Shelf,
    closures: FxHashMap<Seeds, Arc<Closure>>,
    last_named: Option<(Seeds, Arc<Closure>)>,
    /// The files that a word of a command gives when it is imported along a search path.
    named_modules: FxHashMap<(Arc<[String]>, String), Vec<Source>>,
}

impl Finder {
    pub fn new(folder: Folder) -> Self {
        let (closures, last_named, named_modules) = Default::default();
        Self { shelf: Shelf::new(folder), closures, last_named, named_modules }
    }

    /// Forgets what may no longer hold. Returns whether any closure may differ now.
    pub fn refresh(&mut self, edited: &[String]) -> bool {
        let moved = self.shelf.refresh(edited);
        if moved {
            self.closures.clear();
        }
        self.named_modules.clear();
        self.last_named = None;
        moved
    }

    pub fn seeds(&mut self, command: &str) -> Seeds {
        let mut mentions = Vec::with_capacity(16);
        shell::scan(command, &mut |mention| mentions.push(mention));
        let mut search = Search::new(&mut self.shelf, Seeds::default());
        search.follow(&mentions, None);
        let mut seeds = search.finish();
        for mention in &mentions {
            if let Mention::Output(path) = mention
                && config::has_extension(path)
            {
                let paths = seeds.folders.iter().map(String::as_str).chain([""]);
                let paths: Vec<_> = paths.map(|base| self.shelf.folder.join(base, path).into_owned()).collect();
                seeds.written.extend(paths.into_iter().filter(|path| self.shelf.folder.entry(path).is_some()));
            }
        }
        if !seeds.files.is_empty()
            && let Some(folders) = &self.closure(&seeds).computed_imports
        {
            // The name of such a module is likely to be among the arguments.
            for word in mentions::tokens(command).filter(|word| word.starts_with(char::is_alphabetic)) {
                let mut named = self.named_module(folders, word);
                named.retain(|source| !seeds.files.contains(source));
                seeds.files.extend(named);
            }
        }
        seeds
    }

    fn named_module(&mut self, folders: &Arc<[String]>, word: &str) -> Vec<Source> {
        let key = (folders.clone(), word.to_owned());
        if let Some(files) = self.named_modules.get(&key) {
            return files.clone();
        }
        let mut search = Search::new(&mut self.shelf, Seeds::default());
        folders.iter().for_each(|base| _ = search.import(base, word));
        let files = search.finish().files;
        if self.named_modules.len() < MAX_REMEMBERED_WORDS {
            self.named_modules.insert(key, files.clone());
        }
        files
    }

    /// Without the command's own configuration, so that tasks which differ only in that share one search.
    pub fn closure(&mut self, seeds: &Seeds) -> Arc<Closure> {
        if seeds.configuration().next().is_some() {
            let mut code = seeds.clone();
            code.files.retain(|source| !is_configuration(source));
            return self.closure(&code);
        }
        if let Some(closure) = self.closures.get(seeds) {
            return closure.clone();
        }
        if self.closures.len() >= MAX_CLOSURES {
            self.closures.clear();
        }
        let closure = self.discover(seeds.clone());
        self.closures.entry(seeds.clone()).or_insert(Arc::new(closure)).clone()
    }

    /// The files that are mentioned by name. One more model in a package, or option in a folder of configuration, is
    /// how a sweep gets another value, and is nothing to the results of the others.
    pub fn named(&mut self, origin: &Origin) -> Arc<Closure> {
        let source = |path: &String| {
            let language = Language::of_name(path).or_else(|| self.shelf.language_by_content(path));
            (path.clone(), language.unwrap_or(Language::Shell))
        };
        let seeds = Seeds {
            files: origin.scripts.iter().map(source).collect(),
            folders: origin.folders.clone(),
            written: Vec::new(),
        };
        if let Some((_, closure)) = self.last_named.as_ref().filter(|(last, _)| *last == seeds) {
            return closure.clone();
        }
        self.shelf.takes_wholesale = false;
        let closure = Arc::new(self.discover(seeds.clone()));
        self.shelf.takes_wholesale = true;
        self.last_named.insert((seeds, closure)).1.clone()
    }

    /// The names of the programs that the command's own scripts and makefile may build. Such a program is a result;
    /// as a source it would make the task that rebuilt it stale.
    fn built_by(&mut self, seeds: &Seeds) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for source in &seeds.files {
            names.extend(self.shelf.mentions_in(source).iter().filter_map(|mention| match mention {
                Mention::Output(path) | Mention::Path(path) if config::has_extension(path) => None,
                Mention::Output(path) => Some(file_name(path).to_owned()),
                Mention::Path(path) if language::is_makefile(&source.0) => Some(file_name(path).to_owned()),
                _ => None,
            }));
        }
        names
    }

    fn discover(&mut self, seeds: Seeds) -> Closure {
        let built = self.built_by(&seeds);
        let mut written = seeds.written.clone();
        self.shelf.folder.relies_on_answers = true;
        let (mut search, mut computes) = (Search::new(&mut self.shelf, seeds), false);
        // A folder that one file puts on the search path serves the files that were read before it too.
        let mut folders_tried = None;
        while folders_tried.replace(search.folders.len()) != Some(search.folders.len()) {
            let mut next = 0;
            while let Some(source) = search.files.get_index(next).cloned() {
                let mentions = search.shelf.mentions_in(&source);
                computes |= mentions.contains(&Mention::ComputedImport);
                search.follow(&mentions, Some(&source.0));
                next += 1;
            }
        }
        let mut found = search.finish();
        self.shelf.folder.relies_on_answers = false;
        // One script may write the configuration that another reads.
        for source in &found.files {
            written.extend(self.shelf.mentions_in(source).iter().filter_map(|mention| match mention {
                Mention::Output(path) if config::has_extension(path) => Some(self.shelf.folder.join("", path).into()),
                _ => None,
            }));
        }
        found.files.retain(|(path, language)| {
            *language != Language::Binary || !built.contains(file_name(path)) && !written.contains(path)
        });
        let code = found.files.iter().filter(|(_, language)| *language != Language::Binary);
        let homes = code.filter_map(|(path, _)| ancestors(path).next());
        let folders: BTreeSet<&str> = homes.chain(found.folders.iter().map(String::as_str)).chain([""]).collect();
        let computed_imports = computes.then(|| folders.into_iter().map(str::to_owned).collect());
        Closure { files: found.files.into_iter().map(|(path, _)| path).collect(), computed_imports }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
