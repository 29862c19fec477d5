//! A simulated attempt: how far it has got at any time, and what can be seen of it.

use super::scenario::Visible;
use crate::facts::*;
use crate::scheduler::Content;

pub struct Process {
    pub attempt: AttemptId,
    pub task: Task,
    pub resource: ResourceId,
    pub share: Share,
    /// The share of its task that its checkpoint held.
    pub head: f64,
    /// Its healthy seconds, and those that it will really run for.
    pub work: f64,
    pub seconds: f64,
    /// From this age on, other people's load makes it this many times slower.
    pub load: (f64, f64),
    pub start: f64,
    pub peak_memory: u64,
    /// Its memory grows with its progress.
    pub leaks: bool,
    pub timeout: Option<f64>,
    pub exit: Exit,
    pub cause: u64,
    pub trace: Trace,
    pub files: Vec<(Content, u64)>,
    /// The age at which it stopped working in order to save.
    pub paused: Option<f64>,
}

impl Process {
    /// Makes what it does from the time `at` on so many times slower.
    pub fn suffer(&mut self, (at, factor): (f64, f64)) {
        let age = (at - self.start).max(0.0);
        if age < self.seconds {
            (self.load, self.seconds) = ((age, factor), age + (self.seconds - age) * factor);
        }
    }

    /// The share of its own work that it has done.
    fn done(&self, now: f64) -> f64 {
        let (from, factor) = self.load;
        let unloaded = |age: f64| age.min(from) + (age - from).max(0.0) / factor;
        let age = self.paused.unwrap_or(now - self.start);
        // One that hangs does a third of its work first.
        if self.seconds.is_finite() { unloaded(age) / unloaded(self.seconds) } else { (age / self.work).min(0.33) }
    }

    /// The share of its task that is done.
    pub fn progress(&self, now: f64) -> f64 {
        self.head + (1.0 - self.head) * self.done(now)
    }

    pub fn sample(&self, now: f64, signs: Visible) -> Sample {
        let computes = signs != Visible::Nothing && self.seconds > 0.0;
        let cpu_seconds = if computes { self.done(now) * self.work * f64::from(self.share.cores) } else { 0.0 };
        let memory = if self.leaks { (self.peak_memory as f64 * self.progress(now)) as u64 } else { self.peak_memory };
        let usage = Usage { seconds: now - self.start, cpu_seconds, peak_memory: memory, ..Usage::default() };
        Sample { usage, memory, progress: (signs == Visible::Progress).then(|| self.progress(now) as f32) }
    }
}
