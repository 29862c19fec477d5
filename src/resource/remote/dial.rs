//! Reaches a host, and gets this release running there.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::timeout;

use super::carrier::{Carrier, command_line};
use crate::host::lock;
use crate::resource::wire::{ELDER, MARKER, VERSION, Wire};
use crate::resource::{Sighting, Survey, own_program, shell_quoted};
use crate::spec::RemoteSpec;

const SCRIPT: &str = include_str!("bootstrap.sh");
const RELEASE: &str = concat!("sweepstake ", env!("CARGO_PKG_VERSION"));
const HOW_TO_SUPPLY: &str = concat!(
    "build sweepstake ",
    env!("CARGO_PKG_VERSION"),
    " for that host (a static build suits any C library), and name the file in the resource's `agent` key"
);
const LOGIN_PATIENCE: Duration = Duration::from_secs(30);
/// ssh takes in megabytes ahead of a slow link.
const UPLOAD_PATIENCE: Duration = Duration::from_secs(180);

#[derive(Debug, thiserror::Error)]
pub enum Unreachable {
    #[error("cannot run `{0}`: {1}")]
    Command(String, io::Error),
    #[error("cannot read the agent {}: {cause}", path.display())]
    Binary { path: PathBuf, cause: io::Error },
    #[error("it gave no answer in {} s", .0.as_secs())]
    Mute(Duration),
    #[error("{0}")]
    Ended(String),
    #[error("{0} (a plain `ssh` to it must work with no question asked)")]
    Prompt(String),
    #[error("its command gives a terminal, which garbles data; leave out -t")]
    Terminal,
    #[error("its scratch folder cannot hold the agent ({0}); name another in the resource's `scratch` key")]
    Scratch(String),
    #[error("the agent cannot run there ({0}); {HOW_TO_SUPPLY}")]
    Unfit(String),
    #[error("the versions differ: its agent is `{0}`, and this is `{RELEASE}`; {HOW_TO_SUPPLY}")]
    Release(String),
    #[error(
        "the versions differ: it speaks {0}, and this is {VERSION}; correct the resource's `agent` key if it has one, \
         or let what that release left there end"
    )]
    Protocol(String),
}

/// All that it takes to reach one steward.
#[derive(Clone)]
pub enum Address {
    /// With the key that names the steward among those of the host.
    Host(Host, String),
    /// The whole command, where this program is there already.
    Direct(Vec<String>),
}

#[derive(Clone)]
pub struct Host {
    pub remote: RemoteSpec,
    /// What relative paths on this machine start from.
    pub folder: PathBuf,
    /// The agent, unless the spec names another.
    pub program: PathBuf,
}

/// Asks a host what it has, and remembers the answer.
pub async fn survey(remote: RemoteSpec, folder: PathBuf) -> Result<Sighting, Unreachable> {
    let route = remote.route.clone();
    Ok(Sighting::note(&route, ask::<Survey>(remote, folder, "survey").await?))
}

/// Asks a host how many files and bytes its cache holds, and may have it emptied.
pub async fn take_stock(remote: RemoteSpec, folder: PathBuf, empties: bool) -> Result<(u64, u64), Unreachable> {
    ask(remote, folder, if empties { "empty-cache" } else { "measure-cache" }).await
}

/// Runs an agent that gives one answer.
async fn ask<T: DeserializeOwned>(remote: RemoteSpec, folder: PathBuf, role: &str) -> Result<T, Unreachable> {
    let (carrier, mut wire) = Host { remote, folder, program: own_program() }.dial(&[role]).await?;
    loop {
        match timeout(LOGIN_PATIENCE, wire.exchange::<T>()).await {
            Ok(Ok(answers)) if answers.is_empty() => {}
            Ok(Ok(mut answers)) => return Ok(answers.swap_remove(0)),
            Ok(Err(_)) => return Err(Unreachable::Ended(carrier.last_words().await)),
            Err(_) => return Err(Unreachable::Mute(LOGIN_PATIENCE)),
        }
    }
}

impl Address {
    /// Waits for the steward's greeting.
    pub async fn dial(&self) -> Result<(Carrier, Wire), Unreachable> {
        let words: Vec<&str> = match self {
            Address::Host(host, key) => return host.dial(&["attach", key]).await,
            Address::Direct(words) => words.iter().map(String::as_str).collect(),
        };
        let (carrier, stdout, stdin) =
            Carrier::start(&words, Path::new("/")).map_err(|cause| Unreachable::Command(words[0].into(), cause))?;
        let mut stdout = BufReader::new(stdout);
        let line =
            timeout(LOGIN_PATIENCE, next_line(&mut stdout)).await.map_err(|_| Unreachable::Mute(LOGIN_PATIENCE))?;
        match line.as_deref().and_then(|line| line.strip_prefix("speaks ")) {
            Some(VERSION) => Ok((carrier, Wire::new(stdout, stdin))),
            Some(version) => Err(Unreachable::Protocol(version.into())),
            None => Err(Unreachable::Ended(carrier.last_words().await)),
        }
    }
}

