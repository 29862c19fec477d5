//! One measure against two parameters. The shades run from light to dark, so they hold without colour.

use maud::{Markup, html};

use super::bins::{Bins, spreads};
use super::dataset::{ABSENT, Measure};
use super::parts::{counted, text};
use super::plot::{Axis, chart, place};
use super::scale::Scale;

const SHADES: usize = 9;
/// The characters of the figures in one row that fit a narrow page, and a wide one.
const ROOM: [usize; 2] = [38, 110];

/// Each axis is a parameter's name and bins.
pub fn draw(across: (&str, &Bins), up: (&str, &Bins), measure: &Measure) -> Option<Markup> {
    let (columns, rows) = (across.1.labels.len(), up.1.labels.len());
    let cell = |(&x, &y): (&u32, &u32)| if x == ABSENT || y == ABSENT { ABSENT } else { y * columns as u32 + x };
    let cells = spreads(columns * rows, across.1.codes.iter().zip(&up.1.codes).map(cell), &measure.values);
    let medians = cells.iter().flatten().map(|spread| spread.median());
    let (low, high) = (medians.clone().reduce(f64::min)?, medians.clone().reduce(f64::max)?);
    let scale = Scale::fitting(low, high, measure.unit);
    let characters = columns * (medians.map(|median| scale.words(median).len()).max()? + 1);
    let [wide, tall] = [columns, rows].map(|count| 1.0 / count as f64);
    let marks = html! {
        rect.blank width="100%" height="100%" {}
        @for (index, spread) in cells.iter().enumerate() { @if let Some(spread) = spread {
            @let (column, row, words) = (index % columns, index / columns, scale.words(spread.median()));
            @let (x, y) = (column as f64 * wide, 1.0 - (row + 1) as f64 * tall);
            g class={ "q" (((scale.place(spread.median()) * SHADES as f64) as usize).min(SHADES - 1)) } {
                title { (across.1.labels[column]) ", " (up.1.labels[row]) ": " (words) " (" (counted(spread.count, "task")) ")" }
                rect x=(place(x)) y=(place(y)) width=(place(wide)) height=(place(tall)) {}
                @if characters <= ROOM[1] { text x=(place(x + wide / 2.0)) y=(place(y + tall / 2.0)) { (words) } }
            }
        } }
    };
    let axis = |(name, bins): (&str, &Bins), size: f64| {
        let ticks = bins
            .labels
            .iter()
            .enumerate()
            .map(|(bin, label)| ((bin as f64 + 0.5) * size, text(label, 20).into_owned()));
        Axis::new(&text(name, 40), false, ticks.collect())
    };
    Some(html! {
        div.heat.dense[characters > ROOM[0]] {
            p.ramp {
                span { "median " (text(&measure.name, 40)) @if scale.is_log { " (log scale)" } ":" }
                (scale.words(low))
                svg width=(SHADES * 14) height="12" aria-hidden="true" {
                    @for shade in 0..SHADES { g class={ "q" (shade) } { rect x=(shade * 14) width="14" height="12" {} } }
                }
                (scale.words(high))
            }
            (chart(&axis(across, wide), &axis(up, tall), rows * (300 / rows).clamp(22, 44), marks))
        }
    })
}
