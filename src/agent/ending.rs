//! From the exit of an attempt's first process to the report of its end.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use super::alarm::now;
use super::attempt::{Attempt, grace};
use super::census::{Census, Owner};
use super::tree::Precision;
use super::{Agent, folder, heirlooms, lock, metrics, watcher};
use crate::facts::Exit;
use crate::host::process::{Signal, signal};
use crate::host::sys;
use crate::protocol::Report;

/// A leftover that is still at work, such as the `tee` of `> >(tee log)`, has this many seconds to finish by itself.
const LINGER: f64 = 1.0;
/// A process that outlives `SIGKILL` by this many seconds is stuck in the kernel, or has become another user's.
pub const PATIENCE: f64 = 30.0;

/// An attempt whose root has been reaped.
pub struct Finished {
    pub attempt: Arc<Attempt>,
    pub seconds: f64,
    pub verdict: Option<Exit>,
    pub status: Option<ExitStatus>,
}

/// Posts the report. Blocks while leftovers are ended, which needs looking into only if the agent has `orphans`.
pub fn conclude(agent: &Agent, finished: Finished, orphans: bool) {
    let Finished { attempt, seconds, verdict, status } = finished;
    let (launch, Some(root)) = (&attempt.launch, attempt.root.get()) else { return };
    // No report may follow that of the end.
    drop(lock(&attempt.own_save));
    let saving = lock(&attempt.save).take();
    let save = saving.and_then(|saving| saving.recv().ok());
    let verdict =
        verdict.or_else(|| (save.is_none() && agent.eviction.is_under_way(seconds)).then_some(Exit::LinkLost));
    let left_some = orphans && end_leftovers(agent, &attempt);
    // Pipes serve again only where nothing can have kept hold of them.
    let reusable = !left_some && seconds < watcher::EARLIEST_LOOK;
    let transcript = agent.capture.close(&root.channel, reusable, &agent.outbox);
    let (usage, trace) = lock(&attempt.tree).totals(agent.pid, seconds, transcript.bytes);
    let judged = save.map(|save| save.judge(agent, &attempt, verdict.clone(), status, transcript.progress.share));
    let exit = judged.or(verdict).unwrap_or_else(|| match status.map(|status| (status.code(), status.signal())) {
        // With no folder, what it printed may be its whole result.
        Some((Some(0), _)) if transcript.has_gap && launch.out.is_none() => Exit::MissingOutput("on stdout".into()),
        Some((Some(0), _)) => match heirlooms::bring_out(agent, launch) {
            Ok(()) => folder::missing_output(launch).map_or(Exit::Code(0), Exit::MissingOutput),
            Err(error) => Exit::MissingOutput(format!("of its earlier attempts ({error})")),
        },
        // A shell reports its child's death by `SIGKILL` as 137.
        Some((Some(137), _) | (_, Some(libc::SIGKILL)))
            if agent.kernel_kills.since(root.started, agent.memory.kills()) =>
        {
            Exit::OutOfMemory
        }
        Some((Some(code), _)) => Exit::Code(code),
        Some((_, Some(number))) => Exit::Signal(number),
        _ => Exit::LinkLost,
    });
    let filed = launch.out.as_deref().map_or(Ok(Vec::new()), metrics::from_folder).unwrap_or_else(|error| {
        if exit.is_success() {
            agent.outbox.complain(format!("a task's {} was ignored: {error}", metrics::FILE));
        }
        Vec::new()
    });
    let stderr_tail = if exit.is_success() { String::new() } else { transcript.stderr_tail() };
    let log = transcript.log.clone();
    let metrics = transcript.metrics(filed);
    agent.outbox.post(&Report::Ended { attempt: launch.attempt, exit, usage, trace, metrics, log, stderr_tail });
    agent.running.remove(&launch.attempt);
}

/// Returns, once they are gone, whether there were any.
fn end_leftovers(agent: &Agent, attempt: &Attempt) -> bool {
    let since = now();
    for pass in 0u32.. {
        let census = Census::take(agent);
        let mut pids = census.owned_by(Owner::Attempt(attempt.launch.attempt));
        // A stray might be any attempt's daemon, so it ends with the last of them.
        if agent.running.len() == 1 {
            pids.extend(census.owned_by(Owner::Stray));
        }
        drop(census);
        if pids.is_empty() {
            return pass > 0;
        }
        let mut tree = lock(&attempt.tree);
        let busy = tree.update(agent, attempt, &pids, Precision::Cheap);
        if !busy || now() - since > LINGER {
            attempt.end(Exit::Stopped, grace::ORDINARY);
        }
        attempt.press(tree.living());
        if attempt.kill_at().is_some_and(|kill_at| now() > kill_at + PATIENCE) {
            agent.outbox.complain(format!("an attempt left processes that cannot be killed: {pids:?}"));
            break;
        }
        let all_reaped = tree.living().next().is_none() && pass < 10;
        drop(tree);
        if !all_reaped {
            sleep(Duration::from_millis(u64::from(pass + 1).min(25)));
        }
    }
    true
}

/// Kills whatever still descends from the agent, as its last act. Only the main thread may call this.
pub fn end_strays(agent: &Agent) {
    let since = now();
    while sys::thread_has_children() && now() - since < grace::ORDINARY {
        let census = Census::take(agent);
        for pid in census.descendants() {
            signal(pid, Signal::KILL);
            sys::reap(pid);
        }
        sleep(Duration::from_millis(1));
    }
}
