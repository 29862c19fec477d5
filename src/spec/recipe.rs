//! What a step runs, and the files around it: `run`, `shell`, `setup`, `env`, `templates`, `inputs` and `outputs`.

use super::pipeline::Draft;
use super::texts::{Moment, Texts};
use super::written::Written;
use super::yaml::{Kind, Node, Site};
use super::{Reading, SpecError, doubts, keys};
use crate::expr::{self, Dialect, Names, Passage, Script, Template};

const DEFAULT_SHELL: [&str; 4] = ["bash", "-eo", "pipefail", "-c"];

#[derive(Clone, Debug)]
pub enum Command {
    Script(Written<Script>),
    Words(Vec<Written<Passage>>),
}

#[derive(Clone, Debug)]
pub struct Recipe {
    pub command: Command,
    /// The words before the script.
    pub shell: Vec<String>,
    pub setup: Vec<Written<Script>>,
    pub env: Vec<(String, Written<Template>)>,
    /// The name within `{{out}}`, and the content.
    pub templates: Vec<(Written<Template>, Written<Passage>)>,
    pub inputs: Vec<Written<Template>>,
    pub outputs: Vec<Written<Template>>,
}

impl Recipe {
    pub(super) fn read(draft: &Draft, texts: &mut Texts, reading: &mut Reading) -> Result<Recipe, SpecError> {
        let shell = draft.get("shell").map_or(Ok(DEFAULT_SHELL.map(String::from).into()), shell)?;
        let script = |node: &Node, texts: &mut Texts| {
            let parse = |text: &str, names: &Names| Script::parse(text, names, Dialect::of(&shell));
            let code = node.scalar("shell code")?;
            doubts::check_code(node, code)?;
            texts.parse(code, &node.site, Moment::Launch, parse)
        };
        let missing = || draft.site.error("there is nothing to run").help("add a command, as in `run: echo {{x}}`");
        let run = draft.get("run").ok_or_else(missing)?;
        let command = match &run.kind {
            Kind::Scalar(text) if !text.trim().is_empty() => Command::Script(script(run, texts)?),
            Kind::List(items) if !items.is_empty() => {
                reading.notes.extend(items[0].scalar("").ok().and_then(doubts::about_program));
                Command::Words(words(items, texts)?)
            }
            Kind::Map(_) => return Err(run.expected("a command").help("put a command that holds `: ` in quotes")),
            _ => return Err(run.error("the command is empty")),
        };
        let setup = draft.list("setup").iter().map(|node| script(node, texts)).collect::<Result<_, _>>()?;
        let mut recipe =
            Recipe { command, shell, setup, env: vec![], templates: vec![], inputs: vec![], outputs: vec![] };
        for entry in draft.merged("env")? {
            let (name, value) = keys::variable(entry)?;
            reading.notes.extend(doubts::about_variable(name, value));
            recipe.env.push((name.into(), texts.template(&entry.value, "text", Moment::Launch)?));
        }
        for entry in draft.merged("templates")? {
            let file = reading.file(&entry.value, entry.value.scalar("the name of a file")?)?;
            let parse = |text: &str, names: &Names| Passage::file(&entry.key, text, names);
            let content = texts.parse(&file.text, &Site::verbatim(file.clone(), 0), Moment::Launch, parse)?;
            recipe.templates.push((name_in_out(&entry.key, &entry.site, texts)?, content));
        }
        for node in draft.list("inputs") {
            recipe.inputs.push(texts.template(node, "a path or a pattern", Moment::Planning)?);
        }
        for node in draft.list("outputs") {
            recipe.outputs.push(name_in_out(node.scalar("the name of a file")?, &node.site, texts)?);
        }
        Ok(recipe)
    }

    pub fn has_default_shell(&self) -> bool {
        self.shell == DEFAULT_SHELL
    }

    /// Another shell may be there for what it sets up, so only the default one is ever skipped.
    pub fn may_skip_shell(&self) -> bool {
        self.setup.is_empty() && self.has_default_shell() && self.env.iter().all(|(name, _)| name != "BASH_ENV")
    }

    /// The command as it was typed.
    pub fn typed(&self) -> String {
        match &self.command {
            Command::Script(script) => script.origin.text.clone(),
            Command::Words(words) => words.iter().map(|word| word.origin.text.as_str()).collect::<Vec<_>>().join(" "),
        }
    }
}

fn words(items: &[Node], texts: &mut Texts) -> Result<Vec<Written<Passage>>, SpecError> {
    let typed = items.iter().map(|item| item.scalar("one argument")).collect::<Result<Vec<_>, _>>()?;
    let word = |(at, item): (usize, &Node)| {
        texts.parse(typed[at], &item.site, Moment::Launch, |text, names| Passage::argument(text, &typed[..at], names))
    };
    items.iter().enumerate().map(word).collect()
}

/// `-c` is added unless the last word introduces a script already.
fn shell(node: &Node) -> Result<Vec<String>, SpecError> {
    let mut words: Vec<String> = match &node.kind {
        Kind::List(items) => {
            items.iter().map(|item| item.scalar("one argument").map(String::from)).collect::<Result<_, _>>()?
        }
        _ => node.scalar("a shell and its options")?.split_whitespace().map(String::from).collect(),
    };
    let Some(last) = words.last() else {
        return Err(node.error("no shell is named"));
    };
    if words.iter().any(|word| word.contains("{{") || word.contains('\0')) {
        return Err(node.error("`shell` is the same for every task, and takes no placeholders"));
    }
    let short_option = last.starts_with('-') && !last.starts_with("--");
    // To a shell `-e` means "stop at an error"; to Perl, Ruby, Julia and R it is what `-c` is to the rest.
    let takes_script =
        short_option && (last.ends_with('c') || last == "-e" && !words.iter().any(|word| word.ends_with("sh")));
    if !takes_script {
        words.push("-c".into());
    }
    Ok(words)
}

/// A name within `{{out}}`, which people also write with that in front.
fn name_in_out(text: &str, site: &Site, texts: &mut Texts) -> Result<Written<Template>, SpecError> {
    let within = ["{{out}}/", "{{ out }}/"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
    let skipped = text.len() - within.len();
    let shifted =
        |error: expr::Error| expr::Error { span: error.span.start + skipped..error.span.end + skipped, ..error };
    texts.parse(text, site, Moment::Planning, |_, names| Template::parse(within, names).map_err(shifted))
}
