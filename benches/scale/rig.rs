//! A new folder to run programs in, and what a program takes.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::Args;

pub struct Rig {
    place: tempfile::TempDir,
    program: PathBuf,
    sandbox: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    /// The peak of its largest process.
    megabytes: f64,
}

impl std::fmt::Display for Cost {
    fn fmt(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(to, "{:.*} s, {:.0} MB", if self.seconds < 10.0 { 2 } else { 0 }, self.seconds, self.megabytes)
    }
}

pub fn slots() -> u32 {
    std::thread::available_parallelism().map_or(1, |slots| slots.get() as u32)
}

/// Threads that only spawn and wait. The standard library uses `posix_spawn` for a command this plain.
pub fn floor(tasks: u32) {
    std::thread::scope(|scope| {
        for _ in 0..slots() {
            scope.spawn(|| (0..tasks / slots()).for_each(|_| drop(Command::new("/bin/true").arg("1").status())));
        }
    });
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

impl Rig {
    pub fn new(args: &Args) -> Result<Rig> {
        Ok(Rig { place: tempfile::tempdir()?, program: args.program.canonicalize()?, sandbox: None })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.place.path().join(name)
    }

    pub fn write_spec(&self, text: &str) -> Result<()> {
        Ok(fs::write(self.path("s.yaml"), text)?)
    }

    /// A large environment slows every exec, so every side gets the same small one.
    /// The `ssh` and `sbatch` of a sandbox know its hosts and no others.
    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.place.path()).stdin(Stdio::null()).stdout(Stdio::null());
        let first = self.sandbox.map(|_| format!("{}:", self.path("sandbox/bin").display())).unwrap_or_default();
        command.env_clear().env("PATH", first + "/usr/bin:/bin").env("HOME", self.place.path()).env("LANG", "C");
        command
    }

    pub fn sweepstake(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(&self.program);
        command.args(arguments).stderr(Stdio::null());
        command
    }

    pub fn time(&self, arguments: &[&str]) -> Result<Cost> {
        self.time_other(&self.program, arguments)
    }

    /// A child's peak starts from its parent's, so the parent is GNU time, which is small.
    pub fn time_other(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Result<Cost> {
        let began = Instant::now();
        let ended = self.command("time").arg("--format=%M").arg(program).args(arguments).output();
        let (seconds, ended) = (began.elapsed().as_secs_f64(), ended.context("cannot run GNU time")?);
        let said = String::from_utf8_lossy(&ended.stderr);
        ensure!(ended.status.success(), "{arguments:?} failed: {said}");
        let kib: f64 = said.lines().last().unwrap_or_default().parse()?;
        Ok(Cost { seconds, megabytes: kib * 1024.0 / 1e6 })
    }

    /// Tasks a second.
    pub fn floor_rate(&self, tasks: u32) -> Result<f64> {
        Ok(f64::from(tasks) / self.time_other(std::env::current_exe()?, &["--floor", &tasks.to_string()])?.seconds)
    }

    /// False if it did not start. It is stopped with the rig.
    pub fn start_sandbox(&mut self, script: &'static str) -> Result<bool> {
        // munged refuses a socket below a private folder.
        fs::set_permissions(self.place.path(), fs::Permissions::from_mode(0o711))?;
        self.sandbox = Some(script);
        Ok(self.tell_sandbox("start"))
    }

    fn tell_sandbox(&self, verb: &str) -> bool {
        self.sandbox.is_some_and(|script| {
            let mut command = self.command("bash");
            command.args([script, verb]).arg(self.path("sandbox")).env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
            command.status().is_ok_and(|status| status.success())
        })
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.tell_sandbox("stop");
    }
}
