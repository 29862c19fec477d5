//! An attempt's checkpoint folder: filled from the last good one before, and judged after a save.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::{fs, io};

use super::attempt::Attempt;
use super::{Agent, heirlooms, lock};
use crate::facts::Exit;
use crate::host::folders::{Contents, copy_tree, loosen_links, remove_tree, sync_in_place};
use crate::host::process::Descriptor;
use crate::protocol::{Checkpoint, Launch, REPLACED, Report};

/// Success, and what programs say for "run me again": `EX_TEMPFAIL`, and the customs of HTCondor and Grid Engine.
const CLEAN_CODES: [i32; 4] = [0, 75, 85, 99];
const MOST_DESCRIPTORS: usize = 4096;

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
    let Some(Checkpoint { folder, kept, origin, .. }) = attempt.launch.checkpoint.as_deref() else { return Ok(()) };
    remove_tree(kept);
    let identity = || origin.as_ref().and_then(|origin| origin.metadata().ok()).map(|found| found.ino());
    loop {
        remove_tree(folder);
        fs::create_dir_all(folder).map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
        let before = identity();
        let copied = origin.as_ref().map_or(Ok(()), |origin| copy_tree(origin, folder, heirlooms::CORNER));
        // A rival that saves by itself may have replaced it meanwhile.
        if identity() == before {
            attempt.inherited.get_or_init(|| Contents::of(folder));
            return copied.map_err(|error| format!("cannot copy its checkpoint: {error}"));
        }
    }
}

/// Makes a folder the attempt's checkpoint, with what is in `{{out}}`. Gives its size, once it is on disk.
pub fn keep(agent: &Agent, launch: &Launch, folder: &Path, kept: &Path) -> io::Result<u64> {
    heirlooms::hand_down(agent, launch, folder)?;
    loosen_links(folder)?;
    sync_in_place(folder)?;
    let replaced = kept.with_extension(REPLACED);
    remove_tree(&replaced);
    let _ = fs::rename(kept, &replaced);
    fs::rename(folder, kept).inspect_err(|_| drop(fs::rename(&replaced, kept)))?;
    fs::File::open(kept.parent().unwrap_or(kept))?.sync_all()?;
    remove_tree(&replaced);
    Ok(Contents::of(kept).bytes)
}

/// Whether a process of the attempt has a file of the folder open for writing.
pub fn is_being_written(agent: &Agent, attempt: &Attempt, folder: &Path) -> bool {
    let Ok(folder) = folder.canonicalize() else { return false };
    let mut open = attempt.processes(agent).into_iter().flat_map(|pid| Descriptor::all_of(pid, MOST_DESCRIPTORS));
    open.any(|descriptor| descriptor.path.starts_with(&folder) && descriptor.file().is_some_and(|file| file.writes))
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
        let secured = self.signs.and_then(|signs| signs.secure(agent, attempt, status));
        let bytes = secured.as_ref().ok().copied().or(*lock(&attempt.own_save));
        // A program that only saves by itself has done nothing wrong.
        if let Some(miss) = secured.err().filter(|miss| bytes.is_none() || !matches!(miss, Miss::Unheard)) {
            agent.outbox.post(&Report::Unsaved(format!("a task on {} did not save: {miss}", agent.settings.resource)));
        }
        let Some(bytes) = bytes else { return self.otherwise };
        agent.outbox.post(&Report::Saved { attempt: attempt.launch.attempt, bytes, progress });
        Exit::Saved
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
        Ok(keep(agent, &attempt.launch, &checkpoint.folder, &checkpoint.kept)?)
    }
}
