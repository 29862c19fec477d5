//! An attempt's metrics under the spec's present patterns, which may have been added or mended since it ran.

use regex::bytes::Regex;

use crate::facts::StepId;
use crate::protocol::metrics::{LastMatches, compile_all};
use crate::protocol::pack::Stream;
use crate::space::Space;
use crate::store::{At, Attempt, Result, Sweep};

/// By step.
pub struct Metrics(Vec<Vec<(String, Regex)>>);

impl Metrics {
    pub fn new(space: &Space) -> Metrics {
        Metrics(
            space.steps().iter().map(|step| compile_all(&step.metrics).expect("the spec has checked them")).collect(),
        )
    }

    pub fn has_patterns(&self) -> bool {
        self.0.iter().any(|patterns| !patterns.is_empty())
    }

    /// Takes the metrics out of `attempt`, and reads its log for those whose pattern is new.
    pub fn take(&self, sweep: &Sweep, step: StepId, attempt: &mut Attempt) -> Result<Vec<(String, String)>> {
        let Some(mut metrics) = attempt.end.as_mut().map(|end| std::mem::take(&mut end.metrics)) else {
            return Ok(Vec::new());
        };
        let then = attempt.opening.step(attempt.start.place).map_or(&[][..], |step| &step.metrics);
        let is_new =
            |(name, pattern): &(String, Regex)| !then.iter().any(|old| old.0 == *name && old.1 == pattern.as_str());
        let now = &self.0[step.index()];
        if now.iter().any(is_new) {
            let mut matches = LastMatches::new(now);
            let folder = &sweep.folder;
            for stretch in sweep.forerunners(attempt)?.iter().chain([&*attempt]) {
                stretch.copy_log(folder, Stream::Stdout, 0, &mut matches).at("read the logs in", folder.root())?;
            }
            let was_matched = |name: &String| then.iter().any(|old| old.0 == *name);
            metrics.retain(|(name, _)| !(was_matched(name) && now.iter().any(|new| new.0 == *name && is_new(new))));
            metrics.extend(matches.finish());
        }
        Ok(metrics)
    }
}
