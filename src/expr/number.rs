//! Decimal arithmetic: exact to 38 digits, and in floating point where no exact result exists.

use std::cmp::Ordering;
use std::fmt;

use compact_str::format_compact;

/// The digits of a rounded result that are printed.
const PRINTED_DIGITS: usize = 15;
/// Rounded results this close, relative to their size, differ only by the noise of rounding.
const NOISE: f64 = 5e-15;
/// Keeps exact numbers within the range of floating point.
const MAX_EXPONENT: i32 = 260;
pub static POWERS_OF_TEN: [i128; 39] = {
    let (mut powers, mut at) = ([1; 39], 1);
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// `digits` times ten to the `exponent`.
    Exact {
        digits: i128,
        exponent: i32,
    },
    Rounded(f64),
}

use Number::{Exact, Rounded};

impl From<i128> for Number {
    fn from(digits: i128) -> Self {
        Exact { digits, exponent: 0 }
    }
}

impl Number {
    /// Reads `-1.5e3` and its like. Hexadecimal, `1_000`, `inf` and `nan` are not decimal numbers.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (mut digits, mut count, mut point, mut power) = (Some(0_i128), 0_i64, None, 0_i64);
        for (at, byte) in unsigned.bytes().enumerate() {
            match byte {
                b'0'..=b'9' => {
                    digits = digits.and_then(|so_far| so_far.checked_mul(10)?.checked_add((byte - b'0').into()));
                    count += 1;
                }
                b'.' if point.is_none() => point = Some(count),
                b'e' | b'E' => {
                    power = unsigned[at + 1..].parse::<i32>().ok()?.into();
                    break;
                }
                _ => return None,
            }
        }
        if count == 0 {
            return None;
        }
        let digits = digits.map(|digits| if text.starts_with('-') { -digits } else { digits });
        let exact = || Self::exact(digits?, (power - (count - point.unwrap_or(count))).try_into().ok()?);
        // Text such as the hash `12e4567` overflows or underflows, and stays text.
        let rounded = || text.parse().ok().filter(|x: &f64| x.is_normal()).map(Rounded);
        exact().or_else(rounded)
    }

    fn exact(digits: i128, exponent: i32) -> Option<Self> {
        (exponent.unsigned_abs() <= MAX_EXPONENT as u32 && digits != i128::MIN).then_some(Exact { digits, exponent })
    }

    /// The nearest decimal with this many significant digits.
    pub fn significant(x: f64, digits: usize) -> Self {
        Self::parse(&format_compact!("{x:.*e}", digits - 1)).unwrap_or(Rounded(x))
    }

    pub fn to_f64(self) -> f64 {
        const POWERS: [f64; 16] =
            [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
        match self {
            Rounded(x) => x,
            Exact { digits, exponent } => match POWERS.get(exponent.unsigned_abs() as usize) {
                // Both factors are exact in floating point, so the result is rounded once.
                Some(power) if digits.unsigned_abs() < 1 << 53 => {
                    if exponent < 0 {
                        digits as i64 as f64 / power
                    } else {
                        digits as i64 as f64 * power
                    }
                }
                _ => format_compact!("{digits}e{exponent}").parse().unwrap_or(f64::NAN),
            },
        }
    }

    pub fn is_zero(self) -> bool {
        matches!(self, Exact { digits: 0, .. } | Rounded(0.0))
    }

    /// The digits of this number when it is written with `target` as its exponent, if none are lost.
    #[inline]
    pub fn digits_at(self, target: i32) -> Option<i128> {
        let Exact { digits, exponent } = self else { return None };
        let factor = || POWERS_OF_TEN.get(exponent.abs_diff(target) as usize).copied();
        match exponent.cmp(&target) {
            Ordering::Equal => Some(digits),
            _ if digits == 0 => Some(0),
            Ordering::Greater => multiply(digits, factor()?),
            Ordering::Less => factor().filter(|factor| digits % factor == 0).map(|factor| digits / factor),
        }
    }

    pub fn to_integer(self) -> Option<i128> {
        self.settled().digits_at(0)
    }

    /// A rounded number as the decimal that it prints as, so that `floor(log(1000, 10))` is 3.
    fn settled(self) -> Self {
        match self {
            Rounded(x) if x.fract() == 0.0 && x.abs() < 1e15 => Self::from(i128::from(x as i64)),
            Rounded(x) if x.is_finite() => Self::significant(x, PRINTED_DIGITS),
            other => other,
        }
    }

    #[inline]
    fn aligned(self, other: Self) -> Option<(i128, i128, i32)> {
        let (Exact { exponent: left, .. }, Exact { exponent: right, .. }) = (self, other) else { return None };
        let exponent = left.min(right);
        Some((self.digits_at(exponent)?, other.digits_at(exponent)?, exponent))
    }

    pub fn compare(self, other: Self) -> Ordering {
        if let Some((left, right, _)) = self.aligned(other) {
            return left.cmp(&right);
        }
        let (left, right) = (self.to_f64(), other.to_f64());
        if (left - right).abs() <= NOISE * left.abs().min(right.abs()) {
            Ordering::Equal
        } else {
            left.total_cmp(&right)
        }
    }

    pub fn negated(self) -> Self {
        match self {
            Exact { digits, exponent } => Exact { digits: -digits, exponent },
            Rounded(x) => Rounded(-x),
        }
    }

    pub fn plus(self, other: Self) -> Self {
        let exact = self.aligned(other).and_then(|(a, b, exponent)| Self::exact(a.checked_add(b)?, exponent));
        exact.unwrap_or_else(|| {
            let (left, right) = (self.to_f64(), other.to_f64());
            Rounded(if (left + right).abs() <= NOISE * left.abs() { 0.0 } else { left + right })
        })
    }

    pub fn times(self, other: Self) -> Self {
        let exact = match (self, other) {
            (Exact { digits: a, exponent: left }, Exact { digits: b, exponent: right }) => {
                multiply(a, b).and_then(|digits| Self::exact(digits, left + right))
            }
            _ => None,
        };
        exact.unwrap_or_else(|| Rounded(self.to_f64() * other.to_f64()))
    }

    /// `None` for a division by zero.
    pub fn over(self, other: Self) -> Option<Self> {
        (!other.is_zero()).then(|| self.exactly_over(other).unwrap_or_else(|| Rounded(self.to_f64() / other.to_f64())))
    }

    /// A quotient is a finite decimal when the divisor, less its twos and fives, divides the dividend.
    fn exactly_over(self, other: Self) -> Option<Self> {
        let (Exact { digits: a, exponent: left }, Exact { digits: b, exponent: right }) = (self, other) else {
            return None;
        };
        let twos = b.trailing_zeros();
        let (mut rest, mut fives) = (b >> twos, 0);
        while floor_divide(rest, 5).1 == 0 {
            rest = floor_divide(rest, 5).0;
            fives += 1;
        }
        let (quotient, 0) = floor_divide(a, rest) else { return None };
        let places = twos.max(fives);
        let factor = 2_i128.checked_pow(places - twos)?.checked_mul(5_i128.checked_pow(places - fives)?)?;
        Self::exact(quotient.checked_mul(factor)?, left - right - places as i32)
    }

    /// The quotient rounded down and the remainder, as in Python. `None` for a division by zero.
    pub fn floor_over(self, other: Self) -> Option<(Self, Self)> {
        if other.is_zero() {
            return None;
        }
        if let Some((a, b, exponent)) = self.settled().aligned(other.settled()) {
            let (quotient, digits) = floor_divide(a, b);
            return Some((quotient.into(), Exact { digits, exponent }));
        }
        let (a, b) = (self.to_f64(), other.to_f64());
        let remainder = if a % b != 0.0 && (a < 0.0) != (b < 0.0) { a % b + b } else { a % b };
        Some((Rounded(((a - remainder) / b).round()), Rounded(remainder)))
    }

    pub fn floor(self) -> Self {
        self.floor_over(1.into()).map_or(self, |(quotient, _)| quotient)
    }

    /// `None` for zero to a negative power.
    pub fn power(self, other: Self) -> Option<Self> {
        let exact = |times: i128| {
            let Exact { digits, exponent } = self else { return None };
            let times = i32::try_from(times.unsigned_abs()).ok()?;
            Self::exact(digits.checked_pow(times as u32)?, exponent.checked_mul(times)?)
        };
        match other.digits_at(0).and_then(|times| Some((exact(times)?, times < 0))) {
            Some((power, true)) => Self::from(1).over(power),
            Some((power, false)) => Some(power),
            None => Some(Rounded(libm::pow(self.to_f64(), other.to_f64()))),
        }
    }

    /// To `places` decimals, halves to even as in Python.
    pub fn round(self, places: i32) -> Self {
        let unit = Exact { digits: 1, exponent: -places.clamp(-MAX_EXPONENT, MAX_EXPONENT) };
        let Some((units, rest)) = self.floor_over(unit) else { return self };
        let odd = units.digits_at(0).is_some_and(|units| units % 2 != 0);
        let up = match rest.plus(rest).compare(unit) {
            Ordering::Equal => odd,
            side => side.is_gt(),
        };
        units.plus(i128::from(up).into()).times(unit)
    }
}

