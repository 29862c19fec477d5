//! The sweep's record of the files that hosts have brought, by which it tells its own from the user's.

use std::fs::{self, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// One line of the record. It is believed only while the file has that hash.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    /// Relative to the spec's folder.
    pub path: String,
    pub host: String,
    pub hash: String,
    pub size: u64,
    /// The folder of `clashes/` that holds it, unless it is in its proper place.
    pub aside: Option<u64>,
    /// Whether it is a success's finished work, brought in this run.
    #[serde(default)]
    pub whole: bool,
}

pub struct Ledger {
    file: PathBuf,
    /// How many bytes earlier runs wrote.
    inherited: u64,
    read: u64,
    /// The latest entry for each path in its place, and for each host's version that is aside.
    entries: FxHashMap<(String, Option<String>), Entry>,
}

impl Ledger {
    pub fn of(sweep_folder: &Path) -> Ledger {
        let file = sweep_folder.join("brought.jsonl");
        let inherited = fs::metadata(&file).map_or(0, |found| found.len());
        Ledger { file, inherited, read: 0, entries: FxHashMap::default() }
    }

    /// Reads what has been added, for this host or another. A torn line is passed over, and ended.
    pub fn catch_up(&mut self) -> io::Result<()> {
        let (mut file, mut added) = (self.open()?, Vec::new());
        file.seek(SeekFrom::Start(self.read))?;
        file.read_to_end(&mut added)?;
        for line in added.split_inclusive(|&byte| byte == b'\n') {
            if let Ok(mut entry) = serde_json::from_slice::<Entry>(line) {
                entry.whole &= self.read >= self.inherited;
                self.entries.insert((entry.path.clone(), entry.aside.map(|_| entry.host.clone())), entry);
            }
            self.read += line.len() as u64;
        }
        if added.last().is_some_and(|&byte| byte != b'\n') { file.write_all(b"\n") } else { Ok(()) }
    }

    pub fn in_place(&self, path: &str) -> Option<&Entry> {
        self.entries.get(&(path.to_owned(), None))
    }

    pub fn aside(&self, path: &str, host: &str) -> Option<&Entry> {
        self.entries.get(&(path.to_owned(), Some(host.to_owned())))
    }

    pub fn add(&self, entry: &Entry) -> io::Result<()> {
        self.open()?.write_all((serde_json::to_string(entry)? + "\n").as_bytes())
    }

    fn open(&self) -> io::Result<fs::File> {
        OpenOptions::new().read(true).append(true).create(true).open(&self.file)
    }
}
