//! A first idea of a step's run time, from attempts that are still running. Long tasks cannot wait for any to finish.

use std::sync::Arc;

use super::Scheduler;
use super::state::*;
use crate::facts::*;

/// How many running tasks are asked.
const SAMPLE: usize = 96;
/// A task that shows no progress is taken to need this many times the work that it has done.
const UNFINISHED: f64 = 1.4;

impl Scheduler {
    /// Goes by reported progress and finished runs; with `guesses`, also by how long the other attempts have lasted.
    pub(super) fn hunch(&self, id: StepId, guesses: bool) -> Option<Arc<Work>> {
        let summary = &self.steps[id.index()].learner.summary;
        let (mut logs, mut known) = (vec![summary.log_mean; summary.count.min(8) as usize], summary.count as f64);
        let mut bounds = Vec::new();
        for (_, task) in self.dues.latest_first().filter(|(_, task)| task.step == id).take(SAMPLE) {
            let (job, live) = (&self.jobs[&task], self.live(task));
            let Some(attempt) = live.first().map(|live| &self.attempts[&live.id]) else { continue };
            let rate = attempt.watch.as_ref().and_then(|watch| watch.progress.best());
            let reported = rate.map(|rate| 1.0 / rate / attempt.slowness / job.scale);
            if let Some(whole) = reported.or_else(|| job.journey.as_ref()?.whole) {
                logs.push(whole.ln());
                known += 1.0;
            } else if guesses {
                bounds.push((job.in_all(self.worked(attempt, live[0].elapsed)) * UNFINISHED).max(1e-3).ln());
            }
        }
        // An attempt that has only just begun is no sign that tasks are shorter than the others have shown.
        let shown = (!logs.is_empty()).then(|| logs.iter().sum::<f64>() / logs.len() as f64);
        let usual = if summary.count > 0 { Some(summary.log_mean) } else { shown };
        logs.extend(bounds.into_iter().map(|least| usual.map_or(least, |usual| least.max(usual))));
        let mean = logs.iter().sum::<f64>() / logs.len() as f64;
        let variance = logs.iter().map(|log| (log - mean).powi(2)).sum::<f64>() / logs.len() as f64;
        let doubt = if known > 0.0 { 0.01 + 0.05 / known } else { 0.3 };
        (!logs.is_empty()).then(|| Work::around(mean.exp(), (variance + doubt).sqrt()))
    }

    /// Predicts a step's tasks by the hunch, until its description knows enough.
    pub(super) fn follow_hunch(&mut self, id: StepId) {
        let Step { learner, next_hunch, saving, .. } = &self.steps[id.index()];
        if !learner.is_exploring() {
            self.steps[id.index()].learner.hunch = None;
            return;
        }
        // A wrong guess at a task that cannot save would have it replicated, or kept off a pilot.
        let Some(hunch) = (self.now >= *next_hunch).then(|| self.hunch(id, saving.is_some())).flatten() else { return };
        let step = &mut self.steps[id.index()];
        step.next_hunch = self.now * 1.05 + self.jobs.len() as f64 * 1e-3;
        (step.usual_load, step.usual_seconds) = (step.usual_load / step.usual_seconds * hunch.mean, hunch.mean);
        step.learner.hunch = Some(hunch);
        let mut tasks: Vec<_> =
            self.jobs.iter().filter(|(task, job)| task.step == id && job.phase != Phase::Won).collect();
        tasks.sort_unstable_by_key(|&(&task, _)| task);
        self.repredict(id, tasks.into_iter().map(|(&task, _)| (task, None, None)).collect());
    }
}
