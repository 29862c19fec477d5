//! The columns of the table of tasks that can be averaged and ranked.

use crate::store::{Cell, Column, Role};
use crate::words::{bytes, duration, figure};

#[derive(Clone)]
pub struct Measure {
    pub name: String,
    pub column: usize,
    unit: Unit,
}

#[derive(Clone, Copy)]
enum Unit {
    None,
    Seconds,
    Bytes,
}

/// Each with a shorter name, which a metric may take for itself.
const BUILT_IN: [(&str, &str, Unit); 3] = [
    ("task_seconds", "time", Unit::Seconds),
    ("task_cpu_seconds", "cpu", Unit::Seconds),
    ("task_peak_memory_bytes", "memory", Unit::Bytes),
];

impl Measure {
    /// The metrics, then time and memory.
    pub fn all(columns: &[Column]) -> Vec<Measure> {
        let measure = |(column, Column { name, role, .. }): (usize, &Column)| {
            let unit = match role {
                Role::Metric => Unit::None,
                Role::Number => BUILT_IN.iter().find(|known| known.0 == name)?.2,
                _ => return None,
            };
            Some(Measure { name: name.clone(), column, unit })
        };
        columns.iter().enumerate().filter_map(measure).collect()
    }

    pub fn named(columns: &[Column], name: &str) -> Option<Measure> {
        let (all, renamed) = (Measure::all(columns), format!("metric_{name}"));
        let long = BUILT_IN.iter().find(|known| known.1 == name).map(|known| known.0);
        [name, &renamed].into_iter().chain(long).find_map(|name| all.iter().find(|known| known.name == name).cloned())
    }

    /// True is 1 and false 0, so their mean is a share. Text, NaN and infinities have no value.
    pub fn value(&self, row: &[Cell]) -> Option<f64> {
        let text = row[self.column].as_deref()?;
        let truth = || ["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word)).map(|at| at as f64);
        text.parse().ok().or_else(truth).filter(|value| value.is_finite())
    }

    pub fn words(&self, value: f64) -> String {
        match self.unit {
            Unit::Seconds => duration(value),
            Unit::Bytes => bytes(value as u64),
            Unit::None => figure(value, 6, 1e15),
        }
    }
}

/// Tells the rows of tasks that are done.
pub fn is_done(columns: &[Column]) -> impl Fn(&[Cell]) -> bool + use<> {
    let status = columns.iter().rposition(|column| column.name == "task_status");
    move |row| status.is_some_and(|status| row[status].as_deref() == Some("done"))
}
