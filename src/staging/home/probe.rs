//! Files that prove that a host sees our folders, and not merely folders of the same name.

use std::fs::{self, File};
use std::path::PathBuf;

use super::Home;

/// Dropping it removes the files, unless the host has done so to show that it may write there.
#[derive(Default)]
pub struct Probes(Vec<PathBuf>);

impl Probes {
    /// Gives the files to look for; none if the host is to use a mirror in any case.
    pub fn lay(&mut self, home: &Home, nonce: u64) -> Option<Vec<PathBuf>> {
        *self = Probes::default();
        if home.always_mirror {
            return None;
        }
        if home.is_shared {
            return Some(Vec::new());
        }
        // Seeing the sweep folder by its path through the spec's folder vouches for both.
        let apart = !home.sweep_folder.starts_with(&home.folder);
        for folder in [Some(&home.sweep_folder), apart.then_some(&home.folder)].into_iter().flatten() {
            let probe = folder.join(format!(".sweepstake-probe-{nonce:016x}"));
            File::create(&probe).ok()?;
            self.0.push(probe);
        }
        Some(self.0.clone())
    }
}

impl Drop for Probes {
    fn drop(&mut self) {
        self.0.iter().for_each(|probe| drop(fs::remove_file(probe)));
    }
}
