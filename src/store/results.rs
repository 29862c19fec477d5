//! The life of an `{{out}}` folder: from `work/` to `results/`, or aside.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::error::{At, Result, if_present};
use super::folder::{Folder, names_in};
use crate::facts::{AttemptId, TaskId};
use crate::host::folders::sync_trees;

/// The step of a spec without `steps`. Its results lie directly in `results/`.
const ONLY_STEP: &str = "run";
const LONGEST_LABEL: usize = 120;
const ID_DIGITS: usize = 12;

/// A result's path below `results/`. It follows from the task's identity alone, so an edit of the spec never moves it.
#[derive(Clone, Debug, PartialEq)]
pub struct ResultName(PathBuf);

impl ResultName {
    pub fn new<'a>(step: &str, parameters: impl Iterator<Item = (&'a str, &'a str)>, id: TaskId) -> ResultName {
        let mut parameters: Vec<_> = parameters.collect();
        parameters.sort_unstable();
        let mut name = String::new();
        // Neither `=` nor `,`: programs that take `key=path` arguments trip on them.
        let plain = |c: char| if c.is_ascii_alphanumeric() || "+-.".contains(c) { c } else { '_' };
        for (parameter, value) in parameters {
            name.extend(parameter.chars().chain(['-']).chain(value.chars()).map(plain).chain(['_']));
        }
        let id = id.to_string();
        if name.len() > LONGEST_LABEL {
            name.truncate(LONGEST_LABEL);
            name = format!("{name}_{id}");
        } else {
            name += &id[..ID_DIGITS];
        }
        ResultName(step_folder(step).join(name))
    }
}

fn step_folder(step: &str) -> &Path {
    Path::new(if step == ONLY_STEP { "" } else { step })
}

/// Which tasks of a step have a folder under `results/`, from one listing: their short ids, sorted.
pub struct Present(Vec<u64>);

impl Present {
    pub fn holds(&self, id: TaskId) -> bool {
        self.0.binary_search(&((u128::from_be_bytes(id.0) >> (128 - 4 * ID_DIGITS)) as u64)).is_ok()
    }
}

fn short_id(name: &OsStr) -> Option<u64> {
    let digits = name.to_str()?.rsplit('_').next()?;
    let is_id = [ID_DIGITS, 32].contains(&digits.len()) && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    u64::from_str_radix(digits.get(..ID_DIGITS).filter(|_| is_id)?, 16).ok()
}

impl Folder {
    pub fn results_of(&self, step: &str) -> PathBuf {
        self.root().join("results").join(step_folder(step))
    }

    pub fn result(&self, name: &ResultName) -> PathBuf {
        self.root().join("results").join(&name.0)
    }

    /// Where the `{{out}}` of a failed or interrupted attempt is kept.
    pub fn unfinished(&self, name: &ResultName, attempt: AttemptId) -> PathBuf {
        self.aside("unfinished", name, attempt.to_string())
    }

    fn aside(&self, shelf: &str, name: &ResultName, mark: String) -> PathBuf {
        self.root().join(shelf).join(&name.0).with_added_extension(mark)
    }

    pub fn present(&self, step: &str) -> Result<Present> {
        // The names of a million results are not held all at once.
        let (folder, mut ids) = (self.results_of(step), Vec::new());
        for entry in if_present(fs::read_dir(&folder)).at("list", &folder)?.into_iter().flatten() {
            ids.extend(short_id(&entry.at("list", &folder)?.file_name()));
        }
        ids.sort_unstable();
        Ok(Present(ids))
    }

    /// Puts winners' folders in place, once their contents are on disk. An earlier result moves to `superseded/`.
    pub fn publish(&self, winners: &[(AttemptId, ResultName)]) -> Result<()> {
        let workshop = self.workshop();
        let synced = sync_trees(&workshop, winners.iter().map(|(attempt, _)| self.work(*attempt)));
        for (attempt, name) in winners {
            let (work, result) = (self.work(*attempt), self.result(name));
            if result.symlink_metadata().is_ok() && work.exists() {
                set_aside(&result, self.aside("superseded", name, format!("before-{attempt}")))?;
            }
            match synced {
                Ok(()) => relocate(&work, &result).at("move", &work)?,
                // Its files may have holes. With no folder, its task runs again.
                Err(_) => _ = self.shelve(*attempt, name),
            }
        }
        synced.at("write", &workshop)
    }

