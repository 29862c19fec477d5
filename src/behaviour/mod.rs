//! What is learned about how steps behave. Pure: no I/O, clock or randomly ordered map.

mod description;
mod feature;
mod lifetime;
pub mod pace;

mod stats;
mod surface;

pub use description::{Description, Portrait, Progress, Run, Signs, Strategy};
pub use feature::Feature;
pub use lifetime::Lifetime;
