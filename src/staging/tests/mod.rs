//! Each half against the other.

mod returning;
mod rig;
mod sending;