    /// Keeps what a failed or interrupted attempt wrote, if it wrote anything.
    pub fn shelve(&self, attempt: AttemptId, name: &ResultName) -> Result<()> {
        let work = self.work(attempt);
        if if_present(fs::remove_dir(&work)).is_err() {
            set_aside(&work, self.unfinished(name, attempt))?;
        }
        Ok(())
    }

    pub fn discard(&self, attempt: AttemptId) -> Result<()> {
        if_present(fs::remove_dir_all(self.work(attempt))).at("remove", &self.work(attempt)).map(drop)
    }

    /// A command may have removed its `{{out}}`, or put something else in its place.
    pub fn has_work_folder(&self, attempt: AttemptId) -> bool {
        self.work(attempt).symlink_metadata().is_ok_and(|found| found.is_dir())
    }

    /// The attempts that still have a folder in `work/`.
    pub fn left_in_work(&self) -> Result<Vec<AttemptId>> {
        Ok(names_in(&self.workshop())?.iter().filter_map(|name| name.to_str()?.parse().ok().map(AttemptId)).collect())
    }

    /// For an attempt that the journal never heard of.
    pub fn shelve_unknown(&self, attempt: AttemptId) -> Result<()> {
        self.shelve(attempt, &ResultName("attempt".into()))
    }
}

/// An attempt's number comes round again if the journal lost it, so the place may be taken.
fn set_aside(from: &Path, mut to: PathBuf) -> Result<()> {
    while to.exists() {
        to.add_extension("again");
    }
    relocate(from, &to).at("move", from)
}

/// Renames. The destination's parent is made only when it turns out to be missing.
fn relocate(from: &Path, to: &Path) -> std::io::Result<()> {
    match (fs::rename(from, to), to.parent()) {
        (Err(error), Some(parent)) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {
            fs::create_dir_all(parent)?;
            if fs::rename(from, to).is_ok() {
                return Ok(());
            }
            // A folder that its command made read-only cannot move, since its `..` has to change.
            let mode = from.metadata()?.permissions().mode();
            fs::set_permissions(from, Permissions::from_mode(mode | 0o200))?;
            fs::rename(from, to)?;
            fs::set_permissions(to, Permissions::from_mode(mode))
        }
        (other, _) => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: TaskId = TaskId([0xAB; 16]);

    #[test]
    fn names_are_readable_and_stay_in_their_folder() {
        let name = ResultName::new("solve", [("v", "../up"), ("n", "1.10")].into_iter(), ID);
        assert_eq!(name.0, Path::new("solve/n-1.10_v-.._up_abababababab"));
        let long = ResultName::new("run", [("v", "é".repeat(500).as_str())].into_iter(), ID);
        assert_eq!(long.0.as_os_str().len(), LONGEST_LABEL + 33);
        assert_eq!(short_id(long.0.as_os_str()), Some(0xABAB_ABAB_ABAB));
    }

    #[test]
    fn a_new_result_moves_the_old_one_aside() {
        let place = tempfile::tempdir().unwrap();
        let folder = Folder::open(place.path()).unwrap();
        let name = ResultName::new("run", [("i", "1")].into_iter(), ID);
        for attempt in [AttemptId(1), AttemptId(2)] {
            fs::create_dir_all(folder.work(attempt)).unwrap();
            fs::write(folder.work(attempt).join("by"), attempt.to_string()).unwrap();
            folder.publish(&[(attempt, name.clone())]).unwrap();
        }
        let read = |path: PathBuf| fs::read_to_string(path.join("by")).unwrap();
        assert_eq!(read(folder.result(&name)), "2");
        assert_eq!(read(folder.aside("superseded", &name, "before-2".into())), "1");
        assert!(folder.present("run").unwrap().holds(ID));
    }
}
