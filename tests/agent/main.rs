//! The agent with real processes, driven through `resource::ChildAgent` as the engine drives it.

mod commands;
mod ending;
mod measuring;
mod rig;
mod saving;
mod slots;
