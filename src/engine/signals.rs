//! The signals that interrupt or suspend a run.

use std::io;
use std::time::{Duration, Instant};

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

/// A wrapper such as `timeout` passes on a Ctrl-C that the terminal has sent to us too, which is not a second one.
const ECHO: Duration = Duration::from_millis(200);

/// Gives the number of each signal that arrives.
pub fn interruptions() -> io::Result<mpsc::UnboundedReceiver<i32>> {
    let (sender, receiver) = mpsc::unbounded_channel();
    let of_terminal = [libc::SIGHUP, libc::SIGTSTP].into_iter().filter(|&number| !is_ignored(number));
    for number in [libc::SIGINT, libc::SIGTERM].into_iter().chain(of_terminal) {
        let (mut arrivals, sender) = (signal(SignalKind::from_raw(number))?, sender.clone());
        tokio::spawn(async move {
            let mut heeded: Option<Instant> = None;
            while arrivals.recv().await.is_some() {
                if number == libc::SIGTSTP || heeded.is_none_or(|at| at.elapsed() > ECHO) {
                    heeded = Some(Instant::now());
                    let _ = sender.send(number);
                }
            }
        });
    }
    Ok(receiver)
}

/// For a signal that comes when the run is ending already.
pub fn heed_while_ending(number: i32) {
    match number {
        // One closed terminal sends several, and they must not cut the saves short.
        libc::SIGHUP => {}
        libc::SIGTSTP => crate::host::sys::suspend_self(),
        // The agents end their attempts when they lose the engine.
        _ => std::process::exit(128 + number),
    }
}

/// Listening for a signal would undo `nohup`.
fn is_ignored(number: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (number - 1) & 1 == 1)
}
