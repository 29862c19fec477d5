//! Two passes over a document: one learns its shape, the next reads each scalar as text.
//!
//! Asked for "any" value, serde_yaml turns `1.10` into 1.1. Asked for a string it keeps the spelling, but to ask that
//! one must know that a scalar comes next.

use std::fmt;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, Visitor};

use super::guards::{refuse_deep_brackets, refuse_repeated_anchors, too_deep};
use super::{Entry, Kind, MAX_BYTES, MAX_DEPTH, MAX_NODES, Node, Site, slips};
use crate::spec::{Source, SpecError};

pub(super) fn document(source: &Arc<Source>) -> Result<Node, SpecError> {
    refuse_deep_brackets(source)?;
    let yaml = || serde_yaml::Deserializer::from_str(&source.text);
    let mut survey = Survey::default();
    survey.deserialize(yaml()).map_err(|error| slips::explain(source, &error, survey.refusal.take()))?;
    refuse_repeated_anchors(source)?;
    let mut reader = Reader { source, shapes: &survey.shapes, next: 0, refusal: None };
    if let [Shape::Void] = survey.shapes[..] {
        return Ok(Node { kind: Kind::Empty, site: Site::node(source, 0) });
    }
    let root = reader.deserialize(yaml());
    root.map_err(|error| reader.refusal.unwrap_or_else(|| slips::explain(source, &error, None)))
}

/// Where a node begins. serde_yaml tells positions only through errors, so this provokes one.
pub(super) fn offset_of(source: &Source, node: u32) -> usize {
    let mut survey = Survey { stop_at: Some(node), ..Survey::default() };
    let outcome = survey.deserialize(serde_yaml::Deserializer::from_str(&source.text));
    outcome.err().and_then(|error| error.location()).map_or(0, |location| location.index())
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// A document with nothing in it.
    Void,
    Null,
    Scalar,
    List,
    Map,
}

/// The first pass. It lists the nodes as they come, keys included, and holds them to the limits.
#[derive(Default)]
struct Survey {
    shapes: Vec<Shape>,
    bytes: usize,
    depth: usize,
    stop_at: Option<u32>,
    refusal: Option<String>,
}

impl Survey {
    fn meet<E: Error>(&mut self, shape: Shape) -> Result<(), E> {
        let node = self.shapes.len() as u32;
        self.shapes.push(shape);
        let refusal = if self.depth > MAX_DEPTH {
            too_deep()
        } else if node >= MAX_NODES || self.bytes > MAX_BYTES {
            format!("with its aliases expanded, this passes the limit of {MAX_NODES} items or {} MiB", MAX_BYTES >> 20)
        } else if self.stop_at == Some(node) {
            String::new()
        } else {
            return Ok(());
        };
        Err(E::custom(self.refusal.insert(refusal)))
    }
}

impl<'de> DeserializeSeed<'de> for &mut Survey {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<(), D::Error> {
        self.depth += 1;
        yaml.deserialize_any(&mut *self)?;
        self.depth -= 1;
        Ok(())
    }
}

macro_rules! scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: Error>(self, _: $type) -> Result<(), E> {
            self.meet(Shape::Scalar)
        }
    )*};
}

impl<'de> Visitor<'de> for &mut Survey {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        self.bytes += text.len();
        self.meet(Shape::Scalar)
    }

    fn visit_none<E: Error>(self) -> Result<(), E> {
        self.meet(Shape::Void)
    }

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.meet(Shape::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.meet(Shape::List)?;
        while items.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        self.meet(Shape::Map)?;
        while entries.next_key_seed(&mut *self)?.is_some() {
            entries.next_value_seed(&mut *self)?;
        }
        Ok(())
    }

    fn visit_enum<A: EnumAccess<'de>>(self, _: A) -> Result<(), A::Error> {
        Err(A::Error::custom(self.refusal.insert("YAML takes this `!` for a tag, which means nothing here".into())))
    }
}

/// The second pass.
struct Reader<'a> {
    source: &'a Arc<Source>,
    shapes: &'a [Shape],
    next: u32,
    refusal: Option<SpecError>,
}

impl<'de> DeserializeSeed<'de> for &mut Reader<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<Node, D::Error> {
        let (shape, site) = (self.shapes[self.next as usize], Site::node(self.source, self.next));
        self.next += 1;
        let kind = match shape {
            Shape::List | Shape::Map => yaml.deserialize_any(self)?,
            _ => match String::deserialize(yaml)? {
                text if text.is_empty() && shape == Shape::Null => Kind::Empty,
                text => Kind::Scalar(text),
            },
        };
        Ok(Node { kind, site })
    }
}

impl<'de> Visitor<'de> for &mut Reader<'_> {
    type Value = Kind;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or a mapping")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Kind, A::Error> {
        let mut nodes = Vec::new();
        while let Some(node) = items.next_element_seed(&mut *self)? {
            nodes.push(node);
        }
        Ok(Kind::List(nodes))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Kind, A::Error> {
        let site = Site::node(self.source, self.next - 1);
        let mut pairs = Vec::new();
        while let Some(key) = entries.next_key_seed(&mut *self)? {
            pairs.push((key, entries.next_value_seed(&mut *self)?));
        }
        mapping(&site, pairs).map(Kind::Map).map_err(|error| A::Error::custom(self.refusal.insert(error).message()))
    }
}

fn mapping(site: &Site, pairs: Vec<(Node, Node)>) -> Result<Vec<Entry>, SpecError> {
    let mut written: FxHashMap<String, Site> = FxHashMap::default();
    let mut entries = Vec::with_capacity(pairs.len());
    for (key, mut value) in pairs {
        let text = match key.kind {
            Kind::Scalar(text) => text,
            Kind::Map(_) => return Err(site.error("YAML takes this `{{` for a mapping").help(slips::QUOTE_BRACES)),
            _ => return Err(key.expected("a name as the key")),
        };
        if let Some(first) = written.insert(text.clone(), key.site.clone()) {
            let error = key.site.error(format!("the key `{text}` is repeated"));
            return Err(first.beside(error, "first given here").help("remove or rename one of them"));
        }
        // An empty value has no text to point at.
        if let Kind::Empty = value.kind {
            value.site = key.site.clone();
        }
        entries.push(Entry { key: text, site: key.site, value });
    }
    let Some(at) = entries.iter().position(|entry| entry.key == "<<") else { return Ok(entries) };
    let mut taken: FxHashSet<String> = written.into_keys().collect();
    let mut merged = Vec::new();
    for base in entries[at].value.items() {
        merged.extend(base.entries("a mapping to merge")?.iter().filter(|e| taken.insert(e.key.clone())).cloned());
    }
    entries.splice(at..=at, merged);
    Ok(entries)
}
