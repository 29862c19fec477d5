//! The chances in a race between attempts of one task.
//!
//! The attempts share the task's work, which is uncertain, and each has a factor of its own. So one overdue attempt
//! may be a stall, while two overdue attempts mean a long point.

use crate::behaviour::Lifetime;
use crate::behaviour::pace::{LEVELS, Levels, NEVER, PAR, STEP, survivals};

/// The amounts of work that are told apart, of which the last stands for all that are larger.
const WORKS: usize = 56;
const BELOW_MEDIAN: usize = 20;
/// Work in cell `w` with a factor in level `f` takes a time in cell `w + f`.
const TIMES: usize = WORKS + LEVELS;
const NEGLIGIBLE: f32 = 2e-4;

type Places = smallvec::SmallVec<[f32; 4]>;

/// What is known of one attempt.
pub struct Entrant {
    pub elapsed: f64,
    /// By how much it is slower than its work, before looking at it.
    pub factors: Levels,
    /// The mean and deviation of its log run time, going by its progress.
    pub projection: Option<(f64, f64)>,
    /// How likely its recent silence is in an attempt that will end; 1 if it shows life.
    pub liveliness: f32,
}

struct Runner {
    elapsed: f64,
    /// `beyond[f][w]` weighs the factors from level `f` up, for work `w`.
    beyond: [[f32; WORKS]; LEVELS + 1],
    /// The weight of the factors that have not been outlived, for each work.
    alive: [f32; WORKS],
}

impl Runner {
    fn new(entrant: &Entrant, origin: f64) -> Runner {
        let plausibility: [f32; TIMES] = std::array::from_fn(|time| {
            let log_seconds = origin + (time as f64 - PAR as f64) * STEP;
            let fit = entrant.projection.map_or(1.0, |(mean, deviation)| {
                (1.0 + ((log_seconds - mean) / deviation).powi(2) / 6.0).powi(-4).max(0.002)
            });
            fit as f32 * entrant.liveliness
        });
        let endless = entrant.factors.0[NEVER] * if entrant.projection.is_some() { 0.01 } else { 1.0 };
        let mut runner = Runner { elapsed: entrant.elapsed, beyond: [[0.0; WORKS]; LEVELS + 1], alive: [0.0; WORKS] };
        let now = place(origin, entrant.elapsed);
        runner.beyond[NEVER] = [endless.max(1e-12); WORKS];
        for level in (0..NEVER).rev() {
            let (above, weight) = (runner.beyond[level + 1], entrant.factors.0[level]);
            for ((sum, above), fit) in runner.beyond[level].iter_mut().zip(above).zip(&plausibility[level..]) {
                *sum = above + weight * fit;
            }
        }
        for work in 0..WORKS {
            runner.alive[work] = runner.weight_beyond(work, if work + 1 == WORKS { 0.0 } else { now });
        }
        runner
    }

    fn weight_beyond(&self, work: usize, place: f32) -> f32 {
        let level = (place - work as f32).clamp(0.0, NEVER as f32);
        let (from, to) = (self.beyond[level as usize][work], self.beyond[level as usize + 1][work]);
        from + (level - (level as usize) as f32) * (to - from)
    }

    /// The chance of running past a place on the grid of times, given the work.
    fn outlasts(&self, work: usize, place: f32) -> f32 {
        (self.weight_beyond(work, place) / self.alive[work]).min(1.0)
    }
}

/// Where a time lies on the grid; cell `t` reaches from `t` to `t + 1`.
fn place(origin: f64, seconds: f64) -> f32 {
    ((seconds.max(1e-9).ln() - origin) / STEP + PAR as f64 + 0.5) as f32
}

pub struct Odds {
    /// The log seconds of the smallest work.
    origin: f64,
    /// The chance of each work, given all that the attempts have shown.
    works: [f32; WORKS],
    /// Those that matter, each with its chance and its seconds.
    likely: Vec<(usize, f32, f64)>,
    runners: Vec<Runner>,
}

impl Odds {
    /// Attempts that have been `stopped` only say something of the work.
    pub fn new(work: &Lifetime, median: f64, surprise: f32, running: &[Entrant], stopped: &[Entrant]) -> Odds {
        let origin = median.ln() - BELOW_MEDIAN as f64 * STEP;
        let mut beyond = [0.0; WORKS + 1];
        survivals(work, surprise, origin - STEP / 2.0, &mut beyond);
        (beyond[0], beyond[WORKS]) = (1.0, 0.0);
        let mut works: [f32; WORKS] = std::array::from_fn(|work| (beyond[work] - beyond[work + 1]).max(1e-12));
        let mut runners: Vec<_> = running.iter().chain(stopped).map(|entrant| Runner::new(entrant, origin)).collect();
        for runner in &runners {
            works.iter_mut().zip(runner.alive).for_each(|(chance, alive)| *chance *= alive);
            let total: f32 = works.iter().sum();
            works.iter_mut().for_each(|chance| *chance /= total);
        }
        runners.truncate(running.len());
        let seconds = std::iter::successors(Some(origin.exp()), |seconds| Some(seconds * STEP.exp()));
        let likely = (0..WORKS - 1).zip(seconds).map(|(work, seconds)| (work, works[work], seconds));
        Odds { origin, works, likely: likely.filter(|(_, chance, _)| *chance > NEGLIGIBLE).collect(), runners }
    }

