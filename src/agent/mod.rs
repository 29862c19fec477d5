//! Starts, watches and ends attempts on one machine. `docs/attempts.md` describes it from outside.
//!
//! Four kinds of thread share one [`Agent`]:
//! - the main thread ([`switchboard`]) reads requests, inherits orphans and sends batched reports;
//! - a [`runner`] for each running attempt starts it and waits for it, then takes the next;
//! - the pump ([`capture`]) moves output from pipes to the pack;
//! - the [`watcher`] samples, keeps deadlines and guards memory.
//!
//! An attempt that is asked to save gets a thread for that too ([`saving`]), and one that may save by itself has
//! another ([`own_saves`]).

mod access;
mod alarm;
mod attempt;
mod audience;
mod capture;
mod census;
mod checkpoint;
mod command;
mod desk;
mod ending;
mod environment;
mod eviction;
mod folder;
mod guard;
mod heirlooms;
mod metrics;
mod outbox;
mod own_saves;
mod progress;
mod queue;
mod runner;
mod saving;
mod startup;
mod suspension;
mod switchboard;
mod transcript;
mod tree;
mod watcher;
mod writes;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, RwLock};
use std::thread;

use dashmap::DashMap;
use regex::bytes::Regex;
use rustc_hash::FxBuildHasher;

use crate::facts::AttemptId;
use crate::host::limits::Memory;
use crate::host::lock;
use crate::host::process::{Pid, own_pid};
use crate::protocol::metrics::{compile, compile_all};
use crate::protocol::{Settings, StepSettings, frame};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the agent cannot go on: {0}")]
    System(#[from] io::Error),
    #[error("the agent cannot understand its engine: {0}")]
    Message(#[from] frame::Error),
    #[error("the agent's first request was not its settings")]
    NotConfigured,
    #[error("cannot enter {}: {cause}", folder.display())]
    Folder { folder: PathBuf, cause: io::Error },
    #[error("a step has a bad regular expression: {0}")]
    Pattern(#[from] regex::Error),
}

impl From<rustix::io::Errno> for Error {
    fn from(errno: rustix::io::Errno) -> Error {
        Error::System(errno.into())
    }
}

struct Agent {
    pid: Pid,
    settings: Settings,
    steps: Vec<Step>,
    /// As the user had them, before the agent raised its own.
    descriptor_limits: [u64; 2],
    environment: environment::Environment,
    folders: writes::Folders,
    queue: queue::Queue,
    /// From leaving the queue until its end is reported.
    running: DashMap<AttemptId, Arc<attempt::Attempt>, FxBuildHasher>,
    /// Read while a process is being started, and written while none may be.
    starts: RwLock<()>,
    census: Mutex<census::Census>,
    memory: Memory,
    kernel_kills: guard::KernelKills,
    capture: capture::Capture,
    alarm: alarm::Alarm,
    desk: desk::Desk,
    eviction: eviction::Eviction,
    outbox: outbox::Outbox,
}

/// [`StepSettings`] with its patterns compiled.
#[derive(Default)]
struct Step {
    shell: Vec<String>,
    metrics: Vec<(String, Regex)>,
    progress: Option<Regex>,
    pure: bool,
}

impl Step {
    fn new(settings: &StepSettings) -> Result<Step, regex::Error> {
        Ok(Step {
            shell: settings.shell.clone(),
            metrics: compile_all(&settings.metrics)?,
            progress: settings.progress.as_deref().map(compile).transpose()?,
            pure: settings.pure,
        })
    }
}

/// Turns this process into an agent, and returns once its engine has gone or dismissed it and no attempt is left.
///
/// It must be called on the main thread, before any other thread exists.
pub fn serve() -> Result<(), Error> {
    let process = startup::detach()?;
    let mut requests = switchboard::Requests::new(process.requests);
    let Some(settings) = requests.settings()? else { return Ok(()) };
    let folder = &settings.folder;
    std::env::set_current_dir(folder).map_err(|cause| Error::Folder { folder: folder.clone(), cause })?;
    let agent: &Agent = Box::leak(Box::new(Agent {
        pid: own_pid(),
        steps: settings.steps.iter().map(Step::new).collect::<Result<_, _>>()?,
        descriptor_limits: process.descriptor_limits,
        environment: environment::Environment::new(std::env::vars_os(), &settings),
        folders: writes::Folders::new(&settings),
        queue: queue::Queue::new(settings.capacity, settings.gpu_ids.clone(), process.most_attempts),
        running: DashMap::default(),
        starts: RwLock::default(),
        census: Mutex::default(),
        kernel_kills: guard::KernelKills::default(),
        memory: Memory::find(),
        capture: capture::Capture::new(settings.pack.clone())?,
        alarm: alarm::Alarm::default(),
        desk: desk::Desk::new()?,
        eviction: eviction::Eviction::new(),
        outbox: outbox::Outbox::new(process.reports),
        settings,
    }));
    if process.most_attempts < agent.settings.capacity.cores as usize {
        let (most, resource) = (process.most_attempts, &agent.settings.resource);
        agent.outbox.complain(format!("`ulimit -n` leaves {resource} room for only {most} of its attempts at a time"));
    }
    start_thread("pump", || agent.capture.pump(&agent.outbox))?;
    start_thread("watcher", || watcher::watch(agent))?;
    switchboard::operate(agent, requests, process.signals)
}

fn start_thread(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name(name.into()).stack_size(512 << 10).spawn(work).map(drop)
}
