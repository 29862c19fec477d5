//! Completion statistics over all runs of a sweep.

use std::fmt;

use indexmap::IndexMap;
use serde::Serialize;

use super::grid::grid;
use super::summary;
use super::words::{count, duration};
use crate::store::{Counts, Status, Tally};

pub struct Stats {
    counts: Counts,
    task_seconds: Spread,
    tally: Tally,
}

#[derive(Serialize)]
struct Spread {
    sum: f64,
    p50: f32,
    p90: f32,
    p99: f32,
    max: f32,
}

impl Spread {
    /// By nearest rank; zeros for no values.
    fn of(values: &mut [f32]) -> Spread {
        values.sort_unstable_by(f32::total_cmp);
        let rank = |percent: usize| (values.len() * percent).div_ceil(100).saturating_sub(1);
        let [p50, p90, p99, max] = [50, 90, 99, 100].map(|percent| values.get(rank(percent)).copied().unwrap_or(0.0));
        Spread { sum: values.iter().fold(0.0, |sum, &value| sum + f64::from(value)), p50, p90, p99, max }
    }
}

impl Stats {
    pub fn new(counts: Counts, mut tally: Tally) -> Stats {
        Stats { counts, task_seconds: Spread::of(&mut tally.task_seconds), tally }
    }

    pub fn json(&self) -> serde_json::Value {
        let by_status = Status::ALL.map(|status| (status.name(), self.counts[status]));
        let tasks: IndexMap<_, _> = [("total", self.counts.total())].into_iter().chain(by_status).collect();
        serde_json::json!({
            "tasks": tasks,
            "attempts": self.tally.attempts,
            "seconds": self.tally.seconds(),
            "task_seconds": self.task_seconds,
            "replicas": self.tally.replicas,
            "resources": self.tally.resources,
            "failures": self.tally.failures(),
        })
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Stats { counts, task_seconds, tally } = self;
        writeln!(f, "{counts}; {} in {}", count(tally.attempts, "attempt"), duration(tally.seconds()))?;
        if !tally.task_seconds.is_empty() {
            let [p50, p90, p99, max] =
                [task_seconds.p50, task_seconds.p90, task_seconds.p99, task_seconds.max].map(|s| duration(s.into()));
            let sum = duration(task_seconds.sum);
            writeln!(f, "task time: median {p50}, p90 {p90}, p99 {p99}, longest {max}, {sum} in all")?;
        }
        write!(f, "{}", summary::replicas(tally))?;
        if !tally.resources.is_empty() {
            let rows = tally.resources.iter().map(|(name, resource)| {
                let [done, failed, lost] = [resource.done, resource.failed, resource.lost].map(|n| n.to_string());
                [name.clone(), resource.state.clone(), done, failed, lost, duration(resource.core_seconds)]
            });
            write!(f, "resources:\n{}", grid(&["name", "state", "done", "failed", "lost", "core time"], rows))?;
        }
        write!(f, "{}", summary::failures(tally))
    }
}

#[cfg(test)]
mod tests {
    use super::Spread;

    #[test]
    fn percentiles_are_values_that_occurred() {
        let spread = Spread::of(&mut (1..=200).rev().map(|n| n as f32).collect::<Vec<_>>());
        assert_eq!([spread.p50, spread.p90, spread.p99, spread.max], [100.0, 180.0, 198.0, 200.0]);
        assert_eq!(spread.sum, 20_100.0);
        assert_eq!(Spread::of(&mut []).max, 0.0);
    }
}
