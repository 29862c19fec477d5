//! Drives the scheduler with real processes, in real time.

mod adopt;
mod briefing;
mod driver;
mod edits;
mod experience;
mod flight;
mod keeper;
mod launch;

mod links;
mod news;
mod opening;
mod orders;
mod reports;
mod signals;
mod standing;

pub use adopt::{Inheritance, StillRunning};
pub use briefing::{Briefing, Tasks, step_plans};
pub use driver::{Conclusion, Halt, Run};
pub use news::News;
pub use opening::begin;
