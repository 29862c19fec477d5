//! Turns a launch into a process, with or without a shell, so that it behaves the same either way.

use std::ffi::{CStr, CString, NulError, OsStr};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use rustc_hash::FxHashMap;
use rustix::fs::{Access, access};

use super::alarm::now;
use super::environment::lookup;
use super::{Agent, Step};
use crate::facts::{Exit, StepId};
use crate::host::mark::Mark;
use crate::host::process::Pid;
use crate::host::sys::{Program, Spawner};
use crate::protocol::Launch;

/// The kernel's limit on one argument, where pages are 4 KiB.
const LONGEST_ARGUMENT: usize = (128 << 10) - 1;
const DEFAULT_PATH: &[u8] = b"/usr/local/bin:/usr/bin:/bin";
/// Seconds for which the place of a program is remembered.
const REMEMBERED: f64 = 1.0;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}: command not found")]
    NotFound(String),
    #[error("{0}: {1}")]
    Exec(String, io::Error),
    #[error("the command is empty")]
    Empty,
    #[error("its command or environment holds a NUL character, which no program can be given")]
    Nul(#[from] NulError),
    #[error("its arguments or environment are too long for the kernel (128 KiB for any one); pass a file instead")]
    TooLong,
    #[error("cannot write its long script to a file: {0}")]
    Script(io::Error),
    #[error("cannot start a process: {0}")]
    Exhausted(io::Error),
}

impl Refusal {
    /// What a shell would have exited with, where it would have got that far.
    pub fn exit(&self) -> Exit {
        match self {
            Refusal::NotFound(_) => Exit::Code(127),
            Refusal::Exec(_, error) => Exit::Code(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }),
            _ => Exit::NotStarted(self.to_string()),
        }
    }
}

/// One runner's means of starting commands.
#[derive(Default)]
pub struct Starter {
    spawner: Spawner,
    programs: Programs,
    /// Holds the running attempt's script, if that is too long to be an argument.
    script_file: Option<PathBuf>,
}

impl Starter {
    pub fn start(
        &mut self,
        agent: &Agent,
        step: &Step,
        launch: &Launch,
        gpus: &[String],
        outputs: [BorrowedFd; 2],
    ) -> Result<Pid, Refusal> {
        let variables = agent.environment.of(launch, gpus)?;
        let environment = &variables.entries();
        let mark = Mark { agent: agent.pid, attempt: launch.attempt };
        let descriptor_limits = agent.descriptor_limits;
        let blank = Program { path: c"", arguments: &[], environment, outputs, mark, descriptor_limits };
        let Some(script) = &launch.script else {
            let words = c_strings(launch.argv.iter().flatten())?;
            return match self.execute(&words, launch.step, &blank) {
                // A shell takes a file with no `#!` line for a script of its own.
                Err(Refusal::Exec(_, error)) if error.raw_os_error() == Some(libc::ENOEXEC) => {
                    let exec = [c"bash", c"-c", c"exec \"$@\"", c"bash"].map(CString::from);
                    self.execute(&[&exec[..], &words].concat(), launch.step, &blank)
                }
                started => started,
            };
        };
        // Where the shortcut fails, the shell does whatever it does then: runs the file itself, or words the error.
        if let Some(argv) = &launch.argv
            && !needs_bash(agent, launch, argv, environment)
            && let Ok(pid) = self.execute(&c_strings(argv)?, launch.step, &blank)
        {
            return Ok(pid);
        }
        let mut words = self.shell_words(agent, step, launch, script)?;
        let mut started = self.execute(&words, launch.step, &blank);
        // A `PATH` that the spec sets is for the command, and need not lead to the shell.
        if let Err(Refusal::NotFound(_)) = started
            && let Some(shell) = search(&words[0], env::var_os("PATH").as_deref().map_or(DEFAULT_PATH, OsStr::as_bytes))
        {
            words[0] = shell;
            started = self.execute(&words, launch.step, &blank);
        }
        started.inspect_err(|_| self.tidy())
    }

    /// To be called when the attempt's first process has exited.
    pub fn tidy(&mut self) {
        if let Some(path) = self.script_file.take() {
            let _ = fs::remove_file(path);
        }
    }

