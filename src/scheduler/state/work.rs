//! A prediction of run time.

use std::sync::Arc;

use crate::behaviour::Lifetime;
use crate::facts::Span;

/// Stands for the run time of a step of which nothing is known, where only proportions matter.
pub const UNKNOWN_SECONDS: f64 = 1.0;

/// The predicted run time of a task at slowness 1, with the figures that are asked for often.
pub struct Work {
    pub lifetime: Lifetime,
    pub span: Span,
    pub mean: f64,
}

impl Work {
    pub fn new(lifetime: Lifetime) -> Arc<Work> {
        Arc::new(Work { span: lifetime.span(), mean: lifetime.mean(), lifetime })
    }

    /// A guess with this deviation of log seconds.
    pub fn around(seconds: f64, deviation: f64) -> Arc<Work> {
        Work::new(Lifetime::new([(1.0, seconds.max(1e-6).ln(), deviation)]))
    }

    pub fn median(&self) -> f64 {
        self.span.median.into()
    }

    pub fn high(&self) -> f64 {
        self.span.high.into()
    }

    /// What is left of it once so many seconds are done, and it has not ended.
    pub fn after(&self, done: f64) -> Arc<Work> {
        let beyond = self.lifetime.survival(done);
        if beyond < 0.02 {
            return Work::around(done * 0.3, 1.0);
        }
        let left = |share: f64| (self.lifetime.quantile(1.0 - beyond * (1.0 - share)) - done).max(1e-6);
        Work::around(left(0.5), (left(0.9) / left(0.5)).ln() / 1.2816)
    }

    pub fn span_at(&self, slowness: f64) -> Span {
        let Span { low, median, high } = self.span;
        let factor = slowness as f32;
        Span { low: low * factor, median: median * factor, high: high * factor }
    }
}
