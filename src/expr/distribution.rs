//! Distributions, as functions from a uniform draw to a value. Their results identify tasks and must never change.

use statrs::function::erf::erfc_inv;

use super::Value;
use super::number::Number;
use super::sequence::rounded;

#[derive(Clone, Debug)]
pub struct Distribution(pub(super) Shape);

#[derive(Clone, Debug)]
pub enum Shape {
    Uniform {
        low: f64,
        high: f64,
    },
    LogUniform {
        low: f64,
        high: f64,
    },
    Integers {
        low: i128,
        count: u64,
    },
    Normal {
        mean: f64,
        deviation: f64,
    },
    LogNormal {
        mean: f64,
        deviation: f64,
    },
    Choice(Vec<Value>),
    /// Rounded to the nearest multiple of a step.
    Stepped(Box<Distribution>, Number),
}

impl Distribution {
    /// The value that a share `unit` of all draws falls below; `unit` is at least 0 and less than 1.
    pub fn at(&self, unit: f64) -> Value {
        let position = |count: u64| ((unit * count as f64) as u64).min(count - 1);
        match &self.0 {
            Shape::Uniform { low, high } => rounded(low * (1.0 - unit) + high * unit),
            Shape::LogUniform { low, high } => {
                rounded(libm::exp(libm::log(*low) * (1.0 - unit) + libm::log(*high) * unit))
            }
            Shape::Integers { low, count } => Number::from(low + i128::from(position(*count))).into(),
            Shape::Normal { mean, deviation } => rounded(mean + deviation * standard_normal(unit)),
            Shape::LogNormal { mean, deviation } => rounded(libm::exp(mean + deviation * standard_normal(unit))),
            Shape::Choice(values) => values[position(values.len() as u64) as usize].clone(),
            Shape::Stepped(inner, step) => {
                let drawn = inner.at(unit);
                drawn.decimal().and_then(|x| x.over(*step)).map_or(drawn, |steps| steps.round(0).times(*step).into())
            }
        }
    }
}

fn standard_normal(unit: f64) -> f64 {
    // A draw of exactly 0 would be infinitely far out.
    -std::f64::consts::SQRT_2 * erfc_inv(2.0 * unit.clamp(1e-12, 1.0 - 1e-12))
}
