//! The type of a column, in every format that has types. A column is numeric only where that loses nothing.

use compact_str::CompactString;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::Role;

/// What a 64-bit float holds of any decimal number, and what it takes to spell any float.
const SAFE_DIGITS: usize = 15;
const MOST_DIGITS: usize = 17;
/// Past this many values, those with the usual spelling are no longer remembered.
const MOST_REMEMBERED: usize = 4096;

/// How a number looks beside a version: as `3.9`, as `3.10`, or with more digits than one has.
const ONE_PLACE: u8 = 1;
const PADDED: u8 = 2;
const LONG: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Integer,
    /// A metric of this type may also hold NaN or an infinity.
    Float,
    Boolean,
    Text,
}

impl Type {
    /// The type of a column that has cells of both.
    fn with(self, other: Type) -> Type {
        match (self, other) {
            _ if self == other => self,
            (Type::Integer | Type::Float, Type::Integer | Type::Float) => Type::Float,
            _ => Type::Text,
        }
    }
}

/// What the cells of one column have shown so far.
pub struct Evidence {
    role: Role,
    so_far: Option<Type>,
    latest: CompactString,
    /// The hash of each value's spelling, by the hash of the value.
    spellings: FxHashMap<u64, u32>,
    has_unusual: bool,
    has_forgotten: bool,
    /// The `look`s of its numbers.
    looks: u8,
}

/// A number as JSON spells one.
struct Numeral {
    is_whole: bool,
    has_exponent: bool,
    /// Without the zeros that only place the point.
    digits: usize,
    /// No other usual spelling has its value.
    is_usual: bool,
}

impl Numeral {
    fn of(text: &str) -> Option<Numeral> {
        let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let cut = |text: &str, marks: [u8; 2]| text.bytes().position(|byte| marks.contains(&byte));
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_at(cut(unsigned, *b"eE").unwrap_or(unsigned.len()));
        let (whole, fraction) = mantissa.split_at(cut(mantissa, *b"..").unwrap_or(mantissa.len()));
        let is_number = (whole == "0" || (digits(whole) && !whole.starts_with('0')))
            && fraction.get(1..).is_none_or(digits)
            && exponent.get(1..).is_none_or(|power| digits(power.strip_prefix(['+', '-']).unwrap_or(power)));
        let is_whole = fraction.is_empty() && exponent.is_empty() && text != "-0";
        let significant = if is_whole { whole } else { mantissa.trim_matches(['0', '.']) };
        let digits = significant.len() - usize::from(significant.as_bytes().contains(&b'.'));
        let is_plain = is_whole || (exponent.is_empty() && !mantissa.ends_with('0'));
        let is_usual = is_plain && digits <= SAFE_DIGITS;
        is_number.then_some(Numeral { is_whole, has_exponent: !exponent.is_empty(), digits, is_usual })
    }

    fn fits_a_float(&self, text: &str) -> bool {
        let may_leave_the_range = self.digits > 0 && (self.has_exponent || text.len() > 300);
        self.digits <= if self.is_whole { SAFE_DIGITS } else { MOST_DIGITS }
            && (!may_leave_the_range || text.parse().is_ok_and(f64::is_normal))
    }
}

impl Evidence {
    pub fn new(role: Role) -> Evidence {
        let (latest, spellings) = Default::default();
        Evidence { role, so_far: None, latest, spellings, has_unusual: false, has_forgotten: false, looks: 0 }
    }

    pub fn add(&mut self, text: &str) {
        if self.so_far == Some(Type::Text) || (self.so_far.is_some() && self.latest == text) {
            return;
        }
        self.latest = text.into();
        let this = self.type_of(text);
        self.so_far = Some(self.so_far.map_or(this, |so_far| so_far.with(this)));
    }

    /// Whether every cell must be added once more: a forgotten value may have come again with an unusual spelling.
    pub fn is_in_doubt(&self) -> bool {
        self.has_forgotten && self.has_unusual && self.so_far != Some(Type::Text)
    }

    pub fn verdict(&self) -> Type {
        // No one format for measurements gives both `3.9` and `3.10`, and as a number the second would be `3.1`.
        self.so_far.filter(|_| self.looks != ONE_PLACE | PADDED).unwrap_or(Type::Text)
    }

    /// Takes in what other cells of a metric have shown.
    pub fn merge(&mut self, other: &Evidence) {
        self.so_far = self.so_far.into_iter().chain(other.so_far).reduce(Type::with);
        self.looks |= other.looks;
    }

    fn look(&self, numeral: &str) -> u8 {
        match numeral.split_once('.').map(|(whole, places)| (whole, places.as_bytes())) {
            None if !numeral.contains(['e', 'E']) => 0,
            // People do type `0.5` beside `0.10`.
            Some(("0", _)) if self.role != Role::Metric => 0,
            Some((whole, _)) if whole.starts_with('-') => LONG,
            Some((_, [_])) => ONE_PLACE,
            Some((_, [b'1'..=b'9', b'0'])) => PADDED,
            Some((_, [_, _])) => 0,
            _ => LONG,
        }
    }

