//! The journal cut into stretches, so that several threads can look through it for the ends of attempts.

use std::fs::File;
use std::ops::Range;

use super::error::{At, Error, Result};
use super::folder::RunId;
use super::frame::Frames;
use super::history::Attempt;
use super::record::Record;
use super::sweep::Sweep;

const LENGTH: u64 = 512 << 10;
/// The first byte of a [`Record::Ended`], which is its place among the variants.
const ENDED: u8 = 4;

/// It has the records that begin within these bytes of a run's segment.
#[derive(Clone)]
pub struct Stretch(RunId, Range<u64>);

impl Sweep {
    /// In order. They end where the ledger does, so every pass sees the same, even while a run goes on.
    pub(super) fn stretches(&self) -> Result<Vec<Stretch>> {
        let ((last, end), mut all) = (self.ledger.end(), Vec::new());
        for run in self.folder.runs()?.into_iter().filter(|&run| run <= last) {
            let end = if run == last { end } else { self.folder.segment(run).metadata().map_or(0, |file| file.len()) };
            all.extend((0..end).step_by(LENGTH as usize).map(|start| Stretch(run, start..end.min(start + LENGTH))));
        }
        Ok(all)
    }

    pub(super) fn ended_in(&self, Stretch(run, bytes): &Stretch, mut visit: impl FnMut(Attempt)) -> Result<()> {
        let path = self.folder.segment(*run);
        let (mut frames, mut offset) = (Frames::new(File::open(&path).at("read", &path)?), bytes.start);
        while offset < bytes.end {
            // The first frame is found as one is after damage: by its mark and its checksum.
            let Some(frame) = frames.at(offset).at("read", &path)? else {
                offset += 1;
                continue;
            };
            if frame.payload[0] == ENDED {
                let Ok(Record::Ended(start, end)) = postcard::from_bytes(frame.payload) else {
                    return Err(Error::Unknown(path));
                };
                visit(self.ledger.attempt_of(*run, start, Some(end)));
            }
            offset = frame.end;
        }
        Ok(())
    }
}
