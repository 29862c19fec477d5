//! Keeps the values of environment variables, other users' names and text of any length out of the knowledge base.

use std::cmp::Reverse;

/// Shorter values, such as `1` or `en`, occur in any text by chance.
const SHORTEST_VALUE: usize = 4;
const LONGEST_TEXT: usize = 200;

/// Replaces the values of variables with their names.
#[derive(Clone, Debug)]
pub struct Censor {
    /// Each is a value and what replaces it, longest value first.
    values: Vec<(String, String)>,
}

impl Censor {
    pub fn new(variables: impl IntoIterator<Item = (String, String)>) -> Censor {
        let mut values = Vec::new();
        for (name, value) in variables {
            // A message may quote just one line of a value.
            let lines = value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_VALUE);
            values.extend(lines.map(|line| (line.to_owned(), format!("${name}"))));
        }
        values.sort_by_key(|(value, _)| Reverse(value.len()));
        Censor { values }
    }

    pub fn of_this_process() -> Censor {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        Censor::new(std::env::vars_os().map(|(name, value)| (text(name), text(value))))
    }

    /// Also hides a long value whose end was cut off with the text's.
    pub fn apply(&self, text: &mut String) {
        for (value, name) in &self.values {
            if text.contains(value.as_str()) {
                *text = text.replace(value.as_str(), name);
            }
            let start = &value[..value.floor_char_boundary(3 * SHORTEST_VALUE)];
            let uncut = text.trim_end_matches(['…', '.']);
            if let Some(at) = uncut.rfind(start).filter(|&at| value.starts_with(&uncut[at..])) {
                text.replace_range(at.., name);
            }
        }
    }
}

/// Turns users' names into numbers. The key stays in its base, so that nobody can try names against an export.
#[derive(Clone)]
pub struct Pseudonyms([u8; 32]);

impl Pseudonyms {
    pub(super) fn keyed(secret: &[u8]) -> Pseudonyms {
        Pseudonyms(*blake3::hash(secret).as_bytes())
    }

    /// With a key that is kept nowhere.
    pub fn passing() -> Pseudonyms {
        Pseudonyms::keyed(&secret())
    }

    /// 0 for no name.
    pub fn of(&self, user: &str) -> u32 {
        let [a, b, c, d, ..] = *blake3::keyed_hash(&self.0, user.as_bytes()).as_bytes();
        if user.is_empty() { 0 } else { u32::from_le_bytes([a, b, c, d]).max(1) }
    }
}

pub(super) fn secret() -> Vec<u8> {
    (0..4).flat_map(|_| super::file::random().to_le_bytes()).collect()
}

pub fn shorten(text: &mut String) {
    text.truncate(text.floor_char_boundary(LONGEST_TEXT));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_hidden_whole_cut_off_or_by_the_line() {
        let variables = [("KEY", "sk-0123456789abcdefgh"), ("PEM", "first line\nsecond line"), ("N", "1")];
        let censor = Censor::new(variables.map(|(name, value)| (name.into(), value.into())));
        for (text, expected) in [
            ("exit 1: sk-0123456789abcdefgh refused", "exit 1: $KEY refused"),
            ("bad key sk-0123456789abc…", "bad key $KEY"),
            ("cannot parse 'second line'", "cannot parse '$PEM'"),
        ] {
            let mut text = text.to_owned();
            censor.apply(&mut text);
            assert_eq!(text, expected);
        }
    }
}
