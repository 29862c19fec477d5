//! Ranges and evenly spaced values, computed by position and never held in memory.

use compact_str::{CompactString, format_compact};

use super::Value;
use super::number::{Number, POWERS_OF_TEN};

/// The significant digits of spaced and drawn values.
pub const DIGITS: usize = 12;

/// At least one value, and none twice.
#[derive(Clone, Debug)]
pub struct Sequence {
    len: u64,
    rule: Rule,
}

#[derive(Clone, Debug)]
enum Rule {
    /// In units of ten to the `exponent`, with the whole part padded to `width` digits.
    Stepped {
        first: i128,
        step: i128,
        exponent: i32,
        width: usize,
    },
    Linear {
        first: f64,
        last: f64,
    },
    /// `sign` times `base` to a power that runs from `first` to `last`.
    Powers {
        sign: f64,
        base: f64,
        first: f64,
        last: f64,
    },
}

impl Sequence {
    #[expect(clippy::len_without_is_empty, reason = "a sequence is never empty")]
    pub fn len(&self) -> u64 {
        self.len
    }

    /// The value at a position below `len()`.
    pub fn nth(&self, index: u64) -> Value {
        match self.rule {
            Rule::Stepped { first, step, exponent, width } => {
                let digits = first + step * i128::from(index);
                let number = Number::Exact { digits, exponent };
                if width <= 1 {
                    return number.into();
                }
                let text = fixed_point(digits, exponent.unsigned_abs() as usize, width);
                Value::new(if exponent < 0 { text.trim_end_matches('0').trim_end_matches('.') } else { &text })
            }
            Rule::Linear { first, last } => rounded(self.between(first, last, index)),
            Rule::Powers { sign, base, first, last } => {
                rounded(sign * libm::pow(base, self.between(first, last, index)))
            }
        }
    }

    fn between(&self, first: f64, last: f64, index: u64) -> f64 {
        let steps = (self.len - 1).max(1) as f64;
        let (from_first, from_last) = (first * ((steps - index as f64) / steps), last * (index as f64 / steps));
        // Where the two ends cancel, what is left is noise and the value is zero.
        if (from_first + from_last).abs() <= 1e-15 * from_first.abs() { 0.0 } else { from_first + from_last }
    }

    /// From `first` towards `end`, in exact decimal steps.
    pub(super) fn stepped(first: &Value, end: &Value, step: &Value, end_included: bool) -> Result<Self, String> {
        let too_long = || "the numbers of this range need more than 37 digits".to_owned();
        let numbers = [first, end, step].map(Value::decimal);
        let exponents = numbers.iter().map(|number| match number {
            Some(Number::Exact { exponent, .. }) => *exponent,
            _ => 0,
        });
        let exponent = exponents.min().unwrap_or(0).min(0);
        let digits = numbers.map(|number| number?.digits_at(exponent).filter(|digits| digits.abs() < 10_i128.pow(37)));
        let [Some(start), Some(stop), Some(stride)] = digits else { return Err(too_long()) };
        if stride == 0 {
            return Err("the step of a range cannot be 0".into());
        }
        let distance = (stop - start) * stride.signum() - i128::from(!end_included);
        if distance < 0 {
            let hint = if start > stop && stride > 0 { "; to count down, give a negative step" } else { "" };
            return Err(format!("this range is empty: steps of {step} from {first} give no value{hint}"));
        }
        let len = u64::try_from(distance / stride.abs() + 1).map_err(|_| "this range has more than 2^64 values")?;
        let width = padding(first).max(padding(end));
        Ok(Self { len, rule: Rule::Stepped { first: start, step: stride, exponent, width } })
    }

    pub(super) fn linear(first: f64, last: f64, len: u64) -> Result<Self, String> {
        Self { len, rule: Rule::Linear { first, last } }.checked()
    }

    pub(super) fn powers(sign: f64, base: f64, first: f64, last: f64, len: u64) -> Result<Self, String> {
        Self { len, rule: Rule::Powers { sign, base, first, last } }.checked()
    }

    fn checked(self) -> Result<Self, String> {
        let ends = [0, 1.min(self.len - 1), self.len.saturating_sub(2), self.len - 1];
        let [Some(first), Some(second), Some(before_last), Some(last)] = ends.map(|index| self.nth(index).number())
        else {
            return Err("these values are too large or too small to compute".into());
        };
        // Neighbours are closest, for their size, at one of the ends.
        let apart = |a: f64, b: f64| (a - b).abs() > 2e-11 * a.abs().max(b.abs());
        if self.len > 1 && !(apart(first, second) && apart(before_last, last)) {
            return Err(format!("these values are too close to tell apart in {DIGITS} digits"));
        }
        Ok(self)
    }
}

pub fn rounded(x: f64) -> Value {
    scaled(x).unwrap_or_else(|| Number::significant(x, DIGITS)).into()
}

/// The same digits without printing `x`. The product is off by less than a thousandth, so only near ties are in doubt.
fn scaled(x: f64) -> Option<Number> {
    let places = DIGITS as f64 - 1.0 - x.abs().log10().floor();
    let factor = (0.0..=18.0).contains(&places).then(|| POWERS_OF_TEN[places as usize] as i64)?;
    let product = x.abs() * factor as f64;
    let digits = (product + 0.5) as i64;
    let is_certain = (product - digits as f64).abs() < 0.499
        && (POWERS_OF_TEN[DIGITS - 1] + 1..POWERS_OF_TEN[DIGITS]).contains(&digits.into());
    is_certain
        .then(|| Number::Exact { digits: (if x < 0.0 { -digits } else { digits }).into(), exponent: -(places as i32) })
}

/// The width of the whole part if it is written with leading zeros.
fn padding(value: &Value) -> usize {
    let digits = value.as_str().trim_start_matches(['+', '-']);
    if digits.starts_with('0') { digits.bytes().take_while(u8::is_ascii_digit).count().min(1000) } else { 0 }
}

/// `digits` with a point before the last `places` of them, and at least `width` before the point.
pub fn fixed_point(digits: i128, places: usize, width: usize) -> CompactString {
    let sign = if digits < 0 { "-" } else { "" };
    let mut text = format_compact!("{sign}{:01$}", digits.unsigned_abs(), width + places);
    if places > 0 {
        text.insert(text.len() - places, '.');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scaling_gives_the_digits_that_printing_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let (power, tie) = (10_f64.powi(random.i32(-10..15)), random.u64(..1_000_000_000_000));
            let near_one = 1.0 + (random.f64() - 0.5) * 2e-11;
            for x in [random.f64() - 0.5, (tie as f64 + 0.5) / 1e12, near_one, 0.0].map(|x| x * power) {
                assert_eq!(rounded(x), Value::from(Number::significant(x, DIGITS)), "{x:e}");
            }
        }
    }
}
