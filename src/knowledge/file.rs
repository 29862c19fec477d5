//! One immutable, checksummed file of sessions or of jobs.

use std::fs::{DirBuilder, File};
use std::io::{Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Error;
use crate::host::files;

pub const UNFINISHED: &str = "unfinished";
/// Far above what the bounds lead to.
const LARGEST: u64 = 256 << 20;

/// What a kind of file holds a list of.
pub trait Stored: Serialize + DeserializeOwned {
    const EXTENSION: &str;
    const MAGIC: &[u8; 8];

    /// Leaves one copy of each.
    fn merge(items: &mut Vec<Self>);

    /// Drops, from merged items of one folder, whatever exceeds the bounds.
    fn trim(items: &mut Vec<Self>);
}

pub fn encode<T: Stored>(items: &[T]) -> Vec<u8> {
    let body = postcard::to_stdvec(items).expect("items hold only sequences of known length");
    [T::MAGIC.as_slice(), &crc32fast::hash(&body).to_le_bytes(), &body].concat()
}

/// A file that is damaged gets removed, so one of a newer release must never pass for that.
fn decode<T: Stored>(bytes: &[u8], path: &Path) -> Result<Vec<T>, Error> {
    let (kind, version) = T::MAGIC.split_at(T::MAGIC.len() - 1);
    let (damaged, newer) = (|| Error::Damaged(path.to_owned()), || Error::Newer(path.to_owned()));
    let (found, rest) = bytes.strip_prefix(kind).and_then(<[u8]>::split_first).ok_or_else(damaged)?;
    if found.is_ascii_digit() && *found > version[0] {
        return Err(newer());
    }
    let is_whole = |(checksum, body): &(&[u8; 4], &[u8])| u32::from_le_bytes(**checksum) == crc32fast::hash(body);
    let (_, body) =
        rest.split_first_chunk().filter(|parts| *found == version[0] && is_whole(parts)).ok_or_else(damaged)?;
    postcard::from_bytes(body).map_err(|_| newer())
}

pub fn read<T: Stored>(path: &Path) -> Result<Vec<T>, Error> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(LARGEST).read_to_end(&mut bytes)).map_err(Error::io("read", path))?;
    decode(&bytes, path)
}

/// Adds a file to the folder, whole or not at all. `durably` waits for the disk, as one must before removing the
/// only other copy of what earlier sweeps learned.
pub fn add<T: Stored>(folder: &Path, items: &[T], durably: bool) -> Result<PathBuf, Error> {
    put(folder, T::EXTENSION, &encode(items), durably)
}

pub fn put(folder: &Path, extension: &str, bytes: &[u8], durably: bool) -> Result<PathBuf, Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(Error::io("create", folder))?;
    let path = folder.join(format!("{:016x}.{extension}", random()));
    let unfinished = path.with_extension(UNFINISHED);
    files::put(&path, (&unfinished, 0o600), durably, |file| file.write_all(bytes))
        .map_err(Error::io("write in", folder))?;
    Ok(path)
}

/// Seeded by the operating system, so that sweeps started at one instant on several hosts differ.
pub fn random() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id())
}
