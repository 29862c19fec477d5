//! The steward's sense of time: the lease, how long to wait for an engine, and the load of other people's work.

use rustix::time::ClockId;

use crate::host::clock;

/// With no engine, attempts of pure steps go on for this many leases, and results are kept for this many.
const PURE_LEASES: f64 = 300.0;
const LEASES_KEPT: f64 = 3000.0;
/// Seconds that a save is given beyond its grace, to reach the disk.
const SAVING_MARGIN: f64 = 30.0;
/// Seconds for which a steward with nothing to keep waits for a new connection.
const IDLE_PATIENCE: f64 = 30.0;

/// In seconds. It goes on while the machine is suspended, as the engine's lease does.
pub fn now() -> f64 {
    clock::read(ClockId::Boottime)
}

/// The time that an attempt has, unless an engine is heard.
#[derive(Clone, Copy)]
pub struct Term {
    pub ends_at: f64,
    pub seconds: f64,
}

impl Term {
    pub fn last_moment_to_save(self, grace: f64) -> f64 {
        self.ends_at - (grace + SAVING_MARGIN).min(self.seconds / 2.0)
    }
}

pub struct Lease {
    /// The length that the engine asks for.
    seconds: f64,
    /// When anything last came from the engine.
    pub heard_at: f64,
    ends_at: f64,
}

impl Lease {
    pub fn new(now: f64) -> Lease {
        Lease { seconds: IDLE_PATIENCE, heard_at: now, ends_at: now }
    }

    /// A shorter one holds at once, since the engine counts it from our welcome.
    pub fn set_length(&mut self, seconds: f64, now: f64) {
        (self.seconds, self.ends_at) = (seconds, self.ends_at.min(now + seconds));
    }

    /// The engine has shown that it heard from us after `stamp`.
    pub fn renew(&mut self, stamp: f64) {
        self.ends_at = stamp + self.seconds;
    }

    pub fn has_run_out(&self, now: f64) -> bool {
        now > self.ends_at
    }

    pub fn term(&self, is_pure: bool) -> Term {
        let seconds = self.seconds * if is_pure { PURE_LEASES } else { 1.0 };
        Term { ends_at: self.ends_at - self.seconds + seconds, seconds }
    }

    pub fn beat_interval(&self) -> f64 {
        (self.seconds / 10.0).min(1.0)
    }

    pub fn is_abandoned(&self, now: f64, has_valuables: bool) -> bool {
        now - self.heard_at > if has_valuables { LEASES_KEPT * self.seconds } else { IDLE_PATIENCE.min(self.seconds) }
    }
}

/// Our own part of the load average, which fades as the kernel's figure does.
#[derive(Default)]
pub struct OwnLoad(f64);

impl OwnLoad {
    pub fn add(&mut self, cores: u32, seconds: f64) {
        self.0 += (f64::from(cores) - self.0) * (1.0 - (-seconds / 60.0).exp());
    }

    /// Other people's load, beyond what fits on the `spare` cores that are not ours to use.
    pub fn rivals(&self, average: f64, spare: u32) -> f64 {
        (average - self.0 - f64::from(spare)).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_echo_that_comes_late_does_not_lengthen_the_lease() {
        let mut lease = Lease { seconds: 60.0, ..Lease::new(0.0) };
        lease.heard_at = 59.0;
        lease.renew(1.0);
        assert!(!lease.has_run_out(60.0) && lease.has_run_out(62.0));
    }

    #[test]
    fn results_are_kept_over_a_holiday_but_not_for_ever() {
        let (lease, day) = (Lease { seconds: 900.0, ..Lease::new(0.0) }, 86400.0);
        assert!(!lease.is_abandoned(30.0 * day, true) && lease.is_abandoned(40.0 * day, true));
        assert!(lease.is_abandoned(60.0, false));
    }

    #[test]
    fn only_other_peoples_work_on_our_cores_counts() {
        let mut own = OwnLoad::default();
        own.add(4, 3600.0);
        assert_eq!([own.rivals(4.0, 0), own.rivals(7.0, 0), own.rivals(7.0, 12)], [0.0, 3.0, 0.0]);
    }
}
