//! Recognises a command so simple that the shell would only split it into words and run it.

use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{is_not, tag, take_while, take_while1};
use nom::character::complete::{char, one_of};
use nom::combinator::{all_consuming, consumed, opt, recognize};
use nom::multi::{many0_count, many1, separated_list1};
use nom::sequence::delimited;

use super::commands::KEYWORDS;
use super::site::is_inert;
use crate::expr::Template;
use crate::expr::placeholder::Pieces;
use crate::expr::tokens::Parsed;

const BUILTINS: &str = ". : alias bg bind break builtin caller cd chdir command compgen complete compopt continue declare \
    dirs disown echo enable eval exec exit export false fc fg getopts hash help history jobs kill let local logout \
    mapfile popd printf pushd pwd read readarray readonly return set shift shopt source suspend test times trap true \
    type typeset ulimit umask unalias unset wait";

/// A template for each word, or `None` if the command needs the shell.
pub fn words(pieces: &Pieces, skeleton: &str) -> Option<Vec<Template>> {
    let (_, words) = command(skeleton).ok()?;
    let name = words[0].1.as_str();
    // Alone, `true` and `false` do the same as builtins and as programs.
    let builtin =
        BUILTINS.split(' ').any(|builtin| builtin == name) && !(words.len() == 1 && ["true", "false"].contains(&name));
    let could_be_syntax = name.is_empty() || name.contains(['\0', '=', '%']) || KEYWORDS.contains(&name) || builtin;
    let is_path = name.split('\0').any(|literal| literal.contains('/')) && !name.contains(['=', '%']);
    if could_be_syntax && !is_path {
        return None;
    }
    let mut placeholders = pieces.placeholders.iter();
    let template = |(written, text): (&str, String)| {
        let texts: Vec<String> = text.split('\0').map(str::to_owned).collect();
        let placeholders: Vec<_> = placeholders.by_ref().take(texts.len() - 1).cloned().collect();
        let fits = placeholders.iter().all(|one| !one.is_raw() && (!one.is_list() || written == "\0"));
        fits.then_some(Template(Pieces { texts, placeholders, slots: Vec::new() }))
    };
    words.into_iter().map(template).collect()
}

/// Each word as it is written, and without its quotes.
fn command(input: &str) -> Parsed<'_, Vec<(&str, String)>> {
    let bare = take_while1(|c: char| {
        u8::try_from(c).map_or(true, |byte| is_inert(byte) || byte >= 0x80 || b"\0=%".contains(&byte))
    });
    let single = delimited(char('\''), take_while(|c| c != '\''), char('\''));
    let double = delimited(char('"'), recognize(opt(is_not("\"$`\\"))), char('"'));
    let word = consumed(many1(alt((bare, single, double))).map(|parts| parts.concat()));
    let gap = (one_of(" \t"), many0_count(alt((tag(" "), tag("\t"), tag("\\\n")))));
    let edge = || take_while(|c| " \t\n".contains(c));
    all_consuming(delimited(edge(), separated_list1(gap, word), edge())).parse(input)
}
