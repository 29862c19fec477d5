//! Completion statistics over all runs of a sweep. `text` prints them; the rest only computes.

mod best;
mod groups;
mod measures;
mod occupancy;
mod text;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

pub use best::{Best, End, Ranked};
pub use groups::{Group, Groups, Moments};
pub use measures::Measure;
pub use occupancy::Occupancy;

use crate::facts::{Outcome, Span};
use crate::host::clock::unix_now;
use crate::store::{Counts, Record, Result, RunId, Status, Sweep, Tally};

pub struct Stats {
    pub counts: Counts,
    pub tally: Tally,
    /// This and the other spreads are over the winning attempts.
    pub task_seconds: Spread,
    pub task_cpu_seconds: Spread,
    pub task_peak_memory_bytes: Spread,
    /// Winners a second of wall time.
    pub throughput: Option<f64>,
    /// The share of the available core time that attempts held.
    pub utilisation: Option<f64>,
    /// By name, for resources that were ever available.
    pub resource_utilisation: IndexMap<String, f64>,
    pub prediction: Option<Prediction>,
    /// The spec's steps, each with its winners' run times.
    pub steps: Vec<(String, Counts, Spread)>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Spread {
    pub count: u64,
    pub sum: f64,
    pub mean: f64,
    pub min: f32,
    pub p50: f32,
    pub p90: f32,
    pub p99: f32,
    pub max: f32,
}

/// How the run times that were predicted at launch compare with those of the winners.
#[derive(Clone, Copy, Serialize)]
pub struct Prediction {
    pub count: u64,
    /// As a share of the actual time.
    pub median_error: f32,
    pub p90_error: f32,
    /// The median of actual over predicted.
    pub median_ratio: f32,
    /// The share that fell within the 80% interval.
    pub within_interval: f64,
}

#[derive(Default)]
struct Winners {
    /// By the step's name.
    seconds: IndexMap<String, Vec<f32>>,
    /// The current run's steps, as indices into `seconds`.
    layout: Vec<usize>,
    all_seconds: Vec<f32>,
    cpu_seconds: Vec<f32>,
    memory: Vec<f32>,
    /// Actual over predicted.
    ratios: Vec<f32>,
    within_interval: u64,
}

impl Spread {
    /// By nearest rank; zeros for no values.
    pub fn of(values: &mut [f32]) -> Spread {
        let (count, sum) = (values.len(), values.iter().fold(0.0, |sum, &value| sum + f64::from(value)));
        let [min, p50, p90, p99, max] = [0, 50, 90, 99, 100].map(|percent| match count {
            0 => 0.0,
            _ => *values.select_nth_unstable_by((count * percent).div_ceil(100).saturating_sub(1), f32::total_cmp).1,
        });
        Spread { count: count as u64, sum, mean: sum / count.max(1) as f64, min, p50, p90, p99, max }
    }
}

impl Winners {
    fn add(&mut self, record: &Record, tally: &Tally) {
        match record {
            Record::Opened(opening) => {
                let index = |name: &String| {
                    self.seconds.entry(name.clone()).or_default();
                    self.seconds.get_index_of(name)
                };
                self.layout = opening.steps.iter().map(|step| &step.name).filter_map(index).collect();
            }
            Record::Ended(start, end) if end.outcome == Outcome::Won => {
                let usage = tally.total(start, end);
                let seconds = usage.seconds as f32;
                if let Some(&step) = self.layout.get(start.place.step.index()) {
                    self.seconds[step].push(seconds);
                }
                self.all_seconds.push(seconds);
                self.cpu_seconds.push(usage.cpu_seconds as f32);
                self.memory.push(usage.peak_memory as f32);
                if let Some(Span { low, median, high }) = start.grounds.predicted
                    && usage == end.usage
                    && (seconds / median).is_normal()
                {
                    self.ratios.push(seconds / median);
                    self.within_interval += u64::from((low..=high).contains(&seconds));
                }
            }
            _ => {}
        }
    }

    fn prediction(&mut self) -> Option<Prediction> {
        let errors = Spread::of(&mut self.ratios.iter().map(|ratio| (1.0 / ratio - 1.0).abs()).collect::<Vec<_>>());
        (errors.count > 0).then(|| Prediction {
            count: errors.count,
            median_error: errors.p50,
            p90_error: errors.p90,
            median_ratio: Spread::of(&mut self.ratios).p50,
            within_interval: self.within_interval as f64 / errors.count as f64,
        })
    }
}

impl Stats {
    pub fn of(sweep: Sweep) -> Result<Stats> {
        Stats::watching(sweep, |_, _, _| {})
    }

