//! Puts the process into the state that an agent needs, and that its attempts inherit.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{OFlags, fcntl_setfl};
use rustix::process::{Resource, Rlimit, getpid, getrlimit, set_child_subreaper, setsid};

use crate::host::{limits, sys};

/// A running attempt holds five descriptors, and opens another now and then.
const DESCRIPTORS_EACH: u64 = 6;
const OWN_DESCRIPTORS: u64 = 24;

pub struct Detached {
    pub requests: OwnedFd,
    pub reports: OwnedFd,
    /// Readable once a signal asks the agent to end.
    pub signals: OwnedFd,
    /// The soft and hard limits on open descriptors, as they were.
    pub descriptor_limits: [u64; 2],
    /// How many there are descriptors for.
    pub most_attempts: usize,
}

pub fn detach() -> io::Result<Detached> {
    // Someone must clear up after a `kill -9` of the engine's whole process group. This fails only for the leader of a
    // group, which is outside the engine's already.
    let _ = setsid();
    set_child_subreaper(Some(getpid()))?;
    let signals = sys::take_over_signals()?;
    exit_on_panic();

    let requests = io::stdin().as_fd().try_clone_to_owned()?;
    let reports = io::stdout().as_fd().try_clone_to_owned()?;
    fcntl_setfl(&reports, OFlags::NONBLOCK)?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    let open = fs::read_dir("/proc/self/fd").map_err(|error| io::Error::other(format!("it needs /proc: {error}")))?;
    let numbers = open.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    numbers.filter(|number| *number > 2).for_each(sys::close_on_exec);

    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let most_attempts =
        (limits::descriptors(u64::MAX).saturating_sub(OWN_DESCRIPTORS) / DESCRIPTORS_EACH).max(1) as usize;
    let descriptor_limits = [current, maximum].map(|limit| limit.unwrap_or(u64::MAX));
    Ok(Detached { requests, reports, signals, descriptor_limits, most_attempts })
}

/// An agent that had lost a thread would leave its engine waiting for ever. A dead one is noticed and cleared up after.
fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(101);
    }));
}
