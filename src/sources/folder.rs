//! The spec's folder as last listed, so that asking whether a word names a file there takes no system call.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use super::config;
use super::language::{Language, is_data};
use super::pattern::{self, with_home};
use super::stamps::Stamp;

/// In a folder with more entries, asking for each name is cheaper than listing it again and again.
const MAX_LISTED: usize = 5000;
/// Longer texts are no names and no folders, in bytes.
const MAX_NAME: usize = 255;
const MAX_PATH: usize = 1024;
/// What lies in these is installed, not written by the user.
const SYSTEM: [&str; 11] = ["/usr", "/opt", "/etc", "/nix", "/snap", "/bin", "/sbin", "/lib", "/dev", "/proc", "/sys"];

#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    File,
    Folder,
}

struct Listing {
    stamp: Option<Stamp>,
    /// `None` if there are too many, or outside the root, where a folder may be anyone's and of any size.
    entries: Option<FxHashMap<String, Entry>>,
    /// The answers that something remembered rests on.
    relied_on: FxHashMap<CompactString, Option<Entry>>,
}

impl Listing {
    /// `folder` is the listed one, below `root`.
    fn get(&self, root: &Path, folder: &str, name: &str) -> Option<Entry> {
        match &self.entries {
            Some(entries) => entries.get(name).copied(),
            None => entry_at(&root.join(folder).join(name)),
        }
    }

    /// Whether a pattern such as `*.py` may match something here that it does not match in the other.
    fn has_scripts_beyond(&self, other: &Listing) -> bool {
        let Some((own, others)) = self.entries.as_ref().zip(other.entries.as_ref()) else { return false };
        own.keys().any(|name| !others.contains_key(name) && Language::of_name(name).is_some())
    }
}

/// Paths are relative to the root, which is the empty path. Only those outside it start with `..` or `/`.
pub struct Folder {
    root: PathBuf,
    /// The root's absolute path, as given and without symbolic links.
    spellings: [String; 2],
    /// The sweep folder, likewise spelled.
    sweep: Vec<String>,
    listings: FxHashMap<String, Listing>,
    /// While this is set, `refresh` will tell when an answer given stops being true.
    pub relies_on_answers: bool,
}

