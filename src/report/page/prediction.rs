//! Predicted against actual run time.

use maud::{Markup, html};

use super::chronicle::Chronicle;
use super::parts::{card, counted, note};
use super::plot::{Axis, canvas, chart, dots, fill_key, line_key, through};
use super::scale::{Scale, Unit};
use crate::facts::Outcome;
use crate::report::stats::Stats;
use crate::words::percent;

/// Keeps a time of zero on a logarithmic scale.
const SHORTEST: f32 = 1e-4;

pub fn section(stats: &Stats, chronicle: &Chronicle) -> Option<Markup> {
    let found = stats.prediction?;
    let winners = chronicle.stints.iter().filter(|stint| stint.outcome == Some(Outcome::Won));
    let pairs =
        winners.filter_map(|stint| Some([stint.predicted?.median, stint.seconds].map(|s| f64::from(s.max(SHORTEST)))));
    let times = pairs.clone().flatten();
    let (low, high) = (times.clone().reduce(f64::min)? / 1.5, times.reduce(f64::max)? * 1.5);
    let scale = Scale::new(low, high, true, Unit::Seconds);
    let twofold = scale.place(2.0 * low);
    let marks = html! {
        path.band d=(through([(0.0, 0.0), (0.0, twofold), (1.0 - twofold, 1.0), (1.0, 1.0), (1.0, 1.0 - twofold), (twofold, 0.0)])) {}
        path.run d=(through([(0.0, 0.0), (1.0, 1.0)])) {}
        (dots(pairs.map(|[predicted, actual]| (scale.place(predicted), scale.place(actual))), 125))
    };
    let axis = |title| Axis::new(title, true, scale.ticks());
    Some(html! {
        (note("Each dot is a task that is done, against the time predicted for it before it began. Dots above the line took longer."))
        div.beside {
            div {
                ul.legend { (line_key("run", "as predicted")) (fill_key("band", "within a factor of two")) }
                (chart(&axis("predicted"), &axis("actual"), 300, canvas(marks)))
            }
            dl.cards {
                (card("Median error", &percent(found.median_error.into()), &format!("over {}", counted(found.count, "task"))))
                (card("Error at p90", &percent(found.p90_error.into()), "of the actual time"))
                (card("Within the range", &percent(found.within_interval), "it is meant to hold 80%"))
                (card("Actual ÷ predicted", &format!("{:.2}", found.median_ratio), "the median"))
            }
        }
    })
}
