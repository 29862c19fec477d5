//! What the scheduler keeps about each step, resource, task in hand and attempt.

mod attempt;
mod job;
mod resource;
mod step;
mod work;

pub use self::{attempt::*, job::*, resource::*, step::*, work::*};
