//! The version of a set of files.

use serde::{Deserialize, Serialize};

/// Files with their contents' hashes, sorted by path. A path is relative to the spec's folder where it can be.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileSet {
    /// A hash of all of `files`; 0 for none.
    pub digest: u64,
    pub files: Vec<(String, [u8; 16])>,
}

impl FileSet {
    pub fn holds(&self, path: &str) -> bool {
        self.files.binary_search_by(|(known, _)| known.as_str().cmp(path)).is_ok()
    }
}
