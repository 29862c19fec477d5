//! Runs agents in Slurm jobs: pilots that it submits, or the job that this process is in. `docs/slurm.md` describes it.

mod berth;
mod cluster;
mod command;
mod grant;
mod inside;
mod listing;
mod papers;
mod pilot;
mod queue;
mod script;
mod text;
mod watch;

pub(super) use berth::Berth;
pub use cluster::Cluster;
pub use command::Refusal;
pub use grant::Grant;
pub use inside::{Node, allocation};
pub use listing::Listing;
pub use papers::{Papers, Ticket};
pub use queue::{Queue, Slot};
