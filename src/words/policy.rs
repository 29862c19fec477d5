//! The policy in force, and how a sweep stands with its deadline.

use std::fmt;

use super::{duration, moment, printable};
use crate::host::clock::unix_now;
use crate::spec::Policy;

/// One line for each key. `due` is the deadline in Unix seconds.
pub fn in_force(policy: &Policy, due: Option<f64>) -> String {
    let line = |(key, value): (&str, String)| format!("{key}: {}\n", printable(&value));
    values(policy, due).into_iter().map(line).collect()
}

pub fn values(policy: &Policy, due: Option<f64>) -> [(&'static str, String); 6] {
    let word = |choice: &dyn fmt::Debug| format!("{choice:?}").to_lowercase();
    [
        ("descriptions", word(&policy.descriptions)),
        ("replicas", policy.replicas.to_string()),
        ("waste", format!("{}%", (policy.waste * 100.0) as f32)),
        ("order", word(&policy.order)),
        ("deadline", due.map_or("none".into(), moment)),
        ("on_finish", policy.on_finish.clone().unwrap_or("none".into())),
    ]
}

/// "deadline 2030-01-31 18:00:00, in 5.2 h".
pub fn deadline(due: f64) -> String {
    match due - unix_now() {
        left if left > 0.0 => format!("deadline {}, in {}", moment(due), duration(left)),
        left => format!("deadline {}, which passed {} ago", moment(due), duration(-left)),
    }
}

/// `margin` is the seconds from a run's end to its deadline.
pub fn verdict(margin: f64, is_complete: bool) -> String {
    match (margin >= 0.0, is_complete) {
        (true, true) => format!("the deadline was met, with {} to spare", duration(margin)),
        (true, false) => format!("the deadline is not met yet, and is {} away", duration(margin)),
        (false, true) => format!("the deadline was missed by {}", duration(-margin)),
        (false, false) => format!("the deadline was missed: it passed {} ago", duration(-margin)),
    }
}
