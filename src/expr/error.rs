//! Errors that point into the text they are about.

use std::ops::Range;

/// Byte offsets into the text that was parsed.
pub type Span = Range<usize>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub span: Span,
    pub message: String,
    pub help: Option<String>,
}

impl Error {
    pub(super) fn new(span: &Span, message: impl Into<String>) -> Self {
        Self { span: span.clone(), message: message.into(), help: None }
    }

    pub(super) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// An unknown word, with the nearest known one or else a list of them.
    pub(super) fn unknown(span: &Span, kind: &str, word: &str, known: &[&str]) -> Self {
        let error = Self::new(span, format!("unknown {kind} `{}`", excerpt(word)));
        match suggest(word, known.iter().copied()) {
            Some(near) => error.help(format!("did you mean `{near}`?")),
            None if known.is_empty() || known.len() > 50 => error,
            None => error.help(format!("the {kind}s here are {}", known.join(", "))),
        }
    }
}

/// The start of a text, short enough for one line of a message.
pub(super) fn excerpt(text: &str) -> String {
    let mut shown = text.chars().take(60).collect::<String>().replace('\n', "\\n").replace(char::is_control, "?");
    if text.chars().nth(60).is_some() {
        shown.push_str("...");
    }
    shown
}

/// The candidate that `word` is most likely a slip for.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let allowed = (word.chars().count() / 3).max(1);
    candidates
        .into_iter()
        .filter(|candidate| word.len() <= 200 && candidate.len().abs_diff(word.len()) <= 4 * allowed)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, candidate)| distance <= allowed && distance < word.len().max(candidate.len()))
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}
