//! How slow one resource is for one step, and how that changes.
//!
//! An attempt takes its point's work, times its resource's slowness, times its own luck. Slowness is a hidden level on
//! a logarithmic grid that jumps now and then; every attempt, finished or not, is evidence of the level at its start.

use std::collections::VecDeque;

use serde::Serialize;

use super::Lifetime;

/// The logarithm of the ratio between neighbouring levels.
pub const STEP: f64 = std::f64::consts::LN_2 / 4.0;
pub const LEVELS: usize = 40;
/// The level of slowness 1.
pub const PAR: usize = 12;
/// The level of what never ends.
pub const NEVER: usize = LEVELS - 1;
/// The seconds by which starting a process on a busy machine blurs any run time.
pub const JITTER: f64 = 0.012;

/// The luck of an attempt that does not stall, from one level below its resource's to two above.
const NOISE: [f32; 4] = [0.07, 0.83, 0.085, 0.015];
/// A stall makes an attempt from 2 to 64 times slower, or hangs it.
const STALLS: std::ops::Range<usize> = 4..25;
const HANGS: f32 = 0.2;
/// The attempts whose evidence can still be revised.
const REMEMBERED: usize = 48;

/// The chances of the two things that make an attempt run far past its prediction on a healthy resource.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Risks {
    /// The attempt is unlucky, and another would do better.
    pub stall: f32,
    /// The prediction is wrong, and every attempt would take as long.
    pub surprise: f32,
}

/// Fills `out[i]` with the chance that the work exceeds `exp(first + i * STEP)` seconds.
///
/// Each component counts as the logistic distribution with the same 80% interval, because a normal tail would make
/// any long point look like a fault.
pub fn survivals(work: &Lifetime, surprise: f32, first: f64, out: &mut [f32]) {
    out.fill(0.0);
    for &(weight, mean, deviation) in work.components() {
        let variance = deviation.powi(2) + (JITTER * (-mean).exp()).min(1.0).powi(2) + 0.04f64.powi(2);
        for (share, variance) in [(1.0 - surprise, variance), (surprise, variance + 1.5)] {
            let scale = 0.583 * variance.sqrt();
            let (mut odds, growth) = (((first - mean) / scale).clamp(-700.0, 700.0).exp(), (STEP / scale).exp());
            for chance in out.iter_mut() {
                *chance += weight as f32 * share / (1.0 + odds as f32);
                odds *= growth;
            }
        }
    }
}

/// A weight for each level.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Levels(pub [f32; LEVELS]);

/// Most resources are like the others, some are slower, and a few are faster or stuck.
const PRIOR: Levels = {
    let mut weights = [0.0; LEVELS];
    let mut level = 0;
    while level < LEVELS {
        weights[level] = match level as i32 - PAR as i32 {
            ..=-2 => 0.004,
            0 => 0.66,
            -1 | 1 => 0.03,
            2..=16 => 0.013,
            _ => 0.002,
        };
        level += 1;
    }
    weights[NEVER] = 0.021;
    Levels(weights)
};

pub fn slowness_of(level: usize) -> f64 {
    const QUARTERS: [f64; 4] = [1.0, 1.189_207_115_002_721, std::f64::consts::SQRT_2, 1.681_792_830_507_429];
    QUARTERS[level % 4] * f64::from(1u32 << (level / 4)) / f64::from(1u32 << (PAR / 4))
}

impl Levels {
    pub fn only(level: usize) -> Levels {
        Levels(std::array::from_fn(|other| f32::from(other == level)))
    }

    /// How well each level explains an attempt that took `seconds`, or that has lasted them so far.
    pub fn evidence(work: &Lifetime, seconds: f64, finished: bool, risks: Risks) -> Levels {
        // `fit[f + 1]` is for an attempt that is slower than its work by the factor of level f.
        const FACTORS: usize = LEVELS + STALLS.end;
        let mut beyond = [0.0; FACTORS + 1];
        let least = seconds.max(1e-6).ln() - (FACTORS - 2 - PAR) as f64 * STEP;
        survivals(work, risks.surprise, if finished { least - STEP / 2.0 } else { least }, &mut beyond);
        let fit: [f32; FACTORS] = std::array::from_fn(|factor| {
            let at = FACTORS - 1 - factor;
            if finished { (beyond[at] - beyond[at + 1]).max(0.0) } else { beyond[at] }
        });
        let endless = f32::from(!finished);
        let mut weights: [f32; LEVELS] = std::array::from_fn(|level| {
            let usual: f32 = NOISE.iter().zip(&fit[level..]).map(|(noise, fit)| noise * fit).sum();
            let stalled = fit[level + 1..][STALLS].iter().sum::<f32>() / STALLS.len() as f32;
            (1.0 - risks.stall) * usual + risks.stall * ((1.0 - HANGS) * stalled + HANGS * endless)
        });
        weights[NEVER] = endless;
        // No single attempt rules a level out.
        let floor = weights.iter().fold(1e-20, |most: f32, &weight| most.max(weight)) * 1e-3;
        Levels(weights.map(|weight| weight + floor)).normalised()
    }

