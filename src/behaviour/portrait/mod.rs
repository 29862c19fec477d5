//! A description as a person reads it. Keys name their units, and numbers have three digits.

mod kind;
mod quantity;

use std::collections::BTreeMap;

use serde::Serialize;

use super::activity::Counter;
use super::curve::STEPS;
use super::files::Habit;
use super::stats::median;
use super::{Description, Signs, Strategy};
use kind::Kind;
use quantity::Quantity;

const MIB: f64 = (1 << 20) as f64;

#[derive(Clone, Debug, Serialize)]
pub struct Portrait {
    pub strategy: Strategy,
    /// The finished runs that it has seen, those of earlier sweeps included.
    pub runs: u64,
    /// How many runs of earlier sweeps it still rests on.
    pub remembered_runs: usize,
    /// By name and unit; those that were always zero are left out.
    #[serde(flatten, serialize_with = "as_map")]
    pub quantities: Vec<(&'static str, Quantity)>,
    /// The share of its peak memory that a run holds at each fifth of its time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub memory_curve: Vec<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileHabit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signs_of_life: Option<Signs>,
    pub kinds_of_run: Vec<Kind>,
}

#[derive(Clone, Debug, Serialize)]
pub struct FileHabit {
    pub path: String,
    pub size_mib: f64,
    /// The share of runs that read it in each way.
    pub access: BTreeMap<String, f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_mib: Option<Quantity>,
}

impl Description {
    pub fn portrait(&self) -> Portrait {
        let counter = |counter: Counter, unit: f64| {
            Quantity::of(self.activity.total(counter), &self.columns, |value| counter.decode(value) / unit)
        };
        let quantities = [
            ("seconds", Quantity::of(&self.time, &self.columns, f64::exp)),
            ("peak_memory_mib", Quantity::of(&self.memory.surface, &self.columns, |value| value.exp() / MIB)),
            ("cpu_cores", counter(Counter::Cpu, 1.0)),
            ("read_mib", counter(Counter::Read, MIB)),
            ("written_mib", counter(Counter::Written, MIB)),
            ("output_bytes", counter(Counter::Output, 1.0)),
        ];
        let curve = &self.activity.memory;
        let fifths = (1..=5).filter(|_| curve.runs > 0).map(|fifth| round(curve.at(fifth * STEPS / 5).0));
        let signs = self.signs();
        Portrait {
            strategy: self.members.strategy,
            runs: self.seen,
            remembered_runs: self.time.entries().iter().filter(|entry| entry.observation.remembered).count(),
            quantities: quantities.into_iter().filter_map(|(name, quantity)| Some((name, quantity?))).collect(),
            memory_curve: fifths.collect(),
            files: self.files.habits.iter().map(|habit| FileHabit::of(habit, &self.columns)).collect(),
            signs_of_life: signs
                .longest_silence
                .map(|seconds| Signs { longest_silence: Some(round(seconds)), ..signs }),
            kinds_of_run: Kind::all(&self.members, &self.columns),
        }
    }
}

impl FileHabit {
    fn of(habit: &Habit, columns: &[String]) -> FileHabit {
        let mut access = BTreeMap::new();
        for reading in &habit.readings {
            *access.entry(format!("{:?}", reading.access).to_lowercase()).or_default() += 1.0;
        }
        access.values_mut().for_each(|count| *count = round(*count / habit.readings.len() as f64));
        FileHabit {
            path: habit.pattern.clone(),
            size_mib: round(median(habit.readings.iter().map(|reading| reading.size as f64 / MIB)).unwrap_or(0.0)),
            access,
            read_mib: Quantity::of(&habit.surface(columns.len()), columns, |value| value.exp_m1() / MIB),
        }
    }
}

fn as_map<S: serde::Serializer>(pairs: &[(&'static str, Quantity)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(name, quantity)| (name, quantity)))
}

fn round(number: f64) -> f64 {
    format!("{number:.2e}").parse().unwrap_or(number)
}
