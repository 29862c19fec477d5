//! Failures by cause, each with the end of what one such attempt printed.

use maud::{Markup, html};

use super::parts::{counted, grouped, note, text};
use crate::protocol::pack::Stream;
use crate::report::causes::{Examples, faults, label};
use crate::report::tail::Tail;
use crate::store::{Attempt, Folder, Tally};

const MOST_CAUSES: usize = 20;
const TAIL_LINES: usize = 15;

pub fn section(folder: &Folder, tally: &Tally, examples: &Examples) -> Option<Markup> {
    let causes = Some(tally.failures()).filter(|causes| !causes.is_empty())?;
    Some(html! {
        (note("Failed attempts of all runs, the commonest cause first. Those that differ only in figures are counted together. A task may have succeeded since."))
        @for (index, failures) in causes.iter().take(MOST_CAUSES).enumerate() {
            details.cause open[index == 0] {
                summary { b { (grouped(failures.count)) " ×" } " " code { (text(&failures.cause, 300)) } }
                @if let Some(attempt) = examples.of(&failures.cause) {
                    p.note {
                        "Kind of fault: " (faults(failures)) ". The first was " code { (text(&label(&attempt.opening, &attempt.start), 200)) }
                        " on " (text(attempt.opening.resource_name(attempt.start.resource), 40)) "."
                    }
                    (stderr(folder, attempt))
                } @else if failures.faults.is_empty() {
                    (note("No attempt could be made."))
                }
            }
        }
        @if causes.len() > MOST_CAUSES {
            @let rest: u64 = causes[MOST_CAUSES..].iter().map(|failures| failures.count).sum();
            (note(format!("And {} of {}.", counted(rest, "failure"), counted(causes.len() - MOST_CAUSES, "rarer cause"))))
        }
    })
}

fn stderr(folder: &Folder, attempt: &Attempt) -> Markup {
    let mut tail = Tail::new(8 << 10);
    if let Err(error) = attempt.copy_log(folder, Stream::Stderr, 0, &mut tail) {
        return note(format!("Its log cannot be read: {error}."));
    }
    let lines = tail.lines();
    html! {
        @if !lines.is_empty() {
            pre { @for line in &lines[lines.len().saturating_sub(TAIL_LINES)..] { (text(line, 200)) "\n" } }
        }
    }
}
