//! The engine's half: holds launches until their files are on the host, and ends until their files are back.

mod clerk;
mod departures;
mod inbound;
mod landing;
mod ledger;
mod lot;
mod outbound;
mod probe;
mod shipper;
mod undeclared;

use std::path::PathBuf;

use super::digest::Hash;
use super::message::ToHost;
use crate::protocol::{Launch, Report};
pub use shipper::Shipper;

#[derive(Clone, Debug)]
pub struct Home {
    /// The host's name in messages to the user.
    pub resource: String,
    /// The spec's folder. Like the next, it is absolute.
    pub folder: PathBuf,
    pub sweep_folder: PathBuf,
    /// Use a mirror even if the host sees those folders.
    pub always_mirror: bool,
    /// The host is known to see them.
    pub is_shared: bool,
}

#[derive(Debug)]
pub enum Out {
    /// For the depot.
    Send(ToHost),
    /// The answer to [`Shipper::connect`]: the mirror's prefix, or none where the host sees our folders.
    Sited(Result<Option<PathBuf>, String>),
    /// For the agent: its files are there.
    Launch(Launch),
    /// For the engine.
    Report(Report),
    /// The link's speed, and the changes in the host's cache.
    Traffic { bytes_per_second: Option<f64>, held: Vec<Hash>, evicted: Vec<Hash> },
}
