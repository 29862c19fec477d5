//! One run at a time, without file locks, which network file systems do not keep reliably.
//!
//! Run n + 1 may be claimed once run n is over, by creating its owner file exclusively. Nobody ever has to remove
//! another's stale lock, so two claimants cannot both succeed.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, utimensat};
use serde::{Deserialize, Serialize};

use super::error::{At, Error, Result, if_present};
use super::folder::{Folder, RunId};
use super::journal::Writer;
use crate::host::process::Stat;

/// An owner whose process cannot be looked at counts as gone when it has not touched its file for this long.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);
pub const RENEW_EVERY: Duration = Duration::from_secs(10);
/// Time enough to write an owner file once it has been created.
const LONGEST_BIRTH: Duration = Duration::from_secs(2);

/// A process, told from later ones that reuse its id.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub start_tick: u64,
}

impl Process {
    pub fn find(pid: u32) -> Option<Process> {
        let stat = Stat::of(pid as i32).filter(|stat| !stat.is_dead())?;
        Some(Process { pid, start_tick: stat.start_tick })
    }

    pub fn is_alive(self) -> bool {
        Process::find(self.pid) == Some(self)
    }
}

/// Where a process id means something.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub host: String,
    pub boot: String,
    pid_namespace: String,
}

impl Machine {
    pub fn here() -> Machine {
        Machine {
            host: crate::host::name(),
            boot: fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned(),
            pid_namespace: fs::read_link("/proc/self/ns/pid").unwrap_or_default().display().to_string(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Owner {
    pub machine: Machine,
    pub engine: Option<Process>,
    pub agents: Vec<Process>,
    /// The folder's inode: a copy of a running sweep's folder is not itself running.
    inode: u64,
    /// It is on another host and has missed some signs of life, so it will soon count as gone.
    #[serde(skip)]
    pub is_fading: bool,
}

/// The state of a sweep's latest run.
pub enum Tenancy {
    Running(Owner),
    /// Holds the agents of a killed run that are still ending its attempts.
    Over(Vec<Process>),
}

impl Tenancy {
    pub fn of(folder: &Folder, run: RunId) -> Result<Tenancy> {
        let path = folder.owner(run);
        let read = || std::io::Result::Ok((fs::read(&path)?, fs::metadata(&path)?.modified()?));
        let Some((bytes, touched)) = if_present(read()).at("read", &path)? else { return Ok(Tenancy::Over(vec![])) };
        let (owner, here) = (serde_json::from_slice::<Owner>(&bytes).ok(), Machine::here());
        let is_here = owner.as_ref().is_some_and(|owner| owner.machine == here);
        let silence = if is_here { Duration::ZERO } else { silence(folder, &path, touched) };
        let running = match &owner {
            None => silence < LONGEST_BIRTH,
            Some(owner) if is_here && owner.inode != folder.inode() => return Ok(Tenancy::Over(vec![])),
            Some(owner) if is_here => owner.engine.is_some_and(Process::is_alive),
            // An earlier boot of this machine, unless it has been heard from since: two hosts may have one name.
            Some(owner) if owner.machine.host == here.host && owner.machine.boot != here.boot => {
                silence < LONGEST_SILENCE.min(Duration::from_secs(rustix::system::sysinfo().uptime as u64))
            }
            Some(_) => silence < LONGEST_SILENCE,
        };
        let mut owner = owner.unwrap_or_default();
        owner.is_fading = silence > 2 * RENEW_EVERY;
        Ok(match running {
            true => Tenancy::Running(owner),
            false if is_here => Tenancy::Over(owner.agents),
            false => Tenancy::Over(vec![]),
        })
    }

    pub fn of_latest(folder: &Folder) -> Result<Tenancy> {
        Tenancy::of(folder, folder.latest_run()?)
    }

    pub fn is_running(&self) -> bool {
        matches!(self, Tenancy::Running(_))
    }
}

/// How long ago an owner file was touched. This machine's clock is believed only where that shows a run in good health.
fn silence(folder: &Folder, file: &Path, touched: SystemTime) -> Duration {
    let plausible = touched.elapsed().ok().filter(|silence| *silence <= 2 * RENEW_EVERY);
    plausible.or_else(|| folder.now().duration_since(touched).ok()).unwrap_or_else(|| {
        // The clock has been set back, so the wait starts anew and does not last until it has caught up.
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        let _ = utimensat(CWD, file, &Timestamps { last_access: now, last_modification: now }, AtFlags::empty());
        Duration::ZERO
    })
}

impl std::fmt::Display for Owner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.engine {
            Some(engine) => write!(f, "process {} on {}", engine.pid, self.machine.host),
            None => write!(f, "it has just begun"),
        }
    }
}

/// The right to write to a sweep, given up when dropped.
pub struct Claim {
    folder: Folder,
    run: RunId,
    owner: Owner,
    file: File,
}

impl Claim {
    /// Claims the run after `previous`, which the caller has seen to be over. Fails if another got there first, so
    /// what the caller read of the journal is still all of it.
    pub fn after(folder: &Folder, previous: RunId) -> Result<(Claim, Writer)> {
        folder.create()?;
        let run = RunId(previous.0 + 1);
        let create = |path: PathBuf| match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(Error::Running(Owner::default().to_string())),
            other => other.at("create", &path),
        };
        let engine = Process::find(std::process::id());
        let owner =
            Owner { machine: Machine::here(), engine, agents: Vec::new(), inode: folder.inode(), is_fading: false };
        let mut claim = Claim { folder: folder.clone(), run, owner, file: create(folder.owner(run))? };
        let text = serde_json::json!(claim.owner).to_string();
        claim.file.write_all(text.as_bytes()).at("write", &folder.owner(run))?;
        Ok((claim, Writer::new(folder, run, create(folder.segment(run))?)))
    }

    pub fn run(&self) -> RunId {
        self.run
    }

    pub fn add_agents(&mut self, pids: impl IntoIterator<Item = u32>) -> Result<()> {
        self.owner.agents.extend(pids.into_iter().filter_map(Process::find));
        self.renew()
    }

    /// Shows other hosts that this run lives. The text never shrinks, so it is written over in place.
    pub fn renew(&self) -> Result<()> {
        if self.folder.has_run_after(self.run) {
            return Err(Error::TakenOver);
        }
        let text = serde_json::json!(self.owner).to_string();
        let write = || self.file.write_all_at(text.as_bytes(), 0).and_then(|()| self.file.sync_data());
        write().at("write", &self.folder.owner(self.run))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // A file left behind is harmless: it names a process that is gone.
        let _ = fs::remove_file(self.folder.owner(self.run));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder() -> (tempfile::TempDir, Folder) {
        let place = tempfile::tempdir().unwrap();
        let folder = Folder::open(place.path()).unwrap();
        (place, folder)
    }

    #[test]
    fn only_one_of_two_claimants_succeeds_even_after_the_first_has_finished() {
        let (_place, folder) = folder();
        let first = Claim::after(&folder, RunId(0)).unwrap();
        assert!(matches!(Claim::after(&folder, RunId(0)), Err(Error::Running(_))));
        assert!(Tenancy::of_latest(&folder).unwrap().is_running());
        drop(first);
        assert!(matches!(Claim::after(&folder, RunId(0)), Err(Error::Running(_))));
        assert!(!Tenancy::of_latest(&folder).unwrap().is_running());
    }

    #[test]
    fn an_owner_on_another_host_lives_until_it_falls_silent_and_then_learns_of_its_successor() {
        let (_place, folder) = folder();
        let (mut claim, _) = Claim::after(&folder, RunId(0)).unwrap();
        claim.owner.machine.host += "-elsewhere";
        claim.renew().unwrap();
        assert!(Tenancy::of_latest(&folder).unwrap().is_running());
        claim.file.set_modified(SystemTime::now() - 2 * LONGEST_SILENCE).unwrap();
        assert!(!Tenancy::of_latest(&folder).unwrap().is_running());
        let _successor = Claim::after(&folder, RunId(1)).unwrap();
        assert!(matches!(claim.renew(), Err(Error::TakenOver)));
    }
}
