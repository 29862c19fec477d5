//! Sweeps on other hosts. Most reach a pretend host through `via`; those of `ssh` need root and OpenSSH, and are
//! ignored unless asked for.

mod data;
mod faults;
mod host;
mod migrating;
#[allow(dead_code, reason = "the local sweeps use the rest")]
#[path = "../sweeps/project.rs"]
mod project;
mod reaching;
mod sandbox;
mod ssh;
mod steering;
