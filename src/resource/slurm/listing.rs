//! One look at the queue: our own jobs, and everybody's for the prediction of waits.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::{Refusal, command, text};
use crate::facts::QueuedJob;

/// The name is last, since it may hold anything. Unlike `--json`, this is the same in every release.
const FORMAT: &str = "--format=%i|%T|%P|%U|%u|%C|%l|%L|%V|%S|%e|%N|%r|%j";

/// Parts of the reasons for which a job would wait for ever.
const HOPELESS: [&str; 11] = [
    "PartitionTimeLimit",
    "PartitionNodeLimit",
    "PartitionConfig",
    "BadConstraints",
    "InvalidAccount",
    "InvalidQOS",
    "NotAllowed",
    "PerJob",
    "PerNode",
    "NeverSatisfied",
    "launch failed",
];
/// Parts of the reasons for which a job waits for something other than its turn.
const ASIDE: [&str; 3] = ["Dependency", "Held", "BeginTime"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Over,
    /// Its processes are being ended.
    Ending,
    Waiting,
    Suspended,
    Running,
}

#[derive(Clone, Debug)]
pub struct Job {
    pub id: String,
    pub state: String,
    pub phase: Phase,
    pub reason: String,
    pub node: String,
    /// By the controller's clock, so it is only good for seeing that it has changed.
    pub end: String,
    pub closes_at: Option<Instant>,
}

#[derive(Debug)]
pub struct Listing {
    pub(super) asked_at: Instant,
    /// By name, which only a submission that was wrongly thought lost can give to two.
    pub(super) ours: FxHashMap<String, Vec<Job>>,
    /// Those that run or wait their turn.
    pub all: Vec<QueuedJob>,
}

impl Job {
    /// The state in which it ends, as far as that is known yet.
    pub fn outcome(&self) -> &str {
        match (self.phase, self.reason.as_str()) {
            (Phase::Ending, "TimeLimit") => "TIMEOUT",
            (Phase::Ending, _) => "",
            _ => &self.state,
        }
    }

    pub fn is_hopeless(&self) -> bool {
        self.phase == Phase::Waiting && HOPELESS.iter().any(|sign| self.reason.contains(sign))
    }
}

fn phase(state: &str) -> Phase {
    match state {
        "RUNNING" | "RESIZING" | "SIGNALING" => Phase::Running,
        "SUSPENDED" | "STOPPED" => Phase::Suspended,
        "COMPLETING" | "STAGE_OUT" => Phase::Ending,
        "COMPLETED" | "CANCELLED" | "FAILED" | "TIMEOUT" | "NODE_FAIL" | "PREEMPTED" | "BOOT_FAIL" | "DEADLINE"
        | "OUT_OF_MEMORY" | "REVOKED" | "SPECIAL_EXIT" => Phase::Over,
        _ => Phase::Waiting,
    }
}

pub(super) fn own_user() -> String {
    rustix::process::getuid().as_raw().to_string()
}

impl Listing {
    fn query(of_all: bool) -> Vec<String> {
        let words = ["squeue", "--noheader", "--all", "--states=all", FORMAT].map(String::from);
        words.into_iter().chain((!of_all).then(|| format!("--user={}", own_user()))).collect()
    }

    /// Of everybody's jobs. It blocks.
    pub fn now() -> Result<Listing, Refusal> {
        let asked_at = Instant::now();
        command::ask(&Listing::query(true), "").map(|text| Listing::read(&text, &own_user(), asked_at))
    }

    pub(super) async fn take(of_all: bool) -> Result<Listing, Refusal> {
        let asked_at = Instant::now();
        command::run(&Listing::query(of_all), "").await.map(|text| Listing::read(&text, &own_user(), asked_at))
    }

    fn read(text: &str, own_user: &str, asked_at: Instant) -> Listing {
        let mut listing = Listing { asked_at, ours: FxHashMap::default(), all: Vec::new() };
        for line in text.lines() {
            let [id, state, partition, uid, user, cores, limit, left, submitted, start, end, node, reason, name] =
                line.splitn(14, '|').collect::<Vec<_>>()[..]
            else {
                continue;
            };
            let (phase, limit, start) = (phase(state), text::seconds(limit), start.parse().ok());
            if uid == own_user && name.starts_with("sweepstake-") {
                // The time left is worked out with this machine's clock, which may be behind the controller's.
                let left = text::seconds(left).unwrap_or(0.0);
                let closes_at = limit.map(|limit| asked_at + Duration::from_secs_f64(left.min(limit)));
                let [id, state, reason, node, end] = [id, state, reason, node, end].map(String::from);
                listing.ours.entry(name.into()).or_default().push(Job {
                    id,
                    state,
                    phase,
                    reason,
                    node,
                    end,
                    closes_at,
                });
            }
            let is_pending = state == "PENDING";
            let is_aside = is_pending && ASIDE.iter().chain(&HOPELESS).any(|sign| reason.contains(sign));
            if let (Ok(submitted), true) = (submitted.parse(), phase >= Phase::Waiting && !is_aside) {
                listing.all.push(QueuedJob {
                    id: id.into(),
                    partition: partition.split(',').next().unwrap_or_default().into(),
                    user: user.into(),
                    cores: cores.parse().unwrap_or(1),
                    limit,
                    submitted,
                    started: start.filter(|_| !is_pending),
                    expected_start: start.filter(|_| is_pending),
                });
            }
        }
        listing
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_users_jobs_are_ours_and_only_those_in_line_count_as_the_queue() {
        let text = "1|RUNNING|cpu|7|me|4|5:00|9:00|100|110|410|n1|None|sweepstake-a\n\
                    2|PENDING|cpu,gpu|8|you|2|UNLIMITED|UNLIMITED|120|500|N/A||Priority|sweepstake-a\n\
                    3|PENDING|cpu|8|you|2|1:00|1:00|120|N/A|N/A||Dependency|a|b\n\
                    4|TIMEOUT|cpu|7|me|4|5:00|0:00|1|2|302|n2|TimeLimit|sweepstake-b\n";
        let now = Instant::now();
        let Listing { ours, all, .. } = Listing::read(text, "7", now);
        let [running] = &ours["sweepstake-a"][..] else { panic!("{ours:?}") };
        assert_eq!((running.id.as_str(), running.closes_at), ("1", Some(now + Duration::from_secs(300))));
        assert_eq!(ours["sweepstake-b"][0].phase, Phase::Over);
        let seen: Vec<_> = all.iter().map(|job| (job.id.as_str(), job.started, job.expected_start)).collect();
        assert_eq!(seen, [("1", Some(110.0), None), ("2", None, Some(500.0))]);
    }
}
