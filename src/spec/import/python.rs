//! YAML values as a Python program would pass them on.

use serde_yaml::Value as Typed;

use crate::spec::yaml::{Kind, Node};

#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    None,
    Boolean(bool),
    Number(String),
    Text(String),
    List(Vec<Object>),
    Dict(Vec<(String, Object)>),
}

impl Object {
    /// `typed` is the same node with YAML's types, which show what was in quotes. `document` is the whole file.
    pub fn read(node: &Node, typed: &Typed, document: &str) -> Self {
        let text = match &node.kind {
            Kind::Empty => return Self::None,
            Kind::List(items) => {
                return Self::List(
                    items.iter().enumerate().map(|(index, item)| Self::read(item, &typed[index], document)).collect(),
                );
            }
            Kind::Map(entries) => {
                let read = entries
                    .iter()
                    .map(|entry| (entry.key.clone(), Self::read(&entry.value, &typed[&entry.key], document)));
                return Self::Dict(read.collect());
            }
            Kind::Scalar(text) => text,
        };
        // Python's YAML takes these for booleans. Ours does not, so it cannot say whether they were in quotes.
        let never_quoted = || ['"', '\''].iter().all(|quote| !document.contains(&format!("{quote}{text}{quote}")));
        match text.as_str() {
            "yes" | "Yes" | "YES" | "on" | "On" | "ON" if never_quoted() => Self::Boolean(true),
            "no" | "No" | "NO" | "off" | "Off" | "OFF" if never_quoted() => Self::Boolean(false),
            _ if typed.is_string() => Self::Text(text.clone()),
            "true" | "True" | "TRUE" => Self::Boolean(true),
            "false" | "False" | "FALSE" => Self::Boolean(false),
            "null" | "Null" | "NULL" | "~" => Self::None,
            _ if is_whole(text) => Self::Number(text.trim_start_matches('+').into()),
            _ => crate::expr::Value::new(text)
                .number()
                .map_or_else(|| Self::Text(text.clone()), |x| Self::Number(float(x))),
        }
    }

    /// As `str` gives it.
    pub fn printed(&self) -> String {
        if let Self::Text(text) = self { text.clone() } else { self.written(false) }
    }

    /// As `json.dumps` or else `repr` gives it.
    pub fn written(&self, json: bool) -> String {
        match self {
            Self::None => if json { "null" } else { "None" }.into(),
            Self::Boolean(truth) if json => truth.to_string(),
            Self::Boolean(truth) => if *truth { "True" } else { "False" }.into(),
            Self::Number(text) => text.clone(),
            Self::Text(text) if json || text.contains(|c: char| c == '\'' || c.is_control()) => {
                serde_json::Value::from(&**text).to_string()
            }
            Self::Text(text) => format!("'{}'", text.replace('\\', "\\\\")),
            Self::List(items) => {
                format!("[{}]", items.iter().map(|item| item.written(json)).collect::<Vec<_>>().join(", "))
            }
            Self::Dict(entries) => {
                let entries = entries
                    .iter()
                    .map(|(key, value)| format!("{}: {}", Self::Text(key.clone()).written(json), value.written(json)));
                format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
            }
        }
    }
}

pub fn is_whole(text: &str) -> bool {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// As Python prints it: `0.1`, `2.0`, `1e-05`.
pub fn float(x: f64) -> String {
    let shortest = format!("{x:?}");
    match shortest.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => shortest,
    }
}