    fn shell_words(
        &mut self,
        agent: &Agent,
        step: &Step,
        launch: &Launch,
        script: &String,
    ) -> Result<Vec<CString>, Refusal> {
        if script.len() <= LONGEST_ARGUMENT {
            return Ok(c_strings(step.shell.iter().chain([script]))?);
        }
        // Whatever takes a script after `-c` also takes a file in place of the two.
        let (flag, shell) = step.shell.split_last().ok_or(Refusal::Empty)?;
        let other_flags = flag.strip_suffix('c').filter(|flags| flags.starts_with('-')).ok_or(Refusal::TooLong)?;
        let mut words = c_strings(shell.iter().map(String::as_str).chain((other_flags != "-").then_some(other_flags)))?;
        let path = agent.settings.sweep_folder.join(format!("script-{}", launch.attempt));
        words.push(CString::new(path.as_os_str().as_bytes())?);
        fs::write(&path, script).map_err(Refusal::Script)?;
        self.script_file = Some(path);
        Ok(words)
    }

    fn execute(&mut self, words: &[CString], step: StepId, blank: &Program) -> Result<Pid, Refusal> {
        let arguments: &Vec<&CStr> = &words.iter().map(CString::as_c_str).collect();
        let name = *arguments.first().ok_or(Refusal::Empty)?;
        let shown = || name.to_string_lossy().into_owned();
        let path = if name.to_bytes().contains(&b'/') {
            name
        } else {
            let folders = lookup(blank.environment, "PATH").unwrap_or(DEFAULT_PATH);
            self.programs.find(name, folders, step).ok_or_else(|| Refusal::NotFound(shown()))?
        };
        let error = match self.spawner.spawn(&Program { path, arguments, ..*blank }) {
            Ok(pid) => return Ok(pid),
            Err(error) => error,
        };
        self.programs = Programs::default();
        Err(match error.raw_os_error() {
            Some(libc::E2BIG) => Refusal::TooLong,
            Some(libc::EAGAIN | libc::ENOMEM | libc::EMFILE | libc::ENFILE) => Refusal::Exhausted(error),
            _ => Refusal::Exec(shown(), error),
        })
    }
}

fn c_strings(words: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<CString>, NulError> {
    words.into_iter().map(|word| CString::new(word.as_ref())).collect()
}

/// Whether the environment gives bash a file to read first, or a function with the program's name.
fn needs_bash(agent: &Agent, launch: &Launch, argv: &[String], environment: &[&CStr]) -> bool {
    let has_function = |name| lookup(environment, &format!("BASH_FUNC_{name}%%")).is_some();
    (agent.environment.shapes_bash || launch.env.iter().any(|(name, _)| name.starts_with("BASH_")))
        && (lookup(environment, "BASH_ENV").is_some_and(|file| !file.is_empty())
            || argv.first().is_some_and(has_function))
}

/// Where programs were lately found. A search costs a look into every folder of `PATH`, on any file system.
#[derive(Default)]
struct Programs {
    folders: Vec<u8>,
    /// An earlier step may have built a program that hides the one found.
    step: StepId,
    expires: f64,
    found: FxHashMap<CString, CString>,
}

impl Programs {
    fn find(&mut self, name: &CStr, folders: &[u8], step: StepId) -> Option<&CStr> {
        if self.folders != folders || self.step != step || now() > self.expires {
            *self =
                Programs { folders: folders.into(), step, expires: now() + REMEMBERED, found: FxHashMap::default() };
        }
        if !self.found.contains_key(name) {
            self.found.insert(name.into(), search(name, folders)?);
        }
        self.found.get(name).map(CString::as_c_str)
    }
}

/// The first executable file of that name; failing that the first file, so that the error is about its permissions.
fn search(name: &CStr, folders: &[u8]) -> Option<CString> {
    let within = |folder| Path::new(".").join(OsStr::from_bytes(folder)).join(OsStr::from_bytes(name.to_bytes()));
    let files = || folders.split(|byte| *byte == b':').map(within).filter(|path| path.is_file());
    let path = files().find(|path| access(path, Access::EXEC_OK).is_ok()).or_else(|| files().next())?;
    CString::new(path.into_os_string().into_vec()).ok()
}