    /// The work, in seconds at slowness 1, that is not exceeded with this chance.
    pub fn work(&self, share: f32) -> f64 {
        let mut below = 0.0;
        let reached = |chance: &f32| {
            below += chance;
            below >= share
        };
        self.seconds(self.works.iter().position(reached).unwrap_or(WORKS - 1))
    }

    /// The chance that no running attempt ends within `seconds(work)` from now.
    pub fn all_outlast(&self, seconds: impl Fn(f64) -> f64) -> f32 {
        let (mut total, mut wait, mut places) = (0.0, f64::NAN, Places::new());
        for &(work, chance, work_seconds) in &self.likely {
            if std::mem::replace(&mut wait, seconds(work_seconds)) != wait {
                places = self.places(wait);
            }
            total += chance
                * self
                    .runners
                    .iter()
                    .zip(&places)
                    .map(|(runner, &place)| runner.outlasts(work, place))
                    .product::<f32>();
        }
        total
    }

    /// The median of the seconds until the first of the running attempts ends, or `limit` if that is less.
    pub fn remaining(&self, limit: f64) -> f64 {
        let (mut low, mut high) = (limit * 1e-3, limit);
        for _ in 0..6 {
            let middle = (low * high).sqrt();
            let chance = self.all_outlast(|_| middle) + self.works[WORKS - 1];
            *(if chance > 0.5 { &mut low } else { &mut high }) = middle;
        }
        (low * high).sqrt()
    }

    /// The seconds that a replica, which would take `seconds` and has this chance, is expected to run before it is beaten.
    pub fn wasted(&self, seconds: f64, chance: f32) -> f64 {
        const MOMENTS: [f64; 5] = [0.1, 0.3, 0.5, 0.7, 0.9];
        let running_in_vain = MOMENTS.map(|share| (self.all_outlast(|_| share * seconds) - chance).max(0.0));
        f64::from(running_in_vain.iter().sum::<f32>()) / MOMENTS.len() as f64 * seconds
    }

    /// The chance of each running attempt, oldest first, to end before the others. Where none would, the oldest does.
    pub fn wins(&self) -> Vec<f32> {
        let mut chances = vec![0.0; self.runners.len()];
        for (which, runner) in self.runners.iter().enumerate().skip(1) {
            let now = place(self.origin, runner.elapsed);
            for time in (now.max(0.0) as usize).min(TIMES)..TIMES {
                let (from, to) = (now.max(time as f32), time as f32 + 1.0);
                let end = (self.origin + (f64::from(from.midpoint(to)) - 0.5 - PAR as f64) * STEP).exp();
                let mut places = None;
                for &(work, chance, _) in self.likely.iter().filter(|(work, ..)| (*work..work + NEVER).contains(&time))
                {
                    let ends = chance * (runner.outlasts(work, from) - runner.outlasts(work, to));
                    if ends > NEGLIGIBLE / 10.0 {
                        let places = places.get_or_insert_with(|| self.places(end - runner.elapsed));
                        let rivals = self.runners.iter().zip(places).enumerate().filter(|(other, _)| *other != which);
                        chances[which] +=
                            ends * rivals.map(|(_, (rival, place))| rival.outlasts(work, *place)).product::<f32>();
                    }
                }
            }
        }
        chances[0] = (1.0 - chances.iter().sum::<f32>()).max(0.0);
        chances
    }

    /// Where each running attempt will be in so many seconds.
    fn places(&self, wait: f64) -> Places {
        self.runners.iter().map(|runner| place(self.origin, runner.elapsed + wait)).collect()
    }

    fn seconds(&self, work: usize) -> f64 {
        (self.origin + work as f64 * STEP).exp()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entrant(elapsed: f64) -> Entrant {
        Entrant { elapsed, factors: Levels::only(PAR).with_luck(0.04), projection: None, liveliness: 1.0 }
    }

    /// For a task predicted to take ten seconds.
    fn odds(deviation: f64, running: &[Entrant]) -> Odds {
        Odds::new(&Lifetime::new([(1.0, 10f64.ln(), deviation)]), 10.0, 0.02, running, &[])
    }

    fn replica_wins(odds: &Odds) -> f32 {
        odds.all_outlast(|work| work * 1.2)
    }

    #[test]
    fn an_overdue_attempt_is_a_straggler_only_where_predictions_are_sharp() {
        assert!(replica_wins(&odds(0.05, &[entrant(5.0)])) < 0.06);
        assert!(replica_wins(&odds(0.05, &[entrant(20.0)])) > 0.7);
        assert!(replica_wins(&odds(1.5, &[entrant(20.0)])) < 0.15);
    }

    #[test]
    fn two_overdue_attempts_mean_a_long_point() {
        let odds = odds(0.05, &[entrant(45.0), entrant(25.0)]);
        assert!(odds.work(0.5) > 40.0);
        assert!(odds.wins()[0] > 0.7);
    }

    #[test]
    fn silence_and_slow_progress_tell_early() {
        assert!(replica_wins(&odds(1.0, &[Entrant { liveliness: 1e-4, ..entrant(2.0) }])) > 0.9);
        assert!(replica_wins(&odds(0.1, &[Entrant { projection: Some((100f64.ln(), 0.2)), ..entrant(4.0) }])) > 0.5);
    }

    #[test]
    fn the_time_remaining_shrinks_while_all_goes_well() {
        assert!((odds(0.05, &[entrant(4.0)]).remaining(100.0) - 6.0).abs() < 0.6);
    }
}
