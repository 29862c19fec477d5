//! From YAML to a checked spec, with located errors.

mod error;
mod policy;
mod pools;
mod source;
pub mod table;
pub mod yaml;

pub use error::SpecError;
pub use policy::{Descriptions, Policy, TaskOrder};
pub use pools::PoolSpec;
pub use source::Source;
