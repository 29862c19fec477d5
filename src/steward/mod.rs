//! The process that looks after one sweep's attempts on a host, and outlives its connections to the engine.
//!
//! ```text
//! engine -- ssh or via --> attach -- private socket --> steward -- pipes --> agent
//! ```

mod attach;
mod charges;
mod clocks;
mod crew;
mod door;
mod duties;
mod quarters;
mod session;

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval};

pub use attach::attach;

use crate::host::load;
use crate::resource::wire::{FromSteward, ToSteward};
use crate::staging::{Depot, ToEngine};

const TICK: Duration = Duration::from_millis(250);

struct Steward {
    quarters: quarters::Quarters,
    charges: charges::Charges,
    crew: crew::Crew,
    /// Started by the first engine to call.
    depot: Option<Depot>,
    parcels: mpsc::UnboundedSender<ToEngine>,
    session: Option<session::Session>,
    latest_caller: u64,
    lease: clocks::Lease,
    own_load: clocks::OwnLoad,
    all_cores: u32,
    is_dismissed: bool,
}

/// Turns this process, whose stdin is a listening socket, into a steward. Returns when it has cleaned up.
pub fn serve(scratch: &Path, key: &str) -> io::Result<()> {
    rustix::process::setsid()?;
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(keep(listener, quarters::Quarters::new(scratch, key)));
    runtime.shutdown_background();
    outcome
}

async fn keep(listener: UnixListener, quarters: quarters::Quarters) -> io::Result<()> {
    let (mut callers, mut terminations) = (door::open(listener), signal(SignalKind::terminate())?);
    let ((inbox, mut arrivals), (parcels, mut outgoing)) = (mpsc::channel(256), mpsc::unbounded_channel());
    let mut steward = Steward {
        quarters,
        charges: charges::Charges::default(),
        crew: crew::Crew::new(inbox),
        depot: None,
        parcels,
        session: None,
        latest_caller: 0,
        lease: clocks::Lease::new(clocks::now()),
        own_load: clocks::OwnLoad::default(),
        all_cores: load::all_cores(),
        is_dismissed: false,
    };
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while !steward.is_dismissed {
        tokio::select! {
            heard = listen(&mut steward.session) => match heard {
                Ok(messages) => steward.hear(messages),
                Err(_) => steward.hang_up(),
            },
            Some((agent, arrival)) = arrivals.recv() => steward.receive(agent, arrival),
            Some(message) = outgoing.recv() => steward.post(&FromSteward::Files(message)),
            Some(caller) = callers.recv() => steward.admit(caller),
            _ = ticks.tick() => steward.tick(),
            _ = terminations.recv() => break,
        }
        steward.crew.flush();
        if let Some(session) = &mut steward.session {
            session.send_logs(&mut steward.charges, &steward.quarters);
        }
    }
    // Whoever calls from now on waits for the lock, and starts a successor.
    let _ = std::fs::remove_file(steward.quarters.folder.join(quarters::SOCKET));
    drop((arrivals, callers));
    steward.crew.disband().await;
    if let Some(depot) = steward.depot {
        depot.close();
    }
    steward.quarters.vacate();
    Ok(())
}

async fn listen(session: &mut Option<session::Session>) -> io::Result<Vec<ToSteward>> {
    match session {
        Some(session) => session.wire.exchange().await,
        None => std::future::pending().await,
    }
}
