//! Refuses the documents that serde_yaml would be slow on, or would misread.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;
use serde::de::IgnoredAny;

use super::MAX_DEPTH;
use crate::spec::{Source, SpecError};

/// libyaml's time grows with the square of the depth of brackets, and it scans them all before anyone may object.
pub(super) fn refuse_deep_brackets(source: &Source) -> Result<(), SpecError> {
    // Far above `MAX_DEPTH`, because unmatched brackets in commands and comments count too.
    const MAX_OPEN: usize = 2000;
    let mut open = 0usize;
    for (offset, byte) in source.text.bytes().enumerate() {
        match byte {
            b'[' | b'{' if open == MAX_OPEN => return Err(SpecError::at(source, offset..offset + 1, too_deep())),
            b'[' | b'{' => open += 1,
            b']' | b'}' => open = open.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

/// Once an anchor's name is used again, serde_yaml resolves aliases to the wrong nodes and says nothing.
pub(super) fn refuse_repeated_anchors(source: &Source) -> Result<(), SpecError> {
    const MAX_SUSPECTS: usize = 50;
    let text = &source.text;
    let name =
        |at: usize| text[at + 1..].split(|letter: char| !letter.is_alphanumeric() && !"_-".contains(letter)).next();
    let marked =
        |sign| text.match_indices(sign).filter_map(|(at, _)| Some((at, name(at).filter(|name| !name.is_empty())?)));
    if marked('*').next().is_none() {
        return Ok(());
    }
    // Commands hold `&` too. `@` is harmless in its place there, but cannot start a node.
    let is_anchor = |at: usize| {
        let changed = [&text[..at], "@", &text[at + 1..]].concat();
        let error = serde_yaml::from_str::<IgnoredAny>(&changed).err();
        error.and_then(|error| error.location()).is_some_and(|location| location.index() == at)
    };
    let mut places = IndexMap::<&str, Vec<usize>>::new();
    marked('&').for_each(|(at, name)| places.entry(name).or_default().push(at));
    let suspects =
        places.iter().filter(|(_, all)| all.len() > 1).flat_map(|(name, all)| all.iter().map(move |&at| (at, *name)));
    let mut defined = FxHashSet::default();
    match suspects.take(MAX_SUSPECTS).find(|&(at, name)| is_anchor(at) && !defined.insert(name)) {
        Some((at, name)) => {
            Err(SpecError::at(source, at..at + 1 + name.len(), format!("the anchor `{name}` is repeated"))
                .help("give each anchor a name of its own"))
        }
        None => Ok(()),
    }
}

pub(super) fn too_deep() -> String {
    format!("this is nested deeper than the limit of {MAX_DEPTH} levels")
}
