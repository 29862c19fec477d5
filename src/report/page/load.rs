//! The timeline of a large sweep: the cores at work on each resource, stacked by what became of their attempts.

use std::fmt::Write;

use maud::{Markup, html};

use super::chronicle::Chronicle;
use super::parts::{counted, text};
use super::plot::place;
use super::scale::Scale;
use super::timeline::{LOOKS, NAME, look, mark};
use crate::facts::Kind;

const SLICES: usize = 200;
/// The least used resources share the last band.
const MOST_BANDS: usize = 24;
/// Marks closer than this many slices would hide each other.
const SLICES_A_MARK: usize = 4;

#[derive(Clone)]
struct Band {
    /// By slice and look.
    cores: [[f64; LOOKS.len()]; SLICES],
    /// Whether a replica, and whether a migration, began.
    marks: [[bool; 2]; SLICES / SLICES_A_MARK],
}

/// The name of each band, and the band of each resource.
fn bands(chronicle: &Chronicle) -> (Vec<String>, Vec<usize>) {
    let mut work = vec![None; chronicle.resources.len()];
    for stint in &chronicle.stints {
        *work[stint.resource as usize].get_or_insert(0.0) += f64::from(stint.seconds) * f64::from(stint.cores);
    }
    let mut used: Vec<(usize, f64)> =
        work.iter().enumerate().filter_map(|(index, work)| Some((index, (*work)?))).collect();
    used.sort_by(|a, b| b.1.total_cmp(&a.1));
    let rest = used.split_off(if used.len() > MOST_BANDS { MOST_BANDS - 1 } else { used.len() });
    used.sort_by_key(|&(index, _)| index);
    let mut band_of = vec![used.len(); work.len()];
    used.iter().enumerate().for_each(|(band, &(index, _))| band_of[index] = band);
    let names = used.iter().map(|&(index, _)| text(&chronicle.resources[index], 30).into_owned());
    (names.chain((!rest.is_empty()).then(|| counted(rest.len(), "other resource"))).collect(), band_of)
}

/// With its height.
pub fn draw(chronicle: &Chronicle, clock: Scale) -> (Markup, usize) {
    let (names, band_of) = bands(chronicle);
    let empty = Band { cores: [[0.0; LOOKS.len()]; SLICES], marks: [[false; 2]; SLICES / SLICES_A_MARK] };
    let mut bands = vec![empty; names.len()];
    for stint in &chronicle.stints {
        let band = &mut bands[band_of[stint.resource as usize]];
        let [from, until] = [stint.from, stint.until()].map(|time| clock.place(time) * SLICES as f64);
        let first = (from as usize).min(SLICES - 1);
        for slice in first..until.ceil() as usize {
            let overlap = until.min(slice as f64 + 1.0) - from.max(slice as f64);
            band.cores[slice][look(stint)] += overlap * f64::from(stint.cores);
        }
        let marks = &mut band.marks[first / SLICES_A_MARK];
        *marks = [marks[0] | (stint.kind == Kind::Replica), marks[1] | (stint.kind == Kind::Migration)];
    }
    let tall = (360 / bands.len()).clamp(30, 110);
    let marks = html! {
        @for (index, (name, band)) in names.iter().zip(&bands).enumerate() {
            @let top = index * (tall + NAME) + NAME;
            @let peak = band.cores.iter().map(|slice| slice.iter().sum::<f64>()).fold(1.0, f64::max).round();
            text.name y=(top - 6) { (name) tspan { " up to " (counted(peak as u64, "core")) } }
            svg.canvas y=(top) height=(tall) viewBox={ "0 0 1000 " (tall) } preserveAspectRatio="none" {
                @for (look, (class, _)) in LOOKS.iter().enumerate() {
                    @if band.cores.iter().any(|slice| slice[look] > 0.0) { path class=(class) d=(band.layer(look, peak, tall)) {} }
                }
            }
            @for (at, began) in band.marks.iter().enumerate() {
                @let x = place((at as f64 + 0.5) / band.marks.len() as f64);
                @if began[0] { (mark(Kind::Replica, &x, top + tall - 7)) }
                @if began[1] { (mark(Kind::Migration, &x, top + tall - 19)) }
            }
        }
    };
    (marks, bands.len() * (tall + NAME))
}

impl Band {
    /// Out along the top of one look's layer, and back along the top of those below it.
    fn layer(&self, look: usize, peak: f64, tall: usize) -> String {
        let y = |slice: usize, looks: usize| {
            (tall as f64 * (1.0 - self.cores[slice][..looks].iter().sum::<f64>() / peak)).max(0.0)
        };
        let (mut path, width) = (format!("M0 {tall}"), 1000 / SLICES);
        (0..SLICES).for_each(|slice| write!(path, "V{:.1}h{width}", y(slice, look + 1)).unwrap_or_default());
        (0..SLICES).rev().for_each(|slice| write!(path, "V{:.1}h-{width}", y(slice, look)).unwrap_or_default());
        path + "z"
    }
}
