//! The text of `explain`: what happened to a task, with the prediction behind each decision.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::facts::{AttemptId, Fault, Outcome, Task, TaskId};
use crate::store::{End, Opening, Record, Result, Start, Status, Sweep};
use crate::words::{bytes, count, duration, moment, printable};

/// A task's events, each with its time.
type Events = Vec<(f64, String)>;

/// The changes made with `set`, if any, and one story for each task, from a single pass over the journal.
pub fn stories(sweep: &mut Sweep, tasks: &[Task]) -> Result<Vec<String>> {
    let mut events: IndexMap<TaskId, Events> = tasks.iter().map(|&t| (sweep.space.bind(t).id(), Vec::new())).collect();
    let mut owners: FxHashMap<AttemptId, TaskId> = FxHashMap::default();
    let (mut opening, mut names, mut latest) = (Opening::default(), Vec::new(), 0.0_f64);
    let mut changes = Events::new();
    sweep.ledger.replay().for_each(|_, record| {
        if let Record::Started(start) | Record::Ended(start, _) = record
            && let Some(events) = events.get_mut(&start.id)
            && owners.insert(start.attempt, start.id).is_none()
        {
            let from = sweep.ledger.checkpoints.origin(start.attempt).map(|earlier| earlier.attempt);
            events.push((start.at, beginning(start, from, &opening, &names)));
        }
        let (id, text) = match *record {
            Record::Opened(ref next) => {
                names = next.resources.iter().map(|resource| resource.name.clone()).collect();
                (latest, opening) = (next.at, next.clone());
                return;
            }
            Record::Provided { resource, ref layout, .. } => {
                opening.provide(resource, layout);
                names = opening.resources.iter().map(|resource| resource.name.clone()).collect();
                return;
            }
            Record::Changed { at, ref what } => {
                changes.push((at, what.clone()));
                return;
            }
            Record::Ended(ref start, ref end) => {
                latest = start.at + end.usage.seconds;
                (Some(start.id), owners.get(&start.attempt).map(|_| ending(start, end)))
            }
            Record::Noted { id, at, remark } => {
                latest = at;
                (Some(id), Some(remark.words()))
            }
            Record::Blamed(attempt, fault) => (
                owners.get(&attempt).copied(),
                Some(format!("the failure of attempt {attempt} proved {}", whose(fault))),
            ),
            Record::Failed { id, ref why, .. } => (Some(id), why.as_ref().map(|why| format!("it cannot run: {why}"))),
            Record::Kept { id, .. } => (Some(id), Some("its stale result was kept".into())),
            Record::Outdated { id, .. } => (Some(id), Some("its stale result was put up to be run again".into())),
            _ => return,
        };
        if let (Some(events), Some(text)) = (id.and_then(|id| events.get_mut(&id)), text) {
            events.push((latest, text));
        }
    })?;
    let stories = tasks.iter().zip(events).map(|(&task, (id, events))| story(sweep, task, id, events, &changes));
    list(&changes).map(Ok).into_iter().chain(stories).collect()
}

fn list(changes: &Events) -> Option<String> {
    let lines: String = changes.iter().map(|(at, what)| format!("  {}  {}\n", moment(*at), printable(what))).collect();
    (!changes.is_empty()).then(|| format!("changes made with `set`:\n{lines}"))
}

fn story(sweep: &mut Sweep, task: Task, id: TaskId, mut events: Events, changes: &Events) -> Result<String> {
    let status = sweep.status(task);
    let mut lines = vec![format!("{}: {} (task {id})", sweep.space.label(task), status.name())];
    let (first, last) = events.iter().fold((f64::MAX, 0.0_f64), |(first, last), (at, _)| (at.min(first), at.max(last)));
    let last = if status == Status::Running { f64::MAX } else { last };
    events.extend(changes.iter().filter(|(at, _)| (first..=last).contains(at)).cloned());
    events.sort_by(|a, b| a.0.total_cmp(&b.0));
    if let Some(&(first, _)) = events.first() {
        lines.push(format!("  from {}:", moment(first)));
        lines.extend(events.iter().map(|(at, text)| format!("  {:>10}  {text}", format!("+{}", duration(at - first)))));
    }
    match status {
        Status::Stale => lines.extend(sweep.changes(&[task])?.keys().map(|change| format!("  stale because {change}"))),
        Status::Pending | Status::Skipped => lines.push(format!("  {}", waiting(sweep, task))),
        _ => {}
    }
    Ok(lines.iter().map(|line| format!("{}\n", printable(line))).collect())
}

fn waiting(sweep: &Sweep, task: Task) -> String {
    let needed = sweep
        .space
        .needs_of(task)
        .flat_map(|(_, link, group)| link.sources(group).map(move |index| Task { step: link.from, index }));
    let mut missing: Vec<Task> = needed.filter(|&need| sweep.status(need) != Status::Done).collect();
    missing.sort_by_key(|&need| !matches!(sweep.status(need), Status::Failed | Status::Skipped));
    match missing.first() {
        Some(&first) => format!(
            "it needs {} not done, such as {} ({})",
            count(missing.len() as u64, "task") + if missing.len() == 1 { " that is" } else { " that are" },
            sweep.space.label(first),
            sweep.status(first).name()
        ),
        None if sweep.ledger.live().is_some() => "it is ready, and waits for its turn".into(),
        None => "it is ready, and waits for the next run".into(),
    }
}

fn beginning(start: &Start, from: Option<AttemptId>, opening: &Opening, resource_names: &[String]) -> String {
    let mut share = count(start.share.cores.into(), "core");
    if start.share.gpus > 0 {
        share += &format!(", {}", count(start.share.gpus.into(), "GPU"));
    }
    if start.share.memory > 0 {
        share += &format!(", {}", bytes(start.share.memory));
    }
    share.extend(from.map(|from| format!(", from the checkpoint of attempt {from}")));
    let (resource, grounds) = (opening.resource_name(start.resource), start.grounds.words(resource_names));
    format!("attempt {} started on {resource} with {share}: {grounds}", start.attempt)
}

fn ending(start: &Start, end: &End) -> String {
    let (attempt, took) = (start.attempt, duration(end.usage.seconds));
    match end.outcome {
        Outcome::Won => format!(
            "attempt {attempt} won after {took}, with {} of CPU and {} at its peak",
            duration(end.usage.cpu_seconds),
            bytes(end.usage.peak_memory)
        ),
        Outcome::Lost => format!("attempt {attempt} lost, and was ended after {took}"),
        Outcome::Interrupted if end.exit == crate::facts::Exit::Saved => {
            format!("attempt {attempt} saved a checkpoint and ended after {took}")
        }
        Outcome::Interrupted => format!("attempt {attempt} was interrupted after {took}"),
        Outcome::Failed(Fault::Resource) => {
            format!("attempt {attempt} failed after {took}, which was {}: {}", whose(Fault::Resource), end.cause())
        }
        Outcome::Failed(_) => format!("attempt {attempt} failed after {took}: {}", end.cause()),
    }
}

fn whose(fault: Fault) -> &'static str {
    match fault {
        Fault::Command => "the command's own",
        Fault::Resource => "the resource's fault",
        Fault::Memory => "a lack of memory",
        Fault::Timeout => "a timeout",
        Fault::Link => "a lost link",
    }
}
