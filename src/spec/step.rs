//! One step, read and checked as far as it can be without its points.

use super::amount::{Amounts, Requirement};
use super::checkpoint::Checkpointing;
use super::pipeline::Draft;
use super::pools::PoolSpec;
use super::recipe::Recipe;
use super::texts::{Mention, Texts};
use super::vocabulary::{Meaning, Reference, Vocabulary, check_column};
use super::yaml::{Node, Site};
use super::{Reading, SpecError, keys, units};
use crate::facts::{Retries, StepId};

#[derive(Clone, Debug)]
pub struct StepSpec {
    pub name: String,
    pub site: Site,
    pub recipe: Recipe,
    pub amounts: Amounts,
    pub requires: Option<Requirement>,
    pub pure: bool,
    pub retries: Retries,
    pub checkpoint: Option<Checkpointing>,
    pub metrics: Vec<(String, String)>,
    pub progress: Option<String>,
    pub needs: Vec<StepId>,
    /// Slots, in ascending order.
    pub per: Option<Vec<usize>>,
    pub chain: Option<(usize, Site)>,
    pub mentions: Vec<Mention>,
    /// The slots that it reads beyond a point's.
    pub launch_slots: Vec<usize>,
}

impl StepSpec {
    pub(super) fn read(
        draft: &Draft,
        vocabulary: &Vocabulary,
        pools: Option<&[PoolSpec]>,
        reading: &mut Reading,
    ) -> Result<StepSpec, SpecError> {
        let mut texts = Texts { vocabulary, mentions: Vec::new() };
        let columns = vocabulary.columns();
        let per = draft.get("per").map(|node| per(node, columns)).transpose()?;
        let mut chain = draft.get("chain").map(|node| Ok((column(node, columns)?, node.site.clone()))).transpose()?;
        // A chain given for all steps passes over those that do not run along it.
        chain.take_if(|(slot, _)| draft.inherits("chain") && per.as_ref().is_some_and(|per| !per.contains(slot)));
        let mut metrics = Vec::new();
        for entry in draft.merged("metrics")? {
            check_column(&entry.key, &[], |message| entry.site.error(message))?;
            metrics.push((entry.key.clone(), pattern(&entry.value, 0)?));
        }
        let step = StepSpec {
            name: draft.name.into(),
            site: draft.site.clone(),
            recipe: Recipe::read(draft, &mut texts, reading)?,
            amounts: Amounts::read(draft, &mut texts)?,
            requires: draft.get("requires").map(|node| Requirement::read(node, pools, &mut texts)).transpose()?,
            pure: draft.get("pure").map_or(Ok(false), |node| keys::value(node, units::boolean))?,
            retries: draft.get("retries").map_or(Ok(Retries::UpTo(0)), |node| keys::value(node, retries))?,
            checkpoint: Checkpointing::read(draft, &texts, reading)?,
            metrics,
            progress: draft.get("progress").map(|node| pattern(node, 1)).transpose()?,
            needs: draft.needs.clone(),
            per,
            chain,
            launch_slots: texts.launch_slots(),
            mentions: texts.mentions,
        };
        step.check_references(vocabulary)?;
        Ok(step)
    }

    /// Each slot that is named outright, with the text that names it.
    pub fn named(&self) -> impl Iterator<Item = (usize, &Mention)> {
        self.mentions.iter().flat_map(|mention| mention.named.iter().map(move |&slot| (slot, mention)))
    }

    fn check_references(&self, vocabulary: &Vocabulary) -> Result<(), SpecError> {
        for (slot, mention) in self.named() {
            let name = &vocabulary.all[slot];
            let other = name.split('.').next().unwrap_or(name);
            let (lack, help): (String, String) = match vocabulary.meaning(slot) {
                Meaning::Upstream(Reference::Previous) if self.chain.is_none() => (
                    "has no `chain`".into(),
                    "add `chain:` and the parameter along which tasks follow each other".into(),
                ),
                Meaning::Upstream(Reference::Out(step) | Reference::Table(step)) if !self.needs.contains(&step) => {
                    let own = "a task's own folder is `{{out}}`".into();
                    (
                        format!("does not need `{other}`"),
                        if other == self.name { own } else { format!("add `{other}` to its `needs`") },
                    )
                }
                _ => continue,
            };
            let message = format!("step `{}` uses `{name}` but {lack}", self.name);
            return Err(mention.origin.error_at_name(name, message).help(help));
        }
        Ok(())
    }
}

fn column(node: &Node, columns: &[String]) -> Result<usize, SpecError> {
    let name = node.scalar("the name of a parameter")?;
    let unknown = || node.error(format!("there is no parameter `{name}`")).help(keys::nearest(name, columns));
    columns.iter().position(|column| column == name).ok_or_else(unknown)
}

fn per(node: &Node, columns: &[String]) -> Result<Vec<usize>, SpecError> {
    let mut slots = node.items().iter().map(|item| column(item, columns)).collect::<Result<Vec<_>, _>>()?;
    slots.sort_unstable();
    slots.dedup();
    Ok(slots)
}

fn retries(text: &str) -> Result<Retries, &'static str> {
    match text.eq_ignore_ascii_case("never") {
        true => Ok(Retries::Never),
        false => units::count(text).map(Retries::UpTo).map_err(|_| "a whole number, or `never`"),
    }
}

/// A regular expression with at least so many groups.
fn pattern(node: &Node, groups: usize) -> Result<String, SpecError> {
    let text = node.scalar("a regular expression")?;
    let regex = regex::bytes::Regex::new(text).map_err(|error| {
        let report = error.to_string();
        let cause = report.lines().last().unwrap_or("").trim_start_matches("error: ");
        node.error(format!("this is not a valid regular expression: {cause}"))
    })?;
    if text.is_empty() || regex.captures_len() <= groups {
        return Err(node
            .error("this pattern captures nothing")
            .help(r"put the numbers in groups, as in 'epoch (\d+)/(\d+)'"));
    }
    Ok(text.into())
}
