//! The `resources` key.

/// A share of this machine. What is left out is what the machine has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PoolSpec {
    pub name: String,
    pub cores: Option<u32>,
    /// In bytes.
    pub memory: Option<u64>,
    pub gpus: Option<u32>,
    pub env: Vec<(String, String)>,
    /// What `requires` can ask about.
    pub attributes: Vec<(String, String)>,
}
