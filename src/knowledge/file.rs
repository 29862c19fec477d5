//! One immutable, checksummed file of sessions.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::{Error, Session};

pub const EXTENSION: &str = "sessions";
pub const UNFINISHED: &str = "unfinished";
const MAGIC: &[u8; 8] = b"SWPKNOW1";
/// Far above what the bounds on sessions lead to.
const LARGEST: u64 = 256 << 20;

pub fn encode(sessions: &[Session]) -> Vec<u8> {
    let body = postcard::to_stdvec(sessions).expect("sessions hold only sequences of known length");
    [MAGIC.as_slice(), &crc32fast::hash(&body).to_le_bytes(), &body].concat()
}

fn decode(bytes: &[u8]) -> Option<Vec<Session>> {
    let (checksum, body) = bytes.strip_prefix(MAGIC)?.split_first_chunk()?;
    (u32::from_le_bytes(*checksum) == crc32fast::hash(body)).then(|| postcard::from_bytes(body).ok())?
}

pub fn read(path: &Path) -> Result<Vec<Session>, Error> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(LARGEST).read_to_end(&mut bytes)).map_err(Error::io("read", path))?;
    decode(&bytes).ok_or_else(|| Error::Damaged(path.to_owned()))
}

/// Adds a file to the folder, whole or not at all. `durably` waits for the disk, as one must before removing the
/// only other copy of what earlier sweeps learned.
pub fn add(folder: &Path, sessions: &[Session], durably: bool) -> Result<PathBuf, Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(Error::io("create", folder))?;
    let path = folder.join(format!("{:016x}.{EXTENSION}", random()));
    let unfinished = path.with_extension(UNFINISHED);
    let write = || -> io::Result<()> {
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&unfinished)?;
        file.write_all(&encode(sessions))?;
        if durably {
            file.sync_data()?;
        }
        drop(file);
        fs::rename(&unfinished, &path)
    };
    write().map_err(Error::io("write in", folder)).inspect_err(|_| drop(fs::remove_file(&unfinished)))?;
    Ok(path)
}

/// Seeded by the operating system, so that sweeps started at one instant on several hosts differ.
pub fn random() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id())
}
