//! `sweepstake plan`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;

use super::choices::{Choices, StepKeys};
use super::loaded::Loaded;
use super::pools::pools_to_run;
use super::target::Target;
use crate::engine::Briefing;
use crate::facts::{Demand, Share, Task};
use crate::host::clock::unix_now;
use crate::report::console::say;
use crate::report::{plan, summary};
use crate::scheduler::Failure;
use crate::store::{Counts, Selection, Status, Sweep};
use crate::words;
use crate::words::grid::grid;

const COMMANDS_SHOWN: usize = 3;

/// Show what a run would do: counts, first commands and predicted time. Runs no task.
#[derive(clap::Args)]
#[command(mut_arg("keep_going", |arg| arg.hide(true)))]
pub struct Args {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    choices: Choices,
    /// Print only the number of tasks.
    #[arg(long, conflicts_with = "list")]
    count: bool,
    /// Print one JSON line for each task.
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    keys: StepKeys,
    /// The command of a sweep that has no spec.
    #[arg(last = true)]
    command: Vec<String>,
}

impl Args {
    pub fn execute(self) -> Result<ExitCode> {
        let loaded = self.target.prepare(&self.choices, &self.keys, &self.command)?;
        let space = &loaded.space;
        let selection = Selection::matching(space, loaded.recorded.options.only.as_deref())?.with_needs(space);
        let mut out = super::stdout();
        if self.count {
            writeln!(out, "{}", space.step_ids().map(|step| selection.count(space, step)).sum::<u64>())?;
        } else if self.list {
            let mut tasks = space.tasks().filter(|&task| selection.holds(task));
            tasks.try_for_each(|task| plan::write_json_line(space, task, &mut out))?;
        } else {
            overview(&loaded, &selection, &mut out)?;
        }
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    }
}

fn overview(loaded: &Loaded, selection: &Selection, out: &mut impl Write) -> Result<()> {
    let (space, pools, mut sweep) = (&loaded.space, pools_to_run(loaded)?, loaded.open()?);
    super::run::check_inputs(&mut sweep, selection, None)?;
    let counts = counts(&sweep, selection);
    let rows = space.steps().iter().zip(&counts).map(|(step, counts)| {
        let (done, failed, stale) = (counts[Status::Done], counts[Status::Failed], counts[Status::Stale]);
        let figures = [counts.total(), done, counts.total() - done - failed - stale, failed, stale];
        [step.name.clone()].into_iter().chain(figures.map(|figure| figure.to_string()))
    });
    write!(out, "{}", grid(&["step", "tasks", "done", "new", "failed", "stale"], rows))?;
    let stale = sweep.stale(selection);
    if !stale.is_empty() {
        writeln!(out, "\n{}", summary::staleness(&mut sweep, &stale)?)?;
    }
    if counts.iter().all(Counts::is_complete) {
        return Ok(writeln!(out, "\nnothing to do")?);
    }

    writeln!(out, "\nfirst commands, run in {}:", words::printable(&loaded.recorded.folder.to_string_lossy()))?;
    for step in space.step_ids() {
        let to_do = space.tasks_of(step).filter(|&task| selection.holds(task) && sweep.status(task) != Status::Done);
        to_do.take(COMMANDS_SHOWN).try_for_each(|task| plan::write_command(space, task, out))?;
    }
    writeln!(out, "\nresources: {}", summary::pools(&pools))?;
    for (id, step) in space.step_ids().zip(space.steps()) {
        let Demand { cores, gpus, memory, estimate, .. } = space.bind(Task { step: id, index: 0 }).demand()?;
        let needs = Share { cores, gpus, memory: memory.unwrap_or(0) };
        if !pools.iter().any(|pool| pool.capacity.holds(needs)) {
            let most = |amount: fn(&Share) -> u64| pools.iter().map(|pool| amount(&pool.capacity)).max().unwrap_or(0);
            let (cores, gpus) = (most(|share| share.cores.into()) as u32, most(|share| share.gpus.into()) as u32);
            let failure =
                Failure::FitsNowhere { needs, largest: Share { cores, gpus, memory: most(|share| share.memory) } };
            say(format!("warning: the first task of `{}` cannot run: {}", step.name, failure.words()));
        }
        let limits = pools.iter().map(|pool| pool.slot.as_ref().map_or(f64::INFINITY, |slot| slot.queue.longest));
        let longest = limits.fold(0.0, f64::max);
        if let Some(estimate) = estimate.filter(|&seconds| seconds > longest && step.checkpoint.is_none()) {
            say(format!(
                "warning: the first task of `{}` is estimated to take {}, and no job may last over {}; \
                 it needs a longer `time` or a `checkpoint`",
                step.name,
                words::duration(estimate),
                words::duration(longest)
            ));
        }
    }
    for step in space.steps().iter().filter(|step| !step.widths.is_empty()) {
        let (name, widths) = (&step.name, &step.widths);
        writeln!(out, "`{name}` gets its cores from {widths:?} as it runs; its commands are shown with the fewest")?;
    }
    let threads = crate::protocol::THREAD_VARIABLES.join(", ");
    writeln!(out, "unless you set them: PYTHONUNBUFFERED is 1, and a task's cores are given in {threads}")?;
    let mut briefing = Briefing::new(sweep, pools, selection)?;
    let forecast = briefing.forecast();
    match forecast {
        Some(span) => writeln!(out, "predicted time: {}", words::time_left(span, unix_now()))?,
        None => writeln!(out, "predicted time: unknown until this program has run, or the spec gives an `estimate`")?,
    }
    if let Some(prospect) = briefing.prospect() {
        let has_reserve = prospect.chance.is_some() && briefing.tasks.pools.iter().any(|pool| pool.reserve);
        writeln!(
            out,
            "{prospect}{}",
            if has_reserve { ", without the reserve, which is used if need be" } else { "" }
        )?;
    }
    let mut entries: Vec<_> = briefing.tasks.pools.iter().filter_map(|pool| Some(pool.slot.clone()?.queue)).collect();
    entries.dedup();
    Ok(plan::write_jobs(&entries, &briefing.first_pilots(), forecast, out)?)
}

/// By step, of the selected tasks.
fn counts(sweep: &Sweep, selection: &Selection) -> Vec<Counts> {
    let all_pending = |step| Counts::all(Status::Pending, selection.count(&sweep.space, step) as u32);
    let mut counts: Vec<_> = sweep.space.step_ids().map(all_pending).collect();
    for (task, status) in sweep.known().filter(|&(task, _)| selection.holds(task)) {
        counts[task.step.index()][Status::Pending] -= 1;
        counts[task.step.index()][status] += 1;
    }
    counts
}
