//! What a run consumes and produces as it goes, and from that how far along a running attempt is.

use std::collections::VecDeque;

use serde::Serialize;

use super::Feature;
use super::curve::{Curve, STEPS};
use super::stats::{forgiving_density, quantile};
use super::surface::{Design, Observation, Surface};
use crate::facts::{Sample, Usage};

pub const DESIGN: Design = Design { capacity: 48, growth: 0.7, staleness: 0.05, stalls: false, follows: true };
/// Keeps the logarithm of an idle program's CPU share from following its noise.
const IDLE: f64 = 0.02;
/// Progress is not given with more doubt than this; knowing nothing has a doubt of 0.29.
const MOST_DOUBT: f64 = 0.2;
/// A program's own report is exact about its work, which is not quite even in time.
const REPORTED_DOUBT: f64 = 0.03;
const WATCHED_RUNS: usize = 32;

/// How far along a running attempt is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// Of its whole run time, from 0 to 1.
    pub share: f64,
    /// The deviation of `share`.
    pub doubt: f64,
}

/// What nearly every run is seen to do in its second half, when it is past starting up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Signs {
    pub computes: bool,
    pub reads: bool,
    pub writes: bool,
    pub prints: bool,
    /// The longest that it normally does none of these, in seconds; None until that has been watched.
    pub longest_silence: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Counter {
    Cpu,
    Read,
    Written,
    Output,
}

const COUNTERS: [Counter; 4] = [Counter::Cpu, Counter::Read, Counter::Written, Counter::Output];

#[derive(Clone, Debug)]
pub struct Activity {
    /// By counter: its total, or for the CPU its share of the run time.
    totals: [Surface; 4],
    curves: [Curve; 4],
    pub memory: Curve,
    watched: VecDeque<Signs>,
}

impl Counter {
    fn of(self, usage: &Usage) -> f64 {
        match self {
            Counter::Cpu => usage.cpu_seconds,
            Counter::Read => usage.read as f64,
            Counter::Written => usage.written as f64,
            Counter::Output => usage.output as f64,
        }
    }

    fn encode(self, usage: &Usage) -> f64 {
        if self == Counter::Cpu { (IDLE + usage.cpu_seconds / usage.seconds).ln() } else { self.of(usage).ln_1p() }
    }

    /// A value of its surface, as bytes or a share of a core.
    pub fn decode(self, value: f64) -> f64 {
        (value.exp() - if self == Counter::Cpu { IDLE } else { 1.0 }).max(0.0)
    }

    fn moved(self, from: &Usage, to: &Usage) -> bool {
        self.of(to) - self.of(from) > if self == Counter::Cpu { IDLE * (to.seconds - from.seconds) } else { 0.0 }
    }
}

impl Activity {
    pub fn new(columns: usize) -> Activity {
        let totals = COUNTERS.map(|_| Surface::new(columns, DESIGN));
        Activity { totals, curves: Default::default(), memory: Curve::default(), watched: VecDeque::new() }
    }

    pub fn total(&self, counter: Counter) -> &Surface {
        &self.totals[counter as usize]
    }

    /// Learns from a finished run, of which `observation` gives the key and the point.
    pub fn learn(&mut self, observation: &Observation, usage: &Usage, samples: &[Sample], coming: usize) {
        for ((counter, total), curve) in COUNTERS.into_iter().zip(&mut self.totals).zip(&mut self.curves) {
            total.learn(Observation { value: counter.encode(usage), ..observation.clone() }, coming);
            curve.learn(usage, samples, |sample| counter.of(&sample.usage) / counter.of(usage), Some(1.0));
        }
        self.memory.learn(usage, samples, |sample| sample.memory as f64 / usage.peak_memory as f64, None);
        if let Some(signs) = watch(usage, samples) {
            self.watched.truncate(WATCHED_RUNS - 1);
            self.watched.push_front(signs);
        }
    }

    pub fn settle(&mut self) {
        self.totals.iter_mut().for_each(Surface::settle);
    }

    pub fn signs(&self) -> Signs {
        let usual =
            |does: fn(&Signs) -> bool| 5 * self.watched.iter().filter(|run| does(run)).count() > 4 * self.watched.len();
        Signs {
            computes: usual(|run| run.computes),
            reads: usual(|run| run.reads),
            writes: usual(|run| run.writes),
            prints: usual(|run| run.prints),
            longest_silence: quantile(self.watched.iter().filter_map(|run| run.longest_silence), 0.9),
        }
    }

    /// By the program's own report, or else by the counter that says most. `time` gives the mean and deviation of the
    /// point's log seconds.
    pub fn progress(
        &self,
        point: &[Feature],
        sample: &Sample,
        time: impl Fn() -> Option<(f64, f64)>,
    ) -> Option<Progress> {
        if let Some(share) = sample.progress.filter(|share| share.is_finite()) {
            return Some(Progress { share: f64::from(share).clamp(0.0, 1.0), doubt: REPORTED_DOUBT });
        }
        let by_counter = |counter: Counter| {
            let (surface, curve) = (self.total(counter), &self.curves[counter as usize]);
            let estimate = (counter == Counter::Cpu || curve.runs > 0).then(|| surface.predict(point))??;
            let (mut total, mut doubt) = (counter.decode(estimate.mean), estimate.deviation);
            if counter == Counter::Cpu {
                // The little that an idle program computes says nothing of its work.
                let (mean, deviation) = (total > if curve.runs > 0 { 0.1 } else { 0.5 }).then(&time)??;
                (total, doubt) = (total * mean.exp(), doubt.hypot(deviation));
            }
            (total > 0.0).then(|| locate(curve, counter.of(&sample.usage) / total, doubt))
        };
        let told = COUNTERS.into_iter().filter_map(by_counter).filter(|progress| progress.doubt < MOST_DOUBT);
        told.min_by(|a, b| a.doubt.total_cmp(&b.doubt))
    }
}

/// Where on the curve a run is that has reached this share of a total known to within `doubt`.
fn locate(curve: &Curve, reached: f64, doubt: f64) -> Progress {
    let (mut total, mut sum, mut squares) = (0.0, 0.0, 0.0);
    for step in 0..=STEPS {
        let ((mean, deviation), at) = (curve.at(step), step as f64 / STEPS as f64);
        let weight = forgiving_density(reached - mean, deviation.hypot(mean * doubt));
        (total, sum, squares) = (total + weight, sum + weight * at, squares + weight * at * at);
    }
    let share = sum / total;
    Progress { share, doubt: (squares / total - share * share + 0.02f64.powi(2)).sqrt() }
}

/// The signs that one run gave. Its end is left out: a last flush or exit handler is no sign of life on the way.
fn watch(usage: &Usage, samples: &[Sample]) -> Option<Signs> {
    let [first, .., last] = samples else { return None };
    let earlier = samples[..samples.len() - 1].iter().map(|sample| &sample.usage);
    let middle = earlier.take_while(|look| look.seconds <= usage.seconds / 2.0).last().unwrap_or(&first.usage);
    let [computes, reads, writes, prints] = COUNTERS.map(|counter| counter.moved(middle, &last.usage));
    let (mut quiet_since, mut longest) = (first.usage.seconds, 0.0_f64);
    for [before, after] in samples.array_windows() {
        if COUNTERS.iter().any(|counter| counter.moved(&before.usage, &after.usage)) {
            quiet_since = after.usage.seconds;
        }
        longest = longest.max(after.usage.seconds - quiet_since);
    }
    if quiet_since < last.usage.seconds {
        longest = longest.max(usage.seconds - quiet_since);
    }
    Some(Signs { computes, reads, writes, prints, longest_silence: Some(longest) })
}
