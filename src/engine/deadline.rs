//! The deadline, between the wall clock and the scheduler's.

use super::briefing::Briefing;
use super::driver::Engine;
use crate::host::clock::unix_now;
use crate::scheduler::Event;
use crate::store::Prospect;

impl Briefing {
    /// For a run that began now. `None` with no deadline.
    pub fn prospect(&mut self) -> Option<Prospect> {
        let now = unix_now();
        let due = self.tasks.sweep.space.spec().policy.deadline?.due(now);
        self.scheduler.handle(0.0, Event::Deadline(Some(due - now)));
        self.scheduler.fit_now();
        Some(Prospect { due, chance: self.scheduler.chance(0.0, &mut self.tasks) })
    }
}

impl Engine {
    /// The scheduler's clock stands still while the machine sleeps, so this is called now and then.
    pub(super) fn tell_deadline(&mut self) {
        let now = self.now();
        let at = self.due.map(|due| now + due - unix_now());
        if at.zip(self.told_due).map_or(at != self.told_due, |(at, told)| (at - told).abs() > 0.5) {
            self.told_due = at;
            self.scheduler.handle(now, Event::Deadline(at));
        }
    }

    pub(super) fn prospect(&mut self) -> Option<Prospect> {
        Some(Prospect { due: self.due?, chance: self.scheduler.chance(self.now(), &mut self.tasks) })
    }
}
