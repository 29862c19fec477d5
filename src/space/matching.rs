//! The tasks that a filter picks. It is tried once for each combination of the axes that it reads, not on every task.

use super::Space;
use super::bound::Filter;
use super::points::Piece;
use crate::facts::{StepId, Task};
use crate::spec::{Grid, SpecError};

/// What a filter has said so far within one piece of a union.
struct Verdicts {
    /// The axes that it reads, each with its length.
    axes: Vec<(usize, usize)>,
    /// By the places along those. Empty where too few tasks would share one.
    known: Vec<Option<bool>>,
}

impl Verdicts {
    fn new(grid: &Grid, piece: &Piece, filter: &Filter, tasks: u32) -> Verdicts {
        let is_read = piece.block.part(grid, filter.slots().iter().copied()).axes;
        let lengths = piece.block.axes.iter().map(|axis| axis.len as usize);
        let axes: Vec<_> = lengths.enumerate().filter(|&(axis, _)| is_read[axis]).collect();
        let combinations = axes.iter().fold(1_usize, |product, &(_, len)| product.saturating_mul(len));
        let is_shared = !filter.reads_id(grid) && combinations as u64 <= piece.selection.points().min(tasks.into()) / 2;
        Verdicts { axes, known: vec![None; if is_shared { combinations } else { 0 }] }
    }

    fn at(&mut self, position: &[u32]) -> Option<&mut Option<bool>> {
        let index = || self.axes.iter().fold(0, |index, &(axis, len)| index * len + position[axis] as usize);
        (!self.known.is_empty()).then(index).map(|index| &mut self.known[index])
    }
}

impl Space {
    /// Visits the tasks of a step where the filter holds, in order. It holds for none if the step lacks one of its names.
    pub fn each_match(&self, step: StepId, filter: &Filter, mut visit: impl FnMut(Task)) -> Result<(), SpecError> {
        let layout = &self.layouts[step.index()];
        // Tasks come in the order of their first points.
        let mut tasks = self.tasks_of(step).map(|task| (task, layout.tasks.first_member(task.index))).peekable();
        for piece in &self.points.pieces {
            let mut verdicts = Verdicts::new(&self.spec.grid, piece, filter, layout.tasks.groups());
            let (mut position, end) = (piece.block.origin(), piece.start + piece.selection.points() as u32);
            while let Some((task, point)) = tasks.next_if(|&(_, point)| point < end) {
                piece.selection.locate(point - piece.start, &mut position);
                let mut unshared = None;
                let verdict = verdicts.at(&position).unwrap_or(&mut unshared);
                if verdict.is_none() {
                    *verdict = Some(self.bind(task).matches(filter)? == Some(true));
                }
                if *verdict == Some(true) {
                    visit(task);
                }
            }
        }
        Ok(())
    }
}
