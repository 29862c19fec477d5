//! A column is numeric only where that loses nothing.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::store::{Error, Result, Role, Table};

/// What a 64-bit float holds of a whole number, and what it takes to spell any float.
const MOST_WHOLE_DIGITS: usize = 15;
const MOST_DIGITS: usize = 17;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    /// A metric of this type may also hold NaN or an infinity, which JSON can only give as text.
    Number,
    Boolean,
    Text,
}

struct Evidence {
    role: Role,
    so_far: Option<Type>,
    /// The hash of each value's spelling, by the value's bits.
    spellings: FxHashMap<u64, u32>,
}

pub fn types(table: &mut impl Table) -> Result<Vec<Type>> {
    let mut evidence: Vec<_> = table.columns().iter().map(|column| Evidence::new(column.role)).collect();
    table.for_each::<Error>(|row| {
        evidence.iter_mut().zip(row).for_each(|(evidence, cell)| cell.iter().for_each(|text| evidence.add(text)));
        Ok(())
    })?;
    Ok(evidence.into_iter().map(|evidence| evidence.so_far.unwrap_or(Type::Text)).collect())
}

/// As JSON spells one.
pub fn is_number(text: &str) -> bool {
    text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        && text.ends_with(|c: char| c.is_ascii_digit())
        && serde_json::from_str::<f64>(text).is_ok()
}

impl Evidence {
    fn new(role: Role) -> Evidence {
        let so_far = match role {
            Role::Number => Some(Type::Number),
            Role::Text => Some(Type::Text),
            Role::Value | Role::Metric => None,
        };
        Evidence { role, so_far, spellings: FxHashMap::default() }
    }

    fn add(&mut self, text: &str) {
        if self.role != Role::Number && self.so_far != Some(Type::Text) {
            let this = self.type_of(text);
            self.so_far = Some(if self.so_far.is_none_or(|so_far| so_far == this) { this } else { Type::Text });
        }
    }

    fn type_of(&mut self, text: &str) -> Type {
        let (this, value) = match text.parse::<f64>() {
            Ok(value) if is_number(text) && fits_a_float(text) => (Type::Number, value),
            Ok(value) if self.role == Role::Metric && !value.is_finite() => return Type::Number,
            _ if text.eq_ignore_ascii_case("true") => (Type::Boolean, 1.0),
            _ if text.eq_ignore_ascii_case("false") => (Type::Boolean, 0.0),
            _ => return Type::Text,
        };
        // Two spellings of one value are two tasks, which would look like one.
        let spelling = xxh3_64(text.as_bytes()) as u32;
        let key = xxh3_64(&(value + 0.0).to_le_bytes());
        let is_ambiguous = self.role == Role::Value && *self.spellings.entry(key).or_insert(spelling) != spelling;
        if is_ambiguous { Type::Text } else { this }
    }
}

fn fits_a_float(number: &str) -> bool {
    let mantissa = number.split(['e', 'E']).next().unwrap_or(number).trim_start_matches(['-', '0', '.']);
    match number.contains(['.', 'e', 'E']) {
        true => mantissa.trim_end_matches(['0', '.']).bytes().filter(u8::is_ascii_digit).count() <= MOST_DIGITS,
        false => mantissa.len() <= MOST_WHOLE_DIGITS,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn type_of(role: Role, texts: &[&str]) -> Type {
        let mut evidence = Evidence::new(role);
        texts.iter().for_each(|text| evidence.add(text));
        evidence.so_far.unwrap()
    }

    #[test]
    fn plain_numbers_and_booleans_are_typed() {
        assert_eq!(type_of(Role::Value, &["1", "-2.50", "1e-3", "1"]), Type::Number);
        assert_eq!(type_of(Role::Value, &["True", "False"]), Type::Boolean);
        assert_eq!(type_of(Role::Metric, &["0.30000000000000004", "1.0", "1", "NaN"]), Type::Number);
    }

    #[test]
    fn what_a_number_would_lose_stays_text() {
        let long = "1234567890".repeat(3);
        for texts in [&["1.10", "1.1"][..], &["007"], &[&long], &["1", "adam"], &["nan"], &["true", "True"], &["1 "]] {
            assert_eq!(type_of(Role::Value, texts), Type::Text, "{texts:?}");
        }
    }
}
