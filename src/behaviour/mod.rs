//! What is learned about how steps and queues behave. Pure: no I/O, clock or randomly ordered map.

mod activity;
mod curve;
mod description;
mod feature;
mod files;
mod lifetime;
mod members;
mod memory;
pub mod pace;
mod portrait;
mod region;
mod stats;
mod surface;
pub mod wait;

pub use activity::{Progress, Signs};
pub use description::{Description, Run};
pub use feature::Feature;
pub use lifetime::Lifetime;
pub use members::Strategy;
pub use portrait::Portrait;
pub use stats::quantile;

#[cfg(test)]
mod tests;
