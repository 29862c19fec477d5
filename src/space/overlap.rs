//! Tells which blocks of a union might repeat a point, so that the rest need not be enumerated.

use rustc_hash::FxHashSet;

use super::block::{Block, Rule};
use crate::expr::Value;
use crate::spec::{Grid, Values};

/// Beyond so many blocks, comparing them in pairs costs more than comparing their points.
const MAX_BLOCKS: usize = 256;
/// The longest list that is compared with another.
const MAX_VALUES: u32 = 10_000;

/// What a block may hold in one slot.
#[derive(Clone)]
enum Reach {
    Absent,
    /// Always one of these.
    Among(FxHashSet<Value>),
    /// Always something.
    Present,
    Unknown,
}

/// For each block, whether one of its points might equal another of its own or of another block.
pub fn may_repeat(grid: &Grid, blocks: &[Block]) -> Vec<bool> {
    if blocks.len() > MAX_BLOCKS {
        return vec![true; blocks.len()];
    }
    let reaches: Vec<Vec<Reach>> = blocks.iter().filter(|_| blocks.len() > 1).map(|block| reach(grid, block)).collect();
    let overlaps = |one: usize| {
        let mut others = reaches.iter().enumerate().filter(|(other, _)| *other != one);
        others.any(|(_, other)| !reaches[one].iter().zip(other).any(|(a, b)| are_apart(a, b)))
    };
    blocks.iter().enumerate().map(|(at, block)| repeats_itself(block) || overlaps(at)).collect()
}

/// Rows that differ only in a conditional parameter fall together where it is absent.
fn repeats_itself(block: &Block) -> bool {
    let conditional = block.assignments.iter().filter(|assignment| assignment.is_conditional());
    conditional.filter_map(|assignment| assignment.axis()).any(|axis| block.axes[axis].members > 1)
}

fn reach(grid: &Grid, block: &Block) -> Vec<Reach> {
    let mut reach = vec![Reach::Absent; grid.parameters];
    for assignment in &block.assignments {
        reach[assignment.slot] = match &assignment.rule {
            Rule::Derive(_) => continue,
            Rule::Pick { when: Some(_), .. } | Rule::Pick { values: Values::Column(_), .. } => Reach::Unknown,
            Rule::Pick { values, .. } if values.len() > MAX_VALUES => Reach::Present,
            Rule::Pick { values, .. } => Reach::Among((0..values.len()).filter_map(|row| values.get(row)).collect()),
        };
    }
    reach
}

fn are_apart(a: &Reach, b: &Reach) -> bool {
    match (a, b) {
        (Reach::Among(a), Reach::Among(b)) => a.is_disjoint(b),
        (Reach::Absent, other) | (other, Reach::Absent) => matches!(other, Reach::Among(_) | Reach::Present),
        _ => false,
    }
}
