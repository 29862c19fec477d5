//! Goes again through the journal that a ledger was made from, on several threads.

use std::collections::BTreeSet;
use std::fs::File;

use super::error::{At, Error, Result};
use super::folder::{Folder, RunId};
use super::frame::Frames;
use super::journal::{Location, Stretch};
use super::record::{Record, STARTED};
use super::relay::in_batches;

/// Every pass sees the same, even while a run goes on. A `Started` is left out where its run has the `Ended` too, which
/// repeats it.
pub struct Replay {
    pub(super) folder: Folder,
    pub(super) stretches: Vec<Stretch>,
    /// The `Started` that are not left out.
    pub(super) starts: BTreeSet<Location>,
}

impl Replay {
    pub fn for_each(&self, mut visit: impl FnMut(RunId, &Record)) -> Result<()> {
        let keep = |run, record, batch: &mut Vec<_>| batch.push((run, record));
        self.in_batches(keep, |batch| {
            batch.iter().for_each(|(run, record)| visit(*run, record));
            Ok(())
        })
    }

    /// Has `add` put what it wants of each record into a batch, and gives the batches to `take` in order.
    pub(super) fn in_batches<T: Send, E: From<Error>>(
        &self,
        add: impl Fn(RunId, Record, &mut Vec<T>) + Sync,
        take: impl FnMut(&[T]) -> Result<(), E>,
    ) -> Result<(), E> {
        let make = |stretches: &[&Stretch], batch: &mut Vec<T>| {
            stretches.iter().try_for_each(|stretch| self.read(stretch, |record| add(stretch.run, record, batch)))
        };
        in_batches(self.stretches.iter(), 1, make, take)
    }

    fn read(&self, &Stretch { run, mut start, end }: &Stretch, mut visit: impl FnMut(Record)) -> Result<()> {
        let path = self.folder.segment(run);
        let mut frames = Frames::new(File::open(&path).at("read", &path)?);
        while start < end
            && let Some(frame) = frames.from(start).at("read", &path)?
        {
            if frame.payload[0] != STARTED || self.starts.contains(&Location::new(run, frame.offset)) {
                visit(postcard::from_bytes(frame.payload).map_err(|_| Error::Unknown(path.clone()))?);
            }
            start = frame.end;
        }
        Ok(())
    }
}
