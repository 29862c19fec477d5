//! How tasks are run, as opposed to what they are.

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
