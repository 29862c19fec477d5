//! What can befall a sweep: kills, a damaged journal, a full disk, a wrong clock, a second host.
//!
//! `SWEEPSTAKE_ROUNDS` sets how many random cases each test tries, and `SWEEPSTAKE_SEED` which. Tests that need root,
//! libfaketime or strace are ignored unless asked for.

mod clocks;
mod disks;
#[allow(dead_code, reason = "the remote sweeps use the rest")]
#[path = "../remote/host.rs"]
mod host;
mod journals;
mod kills;
mod limits;
mod pipeline;
mod places;
#[allow(dead_code, reason = "the ordinary sweeps use the rest")]
#[path = "../sweeps/project.rs"]
mod project;
mod rig;
mod terminals;
