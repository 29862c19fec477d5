//! Messages between the scheduler and simulated agents: late, repeated, lost or held up by a cut link.

use super::process::Process;
use super::world::{Happening, World};
use crate::facts::*;

pub(super) enum Request {
    Launch(Box<Process>),
    Recall(AttemptId),
    Stop(AttemptId),
    Save(AttemptId),
}

/// A report from an agent. Unlike an event, it can be repeated.
#[derive(Clone)]
pub(super) enum Report {
    Started(AttemptId, f64),
    Sampled(AttemptId, Sample),
    Ended(AttemptId, Exit, Usage, Trace, u64),
    Returned(AttemptId),
}

impl World<'_> {
    pub(super) fn request(&mut self, id: ResourceId, request: Request) {
        let crashes = self.agents[id.index()].known_crashes;
        self.after(self.cut(id) + self.scenario.wire.latency, Happening::Request(id, crashes, request));
    }

    /// The seconds until a resource's link carries messages again.
    fn cut(&self, id: ResourceId) -> f64 {
        let silence = self.scenario.hosts[id.index()].silence.filter(|&(at, _)| at <= self.now);
        silence.map_or(0.0, |(at, seconds)| (at + seconds - self.now).max(0.0))
    }

    pub(super) fn report(&mut self, id: ResourceId, report: Report) {
        let (latency, disorder) = (self.scenario.wire.latency, self.scenario.wire.disorder);
        if disorder > 0.0 {
            let late = self.cut(id) + latency * 200.0 * self.random.f64();
            if self.random.f64() < disorder {
                self.after(late, Happening::Report(Box::new(report.clone())));
            }
            if self.random.f64() < disorder {
                return self.after(late, Happening::Report(Box::new(report)));
            }
            if self.random.f64() < disorder && matches!(report, Report::Started(..) | Report::Sampled(..)) {
                return;
            }
        }
        self.after(self.cut(id) + latency, Happening::Report(Box::new(report)));
    }
}