    /// The factor by which one attempt is slower than its work, on a resource with these levels.
    pub fn with_luck(&self, stall: f32) -> Levels {
        let mut factors = [0.0; LEVELS];
        for (level, &weight) in self.0[..NEVER].iter().enumerate() {
            for (offset, noise) in NOISE.iter().enumerate() {
                factors[(level + offset).saturating_sub(1).min(NEVER)] += weight * (1.0 - stall) * noise;
            }
            let stalled = &mut factors[(level + STALLS.start).min(NEVER)..(level + STALLS.end).min(NEVER)];
            let each = weight * stall * (1.0 - HANGS) / STALLS.len() as f32;
            stalled.iter_mut().for_each(|factor| *factor += each);
            let beyond_the_grid = (STALLS.len() - stalled.len()) as f32;
            factors[NEVER] += weight * stall * HANGS + each * beyond_the_grid;
        }
        factors[NEVER] += self.0[NEVER];
        Levels(factors)
    }

    /// The lowest level that holds this share of the weight, with those below it.
    pub fn quantile(&self, share: f32) -> usize {
        let mut below = 0.0;
        let reached = |weight: &f32| {
            below += weight;
            below >= share
        };
        self.0.iter().position(reached).unwrap_or(NEVER)
    }

    pub fn median(&self) -> f64 {
        slowness_of(self.quantile(0.5))
    }

    /// A deviation of log slowness that a small far-off weight does not inflate.
    pub fn doubt(&self) -> f64 {
        (self.quantile(0.84) - self.quantile(0.16)) as f64 * STEP / 2.0
    }

    fn times(&self, other: &Levels) -> Levels {
        Levels(std::array::from_fn(|level| self.0[level] * other.0[level])).normalised()
    }

    fn normalised(self) -> Levels {
        let scale = 1.0 / self.0.iter().sum::<f32>();
        Levels(self.0.map(|weight| weight * scale))
    }

    fn after(&self, jump: f32) -> Levels {
        Levels(std::array::from_fn(|level| (1.0 - jump) * self.0[level] + jump * PRIOR.0[level]))
    }

    /// Carries the likelihood of later evidence back across a possible jump.
    fn before(&self, jump: f32) -> Levels {
        let afresh: f32 = self.0.iter().zip(PRIOR.0).map(|(weight, prior)| weight * prior).sum();
        Levels(self.0.map(|weight| (1.0 - jump) * weight + jump * afresh))
    }
}

/// One attempt's place in a [`Pace`].
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Moment {
    pub start: f64,
    /// Tells apart attempts that started together.
    pub ticket: u64,
}

#[derive(Clone)]
struct Observation {
    moment: Moment,
    evidence: Levels,
    /// Given this evidence and all before it.
    belief: Levels,
}

/// What is known of one resource's slowness for one step.
#[derive(Clone, Default)]
pub struct Pace {
    /// In the order of their starts. Once some have been dropped, the first stands for them and is never revised.
    observations: VecDeque<Observation>,
    /// The seconds for which a level usually lasts.
    steadiness: f64,
    attempts: u64,
    /// The slowness when evidence was first dropped.
    early: Option<f64>,
}

/// A [`Pace`] as a person reads it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PaceSummary {
    pub attempts: u64,
    /// Run time here over run time on a typical resource, with the ends of its 80% interval.
    pub slowness: f64,
    pub low: f64,
    pub high: f64,
    /// Its slowness now over its slowness early on.
    pub drift: f64,
}

impl Pace {
    /// Adds or replaces the evidence of an attempt, for a step whose attempts usually take `usual` seconds.
    pub fn observe(&mut self, moment: Moment, evidence: Levels, usual: f64) {
        self.steadiness = 40.0 * usual.max(0.05);
        let (place, known) = self.find(moment);
        if place == 0 && self.early.is_some() {
            return;
        }
        if known {
            self.observations[place].evidence = evidence;
        } else {
            self.observations.insert(place, Observation { moment, evidence, belief: PRIOR });
            self.attempts += 1;
        }
        for place in place..self.observations.len() {
            let Observation { moment, evidence, .. } = &self.observations[place];
            self.observations[place].belief = self.expected(place, moment.start).times(evidence);
        }
        if self.observations.len() > REMEMBERED {
            self.early = self.early.or_else(|| Some(self.at(self.observations[0].moment, true).median()));
            self.observations.pop_front();
        }
    }

    /// For an attempt that would start now. The older the evidence, the less it counts.
    pub fn now(&self, now: f64) -> Levels {
        self.expected(self.observations.len(), now)
    }

