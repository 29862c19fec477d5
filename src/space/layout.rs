//! Which points make up each task of a step, and which columns the step sees. This is where `per` acts.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::link::Grouping;
use super::points::Points;
use crate::expr::Value;
use crate::spec::{Grid, SpecError, StepSpec, fingerprint};

/// The most points that `per` or `chain` sorts into groups.
pub const MAX_GROUPED: u64 = 50_000_000;

pub struct Layout {
    /// A group for each task, holding its points.
    pub tasks: Grouping,
    /// The slot of each of the step's columns. Those that identify a task come first.
    pub slots: Vec<usize>,
    pub identifying: usize,
    /// The identifying slots in the order of their names.
    pub by_name: Vec<usize>,
    /// The slots that the step does not see.
    pub hidden: Vec<usize>,
}

impl Layout {
    pub fn new(grid: &Grid, points: &Points, step: &StepSpec) -> Result<Layout, SpecError> {
        let all = 0..grid.columns.len();
        let (tasks, identity, seen) = match &step.per {
            Some(per) if !(0..grid.parameters).all(|slot| per.contains(&slot)) => {
                let determined = determined(grid, per);
                let mut grouper = Grouper::new(grid, step, per, &determined);
                let tasks = grouper.group(points)?;
                let constant: Vec<usize> =
                    grouper.watched.iter().filter(|(_, constant)| *constant).map(|(slot, _)| *slot).collect();
                (tasks, per.clone(), all.clone().filter(|slot| determined[*slot] || constant.contains(slot)).collect())
            }
            _ => (Grouping::each(points.count), (0..grid.parameters).collect(), all.clone().collect::<Vec<_>>()),
        };
        let mut by_name: Vec<usize> = identity.clone();
        by_name.sort_by_key(|&slot| &grid.columns[slot]);
        let others = seen.iter().filter(|slot| !identity.contains(slot));
        Ok(Layout {
            tasks,
            slots: identity.iter().chain(others).copied().collect(),
            identifying: identity.len(),
            by_name,
            hidden: all.filter(|slot| !seen.contains(slot)).collect(),
        })
    }
}

/// For each slot, whether it is one of `per` or derived from those alone.
fn determined(grid: &Grid, per: &[usize]) -> Vec<bool> {
    let mut determined: Vec<bool> = (0..grid.columns.len()).map(|slot| per.contains(&slot)).collect();
    loop {
        let mut derived = grid.derived.iter().zip(grid.parameters..);
        let follows = |slots: &[usize]| slots.iter().all(|&slot| determined[slot]);
        match derived.find(|(expression, slot)| !determined[*slot] && follows(expression.parsed.slots())) {
            Some((_, slot)) => determined[slot] = true,
            None => return determined,
        }
    }
}

struct Grouper<'a> {
    grid: &'a Grid,
    step: &'a StepSpec,
    per: &'a [usize],
    /// The other slots that the step reads, and whether each has been constant within every task so far.
    watched: Vec<(usize, bool)>,
    task_of_key: FxHashMap<u128, u32>,
    /// For each task, a hash of each watched value at its first point.
    firsts: Vec<u64>,
}

impl<'a> Grouper<'a> {
    fn new(grid: &'a Grid, step: &'a StepSpec, per: &'a [usize], determined: &[bool]) -> Grouper<'a> {
        let is_read = |slot: &usize| step.mentions.iter().any(|mention| mention.read.contains(slot));
        let watched = (0..grid.columns.len()).filter(|slot| !determined[*slot] && is_read(slot));
        let watched = watched.map(|slot| (slot, true)).collect();
        Grouper { grid, step, per, watched, task_of_key: FxHashMap::default(), firsts: Vec::new() }
    }

    /// Tasks come in the order of their first points.
    fn group(&mut self, points: &Points) -> Result<Grouping, SpecError> {
        let mut task_of_point = Vec::new();
        for piece in &points.pieces {
            let slots = self.per.iter().copied().chain(self.watched.iter().map(|(slot, _)| *slot));
            let part = piece.block.part(self.grid, slots);
            // A single task has no use for a list of its points, so only what it reads is gone through.
            let once = self.per.is_empty();
            let count = if once { piece.selection.projections(&part.axes) } else { piece.selection.points() };
            if count + task_of_point.len() as u64 > MAX_GROUPED {
                let message = format!("`per` would have to group more than the limit of {MAX_GROUPED} points");
                return Err(self.step.site.error(message));
            }
            let (mut position, mut before) = (piece.block.origin(), piece.block.origin());
            let (mut point, mut task) = (vec![None; self.grid.columns.len()], 0);
            for index in 0..count as u32 {
                if once {
                    piece.selection.project(&part.axes, index, &mut position);
                } else {
                    piece.selection.locate(index, &mut position);
                }
                if index == 0 || (0..position.len()).any(|axis| part.axes[axis] && position[axis] != before[axis]) {
                    part.fill(self.grid, &position, &mut point)?;
                    task = self.task_at(&point)?;
                    before.copy_from_slice(&position);
                }
                task_of_point.extend((!once).then_some(task));
            }
        }
        Ok(if self.per.is_empty() { Grouping::together(points.count) } else { Grouping::numbered(task_of_point) })
    }

    fn task_at(&mut self, point: &[Option<Value>]) -> Result<u32, SpecError> {
        let text = |slot: usize| point[slot].as_ref().map(Value::as_str);
        let hash = |slot: usize| fingerprint([text(slot)]) as u64;
        let next = self.task_of_key.len() as u32;
        let task = match self.task_of_key.entry(fingerprint(self.per.iter().map(|&slot| text(slot)))) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                self.firsts.extend(self.watched.iter().map(|(slot, _)| hash(*slot)));
                return Ok(*entry.insert(next));
            }
        };
        let firsts = &self.firsts[task as usize * self.watched.len()..];
        for ((slot, constant), first) in self.watched.iter_mut().zip(firsts).filter(|((_, constant), _)| *constant) {
            *constant = hash(*slot) == *first;
            if let Some((_, mention)) = self.step.named().find(|(named, _)| !*constant && named == slot) {
                let (name, step) = (&self.grid.columns[*slot], &self.step.name);
                let message = format!("`{name}` has several values within one task of step `{step}`");
                return Err(mention
                    .origin
                    .error_at_name(name, message)
                    .help(format!("add `{name}` to the step's `per`")));
            }
        }
        Ok(task)
    }
}
