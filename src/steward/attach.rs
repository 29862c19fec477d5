//! What a connection runs on the host: it finds or starts its steward, and relays stdin and stdout to it.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use super::quarters::{LOG, Quarters, SOCKET};
use crate::resource::own_program;

/// An earlier steward may be waiting for its attempts to die.
const PATIENCE: Duration = Duration::from_secs(45);

/// Returns when either side hangs up.
pub fn attach(scratch: &Path, key: &str) -> io::Result<()> {
    let (quarters, began) = (Quarters::new(scratch, key), Instant::now());
    let socket = loop {
        match connect(&quarters, key) {
            Err(error) if is_passing(&error) && began.elapsed() < PATIENCE => thread::sleep(Duration::from_millis(20)),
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
    DirBuilder::new().recursive(true).mode(0o700).create(&quarters.folder)?;
    // The whole path may be too long for a socket's address.
    env::set_current_dir(&quarters.folder)?;
    let log = File::options().append(true).create(true).open(LOG)?;
    match log.try_lock() {
        Err(fs::TryLockError::WouldBlock) => {}
        Err(fs::TryLockError::Error(error)) => return Err(error),
        // Its last holder has just moved the folder away.
        Ok(()) if log.metadata()?.ino() != quarters.folder.join(LOG).metadata()?.ino() => {
            return Err(ErrorKind::NotFound.into());
        }
        Ok(()) => {
            let _ = fs::remove_file(SOCKET);
            let listener = UnixListener::bind(SOCKET)?;
            fs::set_permissions(SOCKET, Permissions::from_mode(0o600))?;
            // The steward and its agents share the locked file as stderr, so no successor starts until all are gone.
            let mut steward = Command::new(own_program());
            steward.args(["agent", "steward", key]).arg(&quarters.scratch);
            steward.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(log).spawn()?;
        }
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
