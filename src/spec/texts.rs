//! Parses the texts of one step, and keeps a list of what each of them reads.

use std::sync::Arc;

use super::SpecError;
use super::vocabulary::{Meaning, Vocabulary};
use super::written::{Origin, Written};
use super::yaml::{Node, Site};
use crate::expr::{self, Expr, Names, Passage, Script, Template};

/// What one text reads.
#[derive(Clone, Debug)]
pub struct Mention {
    pub origin: Arc<Origin>,
    /// The slots that it names outright.
    pub named: Vec<usize>,
    /// Those, and what `args()` and its kin add.
    pub read: Vec<usize>,
    /// The slots of each part that does more with values than insert them, and so might fail at any combination.
    pub computed: Vec<Vec<usize>>,
}

/// When a text is needed, which decides the names that have a value by then.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Moment {
    Planning,
    /// Once the number of cores is known.
    Sizing,
    Launch,
}

pub(super) trait Reads {
    fn reads(&self) -> &[usize];
    /// The same for each placeholder.
    fn parts(&self) -> Vec<Vec<usize>>;
}

impl Reads for Expr {
    fn reads(&self) -> &[usize] {
        self.slots()
    }

    fn parts(&self) -> Vec<Vec<usize>> {
        vec![self.slots().into()]
    }
}

macro_rules! reads {
    ($($type:ty),*) => {$(
        impl Reads for $type {
            fn reads(&self) -> &[usize] {
                self.slots()
            }

            fn parts(&self) -> Vec<Vec<usize>> {
                self.placeholders().map(Vec::from).collect()
            }
        }
    )*};
}

reads!(Passage, Script, Template);

pub(super) struct Texts<'a> {
    pub vocabulary: &'a Vocabulary,
    pub mentions: Vec<Mention>,
}

impl Texts<'_> {
    pub fn parse<T: Reads>(
        &mut self,
        text: &str,
        site: &Site,
        moment: Moment,
        parse: impl Fn(&str, &Names) -> Result<T, expr::Error>,
    ) -> Result<Written<T>, SpecError> {
        let vocabulary = self.vocabulary;
        let written = Written::new(text, site, |text| parse(text, &vocabulary.names))?;
        let read = written.parsed.reads().to_vec();
        let outright = written.apply(|_| parse(text, &vocabulary.outright))?;
        let named = outright.reads().to_vec();
        let too_early = |&&slot: &&usize| match vocabulary.meaning(slot) {
            Meaning::Column => false,
            Meaning::Cores => moment == Moment::Planning,
            Meaning::Out | Meaning::Checkpoint | Meaning::Upstream(_) => moment != Moment::Launch,
        };
        if let Some(name) = named.iter().find(too_early).map(|&slot| &vocabulary.all[slot]) {
            let error = written.origin.error_at_name(name, format!("`{name}` is not yet known when this is needed"));
            return Err(error.help("use only parameters and derived values here; `needs` tracks other steps' results"));
        }
        let only_inserts = |piece: &str| {
            let inside = piece.split("}}").next().unwrap_or("").trim();
            matches!(inside, "args()" | "overrides()" | "json()") || vocabulary.names.slot(inside).is_some()
        };
        let computes = moment == Moment::Sizing || !text.contains("{{") || !text.split("{{").skip(1).all(only_inserts);
        let computed = if computes { outright.parts() } else { Vec::new() };
        self.mentions.push(Mention { origin: written.origin.clone(), named, read, computed });
        Ok(written)
    }

    pub fn launch_slots(&self) -> Vec<usize> {
        let is_read = |slot: &usize| self.mentions.iter().any(|mention| mention.named.contains(slot));
        (self.vocabulary.columns().len()..self.vocabulary.all.len()).filter(is_read).collect()
    }

    pub fn template(&mut self, node: &Node, what: &str, moment: Moment) -> Result<Written<Template>, SpecError> {
        self.parse(node.scalar(what)?, &node.site, moment, Template::parse)
    }
}
