//! Things to look at again, by time.

use std::collections::BTreeSet;

/// Times are not negative, and such floats sort like their bits.
pub struct Agenda<T>(BTreeSet<(u64, T)>);

impl<T> Default for Agenda<T> {
    fn default() -> Agenda<T> {
        Agenda(BTreeSet::new())
    }
}

fn key(time: f64) -> u64 {
    if time > 0.0 { time.to_bits() } else { 0 }
}

impl<T: Ord + Copy> Agenda<T> {
    /// Moves an item from the time in `slot` to `time`, and notes that in `slot`. None is off the agenda.
    pub fn set(&mut self, item: T, slot: &mut Option<f64>, time: Option<f64>) {
        if let Some(old) = std::mem::replace(slot, time) {
            self.0.remove(&(key(old), item));
        }
        self.0.extend(time.map(|time| (key(time), item)));
    }

    pub fn first(&self) -> Option<(f64, T)> {
        self.0.first().map(|&(time, item)| (f64::from_bits(time), item))
    }

    pub fn next(&self) -> Option<f64> {
        self.first().map(|(time, _)| time)
    }

    /// The first item, if its time has come. It stays on the agenda.
    pub fn due(&self, now: f64) -> Option<T> {
        self.first().filter(|&(time, _)| time <= now).map(|(_, item)| item)
    }

    pub fn latest_first(&self) -> impl Iterator<Item = (f64, T)> {
        self.0.iter().rev().map(|&(time, item)| (f64::from_bits(time), item))
    }
}
