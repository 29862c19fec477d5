//! What has been read of source files, so that each is read once.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use walkdir::WalkDir;

use super::config;
use super::folder::Folder;
use super::language::{self, Language};
use super::mentions::{self, Mention};
use super::search::Source;

/// Mentions are looked for in this much of a source file.
const MAX_SCANNED_BYTES: u64 = 8 << 20;
/// What is longer than this is more likely data than configuration.
const MAX_CONFIG_BYTES: u64 = 256 << 10;
/// The most entries of a configuration folder that are looked at. It may be the whole project.
const MAX_CONFIG_ENTRIES: usize = 5000;

/// A configuration file, or all such files in a folder.
pub struct Configuration {
    pub files: Vec<String>,
    /// The Python modules that they name.
    pub modules: Vec<String>,
}

pub struct Shelf {
    pub folder: Folder,
    /// Whether a search takes all that a pattern matches, and all of a folder of configuration.
    pub takes_wholesale: bool,
    contents: FxHashMap<String, Option<Language>>,
    globs: FxHashMap<String, Arc<[String]>>,
    mentions: FxHashMap<Source, Arc<[Mention]>>,
    configured: FxHashMap<String, Arc<Configuration>>,
}

impl Shelf {
    pub fn new(folder: Folder) -> Self {
        let (contents, globs, mentions, configured) = Default::default();
        Self { folder, takes_wholesale: true, contents, globs, mentions, configured }
    }

    /// Returns whether anything has changed that a closure relied on.
    pub fn refresh(&mut self, edited: &[String]) -> bool {
        let moved = self.folder.refresh() || !edited.is_empty();
        if moved {
            self.mentions.retain(|(path, _), _| !edited.contains(path));
            self.globs.clear();
        }
        self.contents.clear();
        self.configured.clear();
        moved
    }

    pub fn mentions_in(&mut self, source: &Source) -> Arc<[Mention]> {
        let read = || {
            let limit = if source.1 == Language::Binary { 0 } else { MAX_SCANNED_BYTES };
            mentions::of(&start_of(&self.folder.root().join(&source.0), limit), source.1).into()
        };
        self.mentions.entry(source.clone()).or_insert_with(read).clone()
    }

    pub fn language_by_content(&mut self, path: &str) -> Option<Language> {
        if language::is_data(path) {
            return None;
        }
        *self.contents.entry(path.to_owned()).or_insert_with(|| Language::of_content(&self.folder.root().join(path)))
    }

    pub fn matches(&mut self, pattern: &str) -> Arc<[String]> {
        self.globs.entry(pattern.into()).or_insert_with(|| self.folder.glob(pattern).unwrap_or_default().into()).clone()
    }

    pub fn configuration(&mut self, path: &str) -> Arc<Configuration> {
        let read = || {
            let is_own = |entry: &walkdir::DirEntry| {
                let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
                entry.depth() == 0 || !is_hidden && !self.folder.holds_no_work(&self.folder.name_of(entry.path()))
            };
            let tree = WalkDir::new(self.folder.root().join(path)).follow_links(true).max_depth(5).sort_by_file_name();
            let entries = tree.into_iter().filter_entry(is_own).flatten().take(MAX_CONFIG_ENTRIES);
            let files =
                entries.filter(|at| at.file_type().is_file() && at.path().to_str().is_some_and(config::is_file));
            let files: Vec<String> = files.map(|file| self.folder.name_of(file.path())).collect();
            let named = |file| config::modules(&start_of(&self.folder.root().join(file), MAX_CONFIG_BYTES));
            let modules = files.iter().flat_map(named).collect();
            Arc::new(Configuration { files, modules })
        };
        self.configured.entry(path.to_owned()).or_insert_with(read).clone()
    }
}

/// A source file that cannot be read is reported when it is hashed.
fn start_of(path: &Path, limit: u64) -> String {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}
