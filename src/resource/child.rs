//! An agent that is a child of this process, and the pipes to it.

use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, mem};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use super::{Arrival, Error, Inbox, Site, aftermath};
use crate::facts::ResourceId;
use crate::host::process::Pid;
use crate::protocol::{Request, Settings, frame};

/// Dropping it closes the link, upon which the agent ends its attempts and exits.
pub struct ChildAgent {
    pid: Pid,
    unsent: Vec<u8>,
    /// The agent's stdin, for writes that need not wait.
    pipe: Option<OwnedFd>,
    /// What the pipe had no room for goes to a task that waits for it.
    overflow: Option<mpsc::UnboundedSender<Vec<u8>>>,
    overflowing: Arc<AtomicUsize>,
    /// Tells the listener why this side broke the link.
    fault: Option<oneshot::Sender<String>>,
    listener: JoinHandle<()>,
}

impl ChildAgent {
    /// Must be called within a tokio runtime.
    pub fn start(program: &Path, id: ResourceId, settings: Settings, inbox: Inbox) -> Result<ChildAgent, Error> {
        ChildAgent::start_through(&[], program, id, settings, inbox)
    }

    /// `launcher` is the words that run a program on another machine, with our files and its stdin and stdout.
    pub fn start_through(
        launcher: &[String],
        program: &Path,
        id: ResourceId,
        settings: Settings,
        inbox: Inbox,
    ) -> Result<ChildAgent, Error> {
        let (resource, site) = (settings.resource.clone(), Site { capacity: settings.capacity, prefix: None });
        let mut agent =
            ChildAgent::spawn(launcher, program, id, site, inbox).map_err(|cause| Error::Agent { resource, cause })?;
        agent.send(&Request::Configure(settings));
        agent.flush();
        Ok(agent)
    }

    fn spawn(launcher: &[String], program: &Path, id: ResourceId, site: Site, inbox: Inbox) -> io::Result<ChildAgent> {
        let mut command = Command::new(launcher.first().map_or(program, Path::new));
        if let [_, options @ ..] = launcher {
            // In a group of its own it is spared a Ctrl-C, which the engine needs it to pass on.
            command.args(options).arg(program).process_group(0);
        }
        let mut agent = command.arg("agent").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (Some(stdin), Some(stdout), Some(pid)) = (agent.stdin.take(), agent.stdout.take(), agent.id()) else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let pipe = stdin.as_fd().try_clone_to_owned()?;
        let (overflow, backlog) = mpsc::unbounded_channel();
        let (fault, faulted) = oneshot::channel();
        let overflowing = Arc::new(AtomicUsize::new(0));
        tokio::spawn(write_backlog(stdin, backlog, overflowing.clone()));
        Ok(ChildAgent {
            pid: pid as Pid,
            unsent: Vec::new(),
            pipe: Some(pipe),
            overflow: Some(overflow),
            overflowing,
            fault: Some(fault),
            listener: tokio::spawn(listen(agent, pid as Pid, stdout, id, site, inbox, faulted)),
        })
    }

    /// The agent's process id.
    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Buffers a request until [`ChildAgent::flush`]. One that cannot be encoded closes the link, with the reason.
    pub fn send(&mut self, request: &Request) {
        if let Err(error) = frame::encode(request, &mut self.unsent)
            && let Some(fault) = self.fault.take()
        {
            let _ = fault.send(error.to_string());
            (self.pipe, self.overflow) = (None, None);
        }
    }

    /// Never blocks. A link that is broken shows as [`Arrival::Closed`], not here.
    pub fn flush(&mut self) {
        let (Some(pipe), Some(overflow)) = (&self.pipe, &self.overflow) else { return self.unsent.clear() };
        if !self.unsent.is_empty() && self.overflowing.load(Relaxed) == 0 {
            let written = rustix::io::write(pipe, &self.unsent).unwrap_or(0);
            self.unsent.drain(..written);
        }
        if !self.unsent.is_empty() {
            self.overflowing.fetch_add(1, Relaxed);
            let _ = overflow.send(mem::take(&mut self.unsent));
        }
    }

    pub fn has_backlog(&self) -> bool {
        self.overflowing.load(Relaxed) > 0
    }

    /// Shuts the agent down and waits until it and its attempts are gone. Its last arrivals still go to the inbox, so
    /// that must have room, be read meanwhile, or be closed.
    pub async fn close(mut self) {
        self.send(&Request::Shutdown);
        self.flush();
        let _ = (&mut self.listener).await;
    }
}

async fn write_backlog(mut pipe: ChildStdin, mut backlog: mpsc::UnboundedReceiver<Vec<u8>>, count: Arc<AtomicUsize>) {
    while let Some(bytes) = backlog.recv().await {
        if pipe.write_all(&bytes).await.is_err() {
            return;
        }
        count.fetch_sub(1, Relaxed);
    }
}

async fn listen(
    mut agent: Child,
    pid: Pid,
    stdout: ChildStdout,
    id: ResourceId,
    site: Site,
    inbox: Inbox,
    mut faulted: oneshot::Receiver<String>,
) {
    let _ = inbox.send((id, Arrival::Up(site))).await;
    let heard = forward_reports(stdout, id, &inbox).await;
    let _ = tokio::task::spawn_blocking(move || aftermath::clear_up_after(pid)).await;
    let status = agent.wait().await;
    let reason = match (faulted.try_recv(), heard, status) {
        (Ok(fault), ..) => fault,
        (_, Err(error), _) | (_, _, Err(error)) => format!("the link to its agent failed: {error}"),
        (_, _, Ok(status)) => format!("its agent ended ({status})"),
    };
    let _ = inbox.send((id, Arrival::Closed(reason))).await;
}

async fn forward_reports(mut stdout: ChildStdout, id: ResourceId, inbox: &Inbox) -> io::Result<()> {
    let mut bytes = Vec::new();
    loop {
        bytes.reserve(1 << 16);
        if stdout.read_buf(&mut bytes).await? == 0 {
            return Ok(());
        }
        let reports = frame::decode(&mut bytes).map_err(io::Error::other)?;
        if !reports.is_empty() {
            // With nobody listening, reading goes on all the same, so that the agent can finish.
            let _ = inbox.send((id, Arrival::Reports(reports))).await;
        }
    }
}
