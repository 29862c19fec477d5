//! Completion over time.

use maud::{Markup, html};

use super::chronicle::{Chronicle, Stint};
use super::parts::{note, text};
use super::plot::{Axis, canvas, chart, line_key, through};
use super::scale::{Scale, Unit};
use super::timeline::SHADES;
use crate::facts::Outcome;

const SLICES: usize = 500;

pub fn section(chronicle: &Chronicle) -> Option<Markup> {
    let clock = Scale::new(0.0, chronicle.seconds.max(1e-3), false, Unit::Seconds);
    let so_far = |counts: &dyn Fn(&Stint) -> bool| {
        let mut ended = vec![0.0; SLICES + 1];
        for stint in chronicle.stints.iter().filter(|stint| counts(stint)) {
            ended[(clock.place(stint.until()) * SLICES as f64).round() as usize] += 1.0;
        }
        (1..=SLICES).for_each(|slice| ended[slice] += ended[slice - 1]);
        ended
    };
    let has_won = |stint: &Stint| stint.outcome == Some(Outcome::Won);
    let mut curves = vec![("curve".to_owned(), "tasks done".to_owned(), so_far(&has_won))];
    if (2..=SHADES).contains(&chronicle.steps.len()) {
        curves[0].0 += " all";
        curves.extend(chronicle.steps.iter().zip(0..).map(|(name, step)| {
            (
                format!("curve s{step}"),
                text(name, 30).into_owned(),
                so_far(&|stint| has_won(stint) && stint.step == step),
            )
        }));
    }
    let failed = so_far(&|stint| matches!(stint.outcome, Some(Outcome::Failed(_))));
    curves.push(("curve failures".into(), "attempts failed".into(), failed));
    curves.retain(|(.., counts)| counts[SLICES] > 0.0);
    let scale = Scale::new(0.0, curves.iter().map(|(.., counts)| counts[SLICES]).reduce(f64::max)?, false, Unit::Count);

    let stairs = |counts: &[f64]| {
        let before = |slice: usize| slice.checked_sub(1).map_or(0.0, |before| counts[before]);
        let rises = (0..=SLICES).filter(|&slice| slice == SLICES || counts[slice] > before(slice));
        let corners = rises.flat_map(|slice| [before(slice), counts[slice]].map(|count| (slice, count)));
        through(
            [(0.0, 0.0)]
                .into_iter()
                .chain(corners.map(|(slice, count)| (slice as f64 / SLICES as f64, scale.place(count)))),
        )
    };
    let paths = html! { @for (class, _, counts) in &curves { path class=(class) d=(stairs(counts)) {} } };
    Some(html! {
        @if chronicle.runs.len() > 1 { (note("Over all runs, without the pauses between them. A task that was run again counts again.")) }
        ul.legend { @for (class, meaning, _) in &curves { (line_key(class, meaning)) } }
        (chart(&Axis::new("time", false, clock.ticks()), &Axis::new("ended so far", false, scale.ticks()), 200, canvas(paths)))
    })
}
