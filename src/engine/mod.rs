//! Drives the scheduler with real processes, in real time.

mod adopt;
mod briefing;
mod checkpoints;
mod control;
mod deadline;
mod driver;
mod edits;
mod enlist;
mod experience;
mod flight;
mod hashing;
mod journalling;
mod keeper;
mod launch;

mod links;
mod mishaps;
mod news;
mod opening;
mod orders;
mod pilots;
mod reports;
mod signals;
mod standing;
mod switchboard;
mod trace;
mod waits;

pub use adopt::{Inheritance, StillRunning};
pub use briefing::{Briefing, Tasks, step_plans};
pub use driver::{Conclusion, Halt, Run};
pub use news::News;
pub use opening::begin;
pub use pilots::Queues;
pub use signals::interruptions;
