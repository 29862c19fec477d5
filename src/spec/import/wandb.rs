//! A Weights & Biases sweep file.

use serde_yaml::Value as Typed;

use super::draft::{Draft, Values, placeholder, text_literal, word};
use super::python::Object;
use super::wandb_parameter::{Choices, Reader};
use crate::spec::yaml::Node;
use crate::spec::{Source, SpecError, keys, units};

const CARRIED_OVER: [&str; 5] = ["program", "method", "parameters", "command", "run_cap"];
const DEFAULT_COMMAND: [&str; 4] = ["${env}", "${interpreter}", "${program}", "${args}"];

struct Parameter {
    /// As the program knows it, with dots between the levels.
    key: String,
    name: String,
    /// How many of its values are booleans, and how many are not.
    booleans: (usize, usize),
}

struct Importer<'a> {
    reader: Reader<'a>,
    draft: Draft,
    parameters: Vec<Parameter>,
    /// The program takes its values as JSON, and in no other way.
    only_json: bool,
    /// `json()` would not give the program the types and the nesting that it expects.
    custom_json: bool,
}

pub fn read(source: &Source, root: &Node, count: Option<u32>) -> Result<Draft, SpecError> {
    let Some(parameters) = root.get("parameters") else {
        let error = root.error("this is not a Weights & Biases sweep: it has no `parameters`");
        return Err(error.help("for Hydra, give the command: `sweepstake import --hydra -- python app.py -m a=1,2`"));
    };
    let methods = [("grid", None), ("random", Some("random")), ("bayes", Some("sobol"))];
    let method = root
        .get("method")
        .ok_or_else(|| root.error("this sweep has no `method`").help("add `method: grid` or `method: random`"))?;
    let drawn_by = keys::choice(method, &methods)?;
    let command = match root.get("command") {
        Some(command) => {
            command.items().iter().map(|item| item.scalar("a word of the command")).collect::<Result<_, _>>()?
        }
        None => DEFAULT_COMMAND.to_vec(),
    };
    let mut typed: Typed = serde_yaml::from_str(source.text.trim_start_matches('\u{feff}')).unwrap_or_default();
    typed.apply_merge().ok();
    let mut importer = Importer {
        reader: Reader { document: &source.text, is_grid: drawn_by.is_none(), notes: Vec::new() },
        draft: Draft { origin: "a Weights & Biases sweep", ..Draft::default() },
        parameters: Vec::new(),
        only_json: command.iter().all(|word| !word.starts_with("${args") || word.starts_with("${args_json")),
        custom_json: false,
    };
    let json = importer.add_parameters("", parameters, &typed["parameters"])?;
    importer.add_command(root, &command, &json)?;

    let mut draft = importer.draft;
    draft.notes.append(&mut importer.reader.notes);
    match (drawn_by, count.or(keys::optional(root, "run_cap", units::positive)?)) {
        (Some(drawn_by), Some(count)) => draft.draw(count, drawn_by),
        (Some(_), None) => {
            return Err(method
                .error("this sweep has no `run_cap`, so it would never end")
                .help("say how many points to draw with `--count N`"));
        }
        (None, Some(count)) => {
            draft.notes.push(format!("the limit of {count} runs (`run_cap`) is left out: a grid runs whole"))
        }
        (None, None) => {}
    }
    if drawn_by == Some("sobol") {
        draft.notes.push("`method: bayes` becomes an evenly spread sample: results do not steer the search".into());
    }
    for entry in root.entries("")?.iter().filter(|entry| !CARRIED_OVER.contains(&entry.key.as_str())) {
        let consequence = match entry.key.as_str() {
            "metric" => ": to record one, print a JSON object as the last line, or add `metrics:`",
            "early_terminate" => ": every task runs to its end",
            _ => "",
        };
        draft.notes.push(format!("`{}` is left out{consequence}", entry.key));
    }
    Ok(draft)
}

