//! Points by index, the identity of tasks, and the graph of steps.

mod link;

pub use link::Link;
