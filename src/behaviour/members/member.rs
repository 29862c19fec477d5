//! One kind of run, and what has happened to it.

use super::traits::{EXCESS, TOLERANCE, TRAITS, Traits};
use crate::behaviour::stats::{forgiving_density, median, scatter};
use crate::behaviour::surface::Change;

/// A run fits a member if it is within this many deviations in every trait.
pub const REACH: f64 = 3.5;
/// With fewer runs, a member may be a coincidence, and does not count in predictions.
pub const ESTABLISHED: usize = 3;
const LONGEST_HISTORY: usize = 8;

/// A finished run that is still held.
#[derive(Clone, Debug)]
pub struct Specimen {
    pub key: u64,
    /// How many runs had finished with this one.
    pub serial: u64,
    pub traits: Traits,
    /// The deviation of the prediction that its excess is measured from.
    pub deviation: f64,
    /// The id of the member that explains it, if any does.
    pub member: Option<u32>,
}

#[derive(Clone, Debug)]
pub enum Mutation {
    Founded,
    Widened,
    /// The whole job changed, or a region of it.
    Followed(Change),
    /// A trait, with its old and new centre.
    Drifted(usize, f64, f64),
    SplitFrom(u32),
    SplitOff(u32),
    Absorbed(u32),
    MergedInto(u32),
    Retired,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub id: u32,
    pub centre: Traits,
    pub spread: [f64; TRAITS],
    /// Of the runs held, how many it explains.
    pub runs: usize,
    /// Whether it has ever been established.
    pub notable: bool,
    /// The centre when it was last put on record.
    pub noted: Traits,
    /// Its origin and its latest mutations, each with the number of runs that had finished.
    pub history: Vec<(u64, Mutation)>,
}

impl Member {
    pub fn new(id: u32, centre: Traits, now: u64, origin: Mutation) -> Member {
        let (spread, history) = ([0.0; TRAITS], vec![(now, origin)]);
        Member { id, centre, spread, runs: 1, notable: false, noted: Traits::default(), history }
    }

    pub fn note(&mut self, now: u64, mutation: Mutation) {
        if self.history.len() == LONGEST_HISTORY {
            self.history.remove(1);
        }
        self.history.push((now, mutation));
    }

    /// For each trait that both have: its index, and the distance from the centre.
    pub fn distances(&self, traits: &Traits) -> impl Iterator<Item = (usize, f64)> {
        (0..TRAITS).filter_map(|index| Some((index, traits[index]? - self.centre[index]?)))
    }

    pub fn fits(&self, specimen: &Specimen) -> bool {
        self.distances(&specimen.traits).all(|(index, distance)| {
            let doubt = if index == EXCESS && self.offset().is_none() { specimen.deviation } else { 0.0 };
            distance.abs() <= REACH * self.spread[index].max(doubt).max(TOLERANCE[index])
        })
    }

    /// The density of these traits among its runs.
    pub fn likelihood(&self, traits: &Traits) -> f64 {
        let density = |(index, distance): (usize, f64)| {
            forgiving_density(distance, self.spread[index].max(TOLERANCE[index] / 2.0))
        };
        self.distances(traits).map(density).product()
    }

    /// How much longer its runs take than their points suggest, where that is clear.
    pub fn offset(&self) -> Option<f64> {
        self.centre[EXCESS].filter(|excess| excess.abs() > (2.0 * self.spread[EXCESS]).max(TOLERANCE[EXCESS] / 2.0))
    }

    pub fn values(&self, specimens: &[Specimen], index: usize) -> Vec<f64> {
        let own = specimens.iter().filter(|specimen| specimen.member == Some(self.id));
        own.filter_map(|specimen| specimen.traits[index]).collect()
    }

    /// Measures its runs again. A centre that is already known moves only if it `may_move`.
    pub fn measure(&mut self, specimens: &[Specimen], may_move: bool) {
        self.runs = specimens.iter().filter(|specimen| specimen.member == Some(self.id)).count();
        self.notable |= self.runs >= ESTABLISHED;
        for index in 0..TRAITS {
            let values = self.values(specimens, index);
            let Some(middle) = median(values.iter().copied()) else { continue };
            let centre = self.centre[index].filter(|_| !may_move).unwrap_or(middle);
            self.centre[index] = Some(centre);
            self.spread[index] = scatter(values, centre);
        }
    }
}
