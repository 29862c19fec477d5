//! `policy.on_finish`. It runs when all is on disk and the sweep is free, so nothing that it does can cost a result.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::loaded::Loaded;
use crate::engine::{Conclusion, Halt, interruptions};
use crate::report::console::say;
use crate::store::Status;
use crate::words::duration;

const LONGEST: Duration = Duration::from_secs(300);

/// `status` is what `run` is about to exit with, and `summary` what it has said.
pub fn run(loaded: &Loaded, conclusion: &Conclusion, status: u8, summary: &str) {
    let Some(script) = &conclusion.on_finish else { return };
    let Conclusion { counts, tally, halt, margin, .. } = conclusion;
    let outcome = match halt {
        Some(Halt::Signal(_)) => "interrupted",
        Some(Halt::Error(_)) => "error",
        None if counts.is_complete() => "done",
        None => "failed",
    };
    let deadline = margin.map_or("", |margin| match margin {
        ..0.0 => "missed",
        _ if counts.is_complete() => "met",
        _ => "open",
    });
    let mut command = shell(script, &loaded.recorded.folder);
    command.env("SWEEPSTAKE_SWEEP", loaded.folder.root()).env("SWEEPSTAKE_SUMMARY", summary);
    command.env("SWEEPSTAKE_OUTCOME", outcome).env("SWEEPSTAKE_EXIT_STATUS", status.to_string());
    command.env("SWEEPSTAKE_DEADLINE", deadline).env("SWEEPSTAKE_SECONDS", format!("{:.0}", tally.seconds()));
    command.env("SWEEPSTAKE_TOTAL", counts.total().to_string());
    for status in [Status::Done, Status::Failed, Status::Skipped, Status::Pending] {
        command.env(format!("SWEEPSTAKE_{}", status.name().to_uppercase()), counts[status].to_string());
    }
    if let Err(trouble) = supervise(command, &format!("{summary}\n"), LONGEST) {
        say(format!("warning: on_finish did not succeed: {trouble}; the sweep is not affected"));
    }
}

fn shell(script: &str, folder: &Path) -> Command {
    let mut command = Command::new("bash");
    command.args(["-eo", "pipefail", "-c", script]).current_dir(folder).process_group(0);
    command.stdin(Stdio::piped()).stdout(io::stderr());
    command
}

fn supervise(mut command: Command, input: &str, longest: Duration) -> io::Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (mut signals, mut child) = (interruptions()?, command.spawn()?);
        let group = child.id().and_then(|pid| Pid::from_raw(pid as i32));
        let finished = async {
            if let Some(mut stdin) = child.stdin.take() {
                // It need not read this.
                let _ = stdin.write_all(input.as_bytes()).await;
            }
            child.wait().await
        };
        let why = tokio::select! {
            status = finished => match status? {
                status if status.success() => return Ok(()),
                status => return Err(io::Error::other(status.to_string())),
            },
            _ = signals.recv() => "it was interrupted".into(),
            () = tokio::time::sleep(longest) => format!("it was ended after {}", duration(longest.as_secs_f64())),
        };
        let _ = group.map(|group| kill_process_group(group, Signal::KILL));
        Err(io::Error::other(why))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_that_hangs_and_reads_nothing_is_ended() {
        let command = shell("trap '' TERM; sleep 300", Path::new("/"));
        let trouble = supervise(command, &"x".repeat(1 << 20), Duration::from_millis(50)).unwrap_err();
        assert_eq!(trouble.to_string(), "it was ended after 50 ms");
    }
}
