//! The thread that keeps what a program saves by itself, so that it outlives the attempt, its host and its run.
//!
//! The folder may be half written at any moment, so a copy is made while it is at rest. A program that handles the signal
//! may have files there that mean nothing without the state in its memory, such as a log. It shows that it saves by
//! itself only by replacing a file with another.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::SystemTime;

use rustc_hash::FxHashMap;
use walkdir::WalkDir;

use super::alarm::{now, until};
use super::attempt::{Attempt, Root};
use super::audience::Audience;
use super::checkpoint::{is_being_written, keep};
use super::{Agent, heirlooms, lock, start_thread};
use crate::host::folders::{Contents, copy_tree, remove_tree};
use crate::protocol::{Checkpoint, DRAFT, Report};

/// Seconds without a change, after which a save is taken to be complete.
const REST: f64 = 1.0;
/// The folder is looked at after this share of the attempt's age, within these seconds.
const GLANCE: f64 = 0.02;
const GLANCE_SECONDS: (f64, f64) = (0.5, 30.0);
/// Looking and copying take at most one part in this many of the time.
const THRIFT: f64 = 20.0;

/// The thread ends when the result is dropped.
pub fn follow(agent: &'static Agent, attempt: &Arc<Attempt>) -> Option<Sender<()>> {
    attempt.launch.checkpoint.as_ref().filter(|checkpoint| checkpoint.is_named)?;
    let ((alive, exit), attempt) = (mpsc::channel(), attempt.clone());
    let work = move || {
        if let (Some(checkpoint), Some(root)) = (&attempt.launch.checkpoint, attempt.root.get()) {
            Follower { agent, attempt: &attempt, checkpoint, root, exit }.work();
        }
    };
    start_thread("own saves", work).ok().map(|()| alive)
}

struct Follower<'a> {
    agent: &'a Agent,
    attempt: &'a Attempt,
    checkpoint: &'a Checkpoint,
    root: &'a Root,
    exit: Receiver<()>,
}

impl Follower<'_> {
    /// Returns when the attempt has ended.
    fn work(&self) -> Option<()> {
        let Checkpoint { folder, signal, grace, .. } = self.checkpoint;
        let (mut last, mut files) = (*self.attempt.inherited.get()?, identities(folder));
        let (mut handles, mut replaces, mut began) = (false, false, now());
        loop {
            let age = now() - self.root.started;
            self.pause((age * GLANCE).clamp(GLANCE_SECONDS.0, GLANCE_SECONDS.1).max(THRIFT * (now() - began)))?;
            began = now();
            handles = handles || !Audience::among(&self.attempt.processes(self.agent), *signal).hearers.is_empty();
            let contents = Contents::of(folder);
            if contents == last || contents.files == 0 {
                continue;
            }
            self.pause(REST)?;
            began += REST;
            if !self.is_at_rest(contents) {
                continue;
            }
            let earlier = std::mem::replace(&mut files, identities(folder));
            replaces |= earlier.iter().any(|(path, before)| files.get(path).is_some_and(|now| now != before));
            // What follows the signal is judged by the program's exit. A handler may take `grace` to appear.
            let counts =
                if handles { replaces && lock(&self.attempt.save).is_none() } else { replaces || age > *grace };
            if counts && self.copy(contents) {
                last = contents;
            }
        }
    }

    /// By the agent's clock, since a program that is suspended in the middle of a save is not at rest.
    fn pause(&self, seconds: f64) -> Option<()> {
        let end = now() + seconds;
        while now() < end {
            (self.exit.recv_timeout(until(end)) == Err(RecvTimeoutError::Timeout)).then_some(())?;
        }
        Some(())
    }

    fn is_at_rest(&self, contents: Contents) -> bool {
        let folder = &self.checkpoint.folder;
        !is_being_written(self.agent, self.attempt, folder) && Contents::of(folder) == contents
    }

    /// False if the program went on writing meanwhile.
    fn copy(&self, contents: Contents) -> bool {
        let (Checkpoint { folder, kept, .. }, launch) = (self.checkpoint, &self.attempt.launch);
        let draft = kept.with_extension(DRAFT);
        remove_tree(&draft);
        let copied = fs::create_dir(&draft).and_then(|()| copy_tree(folder, &draft, heirlooms::CORNER));
        let mut own_save = lock(&self.attempt.own_save);
        let is_whole = self.is_at_rest(contents) && self.attempt.while_running(|| ());
        match is_whole.then(|| copied.and_then(|()| keep(self.agent, launch, &draft, kept))) {
            Some(Ok(bytes)) => {
                let progress = lock(&self.root.channel.transcript).progress.share;
                self.agent.outbox.post(&Report::Kept { attempt: launch.attempt, bytes, progress });
                *own_save = Some(bytes);
            }
            Some(Err(error)) => self.agent.outbox.complain(format!("a task's own save cannot be copied: {error}")),
            None => {}
        }
        self.agent.desk.send_now(&self.agent.outbox);
        remove_tree(&draft);
        is_whole
    }
}

/// What tells each file from another that takes its name.
fn identities(folder: &Path) -> FxHashMap<PathBuf, (u64, Option<SystemTime>)> {
    let identify = |entry: walkdir::DirEntry| {
        let found = entry.path().symlink_metadata().ok()?;
        Some((entry.into_path(), (found.ino(), found.created().ok())))
    };
    WalkDir::new(folder).into_iter().flatten().filter_map(identify).collect()
}
