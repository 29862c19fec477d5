//! Finds, before anything runs, the errors that show only at some points.
//!
//! A placeholder or expression is tried on the combinations of just those axes that it reads, which in most sweeps
//! are far fewer than the points. Past a budget only a spread of them is tried, and a task that fails says so itself.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use rustc_hash::FxHashSet;

use super::Space;
use super::block::{Part, Rule};
use super::points::Piece;
use super::render::Setting;
use crate::expr::Value;
use crate::spec::{SpecError, StepSpec, Values};

/// The most combinations for one placeholder or expression, if the step's texts are short.
pub const MAX_TRIED: u64 = 1 << 20;
/// How many are tried where there are more.
const SPREAD: u64 = 2048;
/// Texts up to this many bytes count as short.
const SHORT: u64 = 256;

impl Space {
    pub(super) fn vet(&self) -> Result<(), SpecError> {
        let grid = &self.spec.grid;
        let mut allowance = 4 * MAX_TRIED;
        for piece in &self.points.pieces {
            // Derived values that read the same axes are tried together.
            let mut by_axes = BTreeMap::<Vec<bool>, Vec<usize>>::new();
            for slot in grid.parameters..grid.columns.len() {
                by_axes.entry(piece.block.part(grid, [slot]).axes).or_default().push(slot);
            }
            for slots in by_axes.into_values() {
                let part = piece.block.part(grid, slots);
                self.try_along(piece, &part, &part.axes, &mut allowance, MAX_TRIED, |_| Ok(()))?;
            }
            for (step, layout) in self.spec.steps.iter().zip(&self.layouts) {
                self.vet_step(piece, step, &layout.hidden, &mut allowance)?;
            }
        }
        Ok(())
    }

    fn vet_step(&self, piece: &Piece, step: &StepSpec, hidden: &[usize], allowance: &mut u64) -> Result<(), SpecError> {
        let grid = &self.spec.grid;
        let read = step.mentions.iter().flat_map(|mention| &mention.read).copied();
        let read: BTreeSet<usize> = read.filter(|slot| *slot < grid.columns.len() && !hidden.contains(slot)).collect();
        let whole = piece.block.part(grid, read.iter().copied());
        let rehearse = |point: &[Option<Value>]| Setting::new(self, step, point).rehearse();
        let size: u64 = step.mentions.iter().map(|mention| mention.origin.text.len() as u64).sum();
        let budget = (MAX_TRIED * SHORT / size.max(SHORT)).max(SPREAD);

        let computed = step.mentions.iter().flat_map(|mention| &mention.computed);
        let mut tried: BTreeSet<Vec<bool>> =
            computed.map(|slots| piece.block.part(grid, slots.iter().copied()).axes).collect();
        tried.insert(vec![false; piece.block.axes.len()]);
        for axes in &tried {
            self.try_along(piece, &whole, axes, allowance, budget, rehearse)?;
        }
        // Whether a value can be inserted depends on its kind, so one of each kind is enough.
        let mut kinds = FxHashSet::default();
        for part in
            read.iter().map(|&slot| piece.block.part(grid, [slot])).filter(|part| tried.insert(part.axes.clone()))
        {
            let budget = if part.assignments.iter().all(|of| is_uniform(&of.rule)) { SPREAD } else { MAX_TRIED };
            self.try_along(piece, &whole, &part.axes, allowance, budget, |point| {
                let novel = read.iter().filter(|&&slot| kinds.insert((slot, point[slot].as_ref().map(kind)))).count();
                if novel > 0 { rehearse(point) } else { Ok(()) }
            })?;
        }
        Ok(())
    }

    /// Fills `part` and calls `test` at each combination of `axes`.
    fn try_along(
        &self,
        piece: &Piece,
        part: &Part,
        axes: &[bool],
        allowance: &mut u64,
        budget: u64,
        mut test: impl FnMut(&[Option<Value>]) -> Result<(), SpecError>,
    ) -> Result<(), SpecError> {
        let grid = &self.spec.grid;
        let count = piece.selection.projections(axes);
        let tried = if count <= budget.min(*allowance) { count } else { count.min(SPREAD) };
        *allowance = allowance.saturating_sub(tried);
        let (mut position, mut point) = (piece.block.origin(), vec![None; grid.columns.len()]);
        for turn in 0..tried {
            piece.selection.project(axes, (turn * (count - 1) / (tried - 1).max(1)) as u32, &mut position);
            part.fill(grid, &position, &mut point)?;
            test(&point).map_err(|error| part.situate(grid, error, &position, &point))?;
        }
        Ok(())
    }
}

/// Whether a spread of its values is sure to show every kind that matters.
fn is_uniform(rule: &Rule) -> bool {
    match rule {
        Rule::Pick { values: Values::Sequence(_), when: None, .. } => true,
        Rule::Pick { values: Values::Listed(values), when: None, .. } => {
            values.iter().all(|v| kind(v) == kind(&values[0]))
        }
        _ => false,
    }
}

/// What the rules for quoting and for paths can tell apart: how a value starts, and which punctuation it holds.
fn kind(value: &Value) -> impl Hash + Eq + use<> {
    let mark = |byte: u8| match byte {
        b'0'..=b'9' => b'0',
        _ if byte.is_ascii_alphabetic() => b'a',
        _ => byte.min(127),
    };
    let bytes = value.as_str().as_bytes();
    let marks = bytes.iter().fold(0u128, |marks, &byte| marks | 1 << mark(byte));
    let start = bytes.first().map(|&byte| (mark(byte), byte == b'0'));
    (marks, start, value.number().is_some(), bytes.windows(2).any(|pair| pair == b".."))
}
