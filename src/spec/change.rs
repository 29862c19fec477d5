//! The arguments of `sweepstake set`.

use super::overrides::assignment;
use super::yaml::Entry;
use super::{Policy, PoolSpec, Source, SpecError, keys, load_resources, units};

const ACTIONS: &[&str] = &["slots", "add", "drain", "restore"];

/// Well formed. Whether it suits the sweep is for the run to say.
#[derive(Debug)]
pub enum Change {
    /// For [`Policy::set`].
    Policy(Entry),
    /// With no name, of the only resource.
    Slots(Option<String>, u32),
    Add(Vec<PoolSpec>),
    Drain(Vec<String>),
    Restore(Vec<String>),
}

impl Change {
    pub fn read(text: &str) -> Result<Change, SpecError> {
        let text = text.strip_prefix("policy.").unwrap_or(text);
        let entry = assignment("set", text, "replicas=0", false)?;
        let (key, value) = (entry.key.as_str(), &entry.value);
        let slots = |name: Option<&str>| Ok(Change::Slots(name.map(String::from), keys::value(value, slots)?));
        if let Some((name, "slots" | "cores")) = key.rsplit_once('.') {
            return slots(Some(name));
        }
        match key {
            "slots" => slots(None),
            "drain" => keys::value(value, names).map(Change::Drain),
            "restore" => keys::value(value, names).map(Change::Restore),
            "add" => match value.scalar("")? {
                text if text.contains(':') => load_resources(&Source::inline("add", text)).map(Change::Add),
                _ => Err(value.expected("a resource as in a spec").help("write, say, add='lab: {ssh: node3}'")),
            },
            _ if keys::POLICY.contains(&key) => Policy::default().set(&entry).map(|()| Change::Policy(entry)),
            "cores" => Err(entry.site.error("`cores` needs a resource's name").help("write NAME.cores=8, or slots=8")),
            _ if keys::STEP.contains(&key) || keys::SWEEP.contains(&key) => {
                let error = entry.site.error(format!("`{key}` cannot be changed in a running sweep"));
                Err(error.help("stop it, edit the spec and run it again; what is done is kept"))
            }
            _ => {
                let error = entry.site.error(format!("`{key}` cannot be set"));
                Err(error.help(keys::nearest(key, &[keys::POLICY, ACTIONS].concat())))
            }
        }
    }
}

/// As for `-j`.
fn slots(text: &str) -> Result<u32, &'static str> {
    let slots = units::positive(text).ok().filter(|&slots| slots <= 1 << 16);
    slots.ok_or("a whole number from 1 to 65536 (`drain=NAME` takes a resource out of use)")
}

fn names(text: &str) -> Result<Vec<String>, &'static str> {
    let names: Vec<String> = text.split(',').map(|name| name.trim().into()).collect();
    if names.iter().any(String::is_empty) { Err("the names of resources, with commas between them") } else { Ok(names) }
}
