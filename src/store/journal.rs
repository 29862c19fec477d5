//! The journal: one append-only segment for each run, with one writer and any number of readers.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::io::Write;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::error::{At, Error, Result, if_present};
use super::folder::{Folder, RunId};
use super::frame::{self, Frames};
use super::record::{OPENED, Opening, Record};
use super::relay::{Outlet, Stop, relay};
use super::skim::Skim;
use crate::host::lock;

const OFFSET_BITS: u32 = 42;
/// Fewer than the usual limit of descriptors, however many runs a sweep has had.
const MOST_OPEN_SEGMENTS: usize = 64;
const WORTH_A_THREAD: u64 = 1 << 20;
const RECORDS_AHEAD: usize = 4096;
const STRETCH: u64 = 256 << 10;

/// Where a record lies. Later records compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location(NonZeroU64);

impl Location {
    pub(super) fn new(run: RunId, offset: u64) -> Location {
        Location(NonZeroU64::MIN.saturating_add(u64::from(run.0) << OFFSET_BITS | offset))
    }

    pub fn run(self) -> RunId {
        RunId(((self.0.get() - 1) >> OFFSET_BITS) as u32)
    }

    fn offset(self) -> u64 {
        (self.0.get() - 1) & ((1 << OFFSET_BITS) - 1)
    }
}

/// The records of a run that begin within these bytes. The first begins at `start`.
#[derive(Clone)]
pub struct Stretch {
    pub run: RunId,
    pub start: u64,
    pub end: u64,
}

pub struct Writer {
    run: RunId,
    path: PathBuf,
    file: Arc<File>,
    written: u64,
    /// Whether a sync has seen to the file's name.
    is_listed: bool,
    buffer: Vec<u8>,
}

impl Writer {
    /// `file` is the run's new, empty segment.
    pub(super) fn new(folder: &Folder, run: RunId, file: File) -> Writer {
        Writer {
            run,
            path: folder.segment(run),
            file: Arc::new(file),
            written: 0,
            is_listed: false,
            buffer: Vec::new(),
        }
    }

    /// Readers see the record after the next [`Writer::flush`].
    pub fn append(&mut self, record: &Record) -> Location {
        let location = Location::new(self.run, self.written + self.buffer.len() as u64);
        frame::append(&mut self.buffer, record);
        location
    }

    pub fn flush(&mut self) -> Result<()> {
        while !self.buffer.is_empty() {
            let count = self.file.write(&self.buffer).at("write", &self.path)?;
            self.buffer.drain(..count);
            self.written += count as u64;
        }
        Ok(())
    }

    pub fn sync(&mut self) -> Result<()> {
        self.flush()?;
        self.file.sync_data().at("write", &self.path)
    }

    /// Of what has been flushed.
    pub fn length(&self) -> u64 {
        self.written
    }

    /// Work for another thread: it waits until what has been flushed is on disk, and gives that length.
    pub fn syncer(&mut self) -> impl FnOnce() -> Result<u64> + use<> {
        let (file, path, length) = (self.file.clone(), self.path.clone(), self.written);
        let is_listed = std::mem::replace(&mut self.is_listed, true);
        move || {
            file.sync_data().at("write", &path)?;
            // Not every file system can sync a folder, and those that cannot have no need to.
            for folder in path.ancestors().skip(1).take(3).filter(|_| !is_listed) {
                let _ = File::open(folder).and_then(|folder| folder.sync_all());
            }
            Ok(length)
        }
    }
}

pub struct Reader {
    pub(super) folder: Folder,
    open: BTreeMap<RunId, Frames>,
    /// Where the next [`Reader::read_on`] begins.
    cursor: (RunId, u64),
    /// Where bytes had to be passed over, and how many.
    damage: Vec<(Location, u64)>,
    /// All that has been visited, in pieces for one thread each.
    pub(super) stretches: Vec<Stretch>,
}

impl Reader {
    pub fn new(folder: &Folder) -> Reader {
        let (open, cursor, damage, stretches) = Default::default();
        Reader { folder: folder.clone(), open, cursor, damage, stretches }
    }

