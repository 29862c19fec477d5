//! The frame and marks of a chart. It takes any width while its text keeps one size, since places are percentages.

use std::collections::BTreeMap;
use std::fmt::Write;

use maud::{Markup, html};

use super::scale::Tick;

/// From 0 to 1, rightwards and upwards.
pub type Point = (f64, f64);

/// More characters than this do not fit side by side under a narrow chart.
const LEVEL_CHARACTERS: usize = 36;

pub struct Axis {
    pub title: String,
    pub ticks: Vec<Tick>,
}

impl Axis {
    pub fn new(title: &str, is_log: bool, ticks: Vec<Tick>) -> Axis {
        Axis { title: format!("{title}{}", if is_log { " (log scale)" } else { "" }), ticks }
    }

    fn widest(&self) -> usize {
        self.ticks.iter().map(|(_, label)| label.chars().count()).max().unwrap_or(0)
    }
}

pub fn place(share: f64) -> String {
    format!("{}%", (share.clamp(0.0, 1.0) * 1e4) as u32 as f64 / 100.0)
}

/// The patterns and shapes that tell things apart without colour.
pub fn definitions() -> Markup {
    let strokes = [("lost", "M-1 1l2-2M0 6l6-6M5 7l2-2"), ("failed", "M0 0l6 6M0 6l6-6"), ("running", "M3 0v6")];
    html! {
        svg.definitions aria-hidden="true" { defs {
            @for (name, strokes) in strokes {
                pattern id={ "fill-" (name) } width="6" height="6" patternUnits="userSpaceOnUse" {
                    rect width="6" height="6" {} path d=(strokes) {}
                }
            }
            path #replica d="M0-5.5L5.5 0 0 5.5-5.5 0z" {}
            path #migration d="M-4-5.5L6 0-4 5.5z" {}
        } }
    }
}

/// `marks` are placed by [`place`], or lie in a [`canvas`].
pub fn chart(x: &Axis, y: &Axis, height: usize, marks: Markup) -> Markup {
    let is_tilted = (x.widest() + 1) * x.ticks.len() > LEVEL_CHARACTERS + 6;
    let (left, below) = (y.widest() * 7 + 12, if is_tilted { x.widest() * 11 / 2 + 18 } else { 22 });
    html! {
        figure.chart {
            div.y-title { (y.title) }
            div style={ "padding:8px 16px " (below) "px " (left) "px" } {
                svg height=(height) role="img" aria-label={ (y.title) " against " (x.title) } {
                    @for (at, label) in &y.ticks {
                        line.grid x2="100%" y1=(place(1.0 - at)) y2=(place(1.0 - at)) {}
                        text.y x="-8" y=(place(1.0 - at)) { (label) }
                    }
                    line.axis x2="100%" y1="100%" y2="100%" {}
                    @for (at, label) in &x.ticks {
                        line.axis x1=(place(*at)) x2=(place(*at)) y1=(height) y2=(height + 4) {}
                        text.x.tilted[is_tilted] x=(place(*at)) y=(height + 17) { (label) }
                    }
                    (marks)
                }
            }
            div.x-title style={ "padding-left:" (left) "px" } { (x.title) }
        }
    }
}

/// Holds paths, which cannot be given in percentages.
pub fn canvas(paths: Markup) -> Markup {
    html! { svg.canvas viewBox="0 0 1000 1000" preserveAspectRatio="none" { (paths) } }
}

fn on_canvas((x, y): Point) -> (u32, u32) {
    ((x * 1000.0).round() as u32, ((1.0 - y) * 1000.0).round() as u32)
}

/// The data of a path through the points.
pub fn through(points: impl IntoIterator<Item = Point>) -> String {
    let corners: Vec<String> = points.into_iter().map(on_canvas).map(|(x, y)| format!("{x} {y}")).collect();
    format!("M{}", corners.join(" "))
}

/// Any number of points in bounded space: those in one of `cells` by `cells` squares make one dot, darker for more.
pub fn dots(points: impl Iterator<Item = Point>, cells: u32) -> Markup {
    let side = 1000 / cells;
    let mut counts = vec![0u32; ((cells + 1) * (cells + 1)) as usize];
    for (x, y) in points.map(on_canvas) {
        counts[(((y + side / 2) / side).min(cells) * (cells + 1) + ((x + side / 2) / side).min(cells)) as usize] += 1;
    }
    let most = f64::from(counts.iter().copied().max().unwrap_or(0).max(8));
    let mut shades: BTreeMap<u32, String> = BTreeMap::new();
    for (cell, &count) in (0..).zip(&counts).filter(|&(_, &count)| count > 0) {
        let path = shades.entry((3.0 * f64::from(count).ln() / most.ln()).round() as u32).or_default();
        let _ = write!(path, "M{} {}h.1", cell % (cells + 1) * side, cell / (cells + 1) * side);
    }
    html! { @for (shade, path) in shades { path class={ "dots d" (shade) } d=(path) {} } }
}

/// One entry of a legend. `mark` lies in a box of 22 by 12.
pub fn key(mark: Markup, meaning: &str) -> Markup {
    html! { li { svg width="22" height="12" aria-hidden="true" { (mark) } (meaning) } }
}

pub fn fill_key(class: &str, meaning: &str) -> Markup {
    key(html! { rect class=(class) width="22" height="12" {} }, meaning)
}

pub fn line_key(class: &str, meaning: &str) -> Markup {
    key(html! { path class=(class) d="M0 6h22" {} }, meaning)
}
