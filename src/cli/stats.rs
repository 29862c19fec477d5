//! `sweepstake stats`.

use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::{Result, bail};
use indexmap::IndexSet;
use serde_json::Value;

use super::pick::Pick;
use super::target::Target;
use crate::facts::StepId;
use crate::report::console::say;
use crate::report::stats::{Best, End, Groups, Measure, Stats};
use crate::store::{Column, Counts, Role, Status, Sweep, Table, TaskTable};
use crate::words::{count, printable, some_of};

/// Show completion statistics over all runs of a sweep, or compare its results.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// For each value of these parameters: count, mean, deviation and range of metrics, time and memory.
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = trimmed)]
    by: Vec<String>,
    /// List the top points by a metric, `time` or `memory`; with --by, the top groups by their mean.
    #[arg(long, value_name = "METRIC")]
    best: Option<String>,
    /// With --best: the lowest are best.
    #[arg(long, requires = "best", conflicts_with = "high", alias = "min")]
    low: bool,
    /// With --best: the highest are best.
    #[arg(long, requires = "best", alias = "max")]
    high: bool,
    /// With --best: how many to list.
    #[arg(long, requires = "best", value_name = "N", default_value = "10")]
    top: NonZeroUsize,
    #[command(flatten)]
    pick: Pick,
    /// Print JSON.
    #[arg(long)]
    json: bool,
}

/// What `--by` and `--best` found in one step. Steps are never mixed, since a name may mean something else in each.
struct Comparison {
    step: String,
    groups: Option<Groups>,
    best: Vec<Best>,
}

/// Lets `--by 'a, b'` stand for `--by a,b`.
fn trimmed(name: &str) -> Result<String> {
    Ok(name.trim().into())
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let compares = !self.by.is_empty() || self.best.is_some();
        if self.pick.is_given() && !compares {
            bail!("tasks can be picked only for --by and --best; the other statistics cover the whole sweep");
        }
        let sweep = self.target.read()?.open()?;
        let comparisons = if compares { self.compare(&sweep)? } else { Vec::new() };
        if self.json {
            let mut json = Stats::of(sweep)?.json();
            if !self.by.is_empty() {
                let groups = comparisons.iter().flat_map(|c| c.groups.iter().flat_map(|groups| groups.json(&c.step)));
                json["by"] = Value::from_iter(groups);
            }
            if self.best.is_some() {
                let best = comparisons.iter().flat_map(|c| c.best.iter().map(|best| best.json(&c.step)));
                json["best"] = Value::from_iter(best);
            }
            return super::print(format!("{json:#}\n"));
        }
        if !compares {
            return super::print(Stats::of(sweep)?);
        }
        let is_pipeline = sweep.space.steps().len() > 1;
        super::print(comparisons.iter().map(|found| found.text(is_pipeline)).collect::<Vec<_>>().join("\n"))
    }

    fn compare(&self, sweep: &Sweep) -> Result<Vec<Comparison>> {
        let (space, selection) = (sweep.space.clone(), self.pick.selection(sweep)?);
        let (mut found, mut names, mut measures) = (Vec::new(), IndexSet::new(), IndexSet::new());
        let steps: Vec<StepId> = self.pick.steps(&space)?;
        for step in steps.into_iter().filter(|&step| selection.count(&space, step) > 0) {
            let tasks = space.tasks_of(step).filter(|&task| selection.holds(task));
            let mut table = TaskTable::new(sweep, &[step], tasks)?;
            let columns = table.columns().iter();
            names.extend(columns.map(|column| (column.name.clone(), column.role == Role::Value)));
            measures.extend(Measure::all(table.columns()).into_iter().map(|measure| measure.name));
            found.extend(self.compare_step(&space.steps()[step.index()].name, &mut table)?);
        }
        let counts: Counts = sweep.counts().into_iter().sum();
        if counts[Status::Stale] > 0 {
            say(format!(
                "warning: {} left out; `sweepstake status` says why",
                count(counts[Status::Stale], "stale result")
            ));
        }
        if !found.is_empty() {
            return Ok(found);
        }
        if let Some(name) = self.by.iter().find(|&name| names.iter().all(|known| known.0 != *name)) {
            let parameters = some_of(names.iter().filter(|known| known.1).map(|known| &known.0));
            let parameters = if parameters.is_empty() { "none" } else { &parameters };
            bail!("--by names `{}`, which is not a parameter; there are: {parameters}", printable(name));
        }
        match &self.best {
            Some(name) if counts[Status::Done] == 0 => bail!("no task is done, so none has `{}`", printable(name)),
            Some(name) if !measures.contains(name) => {
                bail!("--best names `{}`, which is not a metric; there are: {}", printable(name), some_of(measures))
            }
            _ => bail!("no one step has all of these names"),
        }
    }

    /// `None` if the step lacks one of the names.
    fn compare_step(&self, step: &str, table: &mut impl Table) -> Result<Option<Comparison>> {
        let column = |name: &String| table.columns().iter().position(|Column { name: known, .. }| known == name);
        let Some(by) = self.by.iter().map(column).collect::<Option<Vec<_>>>() else { return Ok(None) };
        let measure = self.best.as_ref().and_then(|name| Measure::named(table.columns(), name));
        if self.best.is_some() && measure.is_none() {
            return Ok(None);
        }
        let measures = Measure::all(table.columns());
        let groups = (!by.is_empty()).then(|| Groups::of(table, &by, measures)).transpose()?;
        let best = match (&measure, &groups) {
            (None, _) => Vec::new(),
            (Some(measure), None) => Best::of_tasks(table, measure, self.ends(measure), self.top.get())?,
            (Some(measure), Some(groups)) => {
                self.ends(measure).iter().map(|&end| Best::of_groups(groups, measure, end, self.top.get())).collect()
            }
        };
        Ok(Some(Comparison { step: step.into(), groups, best }))
    }

    fn ends(&self, measure: &Measure) -> &'static [End] {
        match (self.low, self.high) {
            (true, _) => &[End::Low],
            (_, true) => &[End::High],
            _ => End::for_name(&measure.name),
        }
    }
}

impl Comparison {
    fn text(&self, names_step: bool) -> String {
        let heading = if names_step { format!("== {} ==\n", printable(&self.step)) } else { String::new() };
        match &self.groups {
            Some(groups) if self.best.is_empty() => format!("{heading}{groups}"),
            _ => heading + &self.best.iter().map(Best::to_string).collect::<Vec<_>>().join("\n"),
        }
    }
}
