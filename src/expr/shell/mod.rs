//! Shell code with placeholders. The code is scanned once to learn how the shell will read each placeholder's place,
//! and every value is then written so that it stays data there.

mod commands;
mod direct;
mod heredoc;
mod passage;
mod scan;
mod site;
mod words;

pub use passage::Passage;
pub use site::push_word;

use super::error::Error;
use super::placeholder::Pieces;
use super::{Names, Scope, Template};
use scan::Findings;
use site::{Output, Quote, Refusal, Site};

/// What kind of program reads a script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// bash or sh, started so that it would do nothing for a simple command but run it.
    Plain,
    /// Any other shell of the POSIX family, or one with options such as `--login`.
    Posix,
    /// The same, reading a file. Its comments may be meant for others, as `#!` and `#SBATCH` are.
    File,
    /// A program whose quoting is unknown. It is only given values that need none.
    Foreign,
}

impl Dialect {
    /// From the words that go before the script.
    pub fn of(shell: &[impl AsRef<str>]) -> Self {
        let words: Vec<&str> = shell.iter().map(AsRef::as_ref).collect();
        let harmless = |option: &&str| {
            ["pipefail", "--noprofile", "--norc"].contains(option)
                || option.strip_prefix('-').is_some_and(|letters| letters.chars().all(|c| "ceuo".contains(c)))
        };
        match words.split_first() {
            Some((&("bash" | "sh" | "/bin/bash" | "/bin/sh"), options)) if options.iter().all(harmless) => Self::Plain,
            _ if words.iter().any(|word| commands::is_shell(word)) => Self::Posix,
            _ => Self::Foreign,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Script {
    pieces: Pieces,
    dialect: Dialect,
    sites: Vec<Site>,
    /// The literal texts, less any `$` or `\` that would act on a value.
    texts: Vec<String>,
    /// The same with quoted here-documents rewritten as unquoted ones, in which a variable can stand for a value.
    unquoted_texts: Vec<String>,
    /// The words of a command so simple that it needs no shell.
    direct: Option<Vec<Template>>,
}

impl Script {
    pub fn parse(text: &str, names: &Names, dialect: Dialect) -> Result<Self, Error> {
        Self::compile(Pieces::parse(text, names)?, dialect, text.len())
    }

    fn compile(pieces: Pieces, dialect: Dialect, length: usize) -> Result<Self, Error> {
        if pieces.texts.iter().any(|text| text.contains('\0')) {
            return Err(Error::new(&(0..length), "a command cannot hold a NUL character"));
        }
        let skeleton = pieces.texts.join("\0");
        let findings =
            if dialect == Dialect::Foreign { Findings::foreign(&skeleton) } else { Findings::of(&skeleton, 0) };
        for (placeholder, site) in pieces.placeholders.iter().zip(&findings.sites) {
            if let Some(reason) = site.forbidden().filter(|_| !placeholder.is_raw()) {
                return Err(Error::new(&placeholder.span, format!("a value cannot be kept as data {reason}"))
                    .help("to insert it as shell code, write `{{raw(...)}}`"));
            }
        }
        // Only the rendered script quotes values for a second shell.
        let as_written = dialect == Dialect::Plain
            && findings.sites.iter().all(|site| site.inner.is_none() && site.limit == site::Limit::Any);
        Ok(Self {
            texts: findings.texts(&skeleton, false),
            unquoted_texts: findings.texts(&skeleton, true),
            direct: if as_written { direct::words(&pieces, &skeleton) } else { None },
            sites: findings.sites,
            pieces,
            dialect,
        })
    }

    /// The slots that it reads, in order.
    pub fn slots(&self) -> &[usize] {
        &self.pieces.slots
    }

    /// The slots that each placeholder reads.
    pub fn placeholders(&self) -> impl Iterator<Item = &[usize]> {
        self.pieces.slots_by_placeholder()
    }

    pub fn render(&self, scope: &(impl Scope + ?Sized)) -> Result<String, Error> {
        if self.pieces.placeholders.iter().any(|placeholder| placeholder.is_raw()) {
            return self.with_raw_text(scope)?.render(scope);
        }
        let output = self.fill(scope, &self.texts, false)?;
        let output =
            if output.needs_unquoted_heredocs { self.fill(scope, &self.unquoted_texts, true)? } else { output };
        let comments = output.text.split_inclusive('\n').take_while(|line| line.starts_with(['#', '\n']));
        let header = if self.dialect == Dialect::File { comments.map(str::len).sum() } else { 0 };
        Ok(output.finish(header))
    }

    /// The program and its arguments, if running them directly does just what the shell would.
    pub fn argv(&self, scope: &(impl Scope + ?Sized)) -> Result<Option<Vec<String>>, Error> {
        let Some(words) = &self.direct else { return Ok(None) };
        let mut argv = Vec::with_capacity(words.len());
        words.iter().try_for_each(|word| word.render_words(scope, &mut argv))?;
        Ok(Some(argv))
    }

    /// A command line that gives a program exactly these words.
    pub fn join(words: impl IntoIterator<Item: AsRef<str>>) -> String {
        let mut line = String::new();
        for word in words {
            if line.is_empty() {
                site::push_word(&mut line, word.as_ref());
            } else {
                line.push(' ');
                site::push_argument(&mut line, word.as_ref());
            }
        }
        line
    }

    fn fill(&self, scope: &(impl Scope + ?Sized), texts: &[String], unquoted: bool) -> Result<Output, Error> {
        let mut output = Output::new(texts.iter().map(|text| text.len() + 24).sum(), unquoted);
        output.text.push_str(&texts[0]);
        for (index, after) in texts[1..].iter().enumerate() {
            self.write(index, scope, &mut output)?;
            output.text.push_str(after);
        }
        Ok(output)
    }

    fn write(&self, index: usize, scope: &(impl Scope + ?Sized), output: &mut Output) -> Result<(), Error> {
        let placeholder = &self.pieces.placeholders[index];
        if self.dialect == Dialect::File && self.sites[index].quote == Quote::Comment {
            // Nothing else ends a comment.
            if let Some(text) = placeholder.text(scope).ok().filter(|text| !text.contains(['\n', '`', '\\'])) {
                output.text.push_str(&text);
                return Ok(());
            }
        }
        self.sites[index].fill(placeholder, scope, output).map_err(|refusal| match refusal {
            Refusal::Unevaluated(error) => error,
            Refusal::Unsafe(message, help) => Error::new(&placeholder.span, message).help(help),
        })
    }

    /// Raw text may open a quote or a here-document, so the script that results is scanned afresh.
    fn with_raw_text(&self, scope: &(impl Scope + ?Sized)) -> Result<Self, Error> {
        let (mut texts, mut placeholders, mut text) = (Vec::new(), Vec::new(), self.pieces.texts[0].clone());
        for (placeholder, after) in self.pieces.placeholders.iter().zip(&self.pieces.texts[1..]) {
            if placeholder.is_raw() {
                text.push_str(&placeholder.text(scope)?);
            } else {
                texts.push(std::mem::take(&mut text));
                placeholders.push(placeholder.clone());
            }
            text.push_str(after);
        }
        texts.push(text);
        let dialect = if self.dialect == Dialect::Plain { Dialect::Posix } else { self.dialect };
        Self::compile(Pieces { texts, placeholders, slots: Vec::new() }, dialect, 0)
    }
}
