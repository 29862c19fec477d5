//! One product of a union, as a list of assignments that turn places along its axes into values.

use smallvec::{SmallVec, smallvec};

use crate::expr::{self, Expr, Value};
use crate::spec::order::{needed_first, spell};
use crate::spec::{Axis, Grid, Product, SpecError, Values, Written, listed};

/// A place along each axis.
pub type Position = SmallVec<[u32; 12]>;

pub struct Block {
    /// Slowest first: as listed, except that an axis follows those that its conditions read.
    pub axes: Vec<Axis>,
    /// Each after those that it reads.
    pub assignments: Vec<Assignment>,
}

#[derive(Clone)]
pub struct Assignment {
    pub slot: usize,
    pub rule: Rule,
}

#[derive(Clone)]
pub enum Rule {
    Pick { axis: usize, values: Values, when: Option<Written<Expr>> },
    Derive(Written<Expr>),
}

impl Assignment {
    pub fn expression(&self) -> Option<&Written<Expr>> {
        match &self.rule {
            Rule::Pick { when, .. } => when.as_ref(),
            Rule::Derive(expression) => Some(expression),
        }
    }

    pub fn reads(&self) -> &[usize] {
        self.expression().map_or(&[], |expression| expression.parsed.slots())
    }

    pub fn axis(&self) -> Option<usize> {
        if let Rule::Pick { axis, .. } = self.rule { Some(axis) } else { None }
    }

    pub fn is_conditional(&self) -> bool {
        matches!(self.rule, Rule::Pick { when: Some(_), .. })
    }

    /// Leaves its slot empty when it fails.
    #[inline]
    pub fn apply(&self, axes: &[Axis], position: &[u32], point: &mut [Option<Value>]) -> Result<(), expr::Error> {
        point[self.slot] = None;
        point[self.slot] = match &self.rule {
            Rule::Pick { when: Some(when), .. } if !when.parsed.holds(point)? => None,
            Rule::Pick { axis, values, .. } => values.get(axes[*axis].row(position[*axis])),
            Rule::Derive(expression) => Some(expression.parsed.value(point)?),
        };
        Ok(())
    }
}

impl Block {
    pub fn new(grid: &Grid, product: &Product) -> Result<Block, SpecError> {
        let picks = product.parameters.iter().map(|parameter| Assignment {
            slot: parameter.slot,
            rule: Rule::Pick { axis: parameter.axis, values: parameter.values.clone(), when: parameter.when.clone() },
        });
        let derived = grid.derived.iter().zip(grid.parameters..);
        let derived = derived.map(|(expression, slot)| Assignment { slot, rule: Rule::Derive(expression.clone()) });
        let listed: Vec<Assignment> = picks.chain(derived).collect();
        let mut assigner = vec![None; grid.columns.len()];
        listed.iter().enumerate().for_each(|(at, assignment)| assigner[assignment.slot] = Some(at));
        let needs =
            listed.iter().map(|assignment| assignment.reads().iter().filter_map(|&slot| assigner[slot]).collect());
        let order = needed_first(&needs.collect::<Vec<_>>()).map_err(|cycle| {
            let name = |at: usize| grid.columns[listed[at].slot].as_str();
            let message = format!("these values depend on each other in a cycle: {}", spell(&cycle, name));
            match listed[cycle[0]].expression() {
                Some(expression) => expression.origin.error_at_name(name(cycle[1]), message),
                None => grid.site.error(message),
            }
        })?;
        let mut block = Block { axes: Vec::new(), assignments: order.iter().map(|&at| listed[at].clone()).collect() };
        let mut renumbered = vec![None; product.axes.len()];
        for assignment in &mut block.assignments {
            if let Rule::Pick { axis, .. } = &mut assignment.rule {
                *axis = *renumbered[*axis].get_or_insert_with(|| {
                    block.axes.push(product.axes[*axis].clone());
                    block.axes.len() - 1
                });
            }
        }
        Ok(block)
    }

    pub fn origin(&self) -> Position {
        smallvec![0; self.axes.len()]
    }

    /// What it takes to give these slots their values.
    pub fn part(&self, grid: &Grid, slots: impl IntoIterator<Item = usize>) -> Part<'_> {
        let mut wanted = vec![false; grid.columns.len()];
        slots.into_iter().filter(|&slot| slot < grid.columns.len()).for_each(|slot| wanted[slot] = true);
        let mut part = Part { block: self, assignments: Vec::new(), axes: vec![false; self.axes.len()] };
        for assignment in self.assignments.iter().rev() {
            if wanted[assignment.slot] {
                assignment.reads().iter().for_each(|&slot| wanted[slot] = true);
                assignment.axis().into_iter().for_each(|axis| part.axes[axis] = true);
                part.assignments.push(assignment);
            }
        }
        part.assignments.reverse();
        part
    }
}

/// Some of a block's assignments, with all that they read.
pub struct Part<'a> {
    pub block: &'a Block,
    pub assignments: Vec<&'a Assignment>,
    /// For each axis of the block, whether they depend on it.
    pub axes: Vec<bool>,
}

impl Part<'_> {
    pub fn fill(&self, grid: &Grid, position: &[u32], point: &mut [Option<Value>]) -> Result<(), SpecError> {
        for assignment in &self.assignments {
            if let Err(error) = assignment.apply(&self.block.axes, position, point) {
                return Err(self.block.failure(grid, assignment, error, position, point));
            }
        }
        Ok(())
    }

    /// Adds to an error the values of this part's parameters, and the table's line.
    pub fn situate(&self, grid: &Grid, error: SpecError, position: &[u32], point: &[Option<Value>]) -> SpecError {
        let picked = self.assignments.iter().filter(|assignment| assignment.axis().is_some());
        let pair = |slot: usize| Some(format!("{}={}", grid.columns[slot], point[slot].as_ref()?));
        let pairs: Vec<String> = picked.filter_map(|assignment| pair(assignment.slot)).collect();
        let error = if pairs.is_empty() { error } else { error.note(format!("at the point with {}", listed(&pairs))) };
        let in_table =
            |assignment: &&Assignment| matches!(assignment.rule, Rule::Pick { values: Values::Column(_), .. });
        match (&grid.table, self.assignments.iter().any(in_table)) {
            (Some(rows), true) => {
                error.note(format!("in the row at {}", rows.place(self.block.axes[0].row(position[0]))))
            }
            _ => error,
        }
    }
}

impl Block {
    /// Places the error of an assignment in the spec and in the space.
    #[cold]
    pub fn failure(
        &self,
        grid: &Grid,
        assignment: &Assignment,
        error: expr::Error,
        position: &[u32],
        point: &[Option<Value>],
    ) -> SpecError {
        let error = match assignment.expression() {
            Some(expression) => expression.origin.locate(error),
            None => grid.site.error(error.message),
        };
        self.part(grid, assignment.reads().iter().copied()).situate(grid, error, position, point)
    }
}