#[inline]
fn multiply(a: i128, b: i128) -> Option<i128> {
    // Factors of 64 bits cannot overflow, and the check costs more than the product.
    if i64::try_from(a).is_ok() && i64::try_from(b).is_ok() { Some(a * b) } else { a.checked_mul(b) }
}

#[inline]
fn floor_divide(a: i128, b: i128) -> (i128, i128) {
    // Division is several times faster in 64 bits.
    if let (Ok(a), Ok(b)) = (u64::try_from(a), u64::try_from(b)) {
        return ((a / b).into(), (a % b).into());
    }
    if a % b != 0 && (a < 0) != (b < 0) { (a / b - 1, a % b + b) } else { (a / b, a % b) }
}

/// No trailing zeros, and an exponent only for very small and very large numbers.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (digits, exponent) = match self.settled() {
            Exact { digits: 0, .. } => return f.write_str("0"),
            Exact { digits, exponent: 0 } => return write!(f, "{digits}"),
            Exact { digits, exponent } => (digits, exponent),
            Rounded(x) => return write!(f, "{:e}", Self::significant(x, PRINTED_DIGITS).to_f64()),
        };
        let sign = if digits < 0 { "-" } else { "" };
        let all = format_compact!("{}", digits.unsigned_abs());
        let figures = all.trim_end_matches('0');
        let (length, point) = (figures.len() as i32, all.len() as i32 + exponent);
        if point < -6 || point - length > 20 {
            let (first, rest) = figures.split_at(1);
            write!(f, "{sign}{first}{}{rest}e{}", if rest.is_empty() { "" } else { "." }, point - 1)
        } else if point <= 0 {
            write!(f, "{sign}0.{figures:0>width$}", width = (length - point) as usize)
        } else if point >= length {
            write!(f, "{sign}{figures:0<width$}", width = point as usize)
        } else {
            let (whole, fraction) = figures.split_at(point as usize);
            write!(f, "{sign}{whole}.{fraction}")
        }
    }
}
