//! Finishes what a killed run left half done.

use std::collections::BTreeMap;

use super::error::Result;
use super::journal::{Reader, Writer};
use super::record::Record;
use super::sweep::Sweep;
use crate::facts::Outcome;

impl Sweep {
    pub fn needs_recovery(&self) -> Result<bool> {
        Ok(!self.ledger.unpublished().is_empty()
            || self.ledger.has_outstanding()
            || !self.folder.left_in_work()?.is_empty())
    }

    /// Winners' folders go to `results/`, losers' are dropped, and those of other attempts are kept aside.
    pub fn recover(&mut self, journal: &mut Writer) -> Result<()> {
        let mut winners = Vec::new();
        for (attempt, (_, accepted)) in self.ledger.unpublished().clone() {
            winners.push((attempt, self.ledger.attempt(accepted.winner)?.result_name()));
        }
        let unmoved = winners.iter().filter(|&&(attempt, _)| self.folder.has_work_folder(attempt));
        self.folder.publish(&unmoved.cloned().collect::<Vec<_>>())?;
        winners.iter().for_each(|&(attempt, _)| self.record(&Record::Published(attempt), journal));

        // An attempt on a host that shares our files may be writing to its folder still.
        let left = self.folder.left_in_work()?.into_iter().filter(|attempt| !self.ledger.sent.contains_key(attempt));
        let mut left: BTreeMap<_, _> = left.map(|attempt| (attempt, None)).collect();
        if !left.is_empty() {
            Reader::new(&self.folder).read_on(|location, record| {
                if let Record::Started(start) | Record::Ended(start, _) = record {
                    left.entry(start.attempt).and_modify(|latest| *latest = Some(location));
                }
            })?;
        }
        for (id, location) in left {
            let Some(location) = location else {
                self.folder.shelve_unknown(id)?;
                continue;
            };
            let attempt = self.ledger.attempt(location)?;
            let result = self.ledger.entries().get(&attempt.start.id).and_then(|entry| entry.result);
            if result.is_some_and(|accepted| accepted.winner == location) {
                self.folder.publish(&[(id, attempt.result_name())])?;
            } else if attempt.end.as_ref().is_some_and(|end| end.outcome == Outcome::Lost) {
                self.folder.discard(id)?;
            } else {
                self.folder.shelve(id, &attempt.result_name())?;
            }
        }
        Ok(())
    }
}
