//! A pretend host: a `via` command that starts a shell on this machine, over a link that a test can break.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use sweepstake::host::process::{self, Pid, Signal};

use crate::project::{Project, read, until};

const LINK: &str = r#"
cd "${0%/*}"
if [ -e down ]; then echo "no route to host" >&2; exit 255; fi
echo $$ > link.pid
[ -e login ] && . ./login
exec env -i PATH="$PWD/bin:$PATH" HOME="$PWD" TRAIL="$TRAIL" "$@"
"#;

/// Its stewards are ended when it is dropped.
pub struct Host {
    pub home: PathBuf,
    name: String,
}

impl Host {
    /// Adds it to the project's configured resources, with more `keys`.
    pub fn new(project: &Project, name: &str, keys: &str) -> Host {
        let (home, resources) = (project.outside(name), project.outside("config/sweepstake/resources.yaml"));
        for folder in [&home.join("bin"), resources.parent().unwrap()] {
            fs::create_dir_all(folder).unwrap();
        }
        fs::write(home.join("link"), LINK).unwrap();
        let entry = format!("{name}: {{via: [sh, {}/link], scratch: \"it's scratch\", {keys}}}\n", home.display());
        fs::write(&resources, fs::read_to_string(&resources).unwrap_or_default() + &entry).unwrap();
        Host { home, name: name.into() }
    }

    pub fn scratch(&self) -> PathBuf {
        self.home.join(format!("it's scratch/sweepstake-{}", rustix::process::geteuid().as_raw()))
    }

    /// Gives it a program of its own, and returns the path.
    pub fn install(&self, name: &str, script: &str) -> PathBuf {
        let path = self.home.join("bin").join(name);
        fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Refuses new connections, and sends the present one `KILL` to break it or `STOP` to silence it.
    pub fn cut(&self, signal: Signal) {
        fs::write(self.home.join("down"), "").unwrap();
        process::signal(read(self.home.join("link.pid")).trim().parse().unwrap(), signal);
    }

    pub fn mend(&self) {
        fs::remove_file(self.home.join("down")).unwrap();
    }

    pub fn stewards(&self) -> Vec<Pid> {
        let ending = format!("\0{}\0", self.scratch().display());
        let is_ours = |line: String| line.contains("\0agent\0steward\0") && line.ends_with(&ending);
        let all = process::list().into_iter().map(|(pid, _)| pid);
        all.filter(|pid| fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(is_ours)).collect()
    }

    #[track_caller]
    pub fn await_tidiness(&self) {
        let is_tidy =
            || self.stewards().is_empty() && fs::read_dir(self.scratch().join("sweeps")).unwrap().count() == 0;
        until(&format!("{} was left tidy", self.name), is_tidy);
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.stewards().into_iter().for_each(|pid| process::signal(pid, Signal::TERM));
    }
}
