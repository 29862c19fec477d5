//! Keeps the upper bound honest: the more often it has been exceeded, the further into the tail it is taken.

const MISSES: f32 = 0.05;
/// A little under `MISSES`, because corrections come late.
const AIM: f32 = 0.045;
const RATE: f32 = 0.04;

/// The logarithm of the factor by which the model's own tail is distrusted.
#[derive(Clone, Debug, Default)]
pub struct Caution(f32);

impl Caution {
    /// The chance, as the model sees it, with which the bound is to be exceeded. A burst of `twins` that are
    /// waiting would all miss together, before any correction could help, so theirs is lower.
    pub fn chance(&self, twins: usize) -> f32 {
        MISSES * (-self.0).exp() / (1.0 + twins as f32 / 4.0).powf(0.7).min(16.0)
    }

    pub fn judge(&mut self, missed: bool) {
        self.0 = (self.0 + RATE * (f32::from(missed) - AIM)).clamp(-0.6, 2.5);
    }
}
