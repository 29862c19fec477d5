//! How fast a counter of a running attempt grows: at its best, and lately.

use std::collections::VecDeque;

/// "Lately" is this share of the attempt's age, within these seconds.
const LATELY: f64 = 0.2;
const WINDOW: (f64, f64) = (0.5, 600.0);
/// A rate rests on at least this many changes of the counter.
const FEWEST_CHANGES: usize = 3;
/// A rate that held for one part in this many of the attempt was only a quick start.
const BRIEF: f64 = 20.0;

#[derive(Clone, Copy)]
struct Mark {
    age: f64,
    amount: f64,
}

#[derive(Default)]
pub struct Tempo {
    first: Option<Mark>,
    /// The moments at which the counter was seen to have changed, thinned out, and reaching back one window.
    marks: VecDeque<Mark>,
    best: Option<f64>,
    best_at: f64,
    /// The smallest change, by which a counter of whole epochs may lag.
    grain: f64,
    age: f64,
}

fn window(age: f64) -> f64 {
    (age * LATELY).clamp(WINDOW.0, WINDOW.1)
}

impl Tempo {
    /// `is_crowded` says that there is a known cause for any slowing.
    pub fn note(&mut self, age: f64, amount: f64, is_crowded: bool) {
        // A quick start fades, or it would make all the rest look slow.
        if age > self.best_at * BRIEF && !is_crowded {
            self.best = self.best.map(|best| best * (self.age / age).sqrt());
        }
        self.age = age;
        let (mark, last) = (Mark { age, amount }, self.marks.back().copied());
        match last.map(|last| amount - last.amount) {
            Some(0.0) => return,
            Some(change) if change > 0.0 => self.grain = if self.grain > 0.0 { self.grain.min(change) } else { change },
            // A counter that starts over counts something else now.
            _ => *self = Tempo { first: Some(mark), age, ..Tempo::default() },
        }
        let count = self.marks.len();
        if count > FEWEST_CHANGES && age - self.marks[count - 2].age < window(age) / 8.0 {
            self.marks.pop_back();
        }
        self.marks.push_back(mark);
        if let Some(first) = self.first.filter(|first| count >= FEWEST_CHANGES && age - first.age >= WINDOW.0) {
            let rate = (amount - first.amount) / (age - first.age);
            if self.best.is_none_or(|best| rate > 0.9 * best) {
                (self.best, self.best_at) = (Some(rate.max(self.best.unwrap_or(0.0))), age);
            }
        }
        while self.marks.len() > FEWEST_CHANGES && self.marks[1].age <= age - window(age) {
            self.marks.pop_front();
        }
    }

    /// The highest rate that it has kept up for long.
    pub fn best(&self) -> Option<f64> {
        self.best
    }

    /// How many times slower than its best it has lately been; at least 1.
    pub fn drag(&self) -> Option<f64> {
        let (best, from, last) = (self.best?, self.marks.front()?, self.marks.back()?);
        let unseen = self.grain.min((self.age - last.age) * best);
        Some((best * (self.age - from.age) / (last.amount - from.amount + unseen)).max(1.0))
    }

    /// The seconds in which it would have got this far at its best.
    pub fn at_best(&self) -> Option<f64> {
        Some((self.marks.back()?.amount - self.first?.amount) / self.best? + self.first?.age)
    }

    /// The age at which it first counted, which is about what a restart costs.
    pub fn lead_in(&self) -> Option<f64> {
        Some((self.first?.age - self.grain / self.best?).max(0.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn watched(seconds: u32, amount: impl Fn(f64) -> f64) -> Tempo {
        let mut tempo = Tempo::default();
        (1..=seconds).map(f64::from).for_each(|age| tempo.note(age, amount(age), false));
        tempo
    }

    #[test]
    fn a_counter_of_whole_epochs_shows_no_drag_between_them() {
        for seconds in [4000, 4999, 9500] {
            let drag = watched(seconds, |age| (age / 1000.0).floor()).drag().unwrap();
            assert!(drag < 1.1, "{drag} after {seconds} s");
        }
    }

    #[test]
    fn a_slowing_shows_within_a_fifth_of_the_age() {
        let tempo = watched(1300, |age| age.min(1000.0) + (age - 1000.0).max(0.0) / 5.0);
        assert!((4.0..5.5).contains(&tempo.drag().unwrap()));
        assert!(tempo.marks.len() < 20);
    }

    #[test]
    fn a_counter_that_starts_over_is_measured_afresh() {
        let tempo = watched(102, |age| age % 101.0);
        assert_eq!(tempo.best(), None);
    }
}