    /// Also shows each record to `watch`, with the tally up to it, which spares its caller a pass over the journal.
    pub fn watching(sweep: Sweep, mut watch: impl FnMut(RunId, &Record, &Tally)) -> Result<Stats> {
        let (replay, live, counts, space) =
            (sweep.ledger.replay(), sweep.ledger.live(), sweep.counts(), sweep.space.clone());
        // Its entries make room for the figures of each attempt.
        drop(sweep);
        let (mut tally, mut winners, mut occupancy) = (Tally::default(), Winners::default(), Occupancy::default());
        replay.for_each(|run, record| {
            tally.add(record);
            winners.add(record, &tally);
            occupancy.add(record);
            watch(run, record, &tally);
        })?;
        let now = live.map(|_| unix_now());
        now.inspect(|&now| tally.reach(now));
        let (utilisation, resource_utilisation) = occupancy.finish(now);
        let steps = space.steps().iter().zip(&counts).map(|(step, &counts)| {
            let seconds = winners.seconds.get_mut(&step.name).map(Vec::as_mut_slice).unwrap_or_default();
            (step.name.clone(), counts, Spread::of(seconds))
        });
        Ok(Stats {
            steps: steps.collect(),
            counts: counts.into_iter().sum(),
            task_seconds: Spread::of(&mut winners.all_seconds),
            task_cpu_seconds: Spread::of(&mut winners.cpu_seconds),
            task_peak_memory_bytes: Spread::of(&mut winners.memory),
            throughput: (tally.seconds() > 0.0).then(|| winners.all_seconds.len() as f64 / tally.seconds()),
            utilisation,
            resource_utilisation,
            prediction: winners.prediction(),
            tally,
        })
    }

    pub fn json(&self) -> Value {
        let tasks = |counts: &Counts| {
            let by_status = Status::ALL.map(|status| (status.name(), counts[status]));
            [("total", counts.total())].into_iter().chain(by_status).collect::<IndexMap<_, _>>()
        };
        let steps = self
            .steps
            .iter()
            .map(|(name, counts, seconds)| (name, json!({"tasks": tasks(counts), "task_seconds": seconds})));
        let resources = self.tally.resources.iter().map(|(name, resource)| {
            let mut resource = json!(resource);
            resource["utilisation"] = json!(self.resource_utilisation.get(name));
            (name, resource)
        });
        json!({
            "tasks": tasks(&self.counts),
            "attempts": self.tally.attempts,
            "seconds": self.tally.seconds(),
            "tasks_per_second": self.throughput,
            "utilisation": self.utilisation,
            "task_seconds": self.task_seconds,
            "task_cpu_seconds": self.task_cpu_seconds,
            "task_peak_memory_bytes": self.task_peak_memory_bytes,
            "prediction": self.prediction,
            "replicas": self.tally.replicas,
            "steps": steps.collect::<IndexMap<_, _>>(),
            "resources": resources.collect::<IndexMap<_, _>>(),
            "failures": self.tally.failures(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_values_that_occurred() {
        let spread = Spread::of(&mut (1..=200).rev().map(|n| n as f32).collect::<Vec<_>>());
        assert_eq!([spread.min, spread.p50, spread.p90, spread.p99, spread.max], [1.0, 100.0, 180.0, 198.0, 200.0]);
        assert_eq!((spread.sum, spread.mean), (20_100.0, 100.5));
        assert_eq!(Spread::of(&mut []).max, 0.0);
    }

    #[test]
    fn prediction_errors_are_shares_of_the_actual_time() {
        let mut winners = Winners { ratios: vec![1.0, 2.0, 0.25], within_interval: 1, ..Winners::default() };
        let Prediction { median_error, p90_error, median_ratio, within_interval, .. } = winners.prediction().unwrap();
        assert_eq!(([median_error, p90_error, median_ratio], within_interval), ([0.5, 3.0, 1.0], 1.0 / 3.0));
        assert!(Winners::default().prediction().is_none());
    }
}
