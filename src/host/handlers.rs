//! What a process would do with a signal, and how one ended that is somebody else's child.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use super::process::Pid;
use super::read;

const SHELLS: [&str; 11] = ["bash", "sh", "dash", "ash", "busybox", "zsh", "ksh", "ksh93", "mksh", "tcsh", "fish"];
/// These would pass a signal on, so that it came twice or too early, or take it to mean something else.
const WRAPPERS: [&str; 6] = ["timeout", "uv", "uvx", "pixi", "make", "xargs"];
/// Open MPI's `mpirun` is one of these. It passes `SIGUSR1` and `SIGUSR2` on to its ranks, wherever they are.
const RELAYS: [&str; 3] = ["orterun", "prterun", "prte"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    /// The signal would kill it, or be of no use to it.
    None,
    /// A shell that catches the signal, but may do so only to tidy up before dying of it.
    Doubtful,
    Sure,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener {
    pub name: String,
    pub command_line: String,
    pub is_shell: bool,
    pub passes_it_on: bool,
    pub handling: Handling,
}

impl Listener {
    pub fn of(pid: Pid, signal: i32) -> Option<Listener> {
        let status = read(format!("/proc/{pid}/status"))?;
        let entry = |key| status.lines().find_map(|line| line.strip_prefix(key)).unwrap_or_default().trim();
        let has = |key, signal: i32| u64::from_str_radix(entry(key), 16).is_ok_and(|set| set >> (signal - 1) & 1 == 1);
        // A script's name hides that of its interpreter.
        let program = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
        let program = program.file_name().unwrap_or_default().to_string_lossy();
        let is_shell = program.split([' ', '.', '-']).next().is_some_and(|name| SHELLS.contains(&name));
        let is_in_sigwait = || read(format!("/proc/{pid}/wchan")).is_some_and(|call| call.contains("sigtimedwait"));
        let handling = match (is_shell, has("SigCgt:", signal)) {
            _ if WRAPPERS.contains(&entry("Name:")) => Handling::None,
            // Shells always catch SIGINT, and bash with an EXIT trap catches all that would end it.
            (true, true) if signal == libc::SIGINT || has("SigCgt:", libc::SIGVTALRM) => Handling::Doubtful,
            (_, true) => Handling::Sure,
            // It blocks the signal in order to read it from a descriptor, or to wait for it.
            (false, false) if has("SigBlk:", signal) || is_in_sigwait() => Handling::Sure,
            _ => Handling::None,
        };
        let command_line = read(format!("/proc/{pid}/cmdline"))?;
        let passes_it_on = RELAYS.contains(&&*program) && [libc::SIGUSR1, libc::SIGUSR2].contains(&signal);
        Some(Listener { name: entry("Name:").into(), command_line, is_shell, passes_it_on, handling })
    }
}

/// For a process that has exited and that its parent has not yet waited for.
pub fn status_of_zombie(pid: Pid) -> Option<ExitStatus> {
    // It is the 52nd field, and the name before the bracket is the second.
    let stat = read(format!("/proc/{pid}/stat"))?;
    Some(ExitStatus::from_raw(stat.rsplit_once(") ")?.1.split_whitespace().nth(49)?.parse().ok()?))
}
