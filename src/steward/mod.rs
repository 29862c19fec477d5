//! The process that looks after one sweep's attempts on a host, and outlives its connections to the engine.
//!
//! ```text
//! engine -- ssh or via --> attach -- private socket --> steward -- pipes --> agent
//! ```
//!
//! In a pilot job the steward is the batch script, and `srun` carries the connection.

mod attach;
mod charges;
mod clocks;
mod crew;
mod door;
mod duties;
mod quarters;
mod session;
mod stock;
mod tenancy;

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval};

pub use attach::{attach, join};
pub use stock::take_stock;

use crate::host::load;
use crate::resource::Papers;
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
    ticked_at: f64,
    own_load: clocks::OwnLoad,
    all_cores: u32,
    is_dismissed: bool,
    /// Set in a pilot job.
    tenancy: Option<tenancy::Tenancy>,
}

/// Turns this process, whose stdin is a listening socket, into a steward. Returns when it has cleaned up.
pub fn serve(scratch: &Path, key: &str) -> io::Result<()> {
    rustix::process::setsid()?;
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    run(listener, quarters::Quarters::new(scratch, key), None)
}

/// Turns this process into the steward of the Slurm job that it is in. Returns when the job is to end.
pub fn pilot(scratch: &Path, papers: Papers) -> io::Result<()> {
    let quarters = quarters::Quarters::of_job(scratch, &papers)?;
    let tenancy = tenancy::Tenancy::begin(papers)?;
    let (_lock, listener) = quarters.claim()?.ok_or_else(|| io::Error::other("another job has this one's place"))?;
    run(listener, quarters, Some(tenancy))
}

fn run(listener: UnixListener, quarters: quarters::Quarters, tenancy: Option<tenancy::Tenancy>) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(keep(listener, quarters, tenancy));
    runtime.shutdown_background();
    outcome
}

async fn keep(
    listener: UnixListener,
    quarters: quarters::Quarters,
    tenancy: Option<tenancy::Tenancy>,
) -> io::Result<()> {
    let mut callers = door::open(listener, tenancy.as_ref().map(|tenancy| tenancy.share));
    let (mut terminations, mut continuations) =
        (signal(SignalKind::terminate())?, signal(SignalKind::from_raw(libc::SIGCONT))?);
    tenancy.iter().try_for_each(tenancy::Tenancy::show_life)?;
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
        ticked_at: clocks::now(),
        own_load: clocks::OwnLoad::default(),
        all_cores: load::all_cores(),
        is_dismissed: false,
        tenancy,
    };
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    while !steward.is_dismissed {
        tokio::select! {
            // A signal must be known before the reports that it caused.
            biased;
            _ = terminations.recv() => match steward.tenancy {
                Some(_) => steward.be_evicted(),
                None => break,
            },
            _ = continuations.recv() => steward.tenancy.iter_mut().for_each(|job| job.continued_at = clocks::now()),
            _ = ticks.tick() => steward.tick(),
            Some(caller) = callers.recv() => steward.admit(caller),
            Some((agent, arrival)) = arrivals.recv() => steward.receive(agent, arrival),
            heard = listen(&mut steward.session) => match heard {
                Ok(messages) => steward.hear(messages),
                Err(_) => steward.hang_up(),
            },
            Some(message) = outgoing.recv() => steward.post(&FromSteward::Files(message)),
        }
        steward.mind_tenancy();
        steward.crew.flush();
        if let Some(session) = &mut steward.session {
            session.send_logs(&mut steward.charges, &steward.quarters);
        }
    }
    steward.bequeath();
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
