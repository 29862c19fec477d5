//! The `steps` key: which steps there are, what each inherits from the top level, and their order.

use super::order::{needed_first, spell};
use super::yaml::{Entry, Kind, Node, Site};
use super::{SpecError, keys};
use crate::facts::StepId;

pub const MAX_STEPS: usize = 1000;
/// The name of the step of a spec that has no `steps`.
pub const ONLY_STEP: &str = "run";

/// A step's keys, not yet read.
pub(super) struct Draft<'a> {
    pub name: &'a str,
    pub site: &'a Site,
    pub needs: Vec<StepId>,
    own: &'a Node,
    defaults: &'a Node,
}

impl<'a> Draft<'a> {
    pub fn get(&self, key: &str) -> Option<&'a Node> {
        self.own.get(key).or_else(|| self.defaults.get(key))
    }

    pub fn inherits(&self, key: &str) -> bool {
        self.own.get(key).is_none()
    }

    /// A mapping's entries: the defaults that the step leaves alone, then its own.
    pub fn merged(&self, key: &str) -> Result<Vec<&'a Entry>, SpecError> {
        let entries =
            |node: &'a Node| node.get(key).map_or(Ok(&[][..]), |node| node.entries("a mapping of names to values"));
        let own = entries(self.own)?;
        let inherited = entries(self.defaults)?.iter().filter(|entry| own.iter().all(|mine| mine.key != entry.key));
        Ok(inherited.chain(own).collect())
    }

    /// The items of a list, of which a single one needs no brackets.
    pub fn list(&self, key: &str) -> &'a [Node] {
        self.get(key).map_or(&[], Node::items)
    }
}

/// Needed steps first, and otherwise as listed.
pub(super) fn drafts(root: &Node) -> Result<Vec<Draft<'_>>, SpecError> {
    let draft = |name, site, own| Draft { name, site, needs: Vec::new(), own, defaults: root };
    let Some(steps) = root.get("steps") else {
        return match root.get("needs") {
            Some(needs) => Err(needs.error("`needs` names other steps, but this spec has no `steps`")),
            None => Ok(vec![draft(ONLY_STEP, &root.site, root)]),
        };
    };
    let entries = steps.entries("a mapping of names to steps")?;
    if !(1..=MAX_STEPS).contains(&entries.len()) {
        return Err(steps.error(format!("a spec has from 1 to {MAX_STEPS} steps, not {}", entries.len())));
    }
    let mut drafts = Vec::new();
    for entry in entries {
        let name = keys::plain_name(entry, "a step", "-")?;
        if name == "previous" {
            return Err(entry.site.error("a step cannot be called `previous`, which `chain` uses"));
        }
        if let Kind::Scalar(_) | Kind::List(_) = entry.value.kind {
            return Err(entry.value.expected("a step's keys").help(format!("write `{name}: {{run: ...}}`")));
        }
        keys::check(&entry.value, "in a step", &[keys::STEP])?;
        drafts.push(draft(name, &entry.site, &entry.value));
    }
    let names: Vec<&str> = drafts.iter().map(|draft| draft.name).collect();
    let needs = drafts.iter().map(|draft| needs_of(draft, &names)).collect::<Result<Vec<_>, _>>()?;
    let order = needed_first(&needs).map_err(|cycle| {
        let site = drafts[cycle[0]].get("needs").map_or(&root.site, |node| &node.site);
        site.error(format!("steps need each other in a cycle: {}", spell(&cycle, |step| names[step])))
    })?;
    let mut ids = vec![StepId(0); order.len()];
    order.iter().zip(0..).for_each(|(&listed, id)| ids[listed] = StepId(id));
    let ordered = |&at: &usize| Draft { needs: needs[at].iter().map(|&need| ids[need]).collect(), ..drafts[at] };
    Ok(order.iter().map(ordered).collect())
}

fn needs_of(draft: &Draft, names: &[&str]) -> Result<Vec<usize>, SpecError> {
    let mut needs = Vec::new();
    for item in draft.list("needs") {
        let name = item.scalar("the name of a step")?;
        let unknown = || item.error(format!("there is no step `{name}`")).help(keys::nearest(name, names));
        let need = names.iter().position(|known| *known == name).ok_or_else(unknown)?;
        // What every step needs by default does not need itself.
        if !(needs.contains(&need) || name == draft.name && draft.inherits("needs")) {
            needs.push(need);
        }
    }
    Ok(needs)
}
