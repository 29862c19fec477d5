//! One mapping of `parameters` as a product of axes. Zipped lists, the table and the sample each make one axis.

use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::sample::{MAX_DRAWN, MAX_DRAWN_BYTES, Sample};
use super::table::Cells;
use super::values::{Declaration, Supply, Values, fingerprint};
use super::written::Written;
use super::yaml::Node;
use super::{Reading, SpecError, doubts, keys};
use crate::expr::{Expr, Names};

#[derive(Clone, Debug, Default)]
pub struct Product {
    pub axes: Vec<Axis>,
    /// As listed, after the table's.
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub slot: usize,
    pub axis: usize,
    pub values: Values,
    pub when: Option<Written<Expr>>,
}

/// Parameters that advance together, through rows that all differ.
#[derive(Clone, Debug)]
pub struct Axis {
    pub len: u32,
    pub members: usize,
    /// The row at each place, where repeated rows were left out.
    rows: Option<Arc<[u32]>>,
}

impl Axis {
    #[inline]
    pub fn row(&self, place: u32) -> u32 {
        self.rows.as_ref().map_or(place, |rows| rows[place as usize])
    }

    /// Over lists of one length. Also gives the first row that was left out.
    pub(super) fn over(lists: &[&Values]) -> (Axis, Option<u32>) {
        let (len, members) = (lists[0].len(), lists.len());
        if len == 1 || lists.iter().any(|list| list.stored(0).is_none()) {
            return (Axis { len, members, rows: None }, None);
        }
        let mut seen = FxHashSet::with_capacity_and_hasher(len as usize, FxBuildHasher);
        let texts = |row| lists.iter().map(move |list| list.stored(row));
        let rows: Vec<u32> = (0..len).filter(|&row| seen.insert(fingerprint(texts(row)))).collect();
        let repeated = (0..len).find(|&row| rows.get(row as usize) != Some(&row));
        (Axis { len: rows.len() as u32, members, rows: repeated.map(|_| rows.into()) }, repeated)
    }
}

/// The keys that shape every mapping of a union alike.
pub(super) struct Shape<'a> {
    pub names: &'a Names,
    pub slots: FxHashMap<&'a str, usize>,
    /// For each zipped name, its group's number and node.
    pub zipped: FxHashMap<&'a str, (usize, &'a Node)>,
    pub sample: Option<(Sample, &'a Node)>,
    /// The table, which every mapping is crossed with.
    pub base: Product,
    /// Whether any mapping so far has drawn from the sample.
    pub drew: bool,
}

#[derive(PartialEq, Eq, Hash)]
enum Company {
    Alone(usize),
    Zipped(usize),
    Drawn,
}

impl Shape<'_> {
    pub fn product(&mut self, declarations: &[Declaration], reading: &mut Reading) -> Result<Product, SpecError> {
        let supplies = declarations.iter().map(|declared| declared.supply(reading.folder, reading.outside));
        let (values, drawn) = self.draw(declarations, supplies.collect::<Result<_, _>>()?)?;
        let mut companies: indexmap::IndexMap<Company, Vec<usize>> = indexmap::IndexMap::new();
        let mut product = self.base.clone();
        for (at, declared) in declarations.iter().enumerate() {
            let name = declared.entry.key.as_str();
            reading.notes.extend(doubts::about_values(name, declared.values));
            let company = match (drawn.contains(&at), self.zipped.get(name)) {
                (true, Some((_, group))) => {
                    return Err(group.error(format!("cannot zip `{name}`, which is drawn by `sample`")));
                }
                (true, None) => Company::Drawn,
                (false, Some((group, _))) => Company::Zipped(*group),
                (false, None) => Company::Alone(at),
            };
            let company = companies.entry(company);
            let axis = self.base.axes.len() + company.index();
            company.or_default().push(at);
            let when = declared.when.map(|node| super::grid::expression(node, self.names)).transpose()?;
            product.parameters.push(Parameter { slot: self.slots[name], axis, values: values[at].clone(), when });
        }
        for (company, members) in &companies {
            let names: Vec<&str> = members.iter().map(|&at| declarations[at].entry.key.as_str()).collect();
            let lists: Vec<&Values> = members.iter().map(|&at| &values[at]).collect();
            if let Some(odd) = lists.iter().position(|list| list.len() != lists[0].len()) {
                let lengths = [0, odd].map(|at| format!("`{}` has {}", names[at], lists[at].len())).join(" and ");
                return Err(self.zipped[names[0]].1.error(format!("cannot zip lists of unequal length: {lengths}")));
            }
            let (axis, repeated) = Axis::over(&lists);
            if let Some(row) = repeated {
                let example = keys::listed(&lists.iter().filter_map(|list| list.stored(row)).collect::<Vec<_>>());
                let (names, kind) = (keys::listed(&names), if *company == Company::Drawn { "draws" } else { "values" });
                let (all, distinct) = (lists[0].len(), axis.len);
                reading.notes.push(format!(
                    "{names}: only {distinct} of {all} {kind} differ; repeats such as {example} run once"
                ));
            }
            product.axes.push(axis);
        }
        Ok(product)
    }

    /// The values of each declaration, and which of them were drawn.
    fn draw(
        &mut self,
        declared: &[Declaration],
        supplies: Vec<Supply>,
    ) -> Result<(Vec<Values>, Vec<usize>), SpecError> {
        let drawn: Vec<usize> = (0..supplies.len()).filter(|&at| matches!(supplies[at], Supply::Drawn(_))).collect();
        let names: Vec<&str> = drawn.iter().map(|&at| declared[at].entry.key.as_str()).collect();
        let coordinates = match (drawn.first(), self.sample) {
            (None, _) => Vec::new(),
            (Some(&first), None) => {
                let error = declared[first]
                    .values
                    .error(format!("`{}` is a distribution, but the spec has no `sample`", names[0]));
                return Err(error.help("add `sample: {count: 64}` at the top level of the spec"));
            }
            (_, Some((sample, node))) if u64::from(sample.count) * names.len() as u64 > MAX_DRAWN => {
                return Err(node.error(format!("this sample passes the limit of {MAX_DRAWN} drawn values")));
            }
            (_, Some((sample, _))) => sample.coordinates(&names),
        };
        self.drew |= !drawn.is_empty();
        let mut coordinates = coordinates.into_iter();
        let values = supplies.into_iter().zip(declared).map(|(supply, declared)| match supply {
            Supply::Fixed(values) => Ok(values),
            Supply::Drawn(distribution) => {
                let mut cells = Cells::default();
                for unit in coordinates.next().into_iter().flatten() {
                    cells.push(distribution.at(unit).as_str());
                    if cells.bytes() > MAX_DRAWN_BYTES {
                        let limit = MAX_DRAWN_BYTES >> 30;
                        return Err(declared
                            .values
                            .error(format!("these draws pass the limit of {limit} GiB of text")));
                    }
                }
                Ok(Values::Texts(Arc::new(cells)))
            }
        });
        Ok((values.collect::<Result<_, _>>()?, drawn))
    }
}