    fn type_of(&mut self, text: &str) -> Type {
        let is_metric = self.role == Role::Metric;
        let (this, value, is_usual) = match Numeral::of(text) {
            Some(numeral) if numeral.fits_a_float(text) => {
                if self.looks & LONG == 0 {
                    self.looks |= self.look(text);
                }
                let this = if numeral.is_whole { Type::Integer } else { Type::Float };
                (this, if is_metric { 0.0 } else { text.parse().unwrap_or(0.0) }, numeral.is_usual)
            }
            None if is_metric && is_unbounded(text) => return Type::Float,
            _ if text.eq_ignore_ascii_case("true") => (Type::Boolean, 1.0, false),
            _ if text.eq_ignore_ascii_case("false") => (Type::Boolean, 0.0, false),
            _ => return Type::Text,
        };
        // Two spellings of one parameter's value are two tasks, which would look like one.
        if is_metric || self.has_one_spelling(value, text, is_usual) { this } else { Type::Text }
    }

    fn has_one_spelling(&mut self, value: f64, text: &str, is_usual: bool) -> bool {
        let (key, spelling) = (xxh3_64(&(value + 0.0).to_le_bytes()), xxh3_64(text.as_bytes()) as u32);
        self.has_unusual |= !is_usual;
        match self.spellings.get(&key) {
            Some(&known) => return known == spelling,
            None if is_usual && self.spellings.len() >= MOST_REMEMBERED => self.has_forgotten = true,
            None => drop(self.spellings.insert(key, spelling)),
        }
        true
    }
}

/// NaN or an infinity, in the spellings that programs print.
pub fn is_unbounded(text: &str) -> bool {
    !text.bytes().any(|byte| byte.is_ascii_digit()) && text.parse::<f64>().is_ok()
}

/// The types of columns of values. `pass` shows it every cell, and may be called twice.
pub fn of_values<E>(columns: usize, mut pass: impl FnMut(&mut [Evidence]) -> Result<(), E>) -> Result<Vec<Type>, E> {
    let mut evidence: Vec<_> = (0..columns).map(|_| Evidence::new(Role::Value)).collect();
    pass(&mut evidence)?;
    if evidence.iter().any(Evidence::is_in_doubt) {
        pass(&mut evidence)?;
    }
    Ok(evidence.iter().map(Evidence::verdict).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_metric(texts: &[&str]) -> Type {
        let mut evidence = Evidence::new(Role::Metric);
        texts.iter().for_each(|text| evidence.add(text));
        evidence.verdict()
    }

    fn of_parameter(texts: &[impl AsRef<str>]) -> Type {
        let pass = |evidence: &mut [Evidence]| {
            texts.iter().for_each(|text| evidence[0].add(text.as_ref()));
            Ok::<_, ()>(())
        };
        of_values(1, pass).unwrap()[0]
    }

    #[test]
    fn plain_numbers_and_booleans_are_typed() {
        assert_eq!(of_parameter(&["1", "0", "-250", "1"]), Type::Integer);
        assert_eq!(of_parameter(&["1", "-2.50", "1e-3", "1", "0e0", "6.02E+23"]), Type::Float);
        assert_eq!(of_parameter(&["True", "False"]), Type::Boolean);
        assert_eq!(of_metric(&["0.30000000000000004", "1.0", "1", "NaN", "-inf"]), Type::Float);
    }

    #[test]
    fn what_a_number_would_lose_stays_text() {
        let long = "1234567890".repeat(3);
        for texts in [&["1.10", "1.1"][..], &["0", "-0"], &["1e3", "1000"], &["1", "adam"], &["true", "True"], &["nan"]]
        {
            assert_eq!(of_parameter(texts), Type::Text, "{texts:?}");
        }
        for text in ["007", &long, "1 ", "", "-", "+1", ".5", "5.", "1e", "1e999", "1e-999", "0x10", "1.2.3", "é.é"] {
            assert_eq!((of_parameter(&[text]), of_metric(&[text])), (Type::Text, Type::Text), "{text}");
        }
    }

    #[test]
    fn versions_stay_text_and_measurements_do_not() {
        for versions in [&["1.10", "1.1"][..], &["3.9", "3.10", "3.11", "4"]] {
            assert_eq!((of_metric(versions), of_parameter(versions)), (Type::Text, Type::Text), "{versions:?}");
        }
        for measured in [&["1.10", "0.25", "12.00"][..], &["1.1", "0.25", "2.0", "2"], &["1.10", "1.1", "0.125"]] {
            assert_eq!(of_metric(measured), Type::Float, "{measured:?}");
        }
        assert_eq!(of_parameter(&["0.5", "0.10"]), Type::Float);
        let [mut early, mut late] = [Role::Metric; 2].map(Evidence::new);
        early.add("3.9");
        late.add("3.10");
        early.merge(&late);
        assert_eq!(early.verdict(), Type::Text);
    }

    #[test]
    fn two_spellings_are_found_among_more_values_than_are_remembered() {
        let mut texts: Vec<String> = (1..3 * MOST_REMEMBERED).map(|n| n.to_string()).chain(["0.50".into()]).collect();
        assert_eq!(of_parameter(&texts), Type::Float);
        texts.push(format!("{}.0", 2 * MOST_REMEMBERED));
        assert_eq!(of_parameter(&texts), Type::Text);
    }
}
