//! The attempts in a steward's care: what is known of each, until the engine has it in its journal.

use rustc_hash::FxHashMap;

use crate::facts::{AttemptId, Exit, ResourceId, Share, Trace, Usage};
use crate::protocol::Report;

#[derive(Default)]
pub struct Charges(pub FxHashMap<AttemptId, Charge>);

#[derive(Default)]
pub struct Charge {
    pub agent: ResourceId,
    pub share: Share,
    pub pure: bool,
    /// The seconds that it has to save, if it can and has not been asked by the steward.
    pub grace: Option<f64>,
    pub fate: Fate,
    /// Its `Started` and all that followed but samples, which a new connection is told again.
    pub story: Vec<Report>,
    pub end: Option<Report>,
    /// Its log has been sent up to this offset of its agent's pack.
    pub offset: u64,
    /// For how many ticks its end, as one that was stopped, has waited for its log.
    pub ticks_waited: u32,
    /// Its end has been written to the sweep folder.
    pub is_bequeathed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fate {
    #[default]
    Wanted,
    /// On the engine's order.
    Stopped,
    /// Stopped because the lease ran out.
    Lapsed,
    /// Stopped because the engine does not know it, and to be forgotten without a word.
    Disowned,
}

impl Charge {
    pub fn is_waiting(&self) -> bool {
        self.story.is_empty()
    }

    pub fn is_running(&self) -> bool {
        !self.is_waiting() && self.end.is_none()
    }
}

/// The end of an attempt that went down with its agent.
pub fn lost(attempt: AttemptId) -> Report {
    let (exit, usage, trace) = (Exit::LinkLost, Usage::default(), Trace::default());
    Report::Ended { attempt, exit, usage, trace, metrics: Vec::new(), log: 0..0, stderr_tail: String::new() }
}

impl Charges {
    pub fn unended(&self, chosen: impl Fn(&Charge) -> bool) -> Vec<AttemptId> {
        self.0.iter().filter(|(_, charge)| charge.end.is_none() && chosen(charge)).map(|(id, _)| *id).collect()
    }

    /// Takes in a report, and says whether it is the engine's business.
    pub fn note(&mut self, report: &Report) -> bool {
        let Some(attempt) = report.attempt() else { return true };
        let Some(charge) = self.0.get_mut(&attempt) else { return false };
        let is_owned = charge.fate != Fate::Disowned;
        match report {
            Report::Started { log_start, .. } => {
                charge.offset = *log_start;
                charge.story.push(report.clone());
            }
            Report::Wrote { .. } | Report::Saved { .. } => charge.story.push(report.clone()),
            Report::Kept { .. } => {
                charge.story.retain(|earlier| !matches!(earlier, Report::Kept { .. }));
                charge.story.push(report.clone());
            }
            Report::Saving(_) => {
                // A shutdown does not make its checkpoint worthless.
                if charge.fate == Fate::Stopped {
                    charge.fate = Fate::Wanted;
                }
                charge.story.push(report.clone());
            }
            Report::Ended { .. } if is_owned => {
                if let Report::Ended { exit: exit @ Exit::Stopped, .. } = charge.end.insert(report.clone())
                    && charge.fate == Fate::Lapsed
                {
                    *exit = Exit::LinkLost;
                }
            }
            Report::Ended { .. } | Report::Returned(_) => drop(self.0.remove(&attempt)),
            Report::Sampled { .. } | Report::Trouble(_) | Report::Unsaved(_) => {}
        }
        is_owned
    }

    /// Compares with the engine's list. Gives those that only the engine knows, and those that run though it does not.
    pub fn reconcile(&mut self, outstanding: &[(AttemptId, u64)]) -> (Vec<AttemptId>, Vec<AttemptId>) {
        let mut listed: FxHashMap<AttemptId, u64> = outstanding.iter().copied().collect();
        let mut strays = Vec::new();
        self.0.retain(|attempt, charge| {
            let Some(offset) = listed.remove(attempt) else {
                strays.extend(charge.end.is_none().then_some(*attempt));
                return charge.end.is_none();
            };
            if let Some(Report::Started { log_start, .. }) = charge.story.first() {
                charge.offset = offset.max(*log_start);
            }
            if charge.fate == Fate::Disowned {
                charge.fate = Fate::Lapsed;
            }
            true
        });
        (listed.into_keys().collect(), strays)
    }

    /// Whether there is work or a result here that an engine would come back for.
    pub fn are_worth_keeping(&self) -> bool {
        let is_void = |end: &Report| matches!(end, Report::Ended { exit: Exit::Stopped | Exit::LinkLost, .. });
        self.0.values().any(|charge| charge.fate == Fate::Wanted && !charge.end.as_ref().is_some_and(is_void))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ended(attempt: AttemptId, with: Exit) -> Report {
        let mut report = lost(attempt);
        if let Report::Ended { exit, .. } = &mut report {
            *exit = with;
        }
        report
    }

    fn running(ids: &[u64]) -> Charges {
        let mut charges = Charges(ids.iter().map(|id| (AttemptId(*id), Charge::default())).collect());
        for &id in ids {
            assert!(charges.note(&Report::Started { attempt: AttemptId(id), at: 0.0, log_start: 10 }));
        }
        charges
    }

    #[test]
    fn the_engines_list_decides_what_is_kept_and_where_logs_go_on() {
        let mut charges = running(&[1, 2, 3, 4]);
        charges.note(&ended(AttemptId(4), Exit::Code(0)));
        let listed = [(AttemptId(1), 0), (AttemptId(2), 50), (AttemptId(9), 0)];
        assert_eq!(charges.reconcile(&listed), (vec![AttemptId(9)], vec![AttemptId(3)]));
        let offsets = [1, 2, 4].map(|id| charges.0.get(&AttemptId(id)).map(|charge| charge.offset));
        assert_eq!(offsets, [Some(10), Some(50), None]);
    }

    #[test]
    fn a_result_is_worth_keeping_and_what_the_lease_ended_is_not() {
        let mut charges = running(&[1, 2]);
        charges.0.get_mut(&AttemptId(1)).unwrap().fate = Fate::Lapsed;
        charges.note(&ended(AttemptId(1), Exit::Stopped));
        charges.note(&ended(AttemptId(2), Exit::Code(0)));
        assert_eq!(charges.0[&AttemptId(1)].end, Some(lost(AttemptId(1))));
        assert!(charges.are_worth_keeping());
        charges.0.remove(&AttemptId(2));
        assert!(!charges.are_worth_keeping());
    }
}
