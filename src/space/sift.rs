//! Finds the combinations that `when`, `where` and the removal of duplicates keep.

use rustc_hash::FxHashSet;

use super::block::{Assignment, Block, Part, Position, Rule};
use super::selection::Selection;
use crate::expr::Value;
use crate::spec::{Grid, SpecError, fingerprint};

/// The most combinations that conditions are tried on.
pub const MAX_SIFTED: u64 = 250_000_000;
/// The most points that are compared with each other to find duplicates.
pub const MAX_COMPARED: u64 = 20_000_000;

/// What is shared by the blocks of a union.
#[derive(Default)]
pub struct Sieve {
    /// The points so far of those blocks that may repeat one.
    seen: FxHashSet<u128>,
    sifted: u64,
}

impl Sieve {
    pub fn select(&mut self, grid: &Grid, block: &Block, may_repeat: bool) -> Result<Selection, SpecError> {
        let conditional = block.assignments.iter().filter(|assignment| assignment.is_conditional());
        let filtered = grid.filter.iter().flat_map(|filter| filter.parsed.slots()).copied();
        let compared = 0..if may_repeat { grid.parameters } else { 0 };
        let part = block.part(grid, conditional.map(|assignment| assignment.slot).chain(filtered).chain(compared));
        let (prelude, stages) = stages(&part);
        let mut walk = Walk {
            grid,
            part: &part,
            may_repeat,
            position: block.origin(),
            point: vec![None; grid.columns.len()],
            selection: Selection::new(block.axes.iter().map(|axis| axis.len).zip(part.axes.iter().copied())),
            sieve: self,
        };
        let least = stages.iter().filter(|stage| stage.gate.is_none()).map(|stage| u64::from(stage.len));
        walk.afford(least.fold(1, u64::saturating_mul))?;
        walk.assign(&prelude)?;
        walk.descend(&stages)?;
        Ok(walk.selection)
    }
}

/// A loop over one tied axis.
struct Stage<'a> {
    axis: usize,
    len: u32,
    /// Those that become possible once the axis has its place.
    assignments: Vec<&'a Assignment>,
    /// The slot of a conditional parameter that has the axis to itself. Where it is absent, one place stands for all.
    gate: Option<usize>,
}

/// The assignments that depend on no axis, and the stages. Each assignment is made as seldom as it can be.
fn stages<'a>(part: &Part<'a>) -> (Vec<&'a Assignment>, Vec<Stage<'a>>) {
    let axes = part.block.axes.iter().enumerate();
    let mut stages: Vec<Stage> =
        axes.map(|(axis, of)| Stage { axis, len: of.len, assignments: Vec::new(), gate: None }).collect();
    let mut prelude = Vec::new();
    let mut stage_of = rustc_hash::FxHashMap::default();
    for &assignment in &part.assignments {
        let read = assignment.reads().iter().filter_map(|slot| stage_of.get(slot).copied());
        let Some(stage) = read.chain(assignment.axis()).max() else {
            prelude.push(assignment);
            continue;
        };
        stage_of.insert(assignment.slot, stage);
        stages[stage].assignments.push(assignment);
        if let Some(axis) =
            assignment.axis().filter(|&axis| assignment.is_conditional() && part.block.axes[axis].members == 1)
        {
            stages[axis].gate = Some(assignment.slot);
        }
    }
    stages.retain(|stage| part.axes[stage.axis]);
    (prelude, stages)
}

struct Walk<'a> {
    grid: &'a Grid,
    part: &'a Part<'a>,
    may_repeat: bool,
    position: Position,
    point: Vec<Option<Value>>,
    selection: Selection,
    sieve: &'a mut Sieve,
}

impl Walk<'_> {
    fn descend(&mut self, stages: &[Stage]) -> Result<(), SpecError> {
        let Some((stage, deeper)) = stages.split_first() else { return self.judge() };
        for place in 0..stage.len {
            self.position[stage.axis] = place;
            self.assign(&stage.assignments)?;
            self.descend(deeper)?;
            if stage.gate.is_some_and(|slot| self.point[slot].is_none()) {
                break;
            }
        }
        Ok(())
    }

    /// A derived value that fails is left absent, so that `b != 0 and a_over_b > 1` works.
    #[inline]
    fn assign(&mut self, assignments: &[&Assignment]) -> Result<(), SpecError> {
        for assignment in assignments {
            let outcome = assignment.apply(&self.part.block.axes, &self.position, &mut self.point);
            if outcome.is_err() && !matches!(assignment.rule, Rule::Derive(_)) {
                self.part.block.part(self.grid, [assignment.slot]).fill(self.grid, &self.position, &mut self.point)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn judge(&mut self) -> Result<(), SpecError> {
        self.afford(1)?;
        self.sieve.sifted += 1;
        if let Some(filter) = &self.grid.filter {
            match filter.parsed.holds(&self.point) {
                Ok(true) => {}
                Ok(false) => return Ok(()),
                Err(error) => {
                    let part = self.part.block.part(self.grid, filter.parsed.slots().iter().copied());
                    part.fill(self.grid, &self.position, &mut self.point)?;
                    return Err(part.situate(self.grid, filter.origin.locate(error), &self.position, &self.point));
                }
            }
        }
        let parameters = self.point[..self.grid.parameters].iter().map(|value| value.as_ref().map(Value::as_str));
        if !self.may_repeat || self.sieve.seen.insert(fingerprint(parameters)) {
            self.selection.keep(&self.position);
        }
        Ok(())
    }

    #[inline]
    fn afford(&self, more: u64) -> Result<(), SpecError> {
        let compared = self.may_repeat && more.saturating_add(self.sieve.seen.len() as u64) > MAX_COMPARED;
        if compared || more.saturating_add(self.sieve.sifted) > MAX_SIFTED {
            Err(self.refusal(compared))
        } else {
            Ok(())
        }
    }

    #[cold]
    fn refusal(&self, compared: bool) -> SpecError {
        if compared {
            let message = format!("finding the duplicates among these points passes the limit of {MAX_COMPARED}");
            return self.grid.site.error(message).help("give each mapping of a union values that the others lack");
        }
        let site = self.grid.filter.as_ref().map_or(&self.grid.site, |filter| &filter.origin.site);
        site.error(format!("the conditions would have to be tried on more than the limit of {MAX_SIFTED} combinations"))
            .help("only the parameters that `where` and `when` read count; give those fewer values, or use `sample`")
    }
}
