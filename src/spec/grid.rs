//! The keys that decide the points: `parameters`, `zip`, `table`, `sample`, `derive` and `where`.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::product::{Product, Shape};
use super::rows::{self, Rows};
use super::sample::Sample;
use super::table::MAX_COLUMNS;
use super::values::Declaration;
use super::vocabulary::check_column;
use super::written::Written;
use super::yaml::{Entry, Kind, Node, Site};
use super::{Reading, SpecError, keys};
use crate::expr::{Expr, Names, suggest};

#[derive(Clone, Debug)]
pub struct Grid {
    /// Parameters, then derived values. A name's position is its slot.
    pub columns: Vec<String>,
    pub parameters: usize,
    /// Their union gives the points.
    pub products: Vec<Product>,
    pub derived: Vec<Written<Expr>>,
    pub filter: Option<Written<Expr>>,
    /// Where there is one, it is the first axis of every product.
    pub table: Option<Rows>,
    /// Where to point at the size of the whole.
    pub site: Site,
}

impl Grid {
    /// `given` comes from `-p`. `taken` holds the names that commands use for other things.
    pub(super) fn read(
        root: &Node,
        given: &[Entry],
        taken: &[String],
        reading: &mut Reading,
    ) -> Result<Grid, SpecError> {
        let is_given = |name: &str| given.iter().any(|entry| entry.key == name);
        let table = root.get("table").map(|node| rows::read(node, is_given, taken, reading)).transpose()?;
        let (base, header, table) =
            table.map_or_else(Default::default, |(base, header, rows)| (base, header, Some(rows)));
        let mappings = mappings(root, given, reading)?;
        let derived =
            root.get("derive").map_or(Ok(&[][..]), |node| node.entries("a mapping of names to expressions"))?;
        let derived: Vec<&Entry> = derived.iter().filter(|entry| !is_given(&entry.key)).collect();

        // For each name, where the spec first gives it; `None` for a column of the table.
        let mut columns: IndexMap<&str, Option<&Site>> = header.iter().map(|name| (name.as_str(), None)).collect();
        for declared in mappings.iter().flatten() {
            add_column(&mut columns, declared.entry, header.len(), taken)?;
        }
        let parameters = columns.len();
        for entry in &derived {
            add_column(&mut columns, entry, parameters, taken)?;
        }
        let names = Names::new(columns.keys(), parameters);
        let declared: Vec<&str> = columns.keys().copied().take(parameters).skip(header.len()).collect();
        let mut shape = Shape {
            names: &names,
            slots: columns.keys().copied().zip(0..).collect(),
            zipped: root.get("zip").map_or(Ok(FxHashMap::default()), |node| zipped(node, &declared))?,
            sample: root.get("sample").map(|node| Sample::read(node).map(|sample| (sample, node))).transpose()?,
            base,
            drew: false,
        };
        let products = mappings.iter().map(|mapping| shape.product(mapping, reading)).collect::<Result<_, _>>()?;
        if let Some((_, node)) = shape.sample.filter(|_| !shape.drew && given.is_empty()) {
            let help =
                "give a parameter a distribution, such as `uniform(0, 1)` or `choice(a, b)`; lists are not sampled";
            return Err(node.error("`sample` has nothing to draw").help(help));
        }
        Ok(Grid {
            columns: columns.keys().map(|name| name.to_string()).collect(),
            parameters,
            products,
            derived: derived.iter().map(|entry| derivation(&entry.value, &names)).collect::<Result<_, _>>()?,
            filter: root.get("where").map(|node| expression(node, &names)).transpose()?,
            table,
            site: columns.values().flatten().next().map_or(&root.site, |site| site).clone(),
        })
    }
}

pub(super) fn expression(node: &Node, names: &Names) -> Result<Written<Expr>, SpecError> {
    if let Kind::List(_) = node.kind {
        return Err(node.expected("an expression").help("join conditions with `and`; quote text that starts with `[`"));
    }
    let text = node.scalar("an expression")?;
    Written::new(text, &node.site, |text| Expr::parse(text, names)).map_err(|error| match text.contains("{{") {
        true => error.help("this is an expression already, so names stand in it without `{{ }}`"),
        false => error,
    })
}

