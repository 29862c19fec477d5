//! The process whose stdin and stdout reach a shell on the host: `ssh`, or a `via` command.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::host::lock;
use crate::host::process::{Pid, Signal, signal};
use crate::spec::Route;

/// They follow the user's `ssh_options`, and the first value given wins. Nobody could answer the prompts of many hosts
/// at once, and the last lets an ssh that has lost both its engine and its link end.
const SSH_DEFAULTS: [&str; 4] =
    ["BatchMode=yes", "RemoteCommand=none", "ClearAllForwardings=yes", "ServerAliveInterval=30"];
const KEPT_BYTES: usize = 2048;
const KEPT_LINES: usize = 3;

/// Dropping it ends the process.
pub struct Carrier {
    child: Child,
    stderr: Arc<Mutex<Vec<u8>>>,
    listener: JoinHandle<()>,
}

/// A bare `sh` means the same to every login shell, and to a command that involves none.
pub fn command_line(route: &Route) -> Vec<&str> {
    let mut words = Vec::new();
    match route {
        Route::Via(command) => words.extend(command.iter().map(String::as_str)),
        Route::Ssh { hosts, options } => {
            words.push("ssh");
            words.extend(options.iter().map(String::as_str));
            words.extend(SSH_DEFAULTS.into_iter().flat_map(|option| ["-o", option]).chain(["-T", "--"]));
            words.extend(hosts.iter().map(String::as_str));
        }
    }
    words.push("sh");
    words
}

impl Carrier {
    pub fn start(words: &[&str], folder: &Path) -> io::Result<(Carrier, ChildStdout, ChildStdin)> {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(folder);
        // In a group of its own it is spared a Ctrl-C, which the engine needs it to pass on.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let (Some(stdin), Some(stdout), Some(pipe)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let stderr = Arc::default();
        let listener = tokio::spawn(keep_tail(pipe, Arc::clone(&stderr)));
        Ok((Carrier { child, stderr, listener }, stdout, stdin))
    }

    /// The end of what it printed on stderr, or else how it ended.
    pub async fn last_words(mut self) -> String {
        const MOMENT: Duration = Duration::from_millis(300);
        // Something that it started may hold the pipe for ever.
        let _ = timeout(MOMENT, &mut self.listener).await;
        let text = String::from_utf8_lossy(&lock(&self.stderr)).into_owned();
        let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        if !lines.is_empty() {
            return lines[lines.len().saturating_sub(KEPT_LINES)..].join("; ");
        }
        match timeout(MOMENT, self.child.wait()).await {
            Ok(Ok(status)) => format!("the connection ended ({status})"),
            _ => "the connection ended".into(),
        }
    }
}

impl Drop for Carrier {
    /// Its group is left alone, as it may hold the proxy of a shared ssh connection.
    fn drop(&mut self) {
        self.listener.abort();
        if let Some(pid) = self.child.id() {
            // It is stopped if it tried to ask a question at the terminal.
            [Signal::TERM, Signal::CONT].into_iter().for_each(|each| signal(pid as Pid, each));
        }
    }
}

async fn keep_tail(mut pipe: ChildStderr, tail: Arc<Mutex<Vec<u8>>>) {
    let mut bytes = [0; KEPT_BYTES];
    while let Ok(count @ 1..) = pipe.read(&mut bytes).await {
        let mut tail = lock(&tail);
        tail.extend(&bytes[..count]);
        let excess = tail.len().saturating_sub(KEPT_BYTES);
        tail.drain(..excess);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_options_come_first_and_the_host_after_all_options() {
        let route = Route::Ssh { hosts: vec!["node1".into()], options: vec!["-F".into(), "my config".into()] };
        let words = command_line(&route);
        assert!(words.starts_with(&["ssh", "-F", "my config"]) && words.ends_with(&["--", "node1", "sh"]), "{words:?}");
    }
}
