//! The kinds of run that a step has: the members of its description, after Ulbert, Lőrincz, Kozsik and Horváth.
//!
//! What the parameters explain is left to one surface that all members share. A member is a way of departing from
//! that surface, and of using the machine.

mod gate;
mod member;
mod mutation;
pub mod traits;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::surface::{Change, Estimate, Surface};
use super::{Feature, Lifetime};
use crate::facts::Usage;
use gate::Gate;
use member::{ESTABLISHED, Specimen};
pub use member::{Member, Mutation};
use traits::{EXCESS, Traits};

/// Bounds even the strategy that never retires a member.
const MOST_MEMBERS: usize = 32;
/// A member this much slower (as a logarithm), and this rare at a point, is a stall: bad luck, not the point's cost.
const STALL: (f64, f64) = (1.5, 0.3);
/// Real errors have heavier tails than a normal distribution: (weight, width) of two that keep its 80% interval.
const SHAPE: [(f64, f64); 2] = [(0.85, 0.87), (0.15, 2.2)];

/// How a description takes in a run that is unlike those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// One member, widened until it covers every run.
    Single,
    /// A new member whenever a run fits none.
    Multiple,
    /// A few members that move, split, merge and retire.
    #[default]
    Mutating,
}

#[derive(Clone, Debug, Default)]
pub struct Members {
    pub strategy: Strategy,
    pub members: Vec<Member>,
    /// The latest to have gone.
    pub retired: Vec<Member>,
    pub gate: Gate,
    /// Oldest first.
    specimens: Vec<Specimen>,
    finished: u64,
    /// How many had finished at the last regrouping.
    grouped: u64,
    last_id: u32,
    /// The factor that makes the surface's deviations honest.
    widening: f64,
}

impl Members {
    pub fn new(strategy: Strategy) -> Members {
        Members { strategy, widening: 1.0, ..Members::default() }
    }

    /// Takes in a finished run, which is placed at the next [`Self::regroup`].
    pub fn admit(&mut self, key: u64, usage: Option<&Usage>) {
        self.finished += 1;
        self.specimens.retain(|specimen| specimen.key != key);
        self.specimens.push(Specimen {
            key,
            serial: self.finished,
            traits: traits::of(usage),
            deviation: 0.0,
            member: None,
        });
    }

    /// Records a change of the surface under the member with the most runs.
    pub fn follow(&mut self, change: Change) {
        if let Some(main) = self.members.iter_mut().max_by_key(|member| member.runs) {
            main.note(self.finished, Mutation::Followed(change));
        }
    }

    /// Measures every run against the surface as it now is, and lets the members answer.
    pub fn regroup(&mut self, surface: &Surface) {
        let entries = surface.entries();
        let measured = entries.iter().enumerate().filter(|(_, entry)| entry.observation.exact);
        let places: FxHashMap<u64, usize> = measured.map(|(index, entry)| (entry.observation.key, index)).collect();
        self.specimens.retain(|specimen| places.contains_key(&specimen.key));
        for index in 0..self.specimens.len() {
            let place = places[&self.specimens[index].key];
            let (seen, others) = (&entries[place].observation, surface.without(place));
            // An error that the resource's doubt can explain says little about the run.
            let weight = 1.0 / (1.0 + (seen.doubt / others.deviation.max(0.3)).powi(2));
            self.specimens[index].traits[EXCESS] = Some(weight * (seen.value - others.mean));
            self.specimens[index].deviation = others.deviation;
            self.specimens[index].member = self.place(index);
        }
        self.grouped = self.finished;
        match self.strategy {
            Strategy::Single => self.widen(),
            Strategy::Multiple => self.members.iter_mut().for_each(|member| member.measure(&self.specimens, false)),
            Strategy::Mutating => self.mutate(),
        }
        let placed = |specimen: &Specimen| {
            let is_its = |member: &Member| Some(member.id) == specimen.member && member.runs >= ESTABLISHED;
            Some((places[&specimen.key], self.members.iter().position(is_its)?))
        };
        let placed: Vec<(usize, usize)> = self.specimens.iter().filter_map(placed).collect();
        let cases: Vec<_> =
            placed.iter().map(|&(place, member)| (&*entries[place].observation.point, member)).collect();
        self.gate = Gate::new(&cases, self.members.len(), surface.columns());
        let mut ordinary = vec![true; entries.len()];
        placed.iter().for_each(|&(place, member)| ordinary[place] = self.members[member].offset().is_none());
        self.widening = surface.widening(|place| ordinary[place]);
    }

