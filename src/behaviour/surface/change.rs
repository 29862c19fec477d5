//! Notices that the latest observations, everywhere or in one region, contradict the earlier ones, and sides with them.

use super::trust::{Site, stray_density};
use super::{Entry, Surface};
use crate::behaviour::region::Condition;
use crate::behaviour::stats::{forgiving_density, median, scatter};

/// Evidence is in nats. One run gives at most this much, since any run may be a fluke.
const MOST_FROM_ONE: f64 = 3.0;
/// Enough to overrule this sweep's earlier runs: six in a row, at the least.
const CONVINCING: f64 = 16.0;
/// Enough to overrule other sweeps: two runs.
const CONVINCING_OF_MEMORIES: f64 = 5.0;
/// How many of a region's latest runs are tried as the ones after the change.
const STREAKS: [usize; 8] = [2, 3, 4, 6, 8, 12, 16, 24];
/// Changes smaller than this, in the logarithm, are left to the regression.
const SLIGHT: f64 = 0.12;
/// Remembered runs that are off by more than this even after a shift are dropped.
const USELESS: f64 = 0.3;

/// What was done to the earlier observations.
#[derive(Clone, Debug)]
pub struct Change {
    /// None for everywhere.
    pub region: Option<Condition>,
    pub shift: f64,
    /// How much the new runs scatter about that shift: large when the very shape has changed.
    pub scatter: f64,
    /// Whether only other sweeps were overruled.
    pub of_memories: bool,
}

struct Suspicion {
    change: Change,
    evidence: f64,
    /// The index of the first observation after the change.
    since: usize,
    /// How many earlier ones it touches.
    touched: usize,
}

impl Change {
    fn covers(&self, entry: &Entry) -> bool {
        self.region.as_ref().is_none_or(|region| region.holds(&entry.observation.point))
    }

    pub fn reshapes(&self) -> bool {
        self.scatter > USELESS
    }
}

impl Surface {
    /// To be called after each observation.
    pub(super) fn follow(&mut self) -> Option<Change> {
        let latest = self.entries.last().filter(|entry| !entry.observation.remembered)?;
        latest.surprise().filter(|(error, deviation)| error.abs() > SLIGHT.max(2.0 * deviation))?;
        let points = self.entries.iter().map(|entry| &*entry.observation.point);
        let around =
            |region: Condition| if region.holds(&latest.observation.point) { region } else { region.opposite() };
        let regions = Condition::candidates(points, self.axes.len()).into_iter().map(around).map(Some);
        let suspicions: Vec<Suspicion> = regions.chain([None]).filter_map(|region| self.suspect(region)).collect();
        let best = suspicions.iter().map(|suspicion| suspicion.evidence).max_by(f64::total_cmp)?;
        // Of explanations that are as good, take the one that rewrites least; but a new sweep differs as a whole.
        let cost =
            |found: &Suspicion| if found.change.of_memories { -(found.touched as i64) } else { found.touched as i64 };
        let chosen = suspicions.into_iter().filter(|suspicion| suspicion.evidence > best - 1.0).min_by_key(cost)?;
        // Errors that outlast a new fit are a change after all.
        self.has_rethought = !self.has_rethought && !chosen.change.of_memories && self.has_precedents(&chosen);
        if self.has_rethought {
            self.think_again();
            return None;
        }
        self.apply(&chosen);
        (chosen.touched > 0).then_some(chosen.change)
    }

    fn suspect(&self, region: Option<Condition>) -> Option<Suspicion> {
        let mut change = Change { region, shift: 0.0, scatter: 0.0, of_memories: false };
        let inside: Vec<_> = self.entries.iter().enumerate().filter(|(_, entry)| change.covers(entry)).collect();
        let fresh = inside.iter().rev().filter(|(_, entry)| !entry.observation.remembered);
        let fresh: Vec<_> = fresh.filter_map(|&(index, entry)| Some((index, entry.surprise()?))).take(25).collect();
        let remembers = inside.iter().any(|(_, entry)| entry.observation.remembered);
        let mut found = None;
        for length in (2..=fresh.len().min(24)).filter(|length| STREAKS.contains(length) || *length == fresh.len()) {
            let (streak, of_memories) = (&fresh[..length], remembers && length == fresh.len());
            let needed = if of_memories { CONVINCING_OF_MEMORIES } else { CONVINCING };
            let surprising = streak.iter().filter(|(_, (error, deviation))| error.abs() > 2.0 * deviation).count();
            if !(of_memories || self.design.follows)
                || (surprising as f64) * MOST_FROM_ONE < needed
                || 2 * surprising <= length
            {
                continue;
            }
            let errors = streak.iter().map(|(_, (error, _))| *error);
            let shift = median(errors.clone())?;
            let scatter = scatter(errors, shift).max(0.05 * shift.abs());
            let support = |&(_, error): &(usize, (f64, f64))| self.support(shift, scatter, error);
            let evidence = streak.iter().map(support).sum::<f64>() - needed;
            if shift.hypot(scatter) > SLIGHT && evidence > found.map_or(0.0, |(best, _)| best) {
                found = Some((evidence, streak[length - 1].0));
                change = Change { shift, scatter, of_memories, ..change };
            }
        }
        let (evidence, since) = found?;
        Some(Suspicion { change, evidence, since, touched: inside.partition_point(|&(index, _)| index < since) })
    }

    /// What an error, with the deviation expected of it, says for a change.
    fn support(&self, shift: f64, scatter: f64, (error, deviation): (f64, f64)) -> f64 {
        let odds = |distance, deviation: f64| {
            forgiving_density(distance, deviation) + stray_density(distance, deviation.powi(2), self.design.stalls)
        };
        (odds(error - shift, deviation.hypot(scatter)) / odds(error, deviation)).ln().min(MOST_FROM_ONE)
    }

    /// Whether the earlier runs show such errors too. Then nothing has changed, and the regression is at fault.
    fn has_precedents(&self, Suspicion { change, since, .. }: &Suspicion) -> bool {
        let earlier = self.errors_left_out(|index| index < *since && change.covers(&self.entries[index]));
        let is_alike = |&&error: &&(f64, f64)| self.support(change.shift, change.scatter, error) > MOST_FROM_ONE / 2.0;
        earlier.iter().filter(is_alike).count() >= 2.max(earlier.len() / 16)
    }

    /// Earlier observations still tell of the surface's shape, so they are shifted and doubted rather than dropped.
    fn apply(&mut self, Suspicion { change, since, .. }: &Suspicion) {
        for (index, entry) in self.entries.iter_mut().enumerate().filter(|(_, entry)| change.covers(entry)) {
            let seen = &mut entry.observation;
            if index < *since && (seen.remembered || !change.of_memories) {
                seen.value += change.shift;
                seen.doubt = seen.doubt.hypot(change.scatter);
                entry.moved = (entry.moved.0 + change.shift, entry.moved.1.hypot(change.scatter));
                self.overruled |= seen.remembered;
                entry.site.value += change.shift;
                entry.site.noise += change.scatter.powi(2);
            } else if seen.exact {
                entry.site = Site { value: seen.value, noise: seen.doubt.powi(2) };
            }
            // These errors are explained: they must neither prompt another change nor widen the intervals.
            entry.foreseen = None;
        }
        self.entries.retain(|entry| !(entry.observation.remembered && change.covers(entry) && change.reshapes()));
        self.start_over();
    }
}
