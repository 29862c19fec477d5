//! The few numbers by which runs are told apart.

use crate::facts::Usage;

/// How much longer the run took than its point suggests, as a logarithm.
pub const EXCESS: usize = 0;
pub const BUSY: usize = 1;
pub const READING: usize = 2;
pub const WRITING: usize = 3;
pub const TRAITS: usize = 4;

/// Differences of about this size do not make another kind of run.
pub const TOLERANCE: [f64; TRAITS] = [0.25, 0.2, 1.0, 1.0];

/// Over less time than this, rates say more about starting a process than about the program.
const SHORTEST: f64 = 0.2;
/// Shares of a core, and bytes a second, well below these all count as none.
const IDLE: f64 = 0.25;
const TRICKLE: f64 = 4e6;

/// None where it is not known.
pub type Traits = [Option<f64>; TRAITS];

/// All but the excess, which depends on the other runs.
pub fn of(usage: Option<&Usage>) -> Traits {
    let Some(usage) = usage.filter(|usage| usage.seconds >= SHORTEST) else { return Traits::default() };
    let rate = |amount: f64, unit: f64| Some((amount / usage.seconds / unit).ln_1p()).filter(|rate| rate.is_finite());
    [None, rate(usage.cpu_seconds, IDLE), rate(usage.read as f64, TRICKLE), rate(usage.written as f64, TRICKLE)]
}

/// As a factor, a share of a core, or bytes a second.
pub fn natural(index: usize, value: f64) -> f64 {
    match index {
        EXCESS => value.exp(),
        BUSY => IDLE * value.exp_m1(),
        _ => TRICKLE * value.exp_m1(),
    }
}
