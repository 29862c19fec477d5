//! The table of one step's tasks. Where not all fit, it has those most worth seeing and a sample of the rest.

use indexmap::IndexSet;
use maud::{Markup, html};

use super::dataset::{Dataset, measured};
use super::parts::{counted, grouped, note, text, within};
use super::scale::Unit;
use crate::facts::{StepId, Task};
use crate::store::{Cell, Column, Error, Result, Role, Status, Sweep, Table, TaskTable};
use crate::words::{bytes, duration};

const MOST_ROWS: usize = 5000;
const MOST_COLUMNS: usize = 100;
const LONGEST_CELL: usize = 120;

/// The most telling first: the extremes of each measure, failures, running tasks, and then any.
fn chosen(sweep: &Sweep, step: StepId, dataset: &Dataset) -> IndexSet<Task> {
    let mut ranked: Vec<(usize, Task)> = Vec::new();
    for extremes in dataset.measures.iter().flat_map(|measure| [&measure.lowest, &measure.highest]) {
        ranked.extend(extremes.iter().map(|&(_, task)| task).enumerate());
    }
    for wanted in [Status::Failed, Status::Running] {
        let tasks = sweep.known().filter(|&(task, status)| task.step == step && status == wanted);
        ranked.extend(tasks.map(|(task, _)| task).take(MOST_ROWS / 5).enumerate());
    }
    ranked.sort_unstable();
    let mut tasks: IndexSet<Task> = ranked.into_iter().map(|(_, task)| task).collect();
    let (all, mut rng) = (sweep.space.steps()[step.index()].tasks, fastrand::Rng::with_seed(0));
    while tasks.len() < MOST_ROWS.min(all as usize) {
        tasks.insert(Task { step, index: rng.u32(..all) });
    }
    tasks
}

/// `None` for a column that means nothing to a reader elsewhere, such as a path.
fn heading(column: &Column) -> Option<(&str, Unit)> {
    measured(column).or(match (column.role, column.name.as_str()) {
        (Role::Value, name) => Some((name, Unit::Plain)),
        (_, name @ ("task_status" | "task_attempts" | "task_resource")) => Some((&name["task_".len()..], Unit::Plain)),
        _ => None,
    })
}

fn cell(cell: &Cell, unit: Unit) -> Markup {
    let words = cell.as_deref().unwrap_or_default();
    match (unit, words.parse::<f64>()) {
        (Unit::Seconds, Ok(seconds)) => html! { td data-v=(seconds) { (duration(seconds)) } },
        (Unit::Bytes, Ok(size)) => html! { td data-v=(size) { (bytes(size as u64)) } },
        _ => html! { td { (text(words, LONGEST_CELL)) } },
    }
}

pub fn draw(sweep: &Sweep, step: StepId, dataset: &Dataset, room: usize) -> Result<Markup> {
    let (tasks, all) = (chosen(sweep, step, dataset), sweep.space.steps()[step.index()].tasks as usize);
    let mut table = TaskTable::new(sweep, &[step], tasks.iter().copied())?;
    let is_the_users = |column: &Column| matches!(column.role, Role::Value | Role::Metric);
    let is_narrowed = table.columns().iter().filter(|column| is_the_users(column)).count() > MOST_COLUMNS;
    let columns = table.columns().iter().enumerate().filter(|(at, column)| *at < MOST_COLUMNS || !is_the_users(column));
    let columns: Vec<_> = columns
        .filter_map(|(at, column)| heading(column).map(|(name, unit)| (at, text(name, 60).into_owned(), unit)))
        .collect();
    let mut rows = Vec::new();
    table.for_each::<Error>(|row| {
        rows.push(html! { tr { @for (at, _, unit) in &columns { (cell(&row[*at], *unit)) } } });
        Ok(())
    })?;
    let mut rows = within(room, tasks.into_iter().zip(rows));
    rows.sort_by_key(|&(task, _)| task);
    Ok(html! {
        div.tasks {
            h3 { "Tasks" }
            @if rows.len() < all {
                (note(format!(
                    "{} of {}: the lowest and highest of each measure, some that failed or are running, and a random sample. `sweepstake export` has all.",
                    grouped(rows.len()), counted(all, "task")
                )))
            }
            @if is_narrowed { (note(format!("Only the first {MOST_COLUMNS} parameters and metrics are shown."))) }
            label.control { "Filter" input type="search" autocomplete="off" placeholder="words, name=value, name<2"; output {} }
            div.scroll { table {
                thead { tr { @for (_, name, _) in &columns { th { button type="button" { (name) } } } } }
                tbody { @for (_, row) in &rows { (row) } }
            } }
            button.more.control type="button" { "Show more" }
        }
    })
}
