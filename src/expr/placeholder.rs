//! Finds the `{{ }}` placeholders in a text, and fills each with words. See `grammar/template.ebnf`.

use std::borrow::Cow;
use std::collections::BTreeSet;

use nom::Parser;
use nom::sequence::terminated;

use super::error::{Error, Span};
use super::functions::check_count;
use super::parse::Reader;
use super::tokens::{Parsed, identifier, skip_space, symbol};
use super::tree::{Kind, Node};
use super::{Names, Scope};

/// The functions that make up a whole placeholder.
pub const FUNCTIONS: [&str; 5] = ["raw", "args", "overrides", "json", "flag"];

#[derive(Clone, Debug)]
pub struct Placeholder {
    pub span: Span,
    pub slots: Vec<usize>,
    content: Content,
}

#[derive(Clone, Debug)]
enum Content {
    Value(Node),
    Raw(Node),
    /// Each parameter's slot, and the text that goes before its value.
    Pairs(Vec<(usize, String)>),
    Json(Vec<(usize, String)>),
    Flag(Box<[Node; 2]>),
}

/// Literal texts with a placeholder between each two.
#[derive(Clone, Debug)]
pub struct Pieces {
    pub texts: Vec<String>,
    pub placeholders: Vec<Placeholder>,
    pub slots: Vec<usize>,
}

impl Pieces {
    pub fn parse(text: &str, names: &Names) -> Result<Self, Error> {
        let reader = Reader::new(text, names);
        let (mut texts, mut placeholders, mut rest) = (Vec::new(), Vec::new(), text);
        while let Some(found) = rest.find("{{") {
            // In `{{{x}}}` the outer braces are literal.
            let inside = rest[found..].trim_start_matches('{');
            let (literal, opening) = rest.split_at(rest.len() - inside.len() - 2);
            let (after, content) =
                reader.finish(inside, content(&reader, inside)).map_err(|error| match error.help {
                    Some(_) => error,
                    None => error.help("if these braces are not meant as a placeholder, write `{{\"{{\"}}` for `{{`"),
                })?;
            texts.push(literal.to_owned());
            placeholders.push(Placeholder { span: reader.span(opening, after), slots: reader.take_slots(), content });
            rest = after;
        }
        texts.push(rest.to_owned());
        let slots: BTreeSet<usize> = placeholders.iter().flat_map(|placeholder| &placeholder.slots).copied().collect();
        Ok(Self { texts, placeholders, slots: slots.into_iter().collect() })
    }

    pub fn slots_by_placeholder(&self) -> impl Iterator<Item = &[usize]> {
        self.placeholders.iter().map(|placeholder| placeholder.slots.as_slice())
    }
}

fn content<'a>(reader: &Reader<'a>, input: &'a str) -> Parsed<'a, Content> {
    let exact =
        input.split_once("}}").map(|(inside, _)| inside).filter(|name| reader.names.slot(name.trim()).is_some());
    let (rest, content) = match (exact, terminated(identifier, symbol("(")).parse(skip_space(input))) {
        (Some(name), _) => {
            let rest = &input[name.len()..];
            let span = reader.span(input, &input[name.trim_end().len()..]);
            (rest, Content::Value(Node { kind: reader.name(name.trim(), &span)?, span }))
        }
        (None, Ok((rest, function))) if FUNCTIONS.contains(&function) => {
            let (rest, arguments) = reader.list(rest, ")")?;
            (rest, call(reader, function, arguments, &reader.span(input, rest))?)
        }
        _ => reader.expression(input).map(|(rest, node)| (rest, Content::Value(node)))?,
    };
    Ok((reader.require("}}", rest)?.0, content))
}

fn call(reader: &Reader, function: &str, mut arguments: Vec<Node>, span: &Span) -> Result<Content, Error> {
    if function == "raw" {
        check_count(function, &(1..=1), arguments.len(), span)?;
        return Ok(Content::Raw(arguments.remove(0)));
    }
    if function == "flag" {
        check_count(function, &(2..=2), arguments.len(), span)?;
        return Ok(Content::Flag(Box::new([arguments.remove(0), arguments.remove(0)])));
    }
    let mut listed: Vec<(usize, &str)> = Vec::new();
    for argument in &arguments {
        let Kind::Name(slot, name) = &argument.kind else {
            return Err(Error::new(
                &argument.span,
                format!("`{function}` takes only names, or nothing for all parameters"),
            ));
        };
        listed.push((*slot, name));
    }
    if arguments.is_empty() {
        listed.extend(reader.names.parameters().iter().map(String::as_str).enumerate());
    }
    let labelled = listed.into_iter().map(|(slot, name)| {
        reader.note_use(slot);
        match function {
            "args" => (slot, format!("--{name}=")),
            "overrides" => (slot, format!("{name}=")),
            _ => (slot, format!("{}:", serde_json::Value::from(name))),
        }
    });
    Ok(if function == "json" { Content::Json(labelled.collect()) } else { Content::Pairs(labelled.collect()) })
}

impl Placeholder {
    pub fn is_raw(&self) -> bool {
        matches!(self.content, Content::Raw(_))
    }

    /// Whether it gives any number of words, rather than always one.
    pub fn is_list(&self) -> bool {
        matches!(self.content, Content::Pairs(_) | Content::Flag(_))
    }

    /// Passes each word to `emit` as a label, such as `--name=`, and a value.
    pub fn words<S: Scope + ?Sized>(
        &self,
        scope: &S,
        mut emit: impl FnMut(&str, &str) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut emit = |label: &str, value: &str| {
            if value.contains('\0') {
                return Err(Error::new(&self.span, "this value holds a NUL character, which no program can be given"));
            }
            emit(label, value)
        };
        match &self.content {
            Content::Value(node) | Content::Raw(node) => emit("", &node.eval(scope).map_err(|error| *error)?.text()),
            Content::Pairs(pairs) => pairs
                .iter()
                .try_for_each(|(slot, label)| scope.value(*slot).map_or(Ok(()), |value| emit(label, value.as_str()))),
            Content::Json(pairs) => {
                let members = pairs.iter().filter_map(|(slot, key)| Some(key.clone() + &scope.value(*slot)?.to_json()));
                emit("", &format!("{{{}}}", members.collect::<Vec<_>>().join(",")))
            }
            Content::Flag(parts) => {
                let [flag, value] = &**parts;
                if matches!(value.kind, Kind::Name(slot, _) if scope.value(slot).is_none()) {
                    return Ok(());
                }
                let (flag, value) =
                    (flag.eval(scope).map_err(|error| *error)?, value.eval(scope).map_err(|error| *error)?);
                match value.as_boolean() {
                    Some(false) => Ok(()),
                    Some(true) => emit("", &flag.text()),
                    None if flag.text().ends_with('=') => emit(&flag.text(), &value.text()),
                    None => emit("", &flag.text()).and_then(|()| emit("", &value.text())),
                }
            }
        }
    }

    /// Its words with a space between each two.
    pub fn text<'a, S: Scope + ?Sized>(&self, scope: &'a S) -> Result<Cow<'a, str>, Error> {
        if let Content::Value(Node { kind: Kind::Name(slot, _), .. }) = self.content
            && let Some(value) = scope.value(slot).filter(|value| !value.as_str().contains('\0'))
        {
            return Ok(value.as_str().into());
        }
        let (mut text, mut separator) = (String::new(), "");
        self.words(scope, |label, value| {
            text.extend([std::mem::replace(&mut separator, " "), label, value]);
            Ok(())
        })?;
        Ok(text.into())
    }
}