    /// The run time at a point for which the surface gives this estimate, of an attempt that has used `so_far`.
    pub fn lifetime(&self, point: &[Feature], estimate: Estimate, so_far: Option<&Usage>) -> Lifetime {
        let mut deviation = estimate.deviation * self.widening;
        if self.strategy == Strategy::Single {
            deviation = self.members.iter().fold(deviation, |widest, only| widest.max(only.spread[EXCESS]));
        }
        let seen = traits::of(so_far);
        let weights = self.members.iter().zip(self.gate.shares(point));
        let weights = weights.map(|(member, share)| (member, share * member.likelihood(&seen)));
        let total: f64 = weights.clone().map(|(_, weight)| weight).sum();
        let mut ordinary = if total > 0.0 { 0.0 } else { 1.0 };
        let mut apart = Vec::new();
        for (member, weight) in weights.map(|(member, weight)| (member, weight / total)).filter(|pair| pair.1 > 0.0) {
            match member.offset() {
                Some(offset) if offset > STALL.0 && weight < STALL.1 => {}
                Some(offset) => apart.push((weight, estimate.mean + offset, self.width(member, estimate))),
                None => ordinary += weight,
            }
        }
        let shaped = SHAPE.map(|(weight, width)| (weight * ordinary, estimate.mean, width * deviation));
        let needed = if ordinary > 0.0 || apart.is_empty() { shaped.len() } else { 0 };
        Lifetime::new(shaped.into_iter().take(needed).chain(apart))
    }

    /// A member's own spread, and what more is unknown at this point than at a typical one that was run.
    fn width(&self, member: &Member, estimate: Estimate) -> f64 {
        let recent = self.specimens.iter().rev().take(16).map(|specimen| specimen.deviation.powi(2));
        let unknown = (estimate.deviation.powi(2) - super::stats::mean(recent).unwrap_or(0.0)).max(0.0);
        (member.spread[EXCESS].powi(2) + 0.1 / member.runs as f64 + unknown).sqrt()
    }

    /// The likeliest of the members that a run fits. A new run that fits none founds one.
    fn place(&mut self, index: usize) -> Option<u32> {
        let specimen = &self.specimens[index];
        let fitting = self.members.iter().filter(|member| self.strategy == Strategy::Single || member.fits(specimen));
        let odds = fitting.map(|member| (member.runs.max(1) as f64 * member.likelihood(&specimen.traits), member.id));
        let best = odds.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, id)| id);
        if best.is_some() || specimen.serial <= self.grouped {
            return best;
        }
        let (mut centre, serial): (Traits, _) = (specimen.traits, specimen.serial);
        // An error within the surface's own doubt is the surface's, and will shrink as it learns.
        centre[EXCESS] =
            centre[EXCESS].map(|excess| if excess.abs() > 2.0 * specimen.deviation { excess } else { 0.0 });
        if self.members.len() >= MOST_MEMBERS {
            self.members.remove(self.members.iter().position(|member| member.runs == 0)?);
        }
        let id = self.new_id();
        self.members.push(Member::new(id, centre, serial, Mutation::Founded));
        Some(id)
    }

    fn new_id(&mut self) -> u32 {
        self.last_id = self.last_id.wrapping_add(1);
        self.last_id
    }
}
