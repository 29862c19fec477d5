//! From YAML to a checked spec, with located errors.

mod policy;
mod pools;

pub use policy::{Descriptions, Policy, TaskOrder};
pub use pools::PoolSpec;
