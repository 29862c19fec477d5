//! `stats --best`: the points, or the groups of them, at one end of a measure.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::groups::{Groups, Moments};
use super::measures::{Measure, is_done};
use crate::store::{Cell, Error, Result, Role, Table};

const LESS_IS_BETTER: [&str; 13] = [
    "loss",
    "error",
    "err",
    "mse",
    "rmse",
    "mae",
    "residual",
    "perplexity",
    "cost",
    "latency",
    "time",
    "seconds",
    "memory",
];
const MORE_IS_BETTER: [&str; 10] =
    ["accuracy", "acc", "auc", "f1", "r2", "precision", "recall", "reward", "throughput", "speedup"];
/// These turn a name's meaning round, as in `neg_loss` and `accuracy_drop`.
const TURNS: [&str; 8] = ["neg", "negative", "per", "inverse", "drop", "gap", "reduction", "saved"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Low,
    High,
}

pub struct Best {
    pub measure: Measure,
    pub end: End,
    pub names: Vec<String>,
    /// Whether groups are ranked, by their means.
    pub is_of_groups: bool,
    /// How many had a value.
    pub among: u64,
    /// The best first. Equals keep the order of the spec.
    pub top: Vec<Ranked>,
    most: usize,
}

pub struct Ranked {
    /// By name.
    pub values: Vec<Cell>,
    /// Of one value, for a task.
    pub moments: Moments,
    pub task_id: Cell,
    pub task_out: Cell,
}

impl End {
    /// The end that a measure's name makes plain, or else both.
    pub fn for_name(name: &str) -> &'static [End] {
        let name = name.to_lowercase();
        let has = |words: &[&str]| name.split(|c: char| !c.is_alphanumeric()).any(|word| words.contains(&word));
        match (has(&LESS_IS_BETTER), has(&MORE_IS_BETTER), has(&TURNS)) {
            (true, false, false) => &[End::Low],
            (false, true, false) => &[End::High],
            _ => &[End::Low, End::High],
        }
    }

    pub fn name(self) -> &'static str {
        if self == End::Low { "lowest" } else { "highest" }
    }

    fn order(self, a: f64, b: f64) -> std::cmp::Ordering {
        if self == End::Low { a.total_cmp(&b) } else { b.total_cmp(&a) }
    }
}

impl Best {
    /// One for each of `ends`, with the `most` best of the done tasks.
    pub fn of_tasks(table: &mut impl Table, measure: &Measure, ends: &[End], most: usize) -> Result<Vec<Best>> {
        let columns = table.columns();
        let values = columns.iter().take_while(|column| column.role == Role::Value);
        let names: Vec<String> = values.map(|column| column.name.clone()).collect();
        let [id, out] = ["task_id", "task_out"].map(|name| columns.iter().rposition(|column| column.name == name));
        let is_done = is_done(columns);
        let mut all: Vec<Best> = ends.iter().map(|&end| Best::new(measure, end, &names, false, most)).collect();
        table.for_each::<Error>(|row| {
            let Some(value) = measure.value(row).filter(|_| is_done(row)) else { return Ok(()) };
            let ranked = || {
                let ([task_id, task_out], mut moments) = ([id, out].map(|at| row[at?].clone()), Moments::default());
                moments.add(value);
                Ranked { values: row[..names.len()].to_vec(), moments, task_id, task_out }
            };
            all.iter_mut().for_each(|best| best.offer(value, ranked));
            Ok(())
        })?;
        all.iter_mut().for_each(Best::settle);
        Ok(all)
    }

    pub fn of_groups(groups: &Groups, measure: &Measure, end: End, most: usize) -> Best {
        let mut best = Best::new(measure, end, &groups.names, true, most);
        let index = groups.measures.iter().position(|known| known.column == measure.column);
        for group in &groups.groups {
            if let Some(moments) = index.map(|index| group.moments[index]).filter(|moments| moments.count > 0) {
                let values = || group.values.clone();
                best.offer(moments.mean, || Ranked { values: values(), moments, task_id: None, task_out: None });
            }
        }
        best.settle();
        best
    }

    fn new(measure: &Measure, end: End, names: &[String], is_of_groups: bool, most: usize) -> Best {
        Best { measure: measure.clone(), end, names: names.to_vec(), is_of_groups, among: 0, top: Vec::new(), most }
    }

    fn offer(&mut self, value: f64, ranked: impl FnOnce() -> Ranked) {
        self.among += 1;
        // The first `most` are in order from the time that there are so many.
        let last = self.most.checked_sub(1).and_then(|last| self.top.get(last));
        if last.is_none_or(|last| self.end.order(value, last.moments.mean).is_lt()) {
            self.top.push(ranked());
            if self.top.len().is_multiple_of(self.most) {
                self.settle();
            }
        }
    }

    fn settle(&mut self) {
        self.top.sort_by(|a, b| self.end.order(a.moments.mean, b.moments.mean));
        self.top.truncate(self.most);
    }

    pub fn json(&self, step: &str) -> Value {
        let point = |ranked: &Ranked| {
            let mut point = match self.is_of_groups {
                true => ranked.moments.json(),
                false => json!({"value": ranked.moments.mean, "task_id": ranked.task_id, "task_out": ranked.task_out}),
            };
            point["params"] = json!(self.names.iter().zip(&ranked.values).collect::<IndexMap<_, _>>());
            point
        };
        let top: Vec<Value> = self.top.iter().map(point).collect();
        json!({"step": step, "metric": self.measure.name, "order": self.end.name(), "among": self.among, "top": top})
    }
}

#[cfg(test)]
mod tests {
    use super::End;

    #[test]
    fn only_a_plain_name_says_which_end_is_best() {
        assert_eq!(End::for_name("val/Loss"), [End::Low]);
        assert_eq!(End::for_name("test_acc"), [End::High]);
        for name in ["energy", "neg_log_loss", "accuracy_loss", "glossy"] {
            assert_eq!(End::for_name(name), [End::Low, End::High], "{name}");
        }
    }
}