/// An expression, or else text with placeholders.
fn derivation(node: &Node, names: &Names) -> Result<Written<Expr>, SpecError> {
    let unbraced = |text: &str| text.replace("{{", "(").replace("}}", ")");
    expression(node, names).or_else(|error| match node.scalar("") {
        // `{{n}} * 2` may be meant as arithmetic, and must not quietly become text.
        Ok(text) if text.contains("{{") && Expr::parse(&unbraced(text), names).is_err() => {
            Written::new(text, &node.site, |text| Expr::text(text, names))
        }
        Ok(text) if text.contains("{{") => Err(error.help("to join texts, write `a + '-' + b`")),
        _ => Err(error),
    })
}

/// The mappings of the union. `-p` replaces a parameter's values where it stands, or else adds it to them all.
fn mappings<'a>(
    root: &'a Node,
    given: &'a [Entry],
    reading: &mut Reading,
) -> Result<Vec<Vec<Declaration<'a>>>, SpecError> {
    let mut mappings = match root.get("parameters") {
        None => vec![Vec::new()],
        Some(node) if node.items().is_empty() => return Err(node.error("this list is empty, which leaves no points")),
        Some(node) => node.items().iter().map(Declaration::all_in).collect::<Result<_, _>>()?,
    };
    let listed: Vec<&str> = mappings.iter().flatten().map(|declared| declared.entry.key.as_str()).collect();
    for entry in given {
        if listed.contains(&entry.key.as_str()) {
            let replaced = mappings.iter_mut().flatten().filter(|declared| declared.entry.key == entry.key);
            replaced.for_each(|declared| declared.values = &entry.value);
        } else {
            if let Some(close) = suggest(&entry.key, listed.iter().copied()) {
                reading.notes.push(format!("`-p {}` adds a parameter; did you mean `{close}`?", entry.key));
            }
            let added = Declaration::new(entry)?;
            mappings.iter_mut().for_each(|mapping| mapping.push(added));
        }
    }
    Ok(mappings)
}

/// The first `closed` columns come from another key, so the entry may not repeat one of them.
fn add_column<'a>(
    columns: &mut IndexMap<&'a str, Option<&'a Site>>,
    entry: &'a Entry,
    closed: usize,
    taken: &[String],
) -> Result<(), SpecError> {
    let name = entry.key.as_str();
    match columns.get_full(name) {
        Some((slot, _, Some(first))) if slot < closed => {
            Err(first.beside(entry.site.error(format!("`{name}` is a parameter already")), "given here"))
        }
        Some((_, _, None)) => Err(entry.site.error(format!("`{name}` is a column of the table already"))),
        Some(_) => Ok(()),
        None if columns.len() >= MAX_COLUMNS => {
            Err(entry.site.error(format!("this passes the limit of {MAX_COLUMNS} names")))
        }
        None => {
            columns.insert(name, Some(&entry.site));
            check_column(name, taken, |message| entry.site.error(message))
        }
    }
}

fn zipped<'a>(node: &'a Node, declared: &[&str]) -> Result<FxHashMap<&'a str, (usize, &'a Node)>, SpecError> {
    let flat = node.items().iter().all(|item| !matches!(item.kind, Kind::List(_)));
    let mut zipped = FxHashMap::default();
    for (number, group) in if flat { std::slice::from_ref(node) } else { node.items() }.iter().enumerate() {
        if group.items().len() < 2 {
            return Err(group.error("a group to zip needs two names or more").help("write it as `zip: [[a, b]]`"));
        }
        for item in group.items() {
            let name = item.scalar("the name of a parameter")?;
            if !declared.contains(&name) {
                let error = item.error(format!("cannot zip `{name}`, which is not under `parameters`"));
                return Err(error.help(keys::nearest(name, declared)));
            }
            if zipped.insert(name, (number, group)).is_some() {
                return Err(item
                    .error(format!("`{name}` is zipped twice"))
                    .help("put all that advance together in one group"));
            }
        }
    }
    Ok(zipped)
}
