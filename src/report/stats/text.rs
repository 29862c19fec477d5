//! The statistics as tables for a terminal.

use std::fmt;

use super::{Best, Groups, Measure, Moments, Prediction, Spread, Stats};
use crate::report::summary;
use crate::store::{Cell, Status};
use crate::words::grid::grid;
use crate::words::{bytes, count, duration, percent, printable};

const MOMENTS: [&str; 5] = ["count", "mean", "deviation", "min", "max"];
const NOTHING: &str = "-";

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Stats { counts, tally, .. } = self;
        if tally.attempts == 0 {
            return write!(f, "{counts}; nothing has run yet\n{}", summary::failures(tally));
        }
        writeln!(f, "{counts}; {} in {}", count(tally.attempts, "attempt"), duration(tally.seconds()))?;
        let lines = [
            self.throughput.filter(|&rate| rate > 0.0).map(|rate| ("throughput", throughput(rate))),
            self.utilisation.map(|share| ("utilisation", format!("{} of the core time on offer", percent(share)))),
            self.prediction.map(|prediction| ("prediction", prediction_error(prediction))),
        ];
        lines.iter().flatten().try_for_each(|(name, words)| writeln!(f, "{name}: {words}"))?;
        write!(f, "{}", summary::replicas(tally))?;
        if self.task_seconds.count > 0 {
            let rows = [
                spread("time", &self.task_seconds, duration, true),
                spread("CPU time", &self.task_cpu_seconds, duration, true),
                spread("peak memory", &self.task_peak_memory_bytes, |size| bytes(size as u64), false),
            ];
            write!(f, "\ntasks:\n{}", grid(&["", "min", "median", "p90", "p99", "max", "in all"], rows))?;
        }
        if self.steps.len() > 1 {
            let rows = self.steps.iter().map(|(name, counts, seconds)| {
                let tasks = [counts.total(), counts[Status::Done], counts[Status::Failed]].map(|n| n.to_string());
                let times = [seconds.p50.into(), seconds.p90.into(), seconds.max.into(), seconds.sum];
                let times = times.map(|time| if seconds.count > 0 { duration(time) } else { NOTHING.into() });
                [name.clone()].into_iter().chain(tasks).chain(times)
            });
            write!(
                f,
                "\nsteps:\n{}",
                grid(&["name", "tasks", "done", "failed", "median", "p90", "max", "in all"], rows)
            )?;
        }
        // A Slurm entry may have many places that no job ever filled.
        let used =
            tally.resources.iter().filter(|(_, resource)| resource.core_seconds > 0.0 || resource.state != "no job");
        let rows = used.map(|(name, resource)| {
            let [done, failed, lost] = [resource.done, resource.failed, resource.lost].map(|n| n.to_string());
            let busy = self.resource_utilisation.get(name).map_or(NOTHING.into(), |&share| percent(share));
            [name.clone(), resource.state.clone(), done, failed, lost, duration(resource.core_seconds), busy]
        });
        let heading = ["name", "state", "done", "failed", "lost", "core time", "utilisation"];
        write!(f, "\nresources:\n{}", grid(&heading, rows))?;
        match summary::failures(tally) {
            failures if failures.is_empty() => Ok(()),
            failures => write!(f, "\n{failures}"),
        }
    }
}

impl fmt::Display for Groups {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.measures.is_empty() {
            return writeln!(f, "no task is done");
        }
        let heading: Vec<&str> = self.names.iter().map(String::as_str).chain(MOMENTS).collect();
        for (index, measure) in self.measures.iter().enumerate() {
            let rows =
                self.groups.iter().map(|group| values(&group.values).chain(moments(measure, group.moments[index])));
            let lacking: u64 = self.groups.iter().map(|group| group.done - group.moments[index].count).sum();
            let lacking = (lacking > 0).then(|| format!(" (no finite number from {})", count(lacking, "done task")));
            let gap = if index == 0 { "" } else { "\n" };
            write!(f, "{gap}{}{}:\n{}", printable(&measure.name), lacking.unwrap_or_default(), headed(&heading, rows))?;
        }
        Ok(())
    }
}

impl fmt::Display for Best {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (end, name, names) =
            (self.end.name(), printable(&self.measure.name), self.names.iter().map(String::as_str));
        if self.top.is_empty() {
            return writeln!(f, "{end} {name}: no done task has a number for it");
        }
        if self.is_of_groups {
            let rows = self.top.iter().map(|group| values(&group.values).chain(moments(&self.measure, group.moments)));
            let table = headed(&names.chain(MOMENTS).collect::<Vec<_>>(), rows);
            return write!(f, "{end} mean {name}, of {}:\n{table}", count(self.among, "group"));
        }
        let rows = self.top.iter().map(|task| {
            let id = task.task_id.iter().flat_map(|id| id.chars().take(12)).collect();
            [self.measure.words(task.moments.mean)].into_iter().chain(values(&task.values)).chain([id])
        });
        let heading: Vec<&str> = [self.measure.name.as_str()].into_iter().chain(names).chain(["task"]).collect();
        write!(f, "{end} {name}, of {}:\n{}", count(self.among, "task"), headed(&heading, rows))
    }
}

/// The heading holds the user's names, so it goes in as a row, which cannot steer the terminal.
fn headed<Row: Iterator<Item = String>>(heading: &[&str], rows: impl Iterator<Item = Row>) -> String {
    let heading: Vec<String> = heading.iter().map(|&name| name.into()).collect();
    grid(&[], [heading].into_iter().chain(rows.map(Iterator::collect)))
}

fn values(values: &[Cell]) -> impl Iterator<Item = String> {
    values.iter().map(|value| value.as_deref().unwrap_or(NOTHING).to_owned())
}

fn moments(measure: &Measure, moments: Moments) -> impl Iterator<Item = String> {
    let figures = moments.figures().map(|figure| figure.map_or(NOTHING.into(), |figure| measure.words(figure)));
    [moments.count.to_string()].into_iter().chain(figures)
}

fn spread(name: &str, spread: &Spread, words: fn(f64) -> String, adds_up: bool) -> Vec<String> {
    let figures = [spread.min, spread.p50, spread.p90, spread.p99, spread.max].map(f64::from);
    [name.to_owned()].into_iter().chain(figures.into_iter().chain(adds_up.then_some(spread.sum)).map(words)).collect()
}

fn throughput(per_second: f64) -> String {
    let rates = [(1.0, "a second"), (60.0, "a minute"), (3600.0, "an hour")];
    let (seconds, unit) = rates.into_iter().find(|rate| per_second * rate.0 >= 1.0).unwrap_or((86_400.0, "a day"));
    format!("{:.1} tasks {unit}", per_second * seconds)
}

fn prediction_error(prediction: Prediction) -> String {
    let [median, p90] = [prediction.median_error, prediction.p90_error].map(|error| percent(error.into()));
    let (within, all) = (percent(prediction.within_interval), prediction.count);
    format!("median error {median}, p90 {p90}; {within} of {all} within the 80% interval")
}
