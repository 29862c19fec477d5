//! A value: text as it was typed, and what that text means in an expression.

use std::fmt;
use std::hash::{Hash, Hasher};

use compact_str::{CompactString, ToCompactString};

use super::number::Number;
use super::small::Small;

/// Two values are equal when they are spelled alike.
#[derive(Clone)]
pub struct Value {
    text: CompactString,
    meaning: Meaning,
}

#[derive(Clone, Copy)]
enum Meaning {
    Text,
    Boolean(bool),
    Decimal {
        digits: i64,
        exponent: i32,
    },
    /// A number of over 18 digits. It is read again at each use, which keeps all other values small.
    Long,
}

impl Value {
    pub fn new(text: &str) -> Self {
        let meaning = match Number::parse(text) {
            Some(Number::Exact { digits, exponent }) => {
                i64::try_from(digits).map_or(Meaning::Long, |digits| Meaning::Decimal { digits, exponent })
            }
            Some(Number::Rounded(_)) => Meaning::Long,
            None if text.eq_ignore_ascii_case("true") => Meaning::Boolean(true),
            None if text.eq_ignore_ascii_case("false") => Meaning::Boolean(false),
            None => Meaning::Text,
        };
        Self { text: text.into(), meaning }
    }

    /// Spelled as `Number` prints it, but fast enough for a filter on a long range. `exponent` is from -18 to 0.
    fn fraction(mut digits: i64, mut exponent: i32) -> Self {
        while exponent < 0 && digits % 10 == 0 {
            (digits, exponent) = (digits / 10, exponent + 1);
        }
        let (mut bytes, mut start) = ([0; 21], 21);
        let mut prepend = |byte: u8| {
            start -= 1;
            bytes[start] = byte;
        };
        let (mut rest, mut place) = (digits.unsigned_abs(), exponent);
        while rest > 0 || place <= 0 {
            if place == 0 && exponent < 0 {
                prepend(b'.');
            }
            prepend(b'0' + (rest % 10) as u8);
            (rest, place) = (rest / 10, place + 1);
        }
        if digits < 0 {
            prepend(b'-');
        }
        let text = str::from_utf8(&bytes[start..]).unwrap_or_default().into();
        Self { text, meaning: Meaning::Decimal { digits, exponent } }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn number(&self) -> Option<f64> {
        self.decimal().map(Number::to_f64)
    }

    pub fn boolean(&self) -> Option<bool> {
        match self.meaning {
            Meaning::Boolean(truth) => Some(truth),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn decimal(&self) -> Option<Number> {
        match self.meaning {
            Meaning::Decimal { digits, exponent } => Some(Number::Exact { digits: digits.into(), exponent }),
            Meaning::Long => Number::parse(&self.text),
            Meaning::Text | Meaning::Boolean(_) => None,
        }
    }

    #[inline]
    pub(super) fn small(&self) -> Option<Small> {
        match self.meaning {
            Meaning::Decimal { digits, exponent } => Some(Small { digits, exponent }),
            _ => None,
        }
    }

    /// The value as JSON. A number that JSON would have to respell, such as `007`, is a string.
    pub fn to_json(&self) -> String {
        match self.meaning {
            Meaning::Boolean(truth) => truth.to_string(),
            Meaning::Decimal { .. } | Meaning::Long
                if serde_json::from_str::<serde::de::IgnoredAny>(&self.text).is_ok() =>
            {
                self.text.to_string()
            }
            _ => serde_json::Value::from(self.as_str()).to_string(),
        }
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        let meaning = i64::try_from(number).map_or(Meaning::Long, |digits| Meaning::Decimal { digits, exponent: 0 });
        Self { text: number.to_compact_string(), meaning }
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        // What is below 1e-7 is printed with an exponent.
        let is_plain = |digits: i128, exponent: i32| {
            (10_u128.pow((-exponent - 7).max(0) as u32)..1 << 63).contains(&digits.unsigned_abs())
        };
        match number {
            Number::Exact { digits, exponent: exponent @ -18..=0 } if is_plain(digits, exponent) => {
                Self::fraction(digits as i64, exponent)
            }
            _ => Self::new(&number.to_compact_string()),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl AsRef<str> for Value {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_spelling_of_a_number_is_the_usual_one() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let digits = i128::from(random.i64(..) >> random.u32(..64)) * 10_i128.pow(random.u32(..3));
            let number = Number::Exact { digits, exponent: random.i32(-20..2) };
            let value = Value::from(number);
            assert_eq!(value.as_str(), number.to_string());
            assert!(value.decimal().unwrap().compare(number).is_eq(), "{number}");
        }
    }
}
