//! What the command line changes in a spec.

use std::sync::Arc;

use nom::Offset;
use serde::{Deserialize, Serialize};

use super::yaml::{Entry, Kind, Node, Site};
use super::{Source, SpecError};
use crate::expr::split_list;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Overrides {
    /// Each `-p name=FORM`.
    pub parameters: Vec<String>,
    /// Each `--set key=value`.
    pub policy: Vec<String>,
}

impl Overrides {
    /// As if they stood under `parameters`.
    pub(super) fn parameter_entries(&self) -> Result<Vec<Entry>, SpecError> {
        let mut entries: Vec<Entry> = Vec::new();
        for text in &self.parameters {
            let entry = assignment("-p", text, "seed=1..5", true)?;
            if entries.iter().any(|earlier| earlier.key == entry.key) {
                let error = entry.site.error(format!("`-p` gives `{}` twice", entry.key));
                return Err(error.help("list its values once, with commas between them"));
            }
            entries.push(entry);
        }
        Ok(entries)
    }

    /// As if they stood under `policy`.
    pub(super) fn policy_entries(&self) -> Result<Vec<Entry>, SpecError> {
        let entry = |text: &String| assignment("--set", text.trim_start_matches("policy."), "replicas=0", false);
        self.policy.iter().map(entry).collect()
    }
}

pub(super) fn assignment(option: &str, text: &str, example: &str, commas_list: bool) -> Result<Entry, SpecError> {
    let source = Arc::new(Source::inline(option, text));
    let site = |part: &str| Site::verbatim(source.clone(), text.offset(part));
    let scalar = |part: &str| Node { kind: Kind::Scalar(part.into()), site: site(part) };
    let Some((key, value)) = text.split_once('=') else {
        return Err(site(text)
            .error("expected a name, `=` and a value")
            .help(format!("write, say, `{option} {example}`")));
    };
    let bracketed = value.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let value = match (split_list(value).as_slice(), bracketed) {
        _ if !commas_list => scalar(value),
        ([_], None) if unquoted(value) == value.trim() => scalar(value),
        (items, _) => {
            let mut items = bracketed.filter(|_| items.len() == 1).map_or_else(|| items.to_vec(), split_list);
            items.pop_if(|last| last.trim().is_empty());
            Node { kind: Kind::List(items.into_iter().map(unquoted).map(scalar).collect()), site: site(value) }
        }
    };
    Ok(Entry { key: key.trim().into(), site: site(text), value })
}

fn unquoted(item: &str) -> &str {
    let item = item.trim();
    let inside = |quote| item.strip_prefix(quote)?.strip_suffix(quote).filter(|inner: &&str| !inner.contains(quote));
    inside('"').or_else(|| inside('\'')).unwrap_or(item)
}
