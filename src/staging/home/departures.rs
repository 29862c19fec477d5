//! Holds each launch until its lots are ready.

use std::collections::{BTreeMap, VecDeque};
use std::sync::mpsc::Sender;

use rustc_hash::{FxHashMap, FxHashSet};

use super::clerk::Errand;
use super::lot::{self, Goods, Lot};
use crate::facts::AttemptId;
use crate::protocol::Launch;
use crate::staging::Freight;

/// Past this many, the oldest prefetch is given up: its task has probably gone elsewhere.
const MOST_PREFETCHES: usize = 32;
const MOST_REMEMBERED: usize = 100_000;

pub struct Departures {
    clerk: Sender<Errand>,
    waiting: BTreeMap<AttemptId, Waiting>,
    /// The lots of launches that were let go and have not ended.
    in_use: FxHashMap<AttemptId, Vec<Lot>>,
    /// With the path of the copy, for a lot that is one.
    ready: FxHashMap<u64, Option<String>>,
    prefetches: VecDeque<Lot>,
}

struct Waiting {
    launch: Launch,
    freight: Freight,
    lots: Vec<Lot>,
    missing: FxHashSet<u64>,
}

impl Departures {
    pub fn new(clerk: Sender<Errand>) -> Departures {
        let (waiting, in_use, ready, prefetches) = Default::default();
        Departures { clerk, waiting, in_use, ready, prefetches }
    }

    /// Gives the launch back if it may go at once. `mirrors` is `None` while that is not known.
    pub fn add(&mut self, launch: Launch, freight: Freight, mirrors: Option<bool>) -> Option<Launch> {
        let lots = match mirrors {
            Some(true) => lot::for_mirror(&freight, Some(&launch)),
            Some(false) => lot::for_scratch(&freight, &launch),
            None => Vec::new(),
        };
        let mut missing = FxHashSet::default();
        for lot in &lots {
            if !self.ready.contains_key(&lot.key) && missing.insert(lot.key) && !self.is_awaited(lot.key) {
                let _ = self.clerk.send(Errand::Want { lot: lot.clone(), is_prefetch: false });
            }
        }
        let waiting = Waiting { launch, freight, lots, missing };
        if mirrors.is_some() && waiting.missing.is_empty() {
            return Some(self.release(waiting));
        }
        self.waiting.insert(waiting.launch.attempt, waiting);
        None
    }

    fn is_awaited(&self, lot: u64) -> bool {
        self.waiting.values().any(|waiting| waiting.missing.contains(&lot))
    }

    fn release(&mut self, Waiting { mut launch, lots, .. }: Waiting) -> Launch {
        for lot in &lots {
            if let (Goods::Copy(path, _), Some(Some(copy))) = (&lot.goods, self.ready.get(&lot.key)) {
                lot::substitute(&mut launch, path, copy);
            }
        }
        if !lots.is_empty() {
            self.in_use.insert(launch.attempt, lots);
        }
        launch
    }

    pub fn prefetch(&mut self, freight: &Freight) {
        for lot in lot::for_mirror(freight, None) {
            if !self.ready.contains_key(&lot.key) && self.prefetches.iter().all(|other| other.key != lot.key) {
                self.prefetches.push_back(lot.clone());
                let _ = self.clerk.send(Errand::Want { lot, is_prefetch: true });
            }
        }
        while let Some(oldest) =
            (self.prefetches.len() > MOST_PREFETCHES).then(|| self.prefetches.pop_front()).flatten()
        {
            self.give_up(oldest.key);
        }
    }

    fn give_up(&mut self, lot: u64) {
        if !self.is_awaited(lot) {
            self.prefetches.retain(|other| other.key != lot);
            let _ = self.clerk.send(Errand::Unwant { lot });
        }
    }

    /// Gives the launches that waited for nothing else.
    pub fn ready(&mut self, lot: u64, copy: Option<String>) -> Vec<Launch> {
        if self.ready.len() >= MOST_REMEMBERED {
            self.doubt();
        }
        self.ready.insert(lot, copy);
        self.prefetches.retain(|other| other.key != lot);
        let complete =
            |_: &AttemptId, waiting: &mut Waiting| waiting.missing.remove(&lot) && waiting.missing.is_empty();
        let complete: Vec<_> = self.waiting.extract_if(.., complete).collect();
        complete.into_iter().map(|(_, waiting)| self.release(waiting)).collect()
    }

    /// Gives the attempts that can now never start.
    pub fn fail(&mut self, lot: u64) -> Vec<AttemptId> {
        self.prefetches.retain(|other| other.key != lot);
        self.withdraw_all(|missing| missing.contains(&lot))
    }

    pub fn withdraw_all(&mut self, chosen: impl Fn(&FxHashSet<u64>) -> bool) -> Vec<AttemptId> {
        let chosen = self.waiting.iter().filter(|(_, waiting)| chosen(&waiting.missing));
        let attempts: Vec<_> = chosen.map(|(attempt, _)| *attempt).collect();
        attempts.iter().for_each(|&attempt| _ = self.withdraw(attempt));
        attempts
    }

    /// Whether it was waiting.
    pub fn withdraw(&mut self, attempt: AttemptId) -> bool {
        let waiting = self.waiting.remove(&attempt);
        waiting.map(|waiting| waiting.missing.into_iter().for_each(|lot| self.give_up(lot))).is_some()
    }

    pub fn finish(&mut self, attempt: AttemptId) {
        self.in_use.remove(&attempt);
    }

    pub fn doubt(&mut self) {
        self.ready.clear();
    }

    /// For a new link, on which nothing has been asked for: gives all that waits, to be added again.
    pub fn start_over(&mut self) -> Vec<(Launch, Freight)> {
        self.doubt();
        self.prefetches.clear();
        std::mem::take(&mut self.waiting).into_values().map(|waiting| (waiting.launch, waiting.freight)).collect()
    }

    pub fn make_room(&mut self) {
        let waiting = self.waiting.values().map(|waiting| &waiting.lots);
        let needed = self.in_use.values().chain(waiting).flatten().chain(&self.prefetches);
        let needed: FxHashMap<u64, &Lot> = needed.map(|lot| (lot.key, lot)).collect();
        self.ready.retain(|lot, _| needed.contains_key(lot));
        let _ = self.clerk.send(Errand::KeepOnly(needed.into_values().cloned().collect()));
    }
}
