//! A spec under construction, and its text.

use crate::expr::{Form, Script};
use crate::spec::SpecError;
use crate::spec::source::quoted;
use crate::spec::vocabulary::{Vocabulary, check_column};

#[derive(Clone)]
pub enum Values {
    Listed(Vec<String>),
    /// A range or a distribution, as a spec writes it.
    Form(String),
}

#[derive(Default)]
pub struct Draft {
    pub origin: &'static str,
    pub parameters: Vec<(String, Values)>,
    /// The count and the method.
    pub sample: Option<(u32, &'static str)>,
    /// Shell code, to be joined with spaces.
    pub run: Vec<String>,
    pub notes: Vec<String>,
}

impl Draft {
    /// Adds a parameter under its own name if a spec allows that. Returns the name it was given.
    pub fn add(&mut self, wanted: &str, values: Values) -> String {
        let mut taken = Vocabulary::launch_names(&[]);
        taken.extend(self.parameters.iter().map(|(name, _)| name.clone()));
        let mut name = wanted.replace(|c: char| c.is_control() || "`{}".contains(c), "_").trim().to_owned();
        while check_column(&name, &taken, SpecError::new).is_err() {
            name.push('_');
        }
        if name != wanted {
            self.notes.push(format!("`{wanted}` is called `{name}` in the spec; the program still gets `{wanted}`"));
        }
        self.parameters.push((name.clone(), values));
        name
    }

    /// Draws all parameters together, as a random search does, where a spec would cross its lists with each draw.
    pub fn draw(&mut self, count: u32, method: &'static str) {
        for (_, values) in &mut self.parameters {
            if let Values::Listed(items) = values
                && items.len() > 1
            {
                *values = Values::Form(format!(
                    "choice({})",
                    items.iter().map(|item| argument(item)).collect::<Vec<_>>().join(", ")
                ));
            }
        }
        let forms = || {
            self.parameters
                .iter()
                .filter_map(|(_, values)| if let Values::Form(form) = values { Some(form) } else { None })
        };
        self.sample = forms().next().map(|_| (count, method));
        if forms().all(|form| form.starts_with("choice") || form.starts_with("randint")) {
            self.notes.push(format!("a point that is drawn twice runs once, so there may be fewer than {count} tasks"));
        }
    }

    pub fn to_yaml(&self) -> String {
        let mut lines = vec![format!("# Imported from {}.", self.origin)];
        lines.extend((!self.parameters.is_empty()).then(|| "parameters:".to_owned()));
        for (name, values) in &self.parameters {
            let values = match values {
                Values::Form(form) => scalar(form, " ,()"),
                Values::Listed(items)
                    if items.len() == 1 && matches!(Form::parse(&items[0]), Ok(Form::Constant(_))) =>
                {
                    scalar(&items[0], "")
                }
                Values::Listed(items) => {
                    format!("[{}]", items.iter().map(|item| scalar(item, "")).collect::<Vec<_>>().join(", "))
                }
            };
            lines.push(format!("  {}: {values}", scalar(name, "")));
        }
        lines.extend(self.sample.map(|(count, method)| format!("sample: {{count: {count}, method: {method}}}")));
        lines.push(format!("run: {}", scalar(&self.run.join(" "), " ,(){}[]=\"'$@~")));
        lines.push("# pure: true  # if running a task twice at once is harmless, stragglers get replicas\n".into());
        lines.join("\n")
    }
}

/// Without quotes if it holds only what is harmless in YAML, and `allowed` after the first character.
fn scalar(text: &str, allowed: &str) -> String {
    let harmless = |c: char| c.is_ascii_alphanumeric() || "_-+./".contains(c);
    let plain = text.starts_with(harmless) && text.chars().all(|c| harmless(c) || allowed.contains(c));
    if plain && text != "-" && !text.starts_with("- ") && !text.ends_with(' ') { text.to_owned() } else { quoted(text) }
}

/// As an argument of a form.
fn argument(text: &str) -> String {
    if scalar(text, "") == text { text.to_owned() } else { text_literal(text) }
}

pub fn text_literal(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

pub fn placeholder(name: &str) -> String {
    format!("{{{{{name}}}}}")
}

/// Shell code for this very text, as a word or part of one.
pub fn word(text: &str) -> String {
    if text.contains("{{") {
        return placeholder(&text_literal(text));
    }
    // Quoted as an argument, not as a command's name.
    Script::join([":", text])[2..].to_owned()
}
