//! A member of a description as a person reads it.

use serde::Serialize;

use super::{MIB, round};
use crate::behaviour::members::traits::{self, BUSY, EXCESS, READING, WRITING};
use crate::behaviour::members::{Member, Members, Mutation};
use crate::behaviour::surface::Change;

#[derive(Clone, Debug, Serialize)]
pub struct Kind {
    pub member: u32,
    /// Of the runs held; zero for a member that is gone.
    pub share: f64,
    /// The points at which most runs are of this kind, if the parameters decide that.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub usual_where: Vec<String>,
    /// How many times longer its runs take than their parameters suggest.
    pub time_factor: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_cores: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reads_mib_per_second: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub writes_mib_per_second: Option<f64>,
    pub history: Vec<String>,
}

impl Kind {
    /// The members that more than a coincidence has formed, largest first, and then those that are gone.
    pub fn all(members: &Members, columns: &[String]) -> Vec<Kind> {
        let total: usize = members.members.iter().map(|member| member.runs).sum();
        let mut kinds = Vec::new();
        for (index, member) in members.members.iter().enumerate().filter(|(_, m)| m.notable || 4 * m.runs > total) {
            let leaves =
                members.gate.leaves.iter().filter(|leaf| !leaf.conditions.is_empty() && leaf.shares[index] > 0.5);
            let places = leaves.map(|leaf| leaf.conditions.iter().map(|condition| condition.words(columns)));
            let usual_where = places.map(|conditions| conditions.collect::<Vec<_>>().join(" and ")).collect();
            let share = round(member.runs as f64 / total.max(1) as f64);
            kinds.push(Kind { share, usual_where, ..Kind::of(member, columns) });
        }
        kinds.sort_by(|a, b| b.share.total_cmp(&a.share));
        kinds.extend(members.retired.iter().map(|member| Kind::of(member, columns)));
        kinds
    }

    fn of(member: &Member, columns: &[String]) -> Kind {
        let shown = |index: usize| member.centre[index].map(|value| shown(index, value));
        let entry = |(run, mutation): &(u64, Mutation)| format!("run {run}: {}", words(mutation, columns));
        Kind {
            member: member.id,
            share: 0.0,
            usual_where: Vec::new(),
            time_factor: round(member.offset().map_or(1.0, f64::exp)),
            cpu_cores: shown(BUSY),
            reads_mib_per_second: shown(READING),
            writes_mib_per_second: shown(WRITING),
            history: member.history.iter().map(entry).collect(),
        }
    }
}

fn shown(index: usize, value: f64) -> f64 {
    round(traits::natural(index, value) / if matches!(index, EXCESS | BUSY) { 1.0 } else { MIB })
}

fn words(mutation: &Mutation, columns: &[String]) -> String {
    match *mutation {
        Mutation::Founded => "founded".into(),
        Mutation::Widened => "widened to cover an unusual run".into(),
        Mutation::Followed(ref change) => followed(change, columns),
        Mutation::Drifted(index, from, to) => {
            let name = ["time factor", "use of cores", "reading in MiB/s", "writing in MiB/s"][index];
            format!("moved its {name} from {} to {}", shown(index, from), shown(index, to))
        }
        Mutation::SplitFrom(other) => format!("split from member {other}"),
        Mutation::SplitOff(other) => format!("split off member {other}"),
        Mutation::Absorbed(other) => format!("absorbed member {other}"),
        Mutation::MergedInto(other) => format!("merged into member {other}"),
        Mutation::Retired => "retired, as it no longer explains recent runs".into(),
    }
}

fn followed(change: &Change, columns: &[String]) -> String {
    let place = change.region.as_ref().map(|region| format!(" where {}", region.words(columns))).unwrap_or_default();
    let before = if change.of_memories { "in earlier sweeps" } else { "before" };
    if change.reshapes() {
        format!("moved, as runs{place} no longer follow the pattern seen {before}")
    } else {
        format!("moved, as runs{place} take {} times as long as {before}", round(change.shift.exp()))
    }
}
