//! One entry of `parameters`, and the values that it stands for.

use std::path::Path;
use std::sync::Arc;

use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_128;

use super::table::Cells;
use super::written::Written;
use super::yaml::{Entry, Kind, Node};
use super::{Outside, SpecError, doubts, keys};
use crate::expr::{self, Distribution, Form, Sequence, Value};

/// The most points in a sweep. A task's index must fit 32 bits.
pub const MAX_POINTS: u64 = 4_000_000_000;

/// A parameter's values, by row. Cheap to clone.
#[derive(Clone, Debug)]
pub enum Values {
    Listed(Arc<[Value]>),
    /// Computed when asked for, and all different.
    Sequence(Sequence),
    Texts(Arc<Cells>),
    /// Of the table, where an empty cell leaves the parameter absent.
    Column(Arc<Cells>),
}

impl Values {
    pub fn len(&self) -> u32 {
        match self {
            Values::Listed(values) => values.len() as u32,
            Values::Sequence(sequence) => sequence.len() as u32,
            Values::Texts(cells) | Values::Column(cells) => cells.len() as u32,
        }
    }

    #[inline]
    pub fn get(&self, row: u32) -> Option<Value> {
        match self {
            Values::Listed(values) => Some(values[row as usize].clone()),
            Values::Sequence(sequence) => Some(sequence.nth(row.into())),
            Values::Texts(cells) => Some(Value::new(cells.get(row as usize))),
            Values::Column(cells) => Some(cells.get(row as usize)).filter(|cell| !cell.is_empty()).map(Value::new),
        }
    }

    /// `None` for a sequence, which stores no text.
    pub(super) fn stored(&self, row: u32) -> Option<&str> {
        match self {
            Values::Listed(values) => Some(values[row as usize].as_str()),
            Values::Sequence(_) => None,
            Values::Texts(cells) | Values::Column(cells) => Some(cells.get(row as usize)),
        }
    }
}

/// A hash of texts, some of them absent, that is wide enough to stand for them. Task ids are made with it, so it
/// must never change.
pub fn fingerprint<'a>(texts: impl IntoIterator<Item = Option<&'a str>>) -> u128 {
    let mut bytes = SmallVec::<[u8; 256]>::new();
    for text in texts {
        bytes.extend_from_slice(text.unwrap_or("").as_bytes());
        // Neither byte occurs in UTF-8.
        bytes.push(if text.is_some() { 0xff } else { 0xfe });
    }
    xxh3_128(&bytes)
}

/// A parameter as the spec gives it.
#[derive(Clone, Copy)]
pub(super) struct Declaration<'a> {
    pub entry: &'a Entry,
    pub values: &'a Node,
    pub when: Option<&'a Node>,
}

pub(super) enum Supply {
    Fixed(Values),
    Drawn(Distribution),
}

impl<'a> Declaration<'a> {
    pub fn all_in(mapping: &'a Node) -> Result<Vec<Declaration<'a>>, SpecError> {
        let entries = mapping.entries("a mapping of names to values")?;
        // First, because the value before a stray key is cut short too, and its error would mislead.
        if let Some(bare) = entries.iter().find(|entry| matches!(entry.value.kind, Kind::Empty)) {
            let help = keys::split_by_comma(bare).unwrap_or_else(|| "list some, or write \"\" for empty text".into());
            return Err(bare.site.error(format!("`{}` has no values", bare.key)).help(help));
        }
        entries.iter().map(Declaration::new).collect()
    }

    pub fn new(entry: &'a Entry) -> Result<Declaration<'a>, SpecError> {
        let (name, node) = (&entry.key, &entry.value);
        let Kind::Map(entries) = &node.kind else { return Ok(Declaration { entry, values: node, when: None }) };
        if let Some(range) = entries.first().and_then(|first| doubts::meant_range(&format!("{{{}}}", first.key))) {
            return Err(node.error("a range has no braces").help(format!("write `{name}: {range}`")));
        }
        let checked = keys::check(node, "in a parameter", &[keys::PARAMETER]);
        match (node.get("values"), checked, entries.first()) {
            (Some(values), checked, _) => checked.map(|()| Declaration { entry, values, when: node.get("when") }),
            (None, Err(error), Some(first)) if !first.key.starts_with("val") => {
                Err(error.help(format!("a name within a group is written with a dot: `{name}.{}`", first.key)))
            }
            (None, checked, _) => checked.and(Err(entry.site.error(format!("`{name}` has no `values`")))),
        }
    }

    pub fn supply(&self, folder: &Path, outside: &mut Outside) -> Result<Supply, SpecError> {
        let node = self.values;
        let texts = |cells: Result<Cells, String>, action: &str, nothing: String| match cells {
            Ok(cells) if cells.is_empty() => Err(node.error(nothing)),
            Ok(cells) => Ok(Values::Texts(Arc::new(cells))),
            Err(cause) => Err(node.error(format!("cannot {action}: {cause}"))),
        };
        let lines = |text: &str| text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let from_here = |error: SpecError| error.note(format!("paths start in {}", folder.display()));
        let text = match &node.kind {
            Kind::List(items) => return self.listed(items).map(Supply::Fixed),
            _ => node.scalar("a list, a range or a constant")?,
        };
        Ok(Supply::Fixed(match Written::new(text, &node.site, form)?.parsed {
            Form::Distribution(distribution) => return Ok(Supply::Drawn(distribution)),
            Form::Constant(value) => Values::Listed([value].into()),
            Form::Sequence(sequence) if sequence.len() > MAX_POINTS => {
                return Err(
                    node.error(format!("these {} values pass the limit of {MAX_POINTS} points", sequence.len()))
                );
            }
            // Short ones are spelled out once, which makes filters faster.
            Form::Sequence(sequence) if sequence.len() <= 1 << 16 => {
                Values::Listed((0..sequence.len()).map(|row| sequence.nth(row)).collect())
            }
            Form::Sequence(sequence) => Values::Sequence(sequence),
            Form::Files(pattern) => {
                let paths = outside.matches(folder, &pattern).map(|paths| paths.iter().collect());
                texts(paths, &format!("search `{pattern}`"), format!("no file matches `{pattern}`"))
                    .map_err(from_here)?
            }
            Form::Lines(name) => {
                let found = outside.file(folder, &name).map(|file| lines(&file.text));
                texts(found, &format!("read {name}"), format!("{name} has no lines")).map_err(from_here)?
            }
            Form::Output(command) => {
                let printed = outside.output(folder, &command).map(|text| lines(text));
                texts(printed, &format!("take values from `{command}`"), format!("`{command}` prints nothing"))?
            }
        }))
    }

    fn listed(&self, items: &[Node]) -> Result<Values, SpecError> {
        if items.is_empty() {
            let error = self.values.error(format!("the list of `{}` is empty, which leaves no points", self.entry.key));
            return Err(error.help("give it a value, or remove the parameter"));
        }
        let values = items.iter().map(|item| item.scalar("a single value").map(Value::new));
        values.collect::<Result<_, _>>().map(Values::Listed)
    }
}

/// Text that was pasted from a page may have no-break spaces, which must not turn a range into a constant.
fn form(text: &str) -> Result<Form, expr::Error> {
    match Form::parse(text) {
        // Two spaces are as many bytes as one of those, so the places of errors stay right.
        Ok(Form::Constant(_)) | Err(_) if text.contains('\u{a0}') => {
            match Form::parse(&text.replace('\u{a0}', "  "))? {
                Form::Constant(_) => Ok(Form::Constant(Value::new(text))),
                form => Ok(form),
            }
        }
        outcome => outcome,
    }
}
