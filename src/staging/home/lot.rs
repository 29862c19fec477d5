//! The units in which a launch's files are asked for. Many launches share a lot, and it is dealt with once.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::facts::FileSet;
use crate::protocol::Launch;
use crate::staging::Freight;
use crate::staging::digest::Hash;

const MOST_FOLDERS: usize = 16;

#[derive(Clone, Debug)]
pub struct Lot {
    pub key: u64,
    pub goods: Goods,
}

#[derive(Clone, Debug)]
pub enum Goods {
    Files(Arc<FileSet>),
    /// Result folders, tables and checkpoints, which do not change during a run.
    Upstream(Arc<[PathBuf]>),
    /// The folder of a path that the command names, so that it can write there as it could here.
    Folder(String),
    /// An input on a shared file system, to be copied to local scratch.
    Copy(String, Hash),
}

pub fn for_mirror(freight: &Freight, launch: Option<&Launch>) -> Vec<Lot> {
    let sets = [&freight.sources].into_iter().chain(&freight.inputs).filter(|set| !set.files.is_empty());
    let mut lots: Vec<_> = sets.map(|set| Lot { key: set.digest, goods: Goods::Files(set.clone()) }).collect();
    if !freight.upstream.is_empty() {
        let key = freight.upstream.iter().fold(1, |seed, path| xxh3_64_with_seed(path.as_os_str().as_bytes(), seed));
        lots.push(Lot { key, goods: Goods::Upstream(freight.upstream[..].into()) });
    }
    let texts = launch.into_iter().flat_map(|launch| launch.script.iter().chain(launch.argv.iter().flatten()));
    let folders = texts.flat_map(|text| words(text)).filter_map(|word| {
        let (folder, name) = word.rsplit_once('/')?;
        (!word.starts_with('/') && !name.is_empty()).then_some(folder)
    });
    for folder in folders.take(MOST_FOLDERS) {
        lots.push(Lot { key: xxh3_64(folder.as_bytes()), goods: Goods::Folder(folder.to_owned()) });
    }
    lots
}

/// Whatever may be a path in a command or a message.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "'\"`‘’=<>|;:,()[]".contains(c)).filter(|word| !word.is_empty())
}

/// Only a command that needs no shell is certain to treat a path as nothing but a path.
pub fn for_scratch(freight: &Freight, launch: &Launch) -> Vec<Lot> {
    let Some([_, arguments @ ..]) = launch.argv.as_deref() else { return Vec::new() };
    let named =
        freight.reread.iter().filter(|path| arguments.iter().any(|argument| start_of(path, argument).is_some()));
    let lot = |path: &String| {
        let hash = freight.inputs.iter().find_map(|set| {
            set.files.binary_search_by(|(name, _)| name.cmp(path)).ok().map(|index| set.files[index].1)
        })?;
        Some(Lot { key: xxh3_64_with_seed(path.as_bytes(), xxh3_64(&hash)), goods: Goods::Copy(path.clone(), hash) })
    };
    named.filter_map(lot).collect()
}

pub fn substitute(launch: &mut Launch, path: &str, copy: &str) {
    for argument in launch.argv.iter_mut().flatten().skip(1) {
        if let Some(start) = start_of(path, argument) {
            argument.replace_range(start.., copy);
        }
    }
}

/// Where the path begins in an argument that is the path, or `--option=path`.
fn start_of(path: &str, argument: &str) -> Option<usize> {
    let start = argument.find('=').filter(|_| argument.starts_with("--")).map_or(0, |at| at + 1);
    let named = &argument[start..];
    (Path::new(named.strip_prefix("./").unwrap_or(named)) == Path::new(path)).then_some(start)
}
