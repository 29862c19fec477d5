//! YAML's syntax errors in plain words, with the usual slips recognised.

use crate::spec::{Source, SpecError};

pub(super) const QUOTE_BRACES: &str = "put a value that starts with `{{` in quotes, as in \"{{x}}\"";
const QUOTE_TEXT: &str = "put the whole value in quotes, or write `|` after the key and the text on the next line";

/// `refusal` is the reason, where it was our own pass that stopped.
pub(super) fn explain(source: &Source, error: &serde_yaml::Error, refusal: Option<String>) -> SpecError {
    let (text, said) = (&source.text, error.to_string());
    if said.contains("more than one document") {
        let second = text.match_indices("\n---").map(|(at, _)| at + 1).last().unwrap_or(0);
        return SpecError::at(source, second..second + 3, "a second YAML document starts here")
            .help("a file holds one; remove this line");
    }
    if said.contains("repetition limit") {
        let alias = text.rfind('*').unwrap_or(0);
        return SpecError::at(source, alias..alias + 1, "these aliases expand past the limit of 100 for each item");
    }
    let (problem, context) = said.split_once(", while ").unwrap_or((&said, ""));
    let problem = problem.split(" at line ").next().unwrap_or(problem);
    let (problem, byte) = problem.split_once(" at position ").unwrap_or((problem, ""));
    let mut offset = byte.parse().unwrap_or_else(|_| error.location().map_or(0, |location| location.index()));
    // What was left open is more use than the place, maybe lines later, where that became plain.
    if !context.contains("block") {
        offset = place_in(context, text).unwrap_or(offset);
    }
    let offset = text.floor_char_boundary(offset);
    let line_start = text[..offset].rfind('\n').map_or(0, |at| at + 1);
    let line = text[line_start..].lines().next().unwrap_or("");
    // Such a key is read as text that goes on, so the error comes a line later.
    if let Some(at) = text[..line_start].trim_end().rfind(":\u{a0}").filter(|_| said.contains("mapping values")) {
        return SpecError::at(source, at + 1..at + 3, "this is a no-break space").help("type a plain one");
    }
    let help = advice(&said, line, &text[offset..]);
    let message = refusal.unwrap_or_else(|| format!("this is not valid YAML: {problem}"));
    SpecError::at(source, offset..offset + 1, message).maybe_help(help.map(String::from))
}

/// The offset of the "at line 3 column 5" that ends a message.
fn place_in(message: &str, text: &str) -> Option<usize> {
    let (line, column) = message.split_once(" at line ")?.1.split_once(" column ")?;
    let (line, column) = (line.parse::<usize>().ok()?, column.parse::<usize>().ok()?);
    let start: usize = text.split_inclusive('\n').take(line.checked_sub(1)?).map(str::len).sum();
    Some(start + text[start..].char_indices().nth(column.checked_sub(1)?)?.0)
}

fn advice(said: &str, line: &str, rest: &str) -> Option<&'static str> {
    let indentation = &line[..line.len() - line.trim_start().len()];
    let value = line.split_once(": ").map_or(line.trim_start_matches([' ', '-']), |(_, value)| value).trim_start();
    Some(match () {
        _ if indentation.contains('\t') || said.contains("tab character") => "indent with spaces, not tabs",
        _ if line.contains('\u{a0}') => "this line holds a no-break space; type a plain one",
        _ if value.starts_with("{{") => QUOTE_BRACES,
        _ if said.contains("flow") && line.contains("{{") => {
            "inside `[ ]` or `{ }`, put a value that holds `{{` in quotes, as in [echo, \"{{x}}\"]"
        }
        _ if said.contains("escape") || said.contains("hexadecimal") => {
            "between double quotes a backslash starts an escape; use single quotes, or double the backslash"
        }
        _ if said.contains("quoted scalar") => "this quote is never closed",
        _ if said.contains("flow") => "close this bracket, or quote the items in it that hold one of `[]{},:`",
        _ if said.contains("mapping values") && line.matches(": ").count() + usize::from(line.ends_with(':')) > 1 => {
            "`: ` starts a mapping, even inside a command; put the whole value in quotes, or write `|` after the key \
             and the text on the next line"
        }
        _ if said.contains("simple key") => "a key is followed by a colon and a space, as in `name: value`",
        _ if said.contains("mapping values") => {
            "check this line's indentation, and that the key above it is followed by a colon and a space"
        }
        _ if said.contains("limit") => return None,
        _ if value.starts_with(['"', '\'', '[', '*', '&', '!', '%', '@', '`', '>', '|']) => QUOTE_TEXT,
        _ if rest.starts_with(['*', '!', '%', '@', '`']) => QUOTE_TEXT,
        _ if said.contains("block") => "check this line's indentation",
        _ => return None,
    })
}

/// Advice on a scalar that was meant to be a mapping.
pub(super) fn in_scalar(text: &str) -> Option<String> {
    let (key, value) = text.split_once([':', '='])?;
    (!key.trim().contains(' ')).then(|| format!("a key is followed by a colon and a space: `{key}: {}`", value.trim()))
}
