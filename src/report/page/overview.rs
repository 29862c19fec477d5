//! The head of the page, which says how the sweep stands, and the table of resources.

use maud::{Markup, html};

use super::chronicle::Chronicle;
use super::parts::{card, counted, grouped, meter, note, text};
use super::plot::{fill_key, place};
use crate::report::stats::Stats;
use crate::report::status;
use crate::store::{Counts, Folder, Standing, Status};
use crate::words::{duration, percent, zoned_moment};

const MOST_RESOURCES: usize = 200;

fn class(status: Status) -> &'static str {
    match status {
        Status::Done => "won",
        Status::Failed => "failed",
        Status::Running => "running",
        Status::Pending => "track",
        Status::Skipped => "cut",
        Status::Stale => "lost",
    }
}

fn state(folder: &Folder, counts: Counts, chronicle: &Chronicle) -> String {
    if let Some(run) = chronicle.live {
        let finish = Standing::of(folder, run).map(|standing| format!("; {}", status::finish(&standing)));
        return format!("Still running when this page was made{}", finish.unwrap_or_default());
    }
    match (counts[Status::Done] + counts[Status::Stale], counts[Status::Failed]) {
        _ if counts.is_complete() => "Complete",
        _ if chronicle.runs.is_empty() => "Not run yet",
        (0, 1..) => "Failed: no task succeeded",
        _ if counts[Status::Pending] + counts[Status::Stale] > 0 => "Incomplete",
        _ => "Finished with failures",
    }
    .into()
}

pub fn header(folder: &Folder, name: &str, stats: &Stats, chronicle: &Chronicle) -> Markup {
    let (counts, tally, spread) = (stats.counts, &stats.tally, stats.task_seconds);
    let present = || Status::ALL.into_iter().filter(|&status| counts[status] > 0);
    let share = |tasks: u64| place(tasks as f64 / counts.total() as f64);
    html! {
        header {
            h1 { (text(name, 80)) }
            p.lead {
                (state(folder, counts, chronicle)) "."
                @if let Some((_, began)) = chronicle.runs.first() { span.note { " Begun at " (zoned_moment(*began)) "." } }
            }
            @if chronicle.is_damaged { (note("Part of the journal is damaged; what it recorded is missing here.")) }
            svg.progress role="img" aria-label=(counts) {
                @for status in present() {
                    @let before = present().take_while(|&other| other != status).map(|other| counts[other]).sum();
                    rect class=(class(status)) x=(share(before)) width=(share(counts[status])) height="100%" {}
                }
            }
            ul.legend { @for status in present() { (fill_key(class(status), &format!("{} {}", grouped(counts[status]), status.name()))) } }
            dl.cards {
                (card("Tasks done", &grouped(counts[Status::Done]), &format!("of {}, in {}", grouped(counts.total()), counted(tally.attempts, "attempt"))))
                @if !chronicle.runs.is_empty() {
                    (card("Wall time", &duration(tally.seconds()), &format!("in {}", counted(chronicle.runs.len(), "run"))))
                }
                @if stats.task_seconds.count > 0 {
                    @let [median, p90, longest] = [spread.p50, spread.p90, spread.max].map(|seconds| duration(seconds.into()));
                    (card("Median task", &median, &format!("p90 {p90}, longest {longest}")))
                }
                @if let Some(utilisation) = stats.utilisation {
                    @let held = duration(tally.resources.values().map(|resource| resource.core_seconds).sum());
                    (card("Utilisation", &percent(utilisation), &format!("{held} of core time")))
                }
            }
        }
    }
}

pub fn resources(stats: &Stats) -> Option<Markup> {
    let resources = Some(&stats.tally.resources).filter(|resources| !resources.is_empty())?;
    Some(html! {
        div.scroll { table {
            thead { tr {
                th { "name" } th { "last state" }
                @for heading in ["done", "failed", "lost races", "core time"] { th.n { (heading) } }
                th { "utilisation" }
            } }
            tbody { @for (name, resource) in resources.iter().take(MOST_RESOURCES) { tr {
                td { (text(name, 60)) } td { (resource.state) }
                @for count in [resource.done, resource.failed, resource.lost] { td.n { (grouped(count)) } }
                td.n { (duration(resource.core_seconds)) }
                td { @if let Some(&share) = stats.resource_utilisation.get(name) { (meter(share)) (percent(share)) } }
            } } }
        } }
        @if resources.len() > MOST_RESOURCES { (note(format!("And {}; `sweepstake stats` lists all.", counted(resources.len() - MOST_RESOURCES, "more resource")))) }
    })
}
