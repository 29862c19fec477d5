//! An attempt's checkpoint folder: filled from the last good one before, and judged after a save.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::{fs, io};

use super::attempt::Attempt;
use super::{Agent, heirlooms};
use crate::facts::Exit;
use crate::host::folders::{Contents, copy_tree, remove_tree, sync_in_place};
use crate::protocol::{Checkpoint, Report};

/// Success, and what programs say for "run me again": `EX_TEMPFAIL`, and the customs of HTCondor and Grid Engine.
const CLEAN_CODES: [i32; 4] = [0, 75, 85, 99];

/// How an attempt took the request to save.
pub struct Save {
    pub signs: Result<Signs, Miss>,
    /// It was ended for taking too long.
    pub is_cut_off: bool,
    /// Its end, if the checkpoint is no good.
    pub otherwise: Exit,
}

/// What was seen of a program that exited in good order.
pub struct Signs {
    /// The folder at that exit, unless something else was still writing to it.
    pub as_left: Option<Contents>,
    /// Whether the rest of the command ended in time too.
    pub is_over: bool,
    /// Set if the program is the attempt's first process, whose status is yet to be checked.
    pub root_name: Option<String>,
}

/// Why a save came to nothing.
#[derive(Debug, thiserror::Error)]
pub enum Miss {
    #[error("none of its processes handled the `signal` within `grace`")]
    Unheard,
    #[error("it ended as its agent was told to")]
    Overtaken,
    #[error("`{0}` had not exited when its `grace` ran out")]
    Late(String),
    #[error("`{0}` ended with {1}, where a save ends with 0")]
    Crashed(String, ExitStatus),
    #[error("the rest of its command changed {{{{checkpoint}}}}, and then failed or ran out of `grace`")]
    Unfinished,
    #[error("it left nothing new in {{{{checkpoint}}}}")]
    Nothing,
    #[error("its checkpoint cannot be written: {0}")]
    Disk(#[from] io::Error),
}

/// The error says why the attempt cannot start.
pub fn prepare(attempt: &Attempt) -> Result<(), String> {
    let Some(Checkpoint { folder, origin, .. }) = attempt.launch.checkpoint.as_deref() else { return Ok(()) };
    remove_tree(folder);
    fs::create_dir_all(folder).map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
    if let Some(origin) = origin {
        copy_tree(origin, folder, heirlooms::CORNER).map_err(|error| format!("cannot copy its checkpoint: {error}"))?;
    }
    attempt.inherited.get_or_init(|| Contents::of(folder));
    Ok(())
}

pub fn check_status(name: &str, status: ExitStatus, signal: i32) -> Result<(), Miss> {
    match status.code() {
        Some(code) if CLEAN_CODES.contains(&code) || code == 128 + signal => Ok(()),
        _ => Err(Miss::Crashed(name.into(), status)),
    }
}

impl Save {
    /// For an attempt whose processes are all gone. `verdict` and `status` are those of its root.
    pub fn judge(
        self,
        agent: &Agent,
        attempt: &Attempt,
        verdict: Option<Exit>,
        status: Option<ExitStatus>,
        progress: Option<f32>,
    ) -> Exit {
        if let Some(verdict) = verdict.filter(|_| !self.is_cut_off) {
            return verdict;
        }
        let status = status.unwrap_or(ExitStatus::from_raw(libc::SIGKILL));
        match self.signs.and_then(|signs| signs.secure(agent, attempt, status)) {
            Ok(bytes) => {
                agent.outbox.post(&Report::Saved { attempt: attempt.launch.attempt, bytes, progress });
                Exit::Saved
            }
            Err(miss) => {
                let resource = &agent.settings.resource;
                agent.outbox.complain(format!(
                    "a task on {resource} did not save: {miss}; it goes on from its last checkpoint, if it has one"
                ));
                self.otherwise
            }
        }
    }
}

impl Signs {
    /// Gives the checkpoint's size, once it is on disk.
    fn secure(self, agent: &Agent, attempt: &Attempt, status: ExitStatus) -> Result<u64, Miss> {
        let checkpoint = attempt.launch.checkpoint.as_ref().ok_or(Miss::Nothing)?;
        let contents = Contents::of(&checkpoint.folder);
        let root = check_status(self.root_name.as_deref().unwrap_or_default(), status, checkpoint.signal);
        if self.as_left != Some(contents) && !(self.is_over && root.is_ok()) {
            return Err(self.root_name.and(root.err()).unwrap_or(Miss::Unfinished));
        } else if self.root_name.is_some() {
            root?;
        }
        if checkpoint.is_named && (contents.files == 0 || attempt.inherited.get() == Some(&contents)) {
            return Err(Miss::Nothing);
        }
        heirlooms::hand_down(agent, &attempt.launch)?;
        sync_in_place(&checkpoint.folder)?;
        Ok(Contents::of(&checkpoint.folder).bytes)
    }
}
