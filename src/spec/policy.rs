//! How tasks are run, as opposed to what they are.

use super::yaml::Entry;
use super::{SpecError, keys, units};

/// Changing it invalidates no result.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub descriptions: Descriptions,
    /// Extra attempts of one task at once; 0 turns speculation off.
    pub replicas: u32,
    /// The share of slot time that may go to replicas that displace waiting work.
    pub waste: f64,
    pub order: TaskOrder,
}

impl Default for Policy {
    fn default() -> Policy {
        Policy { descriptions: Descriptions::Mutating, replicas: 2, waste: 0.1, order: TaskOrder::Learned }
    }
}

impl Policy {
    /// Takes one key of `policy`, or one `--set`.
    pub(super) fn set(&mut self, entry: &Entry) -> Result<(), SpecError> {
        keys::check_key(entry, "under `policy`", &[keys::POLICY])?;
        match entry.key.as_str() {
            "descriptions" => self.descriptions = keys::choice(&entry.value, DESCRIPTIONS)?,
            "replicas" => self.replicas = keys::value(&entry.value, units::count)?,
            "waste" => self.waste = keys::value(&entry.value, units::share)?,
            _ => self.order = keys::choice(&entry.value, ORDERS)?,
        }
        Ok(())
    }
}

pub(super) const DESCRIPTIONS: &[(&str, Descriptions)] =
    &[("single", Descriptions::Single), ("multiple", Descriptions::Multiple), ("mutating", Descriptions::Mutating)];
pub(super) const ORDERS: &[(&str, TaskOrder)] = &[("learned", TaskOrder::Learned), ("listed", TaskOrder::Listed)];

/// How a step's behaviour is described.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Descriptions {
    Single,
    Multiple,
    Mutating,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskOrder {
    /// Whatever is predicted to finish the sweep soonest.
    Learned,
    /// As the spec lists them.
    Listed,
}
