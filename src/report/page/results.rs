//! For each step: its measures against its parameters, and its table, within a fixed number of bytes.

use maud::{Markup, html};

use super::bins::{Bins, Ordered};
use super::dataset::{Dataset, MOST_PAIRS, Measure};
use super::effects::{self, Effect};
use super::parts::{choice, counted, grouped, note, text, within};
use super::scale::{Scale, Unit, number};
use super::{heat, table};
use crate::facts::{StepId, Task};
use crate::space::Space;
use crate::store::{Counts, Result, Status, Sweep};

/// For all steps together.
const CHART_BYTES: usize = 1_800_000;
const TABLE_BYTES: usize = 1_200_000;
const MOST_STEPS: usize = 40;
/// About what a dot takes, and a chart without any.
const DOT_BYTES: usize = 12;
const PLAIN_CHART_BYTES: usize = 6000;
const MOST_DOTS: usize = 3000;

pub fn section(sweep: &Sweep) -> Result<Markup> {
    let (space, counts) = (sweep.space.clone(), sweep.counts());
    let steps: Vec<StepId> = space.step_ids().take(MOST_STEPS).collect();
    let weight = |step: &StepId| f64::from(space.steps()[step.index()].tasks.clamp(1, 1000)).sqrt();
    let mut panels = Vec::new();
    for step in &steps {
        let share = weight(step) / steps.iter().map(weight).sum::<f64>();
        let name = text(&space.steps()[step.index()].name, 40).into_owned();
        panels.push((name, of_step(sweep, *step, counts[step.index()], share)?));
    }
    let fullest = (0..steps.len()).max_by_key(|&index| counts[index][Status::Done]).unwrap_or(0);
    Ok(html! {
        @if let [(_, only)] = &panels[..] { (only) } @else {
            div.scroll { table.steps {
                thead { tr { th { "step" } th { "tasks" } } }
                tbody { @for ((name, _), counts) in panels.iter().zip(&counts) { tr { td { (name) } td { (counts) } } } }
            } }
            @if counts.len() > MOST_STEPS { (note(format!("Only the first {MOST_STEPS} of {} steps are shown.", counts.len()))) }
            (choice("Step", &panels, fullest))
        }
    })
}

fn of_step(sweep: &Sweep, step: StepId, counts: Counts, share: f64) -> Result<Markup> {
    let (space, dataset) = (sweep.space.clone(), Dataset::of(sweep, step)?);
    let room = |bytes: usize| (bytes as f64 * share) as usize;
    Ok(html! {
        details { summary { "Command" } pre { @for line in space.steps()[step.index()].command_template.lines().take(40) { (text(line, 200)) "\n" } } }
        @if counts[Status::Stale] > 0 {
            (note(format!("Left out of the charts: {}, from before an edit of the command or its files.", counted(counts[Status::Stale], "stale result"))))
        }
        @if dataset.done == 0 { (note("No task is done, so there is nothing to chart.")) }
        @else if !dataset.parameters.is_empty() { (charts(&space, &dataset, room(CHART_BYTES))) }
        (table::draw(sweep, step, &dataset, room(TABLE_BYTES))?)
    })
}

/// A parameter, with its bins for a chart of its own and for a heat map.
struct Binned<'a> {
    ordered: Ordered<'a>,
    alone: Bins,
    paired: Bins,
}

fn charts(space: &Space, dataset: &Dataset, room: usize) -> Markup {
    let Dataset { done, rows, parameters, measures, is_narrowed } = dataset;
    let binned = parameters.iter().map(Ordered::new).map(|ordered| Binned {
        alone: ordered.bins(24, rows / 8),
        paired: ordered.bins(16, (rows / 2).isqrt().min(12)),
        ordered,
    });
    let binned: Vec<Binned> = binned.collect();
    let panel = |measure: &Measure| {
        (text(&measure.name, 40).into_owned(), of_measure(space, measure, &binned, room / measures.len()))
    };
    let panels = within(room, measures.iter().map(panel));
    html! {
        (choice("Show", &panels, 0))
        @if rows < done { (note(format!("The charts are of {} tasks drawn at random from {}.", grouped(*rows), grouped(*done)))) }
        @if *is_narrowed || panels.len() < measures.len() { (note("There are more metrics or parameters than fit this page; `sweepstake export` has all.")) }
    }
}

fn of_measure(space: &Space, measure: &Measure, binned: &[Binned], room: usize) -> Markup {
    let ((low, high), rows) = (measure.range(), measure.values.len());
    let scale = Scale::fitting(low, high, measure.unit).padded();
    let mut effects: Vec<_> =
        binned.iter().map(|it| (it, Effect::new(&it.ordered, &it.alone, measure, scale))).collect();
    effects.sort_by(|a, b| b.1.strength().total_cmp(&a.1.strength()));
    let has_dots = rows <= MOST_DOTS && (rows * DOT_BYTES + PLAIN_CHART_BYTES) * effects.len() < room / 2;
    let charts = within(room * 2 / 3, effects.iter().map(|(_, effect)| ((), effect.draw(has_dots))));

    // Pairs of the strongest parameters come first.
    let pairs = (1..effects.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
    let maps = pairs.clone().take(MOST_PAIRS).filter_map(|(first, second)| {
        let mut axes =
            [first, second].map(|index| (effects[index].0.ordered.parameter.name.as_str(), &effects[index].0.paired));
        axes.sort_by_key(|(_, bins)| bins.labels.len());
        let [up, across] = axes;
        Some((format!("{} × {}", text(across.0, 30), text(up.0, 30)), heat::draw(across, up, measure)?))
    });
    let left = room.saturating_sub(charts.iter().map(|(_, chart)| chart.0.len()).sum());
    let maps = within(left, maps);
    let missing = measure.values.iter().filter(|value| value.is_nan()).count();
    let exact = |value: f64| if measure.unit == Unit::Plain { number(value, 12) } else { scale.words(value) };
    let extreme = |word: &str, value: f64, task: Task| {
        html! { span { (word) " " b { (exact(value)) } " at " code { (text(&space.label(task), 120)) } } }
    };
    html! {
        p.extremes {
            @if low == high { span { "Always " b { (exact(low)) } } }
            @else { (extreme("Lowest", low, measure.lowest[0].1)) (extreme("Highest", high, measure.highest[0].1)) }
            @if missing > 0 { span.note { "No finite number for " (counted(missing, "task")) } }
        }
        (effects::legend(has_dots))
        div.multiples.square[charts.len() == 4] { @for (_, chart) in &charts { (chart) } }
        (choice("Heat map of", &maps, 0))
        @if charts.len() < effects.len() || maps.len() < pairs.count() {
            (note("Not every parameter or pair is drawn; those along which it changes most come first."))
        }
    }
}
