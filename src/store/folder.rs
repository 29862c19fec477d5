//! Where things lie in a sweep folder, and the version of its format.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::error::{At, Error, Result, if_present};
use crate::facts::{AttemptId, ResourceId};
use crate::host::files::{USUAL_MODE, put};

pub const FORMAT: u32 = 1;
const MARK: &str = "sweep.json";

/// One `run` or `resume`, counted from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RunId(pub u32);

/// The one part of a [`Mark`] that every format has.
#[derive(Deserialize)]
struct Version {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct Mark {
    format: u32,
    /// Tells this sweep's records in the knowledge base from those of others.
    #[serde(default)]
    id: u64,
}

#[derive(Clone, Debug)]
pub struct Folder {
    root: PathBuf,
    id: u64,
}

impl Folder {
    /// The folder at `path`, which need not exist yet. Writes nothing.
    pub fn open(path: &Path) -> Result<Folder> {
        let root = match if_present(path.canonicalize()).at("open", path)? {
            Some(real) => real,
            None => std::path::absolute(path).at("open", path)?,
        };
        let mark = root.join(MARK);
        let Some(bytes) = if_present(fs::read(&mark)).at("read", &mark)? else {
            if names_in(&root)?.iter().any(|name| !name.to_string_lossy().starts_with(MARK)) {
                return Err(Error::Foreign(root));
            }
            return Ok(Folder { root, id: fastrand::u64(..1 << 53) });
        };
        if let Some(Version { format }) = serde_json::from_slice(&bytes).ok().filter(|it: &Version| it.format > FORMAT)
        {
            return Err(Error::Newer { path: root, found: format });
        }
        match serde_json::from_slice(&bytes) {
            Ok(Mark { id, .. }) => Ok(Folder { root, id }),
            Err(error) => Err(Error::Damaged { path: mark, why: error.to_string() }),
        }
    }

    pub fn is_sweep(path: &Path) -> bool {
        path.join(MARK).is_file()
    }

    pub fn create(&self) -> Result<()> {
        fs::create_dir_all(&self.root).at("create", &self.root)?;
        if !Folder::is_sweep(&self.root) {
            let mark = serde_json::json!(Mark { format: FORMAT, id: self.id });
            replace(&self.root.join(MARK), format!("{mark}\n").as_bytes(), Durability::Synced)?;
        }
        for name in ["journal", "logs", "work", "cache"] {
            fs::create_dir_all(self.root.join(name)).at("create", &self.root.join(name))?;
        }
        Ok(())
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    /// Differs for a copy of the folder, which numbers its attempts alike, and for one that has moved.
    pub fn placed_id(&self) -> u64 {
        xxh3_64_with_seed(self.root.as_os_str().as_encoded_bytes(), self.id ^ self.inode())
    }

    pub(super) fn inode(&self) -> u64 {
        rustix::fs::stat(&self.root).map_or(0, |stat| stat.st_ino)
    }

    /// The runs that have a journal segment or have claimed one, in order.
    pub fn runs(&self) -> Result<Vec<RunId>> {
        let names = names_in(&self.root.join("journal"))?;
        let mut runs: Vec<RunId> =
            names.iter().filter_map(|name| Path::new(name).file_stem()?.to_str()?.parse().ok().map(RunId)).collect();
        runs.sort();
        runs.dedup();
        Ok(runs)
    }

    /// Run 0 where there has been none.
    pub fn latest_run(&self) -> Result<RunId> {
        Ok(self.runs()?.pop().unwrap_or_default())
    }

    pub(super) fn journal_bytes(&self) -> Result<u64> {
        Ok(self.runs()?.into_iter().map(|run| self.segment(run).metadata().map_or(0, |segment| segment.len())).sum())
    }

    pub fn has_run_after(&self, run: RunId) -> bool {
        let next = RunId(run.0 + 1);
        self.owner(next).exists() || self.segment(next).exists()
    }

    pub fn segment(&self, run: RunId) -> PathBuf {
        self.root.join(format!("journal/{:06}", run.0))
    }

    pub fn owner(&self, run: RunId) -> PathBuf {
        self.segment(run).with_extension("owner")
    }

    pub fn pack(&self, run: RunId, resource: ResourceId) -> PathBuf {
        self.root.join(format!("logs/{:06}-{}", run.0, resource.0))
    }

    /// The CSV of one group of tasks that a step gathers. A host that mirrors the results gets its own, with its paths.
    pub fn table(&self, run: RunId, link: usize, group: u32, mirror: Option<ResourceId>) -> PathBuf {
        let mirror = mirror.map(|resource| format!("-for-{}", resource.0)).unwrap_or_default();
        self.root.join(format!("tables/{:06}-{link}-{group}{mirror}.csv", run.0))
    }

    /// Holds the `{{out}}` folders of running attempts.
    pub fn workshop(&self) -> PathBuf {
        self.root.join("work")
    }

    pub fn work(&self, attempt: AttemptId) -> PathBuf {
        self.root.join(format!("work/{attempt}"))
    }
}

/// The names in a folder; none if it does not exist.
pub fn names_in(folder: &Path) -> Result<Vec<OsString>> {
    let entries = if_present(fs::read_dir(folder)).at("list", folder)?;
    entries.into_iter().flatten().map(|entry| Ok(entry.at("list", folder)?.file_name())).collect()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    Synced,
    Disposable,
}

/// Writes a file so that readers see the old one or the new one, never a part.
pub fn replace(path: &Path, bytes: &[u8], durability: Durability) -> Result<()> {
    let draft = path.with_added_extension(format!("{:08x}", fastrand::u32(..)));
    put(path, (&draft, USUAL_MODE), durability == Durability::Synced, |file| file.write_all(bytes)).at("write", path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_of_other_files_is_refused() {
        let place = tempfile::tempdir().unwrap();
        fs::write(place.path().join("thesis.tex"), "").unwrap();
        assert!(matches!(Folder::open(place.path()), Err(Error::Foreign(_))));
    }

    #[test]
    fn a_newer_format_is_refused() {
        let place = tempfile::tempdir().unwrap();
        fs::write(place.path().join(MARK), r#"{"format": 99}"#).unwrap();
        assert!(matches!(Folder::open(place.path()), Err(Error::Newer { found: 99, .. })));
    }

    #[test]
    fn a_folder_keeps_its_id() {
        let place = tempfile::tempdir().unwrap();
        let folder = Folder::open(&place.path().join("a.sweep")).unwrap();
        folder.create().unwrap();
        assert_eq!(Folder::open(folder.root()).unwrap().id(), folder.id());
    }
}
