//! The hash that names and verifies a file's content. It is the one that a `FileSet` holds.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

/// The first half of a BLAKE3 hash.
pub type Hash = [u8; 16];

/// Hashes all that is written through it.
pub struct Hashing<W> {
    pub inner: W,
    hasher: Box<blake3::Hasher>,
}

impl<W> Hashing<W> {
    pub fn new(inner: W) -> Self {
        Hashing { inner, hasher: Box::default() }
    }

    pub fn count(&self) -> u64 {
        self.hasher.count()
    }

    pub fn hash(&self) -> Hash {
        let mut hash = Hash::default();
        self.hasher.finalize_xof().fill(&mut hash);
        hash
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.inner.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// Copies everything, and gives its hash.
pub fn copy(from: impl Read, to: impl Write) -> io::Result<Hash> {
    let mut to = Hashing::new(to);
    io::copy(&mut io::BufReader::with_capacity(1 << 17, from), &mut to)?;
    Ok(to.hash())
}

/// Of a file's first `length` bytes.
pub fn of_start(path: &Path, length: u64) -> io::Result<Hash> {
    copy(File::open(path)?.take(length), io::sink())
}

pub fn to_name(hash: Hash) -> String {
    format!("{:032x}", u128::from_be_bytes(hash))
}

pub fn from_name(name: &str) -> Option<Hash> {
    u128::from_str_radix(name, 16).ok().filter(|_| name.len() == 32).map(u128::to_be_bytes)
}
