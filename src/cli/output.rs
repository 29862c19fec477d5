//! `-o FILE`: a file is replaced whole or not at all, and never one that the sweep needs.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::loaded::Loaded;
use crate::host::files;
use crate::store::Sweep;
use crate::words;

/// Writes to the file, or to stdout where there is none.
pub(super) fn write<T>(path: Option<&Path>, fill: impl FnOnce(Box<dyn Write + Send>) -> Result<T>) -> Result<T> {
    write_with_mode(path, files::USUAL_MODE, fill)
}

/// A file that is replaced keeps its own mode.
pub(super) fn write_with_mode<T>(
    path: Option<&Path>,
    mode: u32,
    fill: impl FnOnce(Box<dyn Write + Send>) -> Result<T>,
) -> Result<T> {
    match path {
        None => fill(Box::new(super::screen::Screen::new())),
        Some(path) if is_stream(path) => {
            let open = || Ok(File::options().append(true).open(path)?);
            open().and_then(|stream| fill(Box::new(stream))).with_context(|| cannot_write(path))
        }
        Some(path) => replace(path, mode, |_, file| fill(Box::new(file))),
    }
}

/// Whether it is a pipe, a device or the name of an open file, none of which can be replaced.
pub(super) fn is_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|name| path.starts_with(name))
        || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Has `fill` write a draft beside the file, and puts that in its place. A link is kept, and what it names replaced.
pub(super) fn replace<T>(path: &Path, mode: u32, fill: impl FnOnce(&Path, File) -> Result<T>) -> Result<T> {
    let place = resolved(path);
    let draft = place.with_file_name(format!(".sweepstake-{:08x}.part", fastrand::u32(..)));
    clear_drafts_beside(&place);
    let write = || {
        // Opening it refuses a folder, and a file that its owner has protected.
        let old = place.exists().then(|| File::options().append(true).open(&place)?.metadata()).transpose()?;
        files::put(&place, (&draft, mode), old.is_some(), |file| {
            old.iter().try_for_each(|old| file.set_permissions(old.permissions()))?;
            fill(&draft, file.try_clone()?)
        })
    };
    write().with_context(|| cannot_write(path))
}

/// Removes what killed commands have left. One that lives writes to its draft all the time.
fn clear_drafts_beside(place: &Path) {
    const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
    for entry in place.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten() {
        let is_draft = |name: &str| name.starts_with(".sweepstake-") && name.ends_with(".part");
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_str().is_some_and(is_draft) && age() > Some(ABANDONED_AFTER) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

pub(super) fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", words::path(path))
}

/// Where a path leads, even if nothing is there yet.
fn resolved(path: &Path) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let start = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let end = std::iter::successors(Some(start), follow).take(MOST_LINKS).last().unwrap_or_default();
    let within_parent = || Some(end.parent()?.canonicalize().ok()?.join(end.file_name()?));
    end.canonicalize().ok().or_else(within_parent).unwrap_or(end)
}

/// Refuses the spec, a file that it names, a source file or input of a result, and the sweep folder's own files.
pub(super) fn refuse_own(path: &Path, loaded: &Loaded, sweep: &Sweep) -> Result<()> {
    let (place, recorded) = (resolved(path), &loaded.recorded);
    let is_state = place.strip_prefix(sweep.folder.root()).is_ok_and(|below| {
        below.starts_with("journal")
            || (place.exists() && below.components().count() > 1)
            || ["sweep.json", "spec.json", "outside.json", "brought.jsonl"].iter().any(|name| below == Path::new(name))
    });
    let lines = recorded.spec.text.lines().flat_map(|line| line.split('#').next());
    let named = lines.flat_map(|line| line.split(|c: char| " \t'\"=,[]{}()".contains(c)));
    let mut own = named.chain(sweep.ledger.tracked_files()).map(|name| recorded.folder.join(name));
    let is_source = place.is_file()
        && (place == recorded.spec_file(&recorded.folder)
            || own.any(|file| file.file_name() == place.file_name() && resolved(&file) == place));
    if is_state || is_source {
        bail!("{} is one of the sweep's own files; choose another name", words::path(path));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_file_is_replaced_only_by_a_whole_one_and_keeps_its_link_and_mode() {
        let place = tempfile::tempdir().unwrap();
        let (file, link) = (place.path().join("file"), place.path().join("link"));
        fs::write(&file, "old").unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
        symlink("file", &link).unwrap();
        let abandoned = File::create(place.path().join(".sweepstake-0000abcd.part")).unwrap();
        abandoned.set_modified(std::time::UNIX_EPOCH).unwrap();
        for (succeeds, expected) in [(false, "old"), (true, "new")] {
            let outcome = write(Some(&link), |mut to| {
                to.write_all(b"new")?;
                anyhow::ensure!(succeeds, "the disk is full");
                Ok(())
            });
            assert_eq!((outcome.is_ok(), fs::read_to_string(&file).unwrap().as_str()), (succeeds, expected));
            assert_eq!(place.path().read_dir().unwrap().count(), 2);
        }
        assert!(link.is_symlink() && file.metadata().unwrap().permissions().mode() & 0o777 == 0o600);
    }
}
