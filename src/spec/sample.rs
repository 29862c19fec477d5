//! The `sample` key, and where its draws lie in the unit cube.
//!
//! Draws decide the identity of tasks, so nothing here may change once released. All chance comes from xxh3 of the
//! seed, the parameter's name and a counter, which makes a draw independent of the order of parameters.

use sobol::Sobol;
use sobol::params::JoeKuoD6;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::yaml::Node;
use super::{SpecError, keys, units};

/// The most values drawn: the count times the number of distributions.
pub const MAX_DRAWN: u64 = 100_000_000;
/// The most text drawn for one parameter.
pub const MAX_DRAWN_BYTES: usize = 2 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Sobol,
    Random,
    Lhs,
}

pub(super) const METHODS: &[(&str, Method)] =
    &[("sobol", Method::Sobol), ("random", Method::Random), ("lhs", Method::Lhs)];

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub count: u32,
    method: Method,
    seed: u64,
}

impl Sample {
    pub fn read(node: &Node) -> Result<Sample, SpecError> {
        if node.entries("").is_err() {
            let count =
                keys::value(node, units::positive).map_err(|_| node.expected("a mapping such as {count: 64}"))?;
            return Ok(Sample { count, method: Method::Sobol, seed: 0 });
        }
        keys::check(node, "under `sample`", &[keys::SAMPLE])?;
        let count = keys::optional(node, "count", units::positive)?;
        let seed = keys::optional(node, "seed", |text| text.parse().map_err(|_| "a whole number, 0 or more"))?;
        Ok(Sample {
            count: count.ok_or_else(|| node.error("`sample` needs a `count`").help("say how many points to draw"))?,
            method: node.get("method").map_or(Ok(Method::Sobol), |method| keys::choice(method, METHODS))?,
            seed: seed.unwrap_or(0),
        })
    }

    /// For each name, its `count` coordinates, strictly between 0 and 1.
    pub fn coordinates(self, names: &[&str]) -> Vec<Box<dyn Iterator<Item = f64>>> {
        let directions = if self.method == Method::Sobol { directions(names.len()) } else { Vec::new() };
        let along = |name: &&str| -> Box<dyn Iterator<Item = f64>> {
            let chance = Chance(xxh3_64_with_seed(name.as_bytes(), self.seed));
            let draws = 0..self.count;
            match self.method {
                Method::Random => Box::new(draws.map(move |draw| chance.fraction(draw))),
                Method::Lhs => {
                    let strata = draws.zip(chance.shuffled(self.count));
                    Box::new(strata.map(move |(draw, at)| chance.within(draw, at, self.count.into())))
                }
                Method::Sobol => {
                    let directions = directions[names.iter().filter(|other| *other < name).count()].clone();
                    let cell = move |draw| chance.scrambled(sobol_digits(&directions, draw));
                    Box::new(draws.map(move |draw| chance.within(draw, cell(draw), (1u64 << 32) as f64)))
                }
            }
        };
        names.iter().map(along).collect()
    }
}

/// Joe and Kuo's direction numbers. The larger tables only extend the smaller, and take longer to unpack.
fn directions(dimensions: usize) -> Vec<Vec<u32>> {
    let table = if dimensions < 100 { JoeKuoD6::minimal() } else { JoeKuoD6::extended() };
    Sobol::<u32>::init_direction_vals(dimensions, 32, &table)
}

fn sobol_digits(directions: &[u32], draw: u32) -> u32 {
    (0..32).zip(directions).filter(|(bit, _)| draw >> bit & 1 == 1).fold(0, |digits, (_, step)| digits ^ step)
}

/// One parameter's source of chance.
#[derive(Clone, Copy)]
struct Chance(u64);

impl Chance {
    fn bits(self, purpose: u8, counter: u32) -> u64 {
        xxh3_64_with_seed(&(u64::from(purpose) << 32 | u64::from(counter)).to_le_bytes(), self.0)
    }

    fn fraction(self, draw: u32) -> f64 {
        ((self.bits(0, draw) >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    }

    /// A place in one of so many equal cells.
    fn within(self, draw: u32, cell: u32, cells: f64) -> f64 {
        ((f64::from(cell) + self.fraction(draw)) / cells).min(1f64.next_down())
    }

    /// Fisher and Yates's shuffle.
    fn shuffled(self, count: u32) -> Vec<u32> {
        let mut order: Vec<u32> = (0..count).collect();
        for last in (1..count).rev() {
            order.swap(last as usize, (self.bits(1, last) % u64::from(last + 1)) as usize);
        }
        order
    }

    /// Owen's scrambling: each digit flips or not by the digits above it, which keeps the points as evenly spread.
    fn scrambled(self, digits: u32) -> u32 {
        (0..32).fold(digits, |result, place| {
            let above = ((1u64 << 32 | u64::from(digits)) >> (place + 1)) as u32;
            result ^ (self.bits(2, above) as u32 & 1) << place
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn drawn(method: Method, count: u32, names: &[&str]) -> Vec<Vec<f64>> {
        Sample { count, method, seed: 3 }.coordinates(names).into_iter().map(Iterator::collect).collect()
    }

    #[test]
    fn sobol_and_lhs_put_one_draw_in_every_stratum() {
        let names: Vec<String> = (0..120).map(|at| format!("x{at}")).collect();
        for method in [Method::Sobol, Method::Lhs] {
            for column in drawn(method, 64, &names.iter().map(String::as_str).collect::<Vec<_>>()) {
                assert_eq!(column.iter().map(|x| (x * 64.0) as u32).collect::<BTreeSet<_>>(), (0..64).collect());
            }
        }
    }

    #[test]
    fn sobol_fills_every_box_of_two_parameters() {
        let columns = drawn(Method::Sobol, 256, &["a", "b"]);
        for across in [2.0, 4.0, 16.0, 128.0] {
            let boxes =
                columns[0].iter().zip(&columns[1]).map(|(a, b)| ((a * across) as u32, (b * 256.0 / across) as u32));
            assert_eq!(boxes.collect::<BTreeSet<_>>().len(), 256);
        }
    }

    #[test]
    fn the_order_of_parameters_changes_no_draw() {
        for (_, method) in METHODS {
            assert!(drawn(*method, 9, &["a", "b", "c"]).iter().eq(drawn(*method, 9, &["c", "b", "a"]).iter().rev()));
        }
    }

    #[test]
    fn a_larger_count_keeps_earlier_draws() {
        for method in [Method::Sobol, Method::Random] {
            assert_eq!(drawn(method, 100, &["a", "b"])[1][..7], drawn(method, 7, &["a", "b"])[1]);
        }
    }
}