    /// For an attempt of the past, given the attempts before and after it, and its own evidence if `with_own`.
    pub fn at(&self, moment: Moment, with_own: bool) -> Levels {
        let (place, known) = self.find(moment);
        let mut later = Levels([1.0; LEVELS]);
        let first_later = place + usize::from(known);
        for next in (first_later..self.observations.len()).rev() {
            let Observation { moment: Moment { start, .. }, evidence, .. } = &self.observations[next];
            let previous = if next == first_later { moment } else { self.observations[next - 1].moment };
            later = later.times(evidence).before(self.jump(start - previous.start));
        }
        let earlier =
            if known && with_own { self.observations[place].belief } else { self.expected(place, moment.start) };
        earlier.times(&later)
    }

    /// As of the attempt that started last.
    pub fn latest(&self) -> Option<&Levels> {
        self.observations.back().map(|observation| &observation.belief)
    }

    /// Whether evidence from then can still be revised.
    pub fn remembers(&self, moment: Moment) -> bool {
        self.early.is_none() || self.observations[0].moment < moment
    }

    /// None before any evidence.
    pub fn summary(&self) -> Option<PaceSummary> {
        let latest = self.latest()?;
        let early = self.early.unwrap_or_else(|| self.at(self.observations[0].moment, true).median());
        let round = |factor: f64| (factor * 100.0).round() / 100.0;
        Some(PaceSummary {
            attempts: self.attempts,
            slowness: round(latest.median()),
            low: round(slowness_of(latest.quantile(0.1))),
            high: round(slowness_of(latest.quantile(0.9))),
            drift: round(latest.median() / early),
        })
    }

    fn find(&self, moment: Moment) -> (usize, bool) {
        let place = self.observations.partition_point(|observation| observation.moment < moment);
        (place, self.observations.get(place).is_some_and(|observation| observation.moment == moment))
    }

    /// The levels at `time`, given the observations before `place`.
    fn expected(&self, place: usize, time: f64) -> Levels {
        match place.checked_sub(1).map(|previous| &self.observations[previous]) {
            Some(previous) => previous.belief.after(self.jump(time - previous.moment.start)),
            None => PRIOR,
        }
    }

    fn jump(&self, seconds: f64) -> f32 {
        let seconds = seconds.max(0.0);
        (0.001 + 0.999 * seconds / (seconds + self.steadiness)) as f32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RISKS: Risks = Risks { stall: 0.04, surprise: 0.03 };

    /// Attempts of one second's work, each as (start, seconds, finished).
    fn pace(attempts: impl IntoIterator<Item = (f64, f64, bool)>) -> Pace {
        let (mut pace, work) = (Pace::default(), Lifetime::new([(1.0, 0.0, 0.1)]));
        for (ticket, (start, seconds, finished)) in (0..).zip(attempts) {
            pace.observe(Moment { start, ticket }, Levels::evidence(&work, seconds, finished, RISKS), 1.0);
        }
        pace
    }

    fn steady(count: u32, seconds: f64) -> impl Iterator<Item = (f64, f64, bool)> {
        (0..count).map(move |start| (f64::from(start), seconds, true))
    }

    #[test]
    fn the_level_is_that_of_the_attempts() {
        for slowness in [0.5, 1.0, 2.0, 8.0] {
            assert!((pace(steady(4, slowness)).now(4.0).median() / slowness - 1.0).abs() < 0.01, "{slowness}");
        }
    }

    #[test]
    fn one_stall_does_not_condemn_a_resource_but_several_overdue_attempts_do() {
        assert_eq!(pace(steady(10, 1.0).chain([(9.1, 15.0, false)])).now(9.2).quantile(0.5), PAR);
        let hung = pace(steady(10, 1.0).chain([(10.0, 3.0, false), (10.2, 2.8, false), (10.4, 2.6, false)]));
        assert!(hung.now(13.0).median() > 3.0);
    }

    #[test]
    fn a_healthy_attempt_from_before_a_turn_does_not_clear_the_resource() {
        let turned = [(10.0, 9.0, true), (10.2, 9.0, true), (10.4, 9.0, true), (9.5, 1.0, true)];
        let pace = pace(steady(9, 1.0).chain(turned));
        assert!(pace.now(11.0).median() > 7.0);
        assert_eq!(pace.at(Moment { start: 5.0, ticket: 5 }, true).quantile(0.5), PAR);
        assert!(pace.summary().unwrap().drift > 7.0);
    }

    #[test]
    fn old_evidence_fades_and_memory_stays_bounded() {
        let pace = pace(steady(500, 8.0));
        assert_eq!(pace.observations.len(), REMEMBERED);
        assert!(pace.now(501.0).median() > 7.0);
        assert_eq!(pace.now(5000.0).quantile(0.5), PAR);
    }
}