impl Host {
    /// Runs `sweepstake agent ARGUMENTS SCRATCH` on the host, and waits for its greeting.
    pub async fn dial(&self, arguments: &[&str]) -> Result<(Carrier, Wire), Unreachable> {
        let words = command_line(&self.remote.route);
        let (carrier, stdout, mut stdin) =
            Carrier::start(&words, &self.folder).map_err(|cause| Unreachable::Command(words[0].into(), cause))?;
        let path = self.remote.agent.as_ref().map_or_else(|| self.program.clone(), |path| self.folder.join(path));
        let binary = Binary::open(&path).await.map_err(|cause| Unreachable::Binary { path, cause })?;
        let (mut stdout, mut patience) = (BufReader::new(stdout), LOGIN_PATIENCE);
        // A write that fails is explained by what is read next.
        let _ = timeout(patience, stdin.write_all(self.script(&binary, arguments).as_bytes())).await;
        loop {
            let line = timeout(patience, next_line(&mut stdout)).await.map_err(|_| Unreachable::Mute(patience))?;
            let line = line.unwrap_or_default();
            match line.split_once(' ').unwrap_or((&line, "")) {
                ("lacks", system) if self.remote.agent.is_none() && system != own_system() => {
                    return Err(Unreachable::Unfit(format!("it is {system}, and this machine is {}", own_system())));
                }
                ("lacks", _) => {
                    patience = UPLOAD_PATIENCE;
                    let _ = binary.upload(&mut stdin).await;
                }
                ("has", RELEASE) => patience = 2 * LOGIN_PATIENCE,
                ("has", release) => return Err(Unreachable::Release(release.into())),
                ("speaks", VERSION) => return Ok((carrier, Wire::new(stdout, stdin))),
                ("speaks", ELDER) if arguments[0] == "attach" => {
                    let mut wire = Wire::new(stdout, stdin);
                    wire.is_elder = true;
                    return Ok((carrier, wire));
                }
                ("speaks", version) => return Err(Unreachable::Protocol(version.into())),
                ("terminal", _) => return Err(Unreachable::Terminal),
                ("homeless", _) => return Err(Unreachable::Scratch(carrier.last_words().await)),
                ("unfit", system) => {
                    return Err(Unreachable::Unfit(format!("{system}: {}", carrier.last_words().await)));
                }
                _ => {
                    let words = carrier.last_words().await;
                    let wanted_answer =
                        ["Host key verification", "Permission denied ("].map(|sign| words.contains(sign));
                    return Err(if wanted_answer.contains(&true) { Unreachable::Prompt } else { Unreachable::Ended }(
                        words,
                    ));
                }
            }
        }
    }

    fn script(&self, binary: &Binary, arguments: &[&str]) -> String {
        let scratch = shell_quoted(self.remote.scratch.as_deref().unwrap_or_default());
        let arguments: Vec<String> = arguments.iter().copied().map(shell_quoted).collect();
        let Binary { digest, size, .. } = binary;
        format!("sw_scratch={scratch} sw_digest={digest} sw_size={size}\nset -- {}\n{SCRIPT}", arguments.join(" "))
    }
}

fn own_system() -> String {
    format!("Linux {}", rustix::system::uname().machine().to_string_lossy())
}

/// The next line that is ours, without its marker. `None` at the end of the stream.
async fn next_line(stdout: &mut BufReader<ChildStdout>) -> Option<String> {
    loop {
        let mut line = Vec::new();
        (&mut *stdout).take(4096).read_until(b'\n', &mut line).await.ok().filter(|count| *count > 0)?;
        if let Some(ours) = line.strip_prefix(MARKER.as_bytes()) {
            return Some(String::from_utf8_lossy(ours).trim_end().to_owned());
        }
    }
}

/// It is kept open, so that it stays what its digest says even if an upgrade replaces the file.
struct Binary {
    path: PathBuf,
    file: File,
    size: u64,
    digest: String,
}

impl Binary {
    /// Each file is hashed once, however many hosts there are.
    async fn open(path: &Path) -> io::Result<Arc<Binary>> {
        static OPENED: Mutex<Vec<Arc<Binary>>> = Mutex::new(Vec::new());
        let path = path.to_owned();
        let work = move || {
            let mut opened = lock(&OPENED);
            if let Some(binary) = opened.iter().find(|binary| binary.path == path) {
                return Ok(binary.clone());
            }
            if !path.metadata()?.is_file() {
                return Err(io::Error::other("it is not a file"));
            }
            let (file, mut hasher) = (File::open(&path)?, blake3::Hasher::new());
            let digest = hasher.update_reader(&file)?.finalize().to_hex()[..32].to_owned();
            let binary = Arc::new(Binary { path, file, size: hasher.count(), digest });
            opened.push(binary.clone());
            Ok(binary)
        };
        tokio::task::spawn_blocking(work).await?
    }

    async fn upload(&self, stdin: &mut ChildStdin) -> io::Result<()> {
        const PIECE: usize = 64 << 10;
        let mut buffer = vec![0; PIECE];
        for offset in (0..self.size).step_by(PIECE) {
            let piece = &mut buffer[..(self.size - offset).min(PIECE as u64) as usize];
            self.file.read_exact_at(piece, offset)?;
            timeout(UPLOAD_PATIENCE, stdin.write_all(piece)).await??;
        }
        Ok(())
    }
}
