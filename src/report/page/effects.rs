//! One measure against one parameter.

use maud::{Markup, html};

use super::bins::{Bins, Ordered, Spread, spreads};
use super::dataset::Measure;
use super::parts::{counted, text};
use super::plot::{Axis, canvas, chart, dots, fill_key, key, place, through};
use super::scale::{Scale, Tick};

pub struct Effect<'a> {
    ordered: &'a Ordered<'a>,
    bins: &'a Bins,
    measure: &'a Measure,
    scale: Scale,
    /// The bins that have a value.
    spreads: Vec<(usize, Spread)>,
}

pub fn legend(has_dots: bool) -> Markup {
    html! {
        ul.legend {
            (key(html! { circle.median cx="11" cy="6" r="4" {} }, "median"))
            (fill_key("band", "middle half"))
            @if has_dots { (key(html! { path.dots.d1 d="M11 6h.1" {} }, "a task")) } @else { (fill_key("band faint", "least to greatest")) }
        }
    }
}

impl<'a> Effect<'a> {
    pub fn new(ordered: &'a Ordered, bins: &'a Bins, measure: &'a Measure, scale: Scale) -> Effect<'a> {
        let spreads = spreads(bins.labels.len(), bins.codes.iter().copied(), &measure.values).into_iter().enumerate();
        Effect { ordered, bins, measure, scale, spreads: spreads.filter_map(|(bin, it)| Some((bin, it?))).collect() }
    }

    /// How far the medians lie apart on the chart.
    pub fn strength(&self) -> f64 {
        let places = || self.spreads.iter().map(|(_, spread)| self.scale.place(spread.median()));
        let count = self.spreads.len().max(1) as f64;
        let mean = places().sum::<f64>() / count;
        places().map(|place| (place - mean).powi(2)).sum::<f64>() / count
    }

    pub fn draw(&self, has_dots: bool) -> Markup {
        let Effect { ordered, bins, measure, scale, spreads } = self;
        let (across, slot) = (ordered.scale(), 1.0 / bins.labels.len() as f64);
        let x_of_level = |level: usize| Some(across?.place(ordered.numbers.as_ref()?[level]));
        let x = |bin: usize| x_of_level(bins.middles[bin]).unwrap_or((bin as f64 + 0.5) * slot);
        let at = |(bin, spread): &(usize, Spread), quarter: usize| (x(*bin), scale.place(spread.quartiles[quarter]));
        let band = |low: usize, high: usize| match across {
            Some(_) => through(spreads.iter().map(|it| at(it, low)).chain(spreads.iter().rev().map(|it| at(it, high)))),
            None => {
                let corners = [(-0.3, low), (0.3, low), (0.3, high), (-0.3, high)];
                let boxed =
                    |it| through(corners.map(|(side, quarter)| (at(it, quarter).0 + side * slot, at(it, quarter).1)));
                spreads.iter().map(boxed).collect()
            }
        };
        let mut rng = fastrand::Rng::with_seed(0);
        let rows = ordered.parameter.codes.iter().zip(&bins.codes).zip(&measure.values);
        let points = rows.filter(|&((_, &bin), value)| (bin as usize) < bins.labels.len() && !value.is_nan()).map(
            |((&level, &bin), &value)| {
                (
                    x_of_level(level as usize).unwrap_or_else(|| x(bin as usize) + (rng.f64() - 0.5) * slot * 0.4),
                    scale.place(value),
                )
            },
        );
        let name = text(&ordered.parameter.name, 40);
        let marks = html! {
            @if !spreads.is_empty() { (canvas(html! {
                @if !has_dots { path.band.faint d=(band(0, 4)) {} }
                path.band d=(band(1, 3)) {}
                @if has_dots { (dots(points, 200)) }
                @if across.is_some() { path.curve d=(through(spreads.iter().map(|it| at(it, 2)))) {} }
            })) }
            @for it @ (bin, spread) in spreads {
                @let [least, _, median, _, greatest] = spread.quartiles.map(|value| scale.words(value));
                circle.median cx=(place(at(it, 2).0)) cy=(place(1.0 - at(it, 2).1)) r="4" {
                    title { (name) "=" (bins.labels[*bin]) ": median " (median) "\n" (counted(spread.count, "task")) ", " (least) " to " (greatest) }
                }
            }
        };
        let own: Vec<Tick> =
            bins.labels.iter().enumerate().map(|(bin, label)| (x(bin), text(label, 16).into_owned())).collect();
        let is_legible =
            own.len() == ordered.parameter.levels.len() && own.windows(2).all(|pair| pair[1].0 - pair[0].0 > 0.09);
        let ticks = across.filter(|_| !is_legible).map_or(own, Scale::ticks);
        let y = Axis::new(&text(&measure.name, 40), scale.is_log, scale.ticks());
        chart(&Axis::new(&name, across.is_some_and(|scale| scale.is_log), ticks), &y, 190, marks)
    }
}
