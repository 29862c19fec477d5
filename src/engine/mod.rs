//! Drives the scheduler with real processes, in real time.

mod briefing;
mod driver;
mod edits;
mod experience;
mod flight;
mod keeper;
mod launch;

mod news;
mod opening;
mod orders;
mod reports;
mod signals;
mod standing;

pub use briefing::{Briefing, Tasks, step_plans};
pub use driver::{Conclusion, Halt, Run};
pub use news::News;
pub use opening::opening;
