//! All points of a spec, by index. None of them is stored.

use super::block::Block;
use super::overlap::may_repeat;
use super::selection::Selection;
use super::sift::Sieve;
use crate::expr::Value;
use crate::spec::{Grid, MAX_POINTS, SpecError};

pub struct Points {
    /// Only those with a point.
    pub pieces: Vec<Piece>,
    pub count: u32,
}

/// The points that one mapping of a union adds.
pub struct Piece {
    pub block: Block,
    pub selection: Selection,
    /// The index of its first point.
    pub start: u32,
}

impl Points {
    pub fn new(grid: &Grid) -> Result<Points, SpecError> {
        let blocks = grid.products.iter().map(|product| Block::new(grid, product)).collect::<Result<Vec<_>, _>>()?;
        let (mut points, mut sieve) = (Points { pieces: Vec::new(), count: 0 }, Sieve::default());
        for (may_repeat, block) in may_repeat(grid, &blocks).into_iter().zip(blocks) {
            let selection = sieve.select(grid, &block, may_repeat)?;
            let count = selection.points().saturating_add(points.count.into());
            if count > MAX_POINTS {
                let size = if count == u64::MAX { "over 10^19".into() } else { count.to_string() };
                let error = grid.site.error(format!("these {size} points pass the limit of {MAX_POINTS}"));
                return Err(error.help("give the parameters fewer values, or draw from them with `sample`"));
            }
            if selection.points() > 0 {
                points.pieces.push(Piece { block, selection, start: points.count });
                points.count = count as u32;
            }
        }
        match &grid.filter {
            Some(filter) if points.count == 0 => {
                Err(filter.origin.site.error("`where` holds at no point, which leaves none"))
            }
            _ => Ok(points),
        }
    }

    /// The values of a point, by slot. A derived value that fails is absent, and the first such failure is given too.
    pub fn get(&self, grid: &Grid, index: u32) -> (Vec<Option<Value>>, Option<SpecError>) {
        let Piece { block, selection, start } =
            &self.pieces[self.pieces.partition_point(|piece| piece.start <= index) - 1];
        let (mut position, mut point, mut failure) = (block.origin(), vec![None; grid.columns.len()], None);
        selection.locate(index - start, &mut position);
        for assignment in &block.assignments {
            if let Err(error) = assignment.apply(&block.axes, &position, &mut point) {
                failure.get_or_insert_with(|| block.failure(grid, assignment, error, &position, &point));
            }
        }
        (point, failure)
    }
}
