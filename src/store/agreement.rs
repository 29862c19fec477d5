//! A note that the journal agrees with a spec: every task stands where it was recorded, and every result was made from
//! the texts that the spec gives now. While it holds, opening a sweep need not work those out for each task.

use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::ledger::Ledger;
use super::status::Status;
use super::survey::Placed;
use super::sweep::Sweep;
use crate::space::Space;

const CACHE: &str = "agreement.json";

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Agreement {
    space: u64,
    /// The bits of the time at which the latest run opened. A later run may have had another spec.
    opened: Option<u64>,
}

impl Agreement {
    fn of(space: &Space, ledger: &Ledger) -> Agreement {
        // `clean` opens a segment too, and runs no step.
        let latest = ledger.openings().filter(|opening| !opening.steps.is_empty()).last();
        Agreement { space: space.digest(), opened: latest.map(|opening| opening.at.to_bits()) }
    }

    pub fn holds(folder: &Folder, space: &Space, ledger: &Ledger) -> bool {
        ledger.damage().next().is_none() && folder.cached(CACHE) == Some(Agreement::of(space, ledger))
    }
}

impl Sweep {
    /// To be called when a run has just opened. All that it goes on to record agrees with its own spec, except for
    /// attempts that it adopts from a run with another.
    pub fn note_agreement(&self) {
        let (entries, placed) = (self.ledger.entries(), self.survey.placed());
        let agrees = |placed: &Placed| {
            let entry = &entries[placed.entry as usize];
            entry.place == placed.task && (entry.result.is_none() || placed.status == Status::Done)
        };
        if self.agrees || (!self.ledger.has_outstanding() && placed.len() == entries.len() && placed.iter().all(agrees))
        {
            self.folder.cache(CACHE, &Agreement::of(&self.space, &self.ledger));
        }
    }
}
