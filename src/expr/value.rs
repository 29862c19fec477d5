//! A value: text as it was typed, and what that text means in an expression.

use std::fmt;
use std::hash::{Hash, Hasher};

use compact_str::{CompactString, ToCompactString};

use super::number::Number;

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
    pub(super) fn small_integer(&self) -> Option<i64> {
        match self.meaning {
            Meaning::Decimal { digits, exponent: 0 } => Some(digits),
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
        match number {
            Number::Exact { digits, exponent: 0 } if u64::try_from(digits).is_ok() => Self::from(digits as u64),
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
