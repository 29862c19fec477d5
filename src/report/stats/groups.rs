//! `stats --by`: each measure over the done tasks that share some values.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use serde_json::{Value, json};

use super::measures::{Measure, is_done};
use crate::store::{Cell, Error, Result, Table};

pub struct Groups {
    pub names: Vec<String>,
    /// Those that some done task has a number for.
    pub measures: Vec<Measure>,
    /// In the order of the spec.
    pub groups: Vec<Group>,
}

pub struct Group {
    /// By name.
    pub values: Vec<Cell>,
    pub tasks: u64,
    pub done: u64,
    /// By measure.
    pub moments: Vec<Moments>,
}

#[derive(Clone, Copy, Default)]
pub struct Moments {
    pub count: u64,
    pub mean: f64,
    pub min: f64,
    pub max: f64,
    squares: f64,
}

impl Moments {
    /// By Welford's method, which keeps its digits where the mean is far above the deviation.
    pub fn add(&mut self, value: f64) {
        (self.min, self.max) =
            if self.count == 0 { (value, value) } else { (self.min.min(value), self.max.max(value)) };
        self.count += 1;
        let distance = value - self.mean;
        self.mean += distance / self.count as f64;
        self.squares += distance * (value - self.mean);
    }

    /// The mean, the sample's standard deviation, the least and the greatest.
    pub fn figures(&self) -> [Option<f64>; 4] {
        let deviation = (self.count > 1).then(|| (self.squares / (self.count - 1) as f64).sqrt());
        [Some(self.mean), deviation, Some(self.min), Some(self.max)].map(|figure| figure.filter(|_| self.count > 0))
    }

    pub fn json(&self) -> Value {
        let [mean, deviation, min, max] = self.figures();
        json!({"count": self.count, "mean": mean, "deviation": deviation, "min": min, "max": max})
    }
}

impl Groups {
    /// `by` are columns of a table of tasks.
    pub fn of(table: &mut impl Table, by: &[usize], mut measures: Vec<Measure>) -> Result<Groups> {
        let names = by.iter().map(|&column| table.columns()[column].name.clone()).collect();
        let (is_done, mut key) = (is_done(table.columns()), Vec::new());
        let mut found: IndexMap<Vec<Cell>, Group, FxBuildHasher> = IndexMap::default();
        table.for_each::<Error>(|row| {
            key.clear();
            key.extend(by.iter().map(|&column| row[column].clone()));
            let index = found.get_index_of(&key).unwrap_or_else(|| {
                let moments = vec![Moments::default(); measures.len()];
                found.insert_full(key.clone(), Group { values: Vec::new(), tasks: 0, done: 0, moments }).0
            });
            let group = &mut found[index];
            group.tasks += 1;
            if is_done(row) {
                group.done += 1;
                for (moments, measure) in group.moments.iter_mut().zip(&measures) {
                    measure.value(row).inspect(|&value| moments.add(value));
                }
            }
            Ok(())
        })?;
        let mut groups: Vec<Group> = found.into_iter().map(|(values, group)| Group { values, ..group }).collect();
        for index in (0..measures.len()).rev() {
            if groups.iter().all(|group| group.moments[index].count == 0) {
                measures.remove(index);
                groups.iter_mut().for_each(|group| _ = group.moments.remove(index));
            }
        }
        Ok(Groups { names, measures, groups })
    }

    pub fn json(&self, step: &str) -> impl Iterator<Item = Value> {
        self.groups.iter().map(move |group| {
            let measures = self.measures.iter().zip(&group.moments).map(|(measure, all)| (&measure.name, all.json()));
            json!({
                "step": step,
                "params": self.names.iter().zip(&group.values).collect::<IndexMap<_, _>>(),
                "tasks": group.tasks,
                "done": group.done,
                "measures": measures.collect::<IndexMap<_, _>>(),
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Moments;

    #[test]
    fn a_small_deviation_of_large_values_keeps_its_digits() {
        let mut moments = Moments::default();
        assert_eq!(moments.figures(), [None; 4]);
        [1e12 + 1.0, 1e12 + 3.0, 1e12 + 2.0].into_iter().for_each(|value| moments.add(value));
        assert_eq!(moments.figures(), [1e12 + 2.0, 1.0, 1e12 + 1.0, 1e12 + 3.0].map(Some));
    }
}
