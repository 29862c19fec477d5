//! The text of `plan`.

use std::io::{self, Write};
use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::facts::{Allocation, Span, Task, Wait};
use crate::resource::Queue;
use crate::space::{Places, Space};
use crate::spec::SpecError;
use crate::words::{count, duration, printable};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Spec(#[from] SpecError),
    #[error(transparent)]
    Write(#[from] io::Error),
}

/// A task's command, with the folders that exist only once it runs left as placeholders.
fn command(space: &Space, task: Task) -> Result<String, SpecError> {
    Ok(space.bind(task).invocation(&Places::unknown())?.shown)
}

pub fn write_json_line(space: &Space, task: Task, to: &mut impl Write) -> Result<(), Error> {
    let (step, bound) = (&space.steps()[task.step.index()], space.bind(task));
    let params: Map<_, _> = step.values_of(&bound).map(|(name, value)| (name.into(), Value::from(value))).collect();
    let line = json!({"step": step.name, "params": params, "command": command(space, task)?});
    Ok(writeln!(to, "{line}")?)
}

pub fn write_command(space: &Space, task: Task, to: &mut impl Write) -> Result<(), Error> {
    writeln!(to, "  # {}", printable(&space.label(task)))?;
    for line in command(space, task)?.trim_end().lines() {
        writeln!(to, "  {}", printable(&line.replace('\t', "    ")))?;
    }
    Ok(())
}

/// For each Slurm entry, the `pilots` that a run would begin with and what they would cost.
pub fn write_jobs(
    entries: &[Arc<Queue>],
    pilots: &[(Arc<Queue>, Allocation, Wait)],
    forecast: Option<Span>,
    to: &mut impl Write,
) -> io::Result<()> {
    for queue in entries {
        let ours: Vec<_> = pilots.iter().filter(|(of, ..)| of.name == queue.name).collect();
        let core_hours = |seconds: &dyn Fn(Allocation, Wait) -> f64| {
            let hours = ours.iter().map(|&&(_, job, wait)| f64::from(job.share.cores) * seconds(job, wait) / 3600.0);
            let hours: f64 = hours.sum();
            format!("{hours:.*}", if hours < 10.0 { 2 } else { 0 })
        };
        let shown = match ours.first() {
            None => {
                writeln!(to, "\n{}: no job at first, so 0 core-hours; the largest would be", queue.name)?;
                Allocation { share: queue.capacity, seconds: queue.longest }
            }
            Some(&&(_, first, wait)) => {
                let (jobs, wait) = (count(ours.len() as u64, "job"), duration(wait.median));
                let asked = core_hours(&|job, _| job.seconds);
                // A job that ends early is given back, and one that runs out of time is followed by another.
                let expected = forecast.map_or("how many they will use is not known yet".into(), |span| {
                    format!(
                        "about {} core-hours expected in all",
                        core_hours(&|_, wait| (f64::from(span.median) - wait.median).max(0.0))
                    )
                });
                writeln!(to, "\n{}: {jobs} at first, asking for {asked} core-hours; {expected}", queue.name)?;
                writeln!(to, "the first would wait about {wait}, and is")?;
                first
            }
        };
        queue.script(shown, None).lines().try_for_each(|line| writeln!(to, "  {}", printable(line)))?;
    }
    Ok(())
}
