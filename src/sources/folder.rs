//! The spec's folder as last listed, so that asking whether a word names a file takes no system call.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::stamps::Stamp;

/// In a folder with more entries, asking for each name is cheaper than listing it again and again.
const MAX_LISTED: usize = 5000;

#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    File,
    Folder,
}

struct Listing {
    stamp: Option<Stamp>,
    /// `None` if there are too many.
    entries: Option<FxHashMap<String, Entry>>,
}

/// Paths are relative to the root, with no `.` or `..`; the root itself is the empty path.
pub struct Folder {
    root: PathBuf,
    /// The root's absolute path, as given and without symbolic links.
    spellings: [String; 2],
    sweep: Option<String>,
    listings: FxHashMap<String, Listing>,
}

impl Folder {
    pub fn new(root: &Path, sweep: &Path) -> Self {
        let spellings = |path: &Path| {
            [std::path::absolute(path), fs::canonicalize(path)]
                .map(|found| found.as_deref().unwrap_or(path).to_string_lossy().trim_end_matches('/').to_owned())
        };
        let mut folder =
            Self { root: root.into(), spellings: spellings(root), sweep: None, listings: FxHashMap::default() };
        let inside = spellings(sweep).iter().find_map(|sweep| folder.join("", sweep).map(Cow::into_owned));
        folder.sweep = inside.filter(|path| !path.is_empty());
        folder
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where `path` leads from `base`, if that is inside the root.
    pub fn join<'a>(&self, base: &str, path: &'a str) -> Option<Cow<'a, str>> {
        let (base, path) = match path.starts_with('/') {
            true => ("", self.spellings.iter().find_map(|root| below(path, root))?),
            false => (base, path),
        };
        if base.is_empty() && path.split('/').all(|part| !matches!(part, "" | "." | "..")) {
            return Some(path.into());
        }
        let mut parts = Vec::new();
        for part in self.spellings[1].split('/').chain(base.split('/')).chain(path.split('/')) {
            match part {
                "" | "." => {}
                ".." => _ = parts.pop(),
                _ => parts.push(part),
            }
        }
        Some(below(&format!("/{}", parts.join("/")), &self.spellings[1])?.to_owned().into())
    }

    /// Relative to the root where it can be. A `..` stays, as it may follow a symbolic link.
    pub fn name_of(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).components().collect::<PathBuf>().to_string_lossy().into_owned()
    }

    pub fn glob(&self, pattern: &str) -> Result<Vec<String>, glob::PatternError> {
        let full = Path::new(&glob::Pattern::escape(&self.root.to_string_lossy())).join(pattern);
        // As in the shell, a wildcard passes over hidden files.
        let hidden = |path: &String| path.rsplit('/').next().is_some_and(|name| name.starts_with('.'));
        let wants_hidden = hidden(&pattern.to_owned());
        let paths = glob::glob(&full.to_string_lossy())?.flatten().map(|path| self.name_of(&path));
        Ok(paths.filter(|path| wants_hidden || !hidden(path)).collect())
    }

    /// What is at a path, unless it lies in a sweep folder or among installed packages.
    pub fn entry(&mut self, path: &str) -> Option<Entry> {
        if path.is_empty() {
            return Some(Entry::Folder);
        }
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        let listing = match self.listings.get(parent) {
            Some(listing) => listing,
            None => self.list(parent)?,
        };
        match &listing.entries {
            Some(entries) => entries.get(name).copied(),
            None => entry_at(&self.root.join(path)),
        }
    }

    fn list(&mut self, path: &str) -> Option<&Listing> {
        if path.len() > 1024 || self.entry(path) != Some(Entry::Folder) {
            return None;
        }
        let full = self.root.join(path);
        let stamp = stamp_of(&full);
        let installed = ["site-packages", "node_modules"].iter().any(|name| full.ends_with(name))
            || ["pyvenv.cfg", "conda-meta"].iter().any(|mark| full.join(mark).exists());
        if !path.is_empty() && (installed || self.holds_no_work(path)) {
            let listing = Listing { stamp, entries: Some(FxHashMap::default()) };
            return Some(self.listings.entry(path.to_owned()).or_insert(listing));
        }
        let found: Vec<_> = fs::read_dir(&full).into_iter().flatten().flatten().take(MAX_LISTED).collect();
        let describe = |found: &fs::DirEntry| {
            let entry = match found.file_type().ok()? {
                kind if kind.is_file() => Entry::File,
                _ => entry_at(&found.path())?,
            };
            Some((found.file_name().into_string().ok()?, entry))
        };
        let entries = (found.len() < MAX_LISTED).then(|| found.iter().filter_map(describe).collect());
        Some(self.listings.entry(path.to_owned()).or_insert(Listing { stamp, entries }))
    }

    /// Whether a folder is one that tools fill as a side effect of running.
    pub fn holds_no_work(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        self.sweep.as_deref() == Some(path) || name.ends_with(".sweep") || ["__pycache__", ".git"].contains(&name)
    }

    /// Forgets the listings that may be out of date. Returns whether there were any.
    pub fn refresh(&mut self) -> bool {
        let before = self.listings.len();
        self.listings
            .retain(|path, listing| listing.stamp.is_some() && listing.stamp == stamp_of(&self.root.join(path)));
        self.listings.len() < before
    }
}

fn below<'a>(path: &'a str, root: &str) -> Option<&'a str> {
    path.strip_prefix(root).and_then(|rest| if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') })
}

fn stamp_of(path: &Path) -> Option<Stamp> {
    Stamp::settled(&fs::metadata(path).ok()?)
}

fn entry_at(path: &Path) -> Option<Entry> {
    let metadata = fs::metadata(path).ok()?;
    if metadata.is_dir() { Some(Entry::Folder) } else { metadata.is_file().then_some(Entry::File) }
}

/// The folders that hold `path`, nearest first, ending with the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(at, _)| &path[..at]).chain([""])
}
