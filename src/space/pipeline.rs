//! Builds the links that `needs` and `chain` ask for.

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use super::layout::MAX_GROUPED;
use super::link::Grouping;
use super::{Link, Space};
use crate::expr::Value;
use crate::facts::StepId;
use crate::spec::{Meaning, Reference, SpecError, Values, fingerprint};

impl Space {
    pub(super) fn link_steps(&self) -> Result<Vec<Link>, SpecError> {
        let mut links = Vec::new();
        for (step, to) in self.spec.steps.iter().zip((0..).map(StepId)) {
            for &from in &step.needs {
                let link = self.link(from, to);
                self.check_single_source(&link)?;
                links.push(link);
            }
            links.extend(self.chain(to)?);
        }
        Ok(links)
    }

    /// Two tasks match when they share a point, or are joined through others that do.
    fn link(&self, from: StepId, to: StepId) -> Link {
        let (of_source, of_target) = (&self.layouts[from.index()].tasks, &self.layouts[to.index()].tasks);
        let (sources, targets) = (of_source.groups(), of_target.groups());
        let (sources, targets) = if sources == 1 || targets == 1 {
            (Grouping::together(sources), Grouping::together(targets))
        } else if sources == self.points.count {
            (of_target.clone(), Grouping::each(targets))
        } else if targets == self.points.count {
            (Grouping::each(sources), of_source.clone())
        } else {
            let mut joined = UnionFind::<u32>::new((sources + targets) as usize);
            for point in 0..self.points.count {
                if let Some((source, target)) = of_source.group_of(point).zip(of_target.group_of(point)) {
                    joined.union(source, sources + target);
                }
            }
            let (mut number_of_root, mut count) = (vec![None; (sources + targets) as usize], 0..);
            let number = |root: u32| *number_of_root[root as usize].get_or_insert_with(|| count.next());
            let groups: Vec<Option<u32>> = joined.into_labeling().into_iter().map(number).collect();
            let (of_sources, of_targets) = groups.split_at(sources as usize);
            return Link::new(from, to, of_sources.iter().copied(), of_targets.iter().copied());
        };
        Link::between(from, to, sources, targets)
    }

    fn check_single_source(&self, link: &Link) -> Result<(), SpecError> {
        let (from, to, vocabulary) =
            (&self.spec.steps[link.from.index()], &self.spec.steps[link.to.index()], &self.spec.vocabulary);
        let is_out = |slot| vocabulary.meaning(slot) == Meaning::Upstream(Reference::Out(link.from));
        let Some((slot, mention)) = to.named().find(|(slot, _)| is_out(*slot)) else { return Ok(()) };
        // No group is empty, so this tells without a search that each has one source.
        if link.groups() == self.layouts[link.from.index()].tasks.groups() {
            return Ok(());
        }
        let many = (0..link.groups()).map(|group| link.sources(group).len()).find(|&count| count > 1).unwrap_or(2);
        let (name, from, to) = (&vocabulary.all[slot], &from.name, &to.name);
        let message = format!("`{name}` is one folder, but {many} tasks of `{from}` match one task of `{to}`");
        let help =
            format!("`{{{{{from}.table}}}}` is a CSV file of them all, with their folders in the column `task_out`");
        Err(mention.origin.error_at_name(name, message).help(help))
    }

    /// Each task follows the last one before it that differs only along the chain.
    fn chain(&self, step: StepId) -> Result<Option<Link>, SpecError> {
        let (spec, layout, grid) = (&self.spec.steps[step.index()], &self.layouts[step.index()], &self.spec.grid);
        let Some((along, site)) = &spec.chain else { return Ok(None) };
        let (name, identity, tasks) =
            (&grid.columns[*along], &layout.slots[..layout.identifying], layout.tasks.groups());
        if !identity.contains(along) {
            let error = site.error(format!("step `{}` has no task for each `{name}` to make a chain of", spec.name));
            return Err(error.help(format!("chain along a parameter, or name `{name}` in the step's `per`")));
        }
        if u64::from(tasks) > MAX_GROUPED {
            return Err(site.error(format!("a chain of {tasks} tasks passes the limit of {MAX_GROUPED}")));
        }
        let moving = self.advancing_with(*along);
        let fixed: Vec<usize> = identity.iter().copied().filter(|slot| !moving.contains(slot)).collect();
        let (mut last, mut before) = (FxHashMap::default(), Vec::with_capacity(tasks as usize));
        let (mut first_value, mut varies) = (None, false);
        for task in 0..tasks {
            let (point, _) = self.points.get(grid, layout.tasks.first_member(task));
            let others = fingerprint(fixed.iter().map(|&slot| point[slot].as_ref().map(Value::as_str)));
            before.push(point[*along].as_ref().and_then(|value| {
                varies |= first_value.get_or_insert_with(|| value.clone()) != value;
                last.insert(others, task)
            }));
        }
        if varies && last.len() == tasks as usize {
            let error = site.error(format!("no two tasks differ in `{name}` alone, so none follows another"));
            let help = format!("zip with `{name}` the values that change along with it, or leave them out of `per`");
            return Err(error.help(help));
        }
        Ok(Some(Link::between(step, step, Grouping::each(tasks), Grouping::listed(before))))
    }

    /// A slot, and those that are zipped with it or drawn together with it.
    fn advancing_with(&self, slot: usize) -> Vec<usize> {
        let companions = self.spec.grid.products.iter().flat_map(|product| {
            let own =
                product.parameters.iter().find(|own| own.slot == slot && !matches!(own.values, Values::Column(_)));
            product.parameters.iter().filter(move |other| own.is_some_and(|own| own.axis == other.axis))
        });
        companions.map(|parameter| parameter.slot).chain([slot]).collect()
    }
}