    /// Visits every record that this reader has not visited yet, in order.
    pub fn read_on(&mut self, mut visit: impl FnMut(Location, Record)) -> Result<()> {
        self.decode_on(
            |payload| postcard::from_bytes(payload).ok(),
            |location, record| {
                visit(location, record);
                Ok(())
            },
        )
    }

    fn decode_on<T, E: From<Error>>(
        &mut self,
        decode: impl Fn(&[u8]) -> Option<T>,
        mut visit: impl FnMut(Location, T) -> Result<(), E>,
    ) -> Result<(), E> {
        let (first, _) = self.cursor;
        for run in self.folder.runs()?.into_iter().filter(|&run| run >= first) {
            let mut offset = if run == first { self.cursor.1 } else { 0 };
            let path = self.folder.segment(run);
            if let Some(file) = if_present(File::open(&path)).at("read", &path)? {
                let mut frames = Frames::new(file);
                while let Some(frame) = frames.from(offset).at("read", &path)? {
                    if frame.offset > offset {
                        self.damage.push((Location::new(run, offset), frame.offset - offset));
                    }
                    // The checksum holds, so this is no damage, and passing over it would run its task again.
                    let record = decode(frame.payload).ok_or_else(|| Error::Unknown(path.clone()))?;
                    if frame.payload[0] == OPENED
                        && let Ok(Record::Opened(Opening { follows: (previous, length), .. })) =
                            postcard::from_bytes(frame.payload)
                    {
                        let found = if self.cursor.0 == previous { self.cursor.1 } else { 0 };
                        self.damage.extend((found < length).then(|| (Location::new(previous, found), length - found)));
                    }
                    match self.stretches.last_mut() {
                        Some(last) if last.run == run && last.end - last.start < STRETCH => last.end = frame.end,
                        _ => self.stretches.push(Stretch { run, start: frame.offset, end: frame.end }),
                    }
                    visit(Location::new(run, frame.offset), record)?;
                    offset = frame.end;
                }
            }
            self.cursor = (run, offset);
        }
        Ok(())
    }

    /// The same for a ledger. A long journal is decoded on another thread meanwhile.
    pub(super) fn skim(&mut self, mut visit: impl FnMut(Location, &Skim)) -> Result<()> {
        if self.folder.journal_bytes()? < WORTH_A_THREAD {
            return self.decode_on(Skim::decode, |location, record| {
                visit(location, &record);
                Ok(())
            });
        }
        let reader = Mutex::new(self);
        let decode = |_, outlet: &mut Outlet<_>| {
            lock(&reader).decode_on::<_, Stop>(Skim::decode, |location, record| {
                outlet.batch.push((location, record));
                if outlet.batch.len() < RECORDS_AHEAD { Ok(()) } else { outlet.send() }
            })?;
            outlet.send()
        };
        relay(1, decode, |batch| {
            batch.iter().for_each(|(location, record)| visit(*location, record));
            Ok(())
        })
    }

    /// The latest run that [`Reader::read_on`] has met, or run 0, and where its last whole record ends.
    pub fn end(&self) -> (RunId, u64) {
        self.cursor
    }

    pub fn record(&mut self, location: Location) -> Result<Record> {
        let run = location.run();
        if self.open.len() >= MOST_OPEN_SEGMENTS && !self.open.contains_key(&run) {
            self.open.pop_first();
        }
        let frames = match self.open.entry(run) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(closed) => {
                let path = self.folder.segment(run);
                closed.insert(Frames::new(File::open(&path).at("read", &path)?))
            }
        };
        let frame = frames.at(location.offset()).or_else(|cause| Err(cause).at("read", &self.folder.segment(run)))?;
        let frame = frame.ok_or_else(|| Error::Damaged {
            path: self.folder.segment(run),
            why: format!("the record at byte {} changed while it was being read", location.offset()),
        })?;
        postcard::from_bytes(frame.payload).map_err(|_| Error::Unknown(self.folder.segment(run)))
    }

    /// A sentence for each damaged stretch met so far.
    pub fn damage(&self) -> impl Iterator<Item = String> {
        self.damage.iter().map(|(location, length)| {
            format!(
                "{} is damaged: {length} bytes at byte {} were passed over; tasks recorded there count as not yet run",
                self.folder.segment(location.run()).display(),
                location.offset()
            )
        })
    }
}
