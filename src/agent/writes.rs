//! Tells the files that attempts share from their own, and from those of the system.

use std::path::{Path, PathBuf};

use crate::protocol::Settings;

const SYSTEM: [&str; 7] = ["/dev", "/proc", "/sys", "/etc", "/usr/lib", "/usr/share", "/lib"];
/// Tools fill these folders safely from many processes at once.
const CACHES: [&str; 9] =
    ["__pycache__", ".cache", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".ccache", ".nv", ".triton", ".julia"];
const HARMLESS_ENDINGS: [&str; 2] = [".pyc", ".lock"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// In the spec's folder: two attempts that wrote it at once could spoil it.
    Shared,
    Other,
}

/// With links resolved, as `/proc` shows paths.
pub struct Folders {
    spec: PathBuf,
    sweep: PathBuf,
}

impl Folders {
    pub fn new(settings: &Settings) -> Folders {
        let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
        Folders { spec: real(&settings.folder), sweep: real(&settings.sweep_folder) }
    }

    /// An open file's name, relative to the spec's folder where it can be. `None` for one that says nothing of the step.
    pub fn classify(&self, path: &Path) -> Option<(String, Purpose)> {
        let relative = path.strip_prefix(&self.spec).ok();
        let name = relative.unwrap_or(path);
        let text = name.to_string_lossy();
        let is_system = relative.is_none() && SYSTEM.iter().any(|folder| path.starts_with(folder));
        if is_system || HARMLESS_ENDINGS.iter().any(|ending| text.ends_with(ending)) {
            return None;
        }
        let cached = name.iter().any(|part| CACHES.iter().any(|cache| part == *cache));
        let shared = relative.is_some() && !cached && !path.starts_with(&self.sweep);
        Some((text.into_owned(), if shared { Purpose::Shared } else { Purpose::Other }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_users_files_in_the_specs_folder_are_shared() {
        let folders = Folders { spec: "/home/me/.cache/p".into(), sweep: "/home/me/.cache/p/s.sweep".into() };
        let shared = |name: &str| {
            let classified = folders.classify(&folders.spec.join(name));
            classified.filter(|(_, purpose)| *purpose == Purpose::Shared).map(|(name, _)| name)
        };
        assert_eq!(shared("runs/all.txt").as_deref(), Some("runs/all.txt"));
        assert_eq!(shared("s.sweeper").as_deref(), Some("s.sweeper"));
        for harmless in ["s.sweep/work/1/f", "lib/__pycache__/m.pyc.1403", ".venv/.lock", "/tmp/x", "/dev/null"] {
            assert_eq!(shared(harmless), None, "{harmless}");
        }
    }
}
