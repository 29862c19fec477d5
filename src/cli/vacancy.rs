//! What must hold before a command may write to a sweep: its last run is over, and has left no process.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use crate::report::console::say;
use crate::resource::clear_up_later;
use crate::store::{self, Folder, Tenancy};

/// Longer than an agent takes to end its attempts.
const LONGEST_CLEARING_UP: Duration = Duration::from_secs(30);

/// A killed run's agents take a moment to end its attempts, and a task must not run twice at once. Where they were
/// killed too, the attempts are ended here.
pub fn wait_until_free(folder: &Folder) -> Result<()> {
    let mut has_said = false;
    let agents = loop {
        match Tenancy::of_latest(folder)? {
            Tenancy::Over(agents) => break agents,
            // It is about to say who it is, unless it was killed first.
            Tenancy::Running(owner) if owner.engine.is_none() => sleep(Duration::from_millis(20)),
            Tenancy::Running(owner) if !owner.is_fading => return Err(store::Error::Running(owner.to_string()).into()),
            Tenancy::Running(owner) if !std::mem::replace(&mut has_said, true) => {
                say(format!("note: the last run ({owner}) has fallen silent; it counts as gone after two minutes"));
            }
            Tenancy::Running(_) => sleep(Duration::from_secs(1)),
        }
    };
    let began = Instant::now();
    for agent in agents {
        while agent.is_alive() {
            if began.elapsed() > LONGEST_CLEARING_UP {
                bail!("process {} is still ending the attempts of the last run; try again when it has gone", agent.pid);
            }
            sleep(Duration::from_millis(5));
        }
        if let Some(stuck) = clear_up_later(agent.pid as i32, agent.start_tick) {
            bail!("process {stuck} of the last run's attempts cannot be killed; try again when it has gone");
        }
    }
    Ok(())
}
