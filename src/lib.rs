//! A speculative parameter-sweep scheduler. `docs/architecture.md` shows how the modules fit together.

pub mod agent;
pub mod behaviour;
pub mod cli;
pub mod engine;
pub mod expr;
pub mod facts;
pub mod host;
pub mod knowledge;
pub mod protocol;
pub mod report;
pub mod resource;
pub mod scheduler;
pub mod sim;
pub mod sources;
pub mod space;
pub mod spec;
pub mod staging;
pub mod steward;
pub mod store;
pub mod words;