impl Folder {
    pub fn new(root: &Path, sweep: &Path) -> Self {
        let spellings = |path: &Path| {
            [std::path::absolute(path), fs::canonicalize(path)]
                .map(|found| found.as_deref().unwrap_or(path).to_string_lossy().trim_end_matches('/').to_owned())
        };
        let (listings, relies_on_answers) = Default::default();
        let mut folder =
            Self { root: root.into(), spellings: spellings(root), sweep: Vec::new(), listings, relies_on_answers };
        folder.sweep = spellings(sweep).iter().map(|sweep| folder.join("", sweep).into_owned()).collect();
        folder
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where `path` leads from `base`. Outside the root it is absolute only if it was given so.
    pub fn join<'a>(&self, base: &str, path: &'a str) -> Cow<'a, str> {
        if let Some(home) = path.starts_with("~/").then(|| with_home(path)).filter(|home| home.is_absolute()) {
            return self.join("", &home.to_string_lossy()).into_owned().into();
        }
        let (base, path) = match path.starts_with('/') {
            true => ("", self.spellings.iter().find_map(|root| below(path, root)).unwrap_or(path)),
            false => (base, path),
        };
        let mut names = path.as_bytes().split(|&byte| byte == b'/').skip(path.starts_with('/').into());
        if !is_outside(base) && names.all(|name| !matches!(name, b"" | b"." | b"..")) {
            return if base.is_empty() { path.into() } else { [base, "/", path].concat().into() };
        }
        let is_absolute = base.starts_with('/') || path.starts_with('/');
        let root: Vec<&str> = self.spellings[1].split('/').skip(1).collect();
        let mut parts = if is_absolute { Vec::new() } else { root.clone() };
        for part in base.split('/').chain(path.split('/')) {
            match part {
                "" | "." => {}
                ".." => _ = parts.pop(),
                _ => parts.push(part),
            }
        }
        match root.iter().zip(&parts).take_while(|(a, b)| a == b).count() {
            shared if is_absolute && shared < root.len() => format!("/{}", parts.join("/")).into(),
            shared => [&vec![".."; root.len() - shared], &parts[shared..]].concat().join("/").into(),
        }
    }

    /// Whether a folder is the root or lies above it.
    pub fn holds_root(&self, path: &str) -> bool {
        path.is_empty() || path.rsplit('/').next() == Some("..") || Path::new(&self.spellings[1]).starts_with(path)
    }

    /// Whether this is the spec, going by the name of its sweep folder.
    pub fn is_spec(&self, path: &str) -> bool {
        let stem = path.strip_suffix(".yaml").or(path.strip_suffix(".yml"));
        stem.is_some() && self.sweep.iter().any(|sweep| sweep.strip_suffix(".sweep") == stem)
    }

    /// Relative to the root where it can be. A `..` stays, as it may follow a symbolic link.
    pub fn name_of(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).components().collect::<PathBuf>().to_string_lossy().into_owned()
    }

    pub fn glob(&self, pattern: &str) -> Result<Vec<String>, String> {
        Ok(pattern::matches(&self.root, pattern)?.iter().map(|path| self.name_of(&self.root.join(path))).collect())
    }

    /// What is at a path, unless it lies in a sweep folder or among installed packages.
    pub fn entry(&mut self, path: &str) -> Option<Entry> {
        match path.rsplit_once('/').unwrap_or(("", path)) {
            (_, "" | "..") => Some(Entry::Folder),
            ("", name) if path.starts_with('/') => self.entry_in("/", name),
            (parent, name) => self.entry_in(parent, name),
        }
    }

    pub fn entry_in(&mut self, folder: &str, name: &str) -> Option<Entry> {
        let listing = match self.listings.get_mut(folder) {
            Some(listing) => listing,
            None => {
                if folder.len() > MAX_PATH || self.entry(folder) != Some(Entry::Folder) {
                    return None;
                }
                let listing = self.list(folder);
                self.listings.entry(folder.to_owned()).or_insert(listing)
            }
        };
        let entry = listing.get(&self.root, folder, name);
        if self.relies_on_answers && name.len() <= MAX_NAME {
            listing.relied_on.insert(name.into(), entry);
        }
        entry
    }

    fn list(&self, path: &str) -> Listing {
        let full = self.root.join(path);
        let (stamp, relied_on) = (stamp_of(&full), FxHashMap::default());
        let is_hidden = || full.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let installed = ["site-packages", "node_modules"].iter().any(|name| full.ends_with(name))
            || ["pyvenv.cfg", "conda-meta"].iter().any(|mark| full.join(mark).exists())
            || is_outside(path) && (SYSTEM.contains(&path) || is_hidden());
        if !self.holds_root(path) && (installed || self.holds_no_work(path)) {
            return Listing { stamp, entries: Some(FxHashMap::default()), relied_on };
        }
        if is_outside(path) {
            return Listing { stamp, entries: None, relied_on };
        }
        let found: Vec<_> = fs::read_dir(&full).into_iter().flatten().flatten().take(MAX_LISTED).collect();
        let describe = |found: &fs::DirEntry| {
            let entry = match found.file_type().ok()? {
                kind if kind.is_file() => Entry::File,
                kind if kind.is_dir() => Entry::Folder,
                _ => entry_at(&found.path())?,
            };
            Some((found.file_name().into_string().ok()?, entry))
        };
        let entries = (found.len() < MAX_LISTED).then(|| found.iter().filter_map(describe).collect());
        Listing { stamp, entries, relied_on }
    }

    /// Whether a folder is one that tools fill as a side effect of running.
    pub fn holds_no_work(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_ours = !path.is_empty() && self.sweep.iter().any(|sweep| sweep == path);
        is_ours || name.ends_with(".sweep") || ["__pycache__", ".git"].contains(&name)
    }

    /// Lists again the folders that may have changed. Returns whether an answer that was relied on differs now, so
    /// that the files which tasks write cause no new search.
    pub fn refresh(&mut self) -> bool {
        let is_outdated = |path: &String, listing: &mut Listing| {
            listing.stamp.is_none() || listing.stamp != stamp_of(&self.root.join(path))
        };
        let mut moved = false;
        for (path, old) in self.listings.extract_if(is_outdated).collect::<Vec<_>>() {
            let new = self.list(&path);
            let differs = |(name, entry): (&CompactString, &Option<Entry>)| {
                (!is_data(name) || config::is_file(name)) && new.get(&self.root, &path, name) != *entry
            };
            moved = moved || new.has_scripts_beyond(&old) || old.relied_on.iter().any(differs);
            self.listings.insert(path, Listing { relied_on: old.relied_on, ..new });
        }
        if moved {
            self.listings.values_mut().for_each(|listing| listing.relied_on.clear());
        }
        moved
    }
}

pub fn is_outside(path: &str) -> bool {
    path.starts_with('/') || path == ".." || path.starts_with("../")
}

fn below<'a>(path: &'a str, root: &str) -> Option<&'a str> {
    path.strip_prefix(root)
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
        .map(|rest| rest.trim_start_matches('/'))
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