impl Importer<'_> {
    /// Returns a template of the JSON object that holds them.
    fn add_parameters(&mut self, prefix: &str, mapping: &Node, typed: &Typed) -> Result<String, SpecError> {
        let mut members = Vec::new();
        for entry in mapping.entries("a mapping of parameters")? {
            let (key, typed) = (format!("{prefix}{}", entry.key), &typed[&entry.key]);
            let value = match entry.value.get("parameters") {
                Some(nested) => {
                    self.custom_json = true;
                    if !self.only_json {
                        self.draft
                            .notes
                            .push(format!("the parameters nested in `{key}` are passed one by one, as `{key}.NAME`"));
                    }
                    self.add_parameters(&format!("{key}."), nested, &typed["parameters"])?
                }
                None => {
                    let choices = self.reader.read(&key, entry, typed)?;
                    self.add_parameter(key, choices)
                }
            };
            members.push(format!("{}: {value}", Object::Text(entry.key.clone()).written(true).replace('\'', r"'\''")));
        }
        Ok(format!("{{ {} }}", members.join(", ")))
    }

    /// Returns a template of its value in JSON.
    fn add_parameter(&mut self, key: String, choices: Choices) -> String {
        let (values, objects) = match choices {
            Choices::Form(form) => (Values::Form(form), Vec::new()),
            Choices::Listed(objects) => (Values::Listed(objects.iter().map(Object::printed).collect()), objects),
        };
        let is_simple_text = |object: &Object| object.written(true) == format!("\"{}\"", object.printed());
        let all_text = !objects.is_empty() && objects.iter().all(is_simple_text);
        let values = match values {
            Values::Listed(_) if self.only_json && !all_text => {
                Values::Listed(objects.iter().map(|object| object.written(true)).collect())
            }
            values => values,
        };
        if let Values::Listed(spellings) = &values {
            let keeps_type = |(object, spelling): (&Object, &String)| {
                crate::expr::Value::new(spelling).to_json() == object.written(true)
            };
            self.custom_json |= !objects.iter().zip(spellings).all(keeps_type);
        }
        let booleans = objects.iter().filter(|object| matches!(object, Object::Boolean(_))).count();
        let name = self.draft.add(&key, values);
        self.custom_json |= name != key;
        let value = if all_text { format!("\"{}\"", placeholder(&name)) } else { placeholder(&name) };
        self.parameters.push(Parameter { key, name, booleans: (booleans, objects.len() - booleans) });
        value
    }

    fn add_command(&mut self, root: &Node, command: &[&str], json: &str) -> Result<(), SpecError> {
        let place = root.get("command").unwrap_or(root);
        if !command.iter().any(|word| word.starts_with("${args")) {
            let error = place.error("this command passes no parameters, so every run would use the script's defaults");
            return Err(
                error.help("add `${args}` to it, and have the script read its arguments rather than `wandb.config`")
            );
        }
        if self.custom_json && !self.only_json && command.iter().any(|word| word.starts_with("${args_json")) {
            self.draft
                .notes
                .push("in the JSON argument, lists and `None` become text and nested names get dots".into());
        }
        let json = if self.custom_json && self.only_json { format!("'{json}'") } else { "{{json()}}".into() };
        for item in command {
            let code = match item.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')).unwrap_or_default() {
                "env" => continue,
                "interpreter" => "python".into(),
                "program" => word(
                    root.get("program")
                        .ok_or_else(|| place.error("this sweep names no `program`"))?
                        .scalar("a file name")?,
                ),
                "args_json" => json.clone(),
                "args_json_file" => {
                    self.draft.run.insert(0, format!("printf %s {json} > {{{{out}}}}/args.json;"));
                    "{{out}}/args.json".into()
                }
                style if style.starts_with("args") => {
                    self.arguments(style).ok_or_else(|| place.error(format!("unknown macro `{item}`")))?
                }
                _ => with_variables(item),
            };
            self.draft.run.push(code);
        }
        Ok(())
    }

    fn arguments(&self, style: &str) -> Option<String> {
        let same_names = self.parameters.iter().all(|parameter| parameter.key == parameter.name);
        let (before, after) = match style {
            "args" if same_names => return Some("{{args()}}".into()),
            "args_no_hyphens" if same_names => return Some("{{overrides()}}".into()),
            "args" | "args_no_boolean_flags" => ("--", "="),
            "args_no_hyphens" => ("", "="),
            "args_no_equals" => ("--", ""),
            "args_append_hydra" => ("+", "="),
            "args_override_hydra" => ("++", "="),
            _ => return None,
        };
        let argument = |Parameter { key, name, booleans }: &Parameter| {
            let flag = text_literal(&format!("--{key}"));
            match booleans {
                (1.., 0) if style == "args_no_boolean_flags" => placeholder(&format!("flag({flag}, `{name}`)")),
                (1.., _) if style == "args_no_boolean_flags" => {
                    placeholder(&format!("flag({flag} + ('' if `{name}` == true else '='), `{name}`)"))
                }
                _ => format!(
                    "{}{}{}",
                    word(&format!("{before}{key}{after}")),
                    if after.is_empty() { " " } else { "" },
                    placeholder(name)
                ),
            }
        };
        Some(self.parameters.iter().map(argument).collect::<Vec<_>>().join(" "))
    }
}

/// A word in which `${envvar:NAME}` is that variable and the rest is literal.
fn with_variables(item: &str) -> String {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let (mut code, mut rest) = (String::new(), item);
    while let Some((before, after)) = rest.split_once("${envvar:")
        && let Some((name, after)) = after.split_once('}').filter(|(name, _)| is_name(name))
    {
        code.extend((!before.is_empty()).then(|| word(before)));
        code.push_str(&format!("\"${name}\""));
        rest = after;
    }
    code.extend((!rest.is_empty() || item.is_empty()).then(|| word(rest)));
    code
}
