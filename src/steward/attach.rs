//! What a connection runs on the host: it finds or starts its steward, and relays stdin and stdout to it.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use super::quarters::{Quarters, SOCKET};
use crate::resource::{Papers, own_program};

/// An earlier steward may be waiting for its attempts to die.
const PATIENCE: Duration = Duration::from_secs(45);
/// Slurm calls a job running before its script has begun.
const JOB_PATIENCE: Duration = Duration::from_secs(20);

/// Returns when either side hangs up.
pub fn attach(scratch: &Path, key: &str) -> io::Result<()> {
    let quarters = Quarters::new(scratch, key);
    converse(PATIENCE, || connect(&quarters, key))
}

/// Like [`attach`], in a pilot job, whose steward only Slurm starts.
pub fn join(scratch: &Path, papers: &Papers) -> io::Result<()> {
    let quarters = Quarters::of_job(scratch, papers)?;
    converse(JOB_PATIENCE, || env::set_current_dir(&quarters.folder).and_then(|()| UnixStream::connect(SOCKET)))
}

fn converse(patience: Duration, connect: impl Fn() -> io::Result<UnixStream>) -> io::Result<()> {
    let began = Instant::now();
    let socket = loop {
        match connect() {
            Err(error) if is_passing(&error) && began.elapsed() < patience => thread::sleep(Duration::from_millis(20)),
            outcome => break outcome?,
        }
    };
    let (stdin, stdout) = (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
    let upward = socket.try_clone()?;
    thread::spawn(move || {
        relay(File::from(stdin), &upward);
        upward.shutdown(std::net::Shutdown::Write)
    });
    relay(socket, File::from(stdout));
    Ok(())
}

fn is_passing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused)
}

fn connect(quarters: &Quarters, key: &str) -> io::Result<UnixStream> {
    if let Some((log, listener)) = quarters.claim()? {
        // The steward and its agents share the locked file as stderr, so no successor starts until all are gone.
        let mut steward = Command::new(own_program());
        steward.args(["agent", "steward", key]).arg(&quarters.scratch);
        steward.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(log).spawn()?;
    }
    UnixStream::connect(SOCKET)
}

/// `io::copy` would splice, which keeps a pipe locked against its reader while it waits for the socket.
fn relay(mut from: impl Read, mut to: impl Write) {
    let mut bytes = vec![0; 256 << 10];
    while let Ok(count @ 1..) = from.read(&mut bytes)
        && to.write_all(&bytes[..count]).is_ok()
    {}
}
