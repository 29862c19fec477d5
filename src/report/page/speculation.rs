//! What replicas saved and what they cost.

use maud::{Markup, html};

use super::chronicle::Chronicle;
use super::parts::{card, counted, grouped, note, text};
use crate::facts::Kind;
use crate::store::Tally;
use crate::words::{duration, percent};

pub fn section(tally: &Tally, chronicle: &Chronicle) -> Option<Markup> {
    let (replicas, stints) = (&tally.replicas, Some(&chronicle.stints).filter(|stints| !stints.is_empty())?);
    let migrations = stints.iter().filter(|stint| stint.kind == Kind::Migration).count();
    let all_seconds: f64 = stints.iter().map(|stint| f64::from(stint.seconds)).sum();
    Some(html! {
        @if replicas.launched == 0 {
            (note("No replica was started, so speculation saved nothing and cost nothing."))
        } @else {
            (note("A replica is a second attempt at a task that seems slow. The first to finish wins, and the other is ended. \
                   The cost is measured. The saving is an estimate, since nobody saw how long the beaten attempts would have run; \
                   it is summed over tasks, and is not how much sooner the sweep ended."))
        }
        dl.cards {
            @if replicas.launched > 0 {
                (card("Replicas", &grouped(replicas.launched), &format!("{} won", grouped(replicas.won))))
                @if replicas.won > 0 && replicas.saved_seconds == 0.0 && chronicle.unclosed_runs > 0 {
                    (card("Saved (estimate)", "not known", "it is estimated when a run ends"))
                } @else {
                    (card("Saved (estimate)", &format!("≈ {}", duration(replicas.saved_seconds)), &format!("over {}", counted(replicas.won, "task"))))
                }
                @let share = percent(replicas.wasted_seconds / all_seconds.max(1e-9));
                (card("Cost (measured)", &duration(replicas.wasted_seconds), &format!("in attempts that lost; {share} of all")))
            }
            @if migrations > 0 { (card("Migrations", &grouped(migrations), "moved by way of a checkpoint")) }
        }
        @if !chronicle.races.is_empty() {
            div.scroll { table {
                caption { "Races that replicas won" @if replicas.won > chronicle.races.len() as u64 { ": the longest " (chronicle.races.len()) } }
                thead { tr { th { "task" } th { "the original had run" } th.n { "the replica took" } th { "on" } } }
                tbody { @for race in &chronicle.races { tr {
                    td { (text(&race.label, 80)) }
                    td { (duration(race.lead.into())) " " (race.symptom) }
                    td.n { (duration(race.seconds)) }
                    td { (text(&chronicle.resources[race.resource as usize], 40)) }
                } } }
            } }
        }
    })
}
