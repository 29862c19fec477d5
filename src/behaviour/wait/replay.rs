//! Feeds a log to a predictor, telling it of nothing before its time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Predictor, Request, Ticket};
use crate::facts::Wait;

/// What became of a job. Times are in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Course {
    pub submitted: f64,
    /// When the batch system foresaw a start, and that start.
    pub estimate: Option<(f64, f64)>,
    pub started: Option<f64>,
    /// Nothing if it is still in the queue.
    pub left: Option<f64>,
}

/// In the order in which they happen to one job. Times are in milliseconds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Expect(i64),
    Start,
    Leave,
}

#[derive(Clone, Default)]
pub struct Replay {
    predictor: Predictor,
    coming: BinaryHeap<Reverse<(i64, Ticket, Event)>>,
}

fn milliseconds(seconds: f64) -> i64 {
    (seconds * 1e3).round() as i64
}

impl Replay {
    /// Jobs come in the order of their submission. Returns what was predicted for this one.
    pub fn submit(&mut self, request: Request, course: Course) -> (Ticket, Wait) {
        let (ticket, wait) = self.advance(course.submitted).submit(course.submitted, request);
        self.follow(ticket, course);
        (ticket, wait)
    }

    /// Adds what has since become of a job.
    pub fn follow(&mut self, ticket: Ticket, course: Course) {
        let events = [
            course.estimate.map(|(time, start)| (time, Event::Expect(milliseconds(start)))),
            course.started.map(|time| (time, Event::Start)),
            course.left.map(|time| (time, Event::Leave)),
        ];
        self.coming
            .extend(events.into_iter().flatten().map(|(time, what)| Reverse((milliseconds(time), ticket, what))));
    }

    /// The predictor, told of all that has happened by now.
    pub fn advance(&mut self, now: f64) -> &mut Predictor {
        while let Some(&Reverse((time, ticket, event))) =
            self.coming.peek().filter(|next| next.0.0 <= milliseconds(now))
        {
            self.coming.pop();
            let time = time as f64 / 1e3;
            match event {
                Event::Expect(start) => self.predictor.expect(time, ticket, Some(start as f64 / 1e3)),
                Event::Start => self.predictor.start(time, ticket),
                Event::Leave => self.predictor.leave(time, ticket),
            }
        }
        &mut self.predictor
    }

    pub fn predictor(&self) -> &Predictor {
        &self.predictor
    }
}
