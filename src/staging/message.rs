//! What the two halves say to each other.
//!
//! Paths are `OsString`s, since a program may give a file any name. Unless said otherwise they are absolute, and are
//! those of the engine's machine.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::digest::Hash;
use crate::facts::AttemptId;

#[derive(Debug, Serialize, Deserialize)]
pub enum ToHost {
    /// Opens every link, and cancels all that was asked for on earlier ones.
    Hello {
        nonce: u64,
        folder: PathBuf,
        sweep_folder: PathBuf,
        /// Files just made. A host that finds them all shares our folders.
        probes: Option<Vec<PathBuf>>,
    },
    /// Answered by [`ToEngine::Lacking`].
    Place {
        order: u64,
        items: Vec<Item>,
    },
    Chunk {
        hash: Hash,
        offset: u64,
        bytes: Bytes,
    },
    /// Nobody waits for these any more.
    Abandon(Vec<Hash>),
    /// Makes room in the mirror.
    Remove(Vec<OsString>),
    /// Asks for a copy in local scratch of a file that the host sees.
    Copy {
        lot: u64,
        path: PathBuf,
        hash: Hash,
    },
    /// Asks for an ended attempt's files. A second claim replaces the first.
    Claim(Claim),
    /// This much more of the host's [`Piece`]s has been dealt with.
    Got(u64),
    /// This written file is safe with the engine.
    Kept(OsString),
    /// The attempt's folders are no longer needed.
    Release(AttemptId),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ToEngine {
    Welcome {
        nonce: u64,
        site: Result<Site, String>,
    },
    /// The contents that must be sent, each from an offset. All other items of the order are in place.
    Lacking {
        order: u64,
        contents: Result<Vec<(Hash, u64)>, String>,
    },
    /// This many more bytes of chunks have been dealt with.
    Got(u64),
    /// A content has arrived, and all items that waited for it are in place.
    Stored {
        hash: Hash,
        outcome: Result<(), String>,
    },
    Holdings {
        held: Vec<Hash>,
        evicted: Vec<Hash>,
    },
    Copied {
        lot: u64,
        path: Option<String>,
    },
    /// Tasks have changed or removed these files, which the engine had placed.
    Spoiled(Vec<OsString>),
    Piece(Lane, Piece),
    /// All that answers a claim has been sent.
    Collected {
        attempt: AttemptId,
        outcome: Result<(), String>,
    },
    /// The host's own file of this path is missing or different.
    Unlike(OsString),
    /// Tasks wrote this file outside the spec's folder, so it stays on the host.
    Stray(OsString),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Site {
    /// `None` where the host sees the engine's folders.
    pub prefix: Option<PathBuf>,
    /// The size to which the mirror's inputs should be kept.
    pub room: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    pub path: OsString,
    pub shape: Shape,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Shape {
    Folder,
    Link(OsString),
    File(Version),
    /// A file that commands name by its absolute path, so that the host's own is read.
    Own(Version),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Version {
    pub hash: Hash,
    pub size: u64,
    pub mode: u32,
    pub modified: SystemTime,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub attempt: AttemptId,
    pub wants_out: bool,
    pub wants_checkpoint: bool,
    /// For an attempt that did not succeed: what was last written before this Unix time is its work, and is not wanted.
    pub void_before: Option<f64>,
}

/// Each lane carries one file at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Lane {
    /// Paths are relative to the attempt's `out`.
    Out(AttemptId),
    /// What was written elsewhere. Paths are relative to the spec's folder.
    Written,
    /// Paths are relative to the checkpoint that the attempt has saved.
    Checkpoint(AttemptId),
}

impl Lane {
    pub fn attempt(self) -> Option<AttemptId> {
        match self {
            Lane::Out(attempt) | Lane::Checkpoint(attempt) => Some(attempt),
            Lane::Written => None,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Piece {
    Folder(OsString),
    Link {
        path: OsString,
        target: OsString,
    },
    /// A written file is not whole if an attempt that has not succeeded may have written it last.
    Begin {
        path: OsString,
        mode: u32,
        modified: SystemTime,
        is_whole: bool,
    },
    Data(Bytes),
    /// With no hash, the file changed while it was read, and is to be thrown away.
    End(Option<Hash>),
}

impl Piece {
    /// Roughly its size on the link.
    pub fn weight(&self) -> u64 {
        match self {
            Piece::Data(bytes) => bytes.0.len() as u64,
            _ => 64,
        }
    }
}

/// Serialized as one block, where a plain vector would go byte by byte.
pub struct Bytes(pub Vec<u8>);

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Block;
        impl de::Visitor<'_> for Block {
            type Value = Bytes;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("bytes")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Bytes, E> {
                Ok(Bytes(bytes.to_vec()))
            }
        }
        deserializer.deserialize_bytes(Block)
    }
}
