//! Texts that are valid, but almost surely do not mean what their writer does.

use super::yaml::{Kind, Node};
use super::{Grid, SpecError, StepSpec, Vocabulary};
use crate::expr::{Form, Value};

const AS_BLOCK: &str = "write `|` after the key, and the command on the lines below it";

/// Refuses shell code that YAML has cut short or whose lines it has joined or parted.
pub(super) fn check_code(node: &Node, code: &str) -> Result<(), SpecError> {
    let written = |at: usize| node.site.written_from(code, at);
    let error = |at: usize, message| Err(node.site.error_within(code, at..at + 1, message).help(AS_BLOCK));
    let mut escaped_spaces = code.match_indices("\\ ").map(|(at, _)| at).take(20);
    if let Some(at) = escaped_spaces.find(|&at| written(at).starts_with("\\\n")) {
        return error(at, "YAML joins these lines, so this backslash would put a space into the next argument");
    }
    if let Some(at) = open_quote(code)
        && written(code.len()).strip_prefix(' ').is_some_and(|rest| rest.trim_start_matches(' ').starts_with('#'))
    {
        return error(at, "this quote is never closed, because YAML takes what follows ` #` for a comment");
    }
    let mut indented = code.match_indices("\n ").map(|(at, _)| at);
    match indented.find(|&at| code[at..].trim_start().starts_with("--") && !code[..at].ends_with('\\')) {
        Some(at) if node.site.is_folded() && open_quote(&code[..at]).is_none() && !code.contains("<<") => {
            let message = "after `>`, a line that is indented further is not joined, so this would be a new command";
            Err(node.site.error_within(code, at..at + 1, message).help("indent all lines of the command alike"))
        }
        _ => Ok(()),
    }
}

fn open_quote(code: &str) -> Option<usize> {
    let (mut open, mut letters) = (None, code.char_indices());
    while let Some((at, letter)) = letters.next() {
        match (letter, open) {
            (_, Some((_, quote))) if letter == quote => open = None,
            ('\\', None | Some((_, '"'))) => _ = letters.next(),
            ('"' | '\'', None) => open = Some((at, letter)),
            _ => {}
        }
    }
    open.map(|(at, _)| at)
}

pub(super) fn about_program(program: &str) -> Option<String> {
    let is_path = program.starts_with(['/', '.']) || program.contains("{{");
    (program.contains(' ') && !is_path).then(|| {
        format!("`{program}` is taken for a program's name, as a list gives the arguments of one command; for several commands, write `run: |`")
    })
}

pub(super) fn about_variable(name: &str, value: &str) -> Option<String> {
    let names_one = |rest: &str| rest.trim_start_matches('{').starts_with(|letter: char| letter.is_ascii_uppercase());
    value.split('$').skip(1).any(names_one).then(|| {
        format!("`env` gives {name} the text `{value}` as it is; to expand `$`, write `setup: export {name}=...`")
    })
}

pub(super) fn about_values(name: &str, node: &Node) -> Option<String> {
    let text = match &node.kind {
        Kind::Scalar(text) => text,
        _ => {
            let mut items = node.items().iter().filter_map(|item| item.scalar("").ok());
            let range = items.find(|item| item.contains("..") && matches!(Form::parse(item), Ok(Form::Sequence(_))))?;
            return Some(format!(
                "`{name}`: in a list, `{range}` is one value; a range stands alone, without brackets"
            ));
        }
    };
    let is_number = |item: &str| Value::new(item.trim()).number().is_some();
    let is_pattern = text.contains('*') && text.contains(['.', '/']) && !text.contains([' ', '(']);
    let remedy = if let Some(range) = meant_range(text) {
        &format!("for a range, write `{range}`")
    } else if is_pattern {
        &format!("for the files that match, write `files(\"{text}\")`")
    } else if text.contains(',') && text.split(',').all(is_number) {
        "for several, put them in `[ ]`"
    } else if text.contains("{{") {
        "to build it from other values, move it under `derive`"
    } else {
        return None;
    };
    Some(format!("`{name}` has the one value `{text}`; {remedy}"))
}

/// `1..5`, for `1-5` and the shell's `{1..5}`.
pub(super) fn meant_range(text: &str) -> Option<String> {
    let braced = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    let (first, last) = braced.map_or_else(|| text.split_once('-'), |inside| inside.split_once(".."))?;
    (first.parse::<i64>().ok()? < last.parse().ok()?).then(|| format!("{first}..{last}"))
}

/// Names that a step does not use, but writes as other tools would: `{lr}`, `${lr}` or `$lr`.
pub(super) fn about_placeholders(step: &StepSpec, grid: &Grid, vocabulary: &Vocabulary) -> Vec<String> {
    let texts = || step.mentions.iter().map(|mention| mention.origin.text.as_str());
    let mut settled = vec![false; vocabulary.all.len()];
    let derived_from = grid.derived.iter().flat_map(|derived| derived.parsed.slots());
    step.mentions.iter().flat_map(|mention| &mention.read).chain(derived_from).for_each(|&slot| settled[slot] = true);
    let is_variable = |name: &str| {
        let assignment = format!("{name}=");
        let mut pairs = texts().flat_map(|text| {
            let words = || text.split([' ', '\t', '\n', ';', '(']);
            [""].into_iter().chain(words()).zip(words())
        });
        step.recipe.env.iter().any(|(known, _)| known == name)
            || pairs.any(|(before, word)| match before {
                "for" | "read" | "-r" => word == name,
                "" | "export" | "local" | "do" | "then" | "&&" => word.starts_with(&assignment),
                _ => false,
            })
    };
    let mut notes = Vec::new();
    for (written, name) in texts().flat_map(foreign_placeholders) {
        if let Some(slot) = vocabulary.names.slot(name).filter(|&slot| slot < grid.columns.len())
            && !std::mem::replace(&mut settled[slot], true)
            && !(written.starts_with('$') && is_variable(name))
        {
            notes.push(format!(
                "`{written}` is not filled in, so the values of `{name}` go unused; write `{{{{{name}}}}}`"
            ));
        }
    }
    notes
}

/// Each as it is written, with the name in it.
fn foreign_placeholders(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.match_indices(['$', '{']).filter_map(|(at, _)| {
        let rest = text[at..].strip_prefix('$').unwrap_or(&text[at..]);
        let (braced, rest) = rest.strip_prefix('{').map_or((false, rest), |inside| (true, inside));
        let in_name = |letter: char| letter.is_alphanumeric() || letter == '_' || braced && letter == '.';
        let (name, after) = rest.split_at(rest.find(|letter| !in_name(letter)).unwrap_or(rest.len()));
        let after = if braced { after.strip_prefix('}')? } else { after };
        Some((&text[at..text.len() - after.len()], name))
    })
}
