//! Metrics from JSON, with numbers spelled as the program wrote them.

use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;
use std::{fs, io};

use indexmap::IndexMap;
use regex::{Captures, Regex};
use serde_json::value::RawValue;

pub const FILE: &str = "metrics.json";
const LARGEST_FILE: u64 = 4 << 20;
const MOST: usize = 10_000;
/// What is nested deeper stays JSON text, as lists do.
const DEEPEST: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("it is not a file of at most {} MiB", LARGEST_FILE >> 20)]
    TooLarge,
    #[error("it holds more than {MOST} values")]
    TooMany,
    #[error("it is not a JSON object: {0}")]
    Malformed(#[from] serde_json::Error),
}

/// None if the folder has no such file.
pub fn from_folder(out: &Path) -> Result<Vec<(String, String)>, Error> {
    let path = out.join(FILE);
    match fs::metadata(&path) {
        Err(_) => Ok(Vec::new()),
        Ok(found) if !found.is_file() || found.len() > LARGEST_FILE => Err(Error::TooLarge),
        Ok(_) => from_json(&fs::read(path)?),
    }
}

pub fn from_json(bytes: &[u8]) -> Result<Vec<(String, String)>, Error> {
    let text = String::from_utf8_lossy(bytes);
    let mut metrics = Vec::new();
    flatten(&quote_non_finite(text.trim_start_matches('\u{feff}')), "", 1, &mut metrics)?;
    Ok(metrics)
}

/// Python writes `NaN` and `Infinity` bare, which JSON does not allow; a diverged run is just when they matter.
fn quote_non_finite(text: &str) -> Cow<'_, str> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|NaN|-?Infinity"#).expect("the pattern is valid"));
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text.into();
    }
    TOKEN.replace_all(text, |token: &Captures| match &token[0] {
        string if string.starts_with('"') => string.to_owned(),
        word => format!("\"{word}\""),
    })
}

fn flatten(object: &str, prefix: &str, depth: usize, metrics: &mut Vec<(String, String)>) -> Result<(), Error> {
    for (key, value) in serde_json::from_str::<IndexMap<String, &RawValue>>(object)? {
        let (name, value) = (format!("{prefix}{key}"), value.get());
        match value.as_bytes().first() {
            Some(b'n') => {}
            Some(b'{') if depth < DEEPEST => flatten(value, &(name + "."), depth + 1, metrics)?,
            Some(b'"') => metrics.push((name, serde_json::from_str(value).unwrap_or_else(|_| value.to_owned()))),
            _ => metrics.push((name, value.lines().map(str::trim).collect())),
        }
        if metrics.len() > MOST {
            return Err(Error::TooMany);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(json: &str) -> Vec<String> {
        from_json(json.as_bytes()).unwrap().iter().map(|(name, value)| format!("{name}={value}")).collect()
    }

    #[test]
    fn spelling_is_kept_and_objects_are_flattened() {
        let json =
            "\u{feff}{\"z\": 1.10, \"a\": {\"b\": {\"c\": 1e-3}, \"gone\": null}, \"t\": \"x\\n\", \"l\": [\n 1,\n 2]}";
        assert_eq!(shown(json), ["z=1.10", "a.b.c=1e-3", "t=x\n", "l=[1,2]"]);
    }

    #[test]
    fn pythons_non_finite_numbers_are_accepted() {
        let json = r#"{"a": NaN, "b": -Infinity, "NaN": "a \"NaN\" here"}"#;
        assert_eq!(shown(json), ["a=NaN", "b=-Infinity", "NaN=a \"NaN\" here"]);
    }

    #[test]
    fn absurd_input_is_refused_or_bounded() {
        assert!(from_json(b"[1, 2]").is_err() && from_json(b"{'a': 1}").is_err());
        let deep = format!("{}1{}", "{\"a\":".repeat(20_000), "}".repeat(20_000));
        assert_eq!(shown(&deep).len(), 1);
        let wide: Vec<String> = (0..=MOST).map(|index| format!("\"k{index}\": 0")).collect();
        assert!(matches!(from_json(format!("{{{}}}", wide.join(",")).as_bytes()), Err(Error::TooMany)));
    }
}
