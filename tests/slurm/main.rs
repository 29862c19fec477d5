//! Sweeps on a real Slurm cluster in private namespaces. Most need root and Slurm, and are ignored unless asked for.

mod allocation;
mod cluster;
mod faults;
mod pilots;
#[allow(dead_code, reason = "the local sweeps use the rest")]
#[path = "../sweeps/project.rs"]
mod project;
