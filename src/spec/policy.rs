//! How tasks are run, as opposed to what they are.

use super::yaml::{Entry, Node};
use super::{Deadline, SpecError, keys, units};

/// Changing it invalidates no result.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub descriptions: Descriptions,
    /// Extra attempts of one task at once; 0 turns speculation off.
    pub replicas: u32,
    /// The share of slot time that may go to replicas that displace waiting work.
    pub waste: f64,
    pub order: TaskOrder,
    pub deadline: Option<Deadline>,
    /// Shell code, run when a run has ended.
    pub on_finish: Option<String>,
}

impl Default for Policy {
    fn default() -> Policy {
        Policy {
            descriptions: Descriptions::Mutating,
            replicas: 2,
            waste: 0.1,
            order: TaskOrder::Learned,
            deadline: None,
            on_finish: None,
        }
    }
}

impl Policy {
    /// Takes one key of `policy`, or one `--set`.
    pub fn set(&mut self, entry: &Entry) -> Result<(), SpecError> {
        keys::check_key(entry, "under `policy`", &[keys::POLICY])?;
        match entry.key.as_str() {
            "descriptions" => self.descriptions = keys::choice(&entry.value, DESCRIPTIONS)?,
            "replicas" => self.replicas = keys::value(&entry.value, units::count)?,
            "waste" => self.waste = keys::value(&entry.value, units::share)?,
            "deadline" => self.deadline = keys::value(&entry.value, Deadline::read)?,
            "on_finish" => self.on_finish = script(&entry.value)?,
            _ => self.order = keys::choice(&entry.value, ORDERS)?,
        }
        Ok(())
    }
}

fn script(node: &Node) -> Result<Option<String>, SpecError> {
    const EXPECTED: &str = "a shell command, or `none`";
    match node.scalar(EXPECTED)?.trim() {
        code if code.is_empty() || code.contains('\0') => Err(node.expected(EXPECTED)),
        code => Ok(Some(code.to_owned()).filter(|code| !code.eq_ignore_ascii_case("none"))),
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
