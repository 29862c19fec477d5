//! Copies, in local scratch, of files on a shared file system.
//!
//! A program may look for other files by way of the path that it is given (an index beside it, `../labels`), so each
//! copy stands in a tree of its own in which every other name is a link to the real thing.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Component, Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::staging::digest::{self, Hash};
use crate::staging::paths::{mirrored, remove_tree};

const MOST_LINKS: usize = 5000;

pub struct Copies {
    folder: PathBuf,
    made: FxHashMap<(PathBuf, Hash), Option<String>>,
    bytes: u64,
}

impl Copies {
    pub fn new(folder: PathBuf) -> Copies {
        Copies { folder, made: FxHashMap::default(), bytes: 0 }
    }

    /// `None` means that the file is read in place. Copies stay until the sweep ends, so together they get `room`.
    pub fn of(&mut self, path: &Path, hash: Hash, room: u64) -> Option<String> {
        let key = (path.to_owned(), hash);
        if !self.made.contains_key(&key) {
            let root = self.folder.join(self.made.len().to_string());
            let copy = self.make(&root, path, hash, room).ok().flatten();
            if copy.is_none() {
                remove_tree(&root);
            }
            self.made.insert(key.clone(), copy);
        }
        self.made[&key].clone()
    }

    fn make(&mut self, root: &Path, path: &Path, hash: Hash, room: u64) -> io::Result<Option<String>> {
        let (original, copy) = (File::open(path)?, mirrored(root, path));
        let found = original.metadata()?;
        fs::create_dir_all(root)?;
        let is_local = found.dev() == root.metadata()?.dev();
        // A program that resolves a link looks for the other files somewhere else.
        let is_indirect = path.is_symlink() || path.components().any(|part| part == Component::ParentDir);
        if is_local || is_indirect || self.bytes + found.len() > room {
            return Ok(None);
        }
        copy.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut links = 0;
        for (child, folder) in path.ancestors().zip(path.ancestors().skip(1)) {
            for entry in fs::read_dir(folder)? {
                let other = entry?.path();
                links += 1;
                if links > MOST_LINKS {
                    return Ok(None);
                } else if other != child {
                    symlink(&other, mirrored(root, &other))?;
                }
            }
        }
        let file = File::create_new(&copy)?;
        if digest::copy(original, &file)? != hash {
            return Ok(None);
        }
        file.set_modified(found.modified()?)?;
        file.set_permissions(found.permissions())?;
        self.bytes += found.len();
        Ok(copy.into_os_string().into_string().ok())
    }
}
