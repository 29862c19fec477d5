//! Takes calls on the steward's socket, as far as their `Hello`.

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::Duration;
use std::{process, thread};

use tokio::io::BufReader;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::runtime::Handle;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::time::timeout;

use crate::facts::Share;
use crate::resource::wire::{FromSteward, HOPELESS, Hello, ToSteward, Wire, greeting};
use crate::resource::{Pool, Survey, pools};
use crate::spec::PoolSpec;

pub struct Caller {
    /// Later calls have higher numbers.
    pub number: u64,
    pub wire: Wire,
    pub hello: Hello,
    /// What came with the `Hello`.
    pub messages: Vec<ToSteward>,
    /// The share of this machine that it is to have.
    pub pool: Pool,
    pub survey: Survey,
}

/// A Slurm job's `grant` is all that a caller can have.
pub fn open(listener: UnixListener, grant: Option<Share>) -> UnboundedReceiver<Caller> {
    let ((sender, callers), runtime) = (mpsc::unbounded_channel(), Handle::current());
    thread::spawn(move || {
        for (number, socket) in (1..).zip(listener.incoming().map_while(Result::ok)) {
            let sender = sender.clone();
            runtime.spawn(async move {
                if let Ok(Ok(caller)) = timeout(Duration::from_secs_f64(HOPELESS), answer(number, socket, grant)).await
                {
                    let _ = sender.send(caller);
                }
            });
        }
    });
    callers
}

async fn answer(number: u64, mut socket: UnixStream, grant: Option<Share>) -> io::Result<Caller> {
    socket.write_all(greeting().as_bytes())?;
    // The types of a child's pipes serve for any descriptor, and so both ends have the same `Wire`.
    let reader = ChildStdout::from_std(process::ChildStdout::from(OwnedFd::from(socket.try_clone()?)))?;
    let writer = ChildStdin::from_std(process::ChildStdin::from(OwnedFd::from(socket)))?;
    let (mut wire, mut messages) = (Wire::new(BufReader::new(reader), writer), Vec::new());
    while messages.is_empty() {
        messages = wire.exchange().await?;
    }
    let ToSteward::Hello(hello) = messages.remove(0) else { return Err(io::ErrorKind::InvalidData.into()) };
    let Hello { resource: name, cores, memory, gpus, want_gpus, env, .. } = hello.clone();
    let granted = |share: Share| (Some(share.cores), Some(share.memory), Some(share.gpus));
    let (cores, memory, gpus) = grant.map_or((cores, memory, gpus), granted);
    let spec = PoolSpec { name, cores, memory, gpus, env, ..PoolSpec::default() };
    // Looking for GPUs can hang, and the lease must be kept meanwhile.
    let look = move || (pools(Some(&[spec]), None, want_gpus), Survey::take(want_gpus));
    match tokio::task::spawn_blocking(look).await? {
        (Ok(mut pools), survey) => Ok(Caller { number, wire, hello, messages, pool: pools.remove(0), survey }),
        (Err(error), _) => {
            wire.post(&FromSteward::Refusal(error.to_string()));
            loop {
                wire.exchange::<ToSteward>().await?;
            }
        }
    }
}
