//! Sends a letter to a running sweep, and waits for the answer.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};

use crate::report::console::say;
use crate::store::{Error, Folder, Letter, Posted, Tenancy};

/// Longer than NFS keeps a folder's attributes, whatever it is asked.
const PATIENCE: Duration = Duration::from_secs(70);
const WORTH_A_WORD: Duration = Duration::from_secs(3);

/// `None` if no run is going, or it ended before it read the letter.
pub fn send(folder: &Folder, letter: &Letter) -> Result<Option<String>> {
    let (run, began) = (folder.latest_run()?, Instant::now());
    let (mut posted, mut has_said) = (None::<Posted>, false);
    loop {
        // Read first, because a run may answer and then end.
        let tenancy = Tenancy::of(folder, run)?;
        if let Some(answer) = posted.as_ref().and_then(Posted::answer) {
            tracing::debug!(after = ?began.elapsed(), "the run has answered");
            return answer.map(Some).map_err(|why| anyhow!("{why}\nnothing was changed"));
        }
        let is_undone = || posted.as_ref().is_none_or(Posted::take_back);
        let owner = match tenancy {
            Tenancy::Running(owner) if began.elapsed() < PATIENCE => owner,
            Tenancy::Over(_) if is_undone() => return Ok(None),
            Tenancy::Running(owner) if is_undone() => {
                bail!("the run ({owner}) does not answer, so nothing was changed; it may be suspended, or have died")
            }
            _ => bail!("the run took the request and gave no answer; `sweepstake explain` shows what was changed"),
        };
        if posted.is_none() {
            posted = match Posted::new(folder, run, letter) {
                Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::PermissionDenied => {
                    bail!("only the user who started this run ({owner}) can change or stop it")
                }
                posted => posted?,
            };
        }
        if began.elapsed() > WORTH_A_WORD && !std::mem::replace(&mut has_said, true) {
            say(format!("note: waiting for the run ({owner}) to answer"));
        }
        std::thread::sleep((began.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(500)));
    }
}
