//! The `resources` key.

use super::remote::{self, RemoteSpec};
use super::slurm::{self, SlurmSpec};
use super::yaml::{self, Entry, Node};
use super::{Source, SpecError, keys, units};

/// What `requires` can ask about every resource.
pub const BUILT_IN_ATTRIBUTES: [&str; 5] = ["name", "host", "cores", "gpus", "memory"];

/// A share of this machine, or of each of some others. What is left out is what the machine has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PoolSpec {
    pub name: String,
    pub cores: Option<u32>,
    /// In bytes.
    pub memory: Option<u64>,
    pub gpus: Option<u32>,
    pub env: Vec<(String, String)>,
    /// What `requires` can ask about.
    pub attributes: Vec<(String, String)>,
    pub remote: Option<RemoteSpec>,
    pub slurm: Option<SlurmSpec>,
    /// Used only while the deadline is at risk.
    pub reserve: bool,
}

/// Reads a file of resources: their mapping, alone or under the key `resources`.
pub fn load_resources(source: &Source) -> Result<Vec<PoolSpec>, SpecError> {
    let root = yaml::parse(source)?;
    let Some(resources) = root.get("resources") else { return read(&root) };
    keys::check(&root, "in a file of resources", &[&["resources"]])?;
    read(resources)
}

pub(super) fn read(node: &Node) -> Result<Vec<PoolSpec>, SpecError> {
    match node.entries("a mapping of names to resources")? {
        [] => Err(node.error("there are no resources here").help("name one, as in `here: {cores: 4}`")),
        entries => entries.iter().map(pool).collect(),
    }
}

fn pool(entry: &Entry) -> Result<PoolSpec, SpecError> {
    let (name, node) = (keys::plain_name(entry, "a resource", "-.")?, &entry.value);
    if keys::POOL.contains(&name) && node.entries("").is_err() {
        let error = entry.site.error(format!("`{name}` stands where the name of a resource should"));
        return Err(
            error.help(format!("put it under a name, as in `here: {{{name}: ...}}`; a step's own goes beside `run`"))
        );
    }
    keys::check(node, "in a resource", &[keys::POOL])?;
    let entries = |key| node.get(key).map_or(Ok(&[][..]), |node| node.entries("a mapping of names to values"));
    if let Some(taken) = entries("attributes")?.iter().find(|entry| BUILT_IN_ATTRIBUTES.contains(&&*entry.key)) {
        return Err(taken.site.error(format!("every resource has the attribute `{}` already", taken.key)));
    }
    let pairs = |key| -> Result<Vec<_>, SpecError> {
        entries(key)?.iter().map(|entry| keys::variable(entry).map(|(name, text)| (name.into(), text.into()))).collect()
    };
    let slurm = slurm::read(node)?;
    Ok(PoolSpec {
        name: name.into(),
        cores: keys::optional(node, "cores", units::positive)?,
        memory: keys::optional(node, "memory", units::memory)?,
        gpus: keys::optional(node, "gpus", units::count)?,
        env: pairs("env")?,
        attributes: pairs("attributes")?,
        remote: if slurm.is_some() { None } else { remote::read(node)? },
        slurm,
        reserve: keys::optional(node, "reserve", units::boolean)?.unwrap_or(false),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_resources_may_leave_out_the_key() {
        let pools = "{a: {cores: 8, memory: 1GiB, gpus: 0, env: {N: 1.0}, attributes: {disk: ssd}}, b: }";
        let wanted = [
            PoolSpec {
                name: "a".into(),
                cores: Some(8),
                memory: Some(1 << 30),
                gpus: Some(0),
                env: vec![("N".into(), "1.0".into())],
                attributes: vec![("disk".into(), "ssd".into())],
                ..PoolSpec::default()
            },
            PoolSpec { name: "b".into(), ..PoolSpec::default() },
        ];
        for text in [pools.into(), format!("resources: {pools}")] {
            assert_eq!(load_resources(&Source::inline("r.yaml", text)).unwrap(), wanted);
        }
    }
}
