//! One parameter of a Weights & Biases sweep.

use serde_yaml::Value as Typed;

use super::python::{Object, float, is_whole};
use crate::expr::{Form, Value, suggest};
use crate::spec::SpecError;
use crate::spec::yaml::{Entry, Kind, Node};

const KEYS: [&str; 9] = ["value", "values", "probabilities", "distribution", "min", "max", "q", "mu", "sigma"];
const DISTRIBUTIONS: [&str; 15] = [
    "constant",
    "categorical",
    "int_uniform",
    "uniform",
    "q_uniform",
    "log_uniform",
    "log_uniform_values",
    "q_log_uniform",
    "q_log_uniform_values",
    "inv_log_uniform",
    "inv_log_uniform_values",
    "normal",
    "q_normal",
    "log_normal",
    "q_log_normal",
];

pub enum Choices {
    Listed(Vec<Object>),
    Form(String),
}

pub struct Reader<'a> {
    pub document: &'a str,
    pub is_grid: bool,
    pub notes: Vec<String>,
}

impl Reader<'_> {
    pub fn read(&mut self, name: &str, entry: &Entry, typed: &Typed) -> Result<Choices, SpecError> {
        let node = &entry.value;
        let entries = node.entries("a mapping with `value`, `values`, or `min` and `max`")?;
        for unknown in entries.iter().filter(|entry| !KEYS.contains(&entry.key.as_str())) {
            self.notes.push(format!("`{}` of `{name}` is left out", unknown.key));
        }
        let object = |key: &str| node.get(key).map(|value| Object::read(value, &typed[key], self.document));
        let listed = match (object("values"), object("value")) {
            (Some(Object::List(values)), _) => values,
            (Some(single), _) => {
                self.notes.push(format!("`values` of `{name}` is not a list; it is taken as the one value"));
                vec![single]
            }
            (None, Some(constant)) => vec![constant],
            (None, None) => return self.range(name, entry),
        };
        let is_categorical = |entry: &Entry| matches!(&entry.value.kind, Kind::Scalar(kind) if kind.starts_with("categorical") || kind == "constant");
        let overruled =
            entries.iter().filter(|entry| KEYS[3..].contains(&entry.key.as_str()) && !is_categorical(entry));
        for Entry { key, .. } in overruled {
            self.notes.push(format!("`{key}` of `{name}` is left out, because its values are listed"));
        }
        if listed.is_empty() {
            return Err(entry.site.error(format!("`{name}` has an empty list of values")));
        }
        Ok(Choices::Listed(match node.get("probabilities") {
            Some(probabilities) => self.weighted(name, listed, probabilities),
            None => listed,
        }))
    }

    /// Repeats each value in proportion to its probability.
    fn weighted(&mut self, name: &str, values: Vec<Object>, probabilities: &Node) -> Vec<Object> {
        let share =
            |node: &Node| Value::new(node.scalar("").ok()?).number().filter(|share| (0.0..=1.0).contains(share));
        let shares: Vec<f64> = probabilities.items().iter().filter_map(share).collect();
        let fits = |total: &f64| shares.iter().all(|share| (share * total - (share * total).round()).abs() < 1e-6);
        if self.is_grid || shares.len() != values.len() || shares.iter().all(|&share| share == 0.0) {
            self.notes.push(format!("`probabilities` of `{name}` is left out: its values count equally"));
            return values;
        }
        let total = (1..=100).map(f64::from).find(fits).unwrap_or_else(|| {
            self.notes.push(format!("`probabilities` of `{name}` is rounded to hundredths"));
            100.0
        });
        let copies = shares.iter().map(|&share| ((share * total).round() as usize).max((share > 0.0).into()));
        values.into_iter().zip(copies).flat_map(|(value, copies)| vec![value; copies]).collect()
    }

    fn range(&self, name: &str, entry: &Entry) -> Result<Choices, SpecError> {
        let node = &entry.value;
        let number = |key: &str, default: Option<&str>| match (node.get(key), default) {
            (Some(found), _) => Some(Value::new(found.scalar("a number")?))
                .filter(|value| value.number().is_some())
                .ok_or_else(|| found.expected("a number")),
            (None, Some(default)) => Ok(Value::new(default)),
            (None, None) => Err(entry.site.error(format!("`{name}` has no `values` and no `{key}`"))),
        };
        let bounds = || Ok::<_, SpecError>((number("min", None)?, number("max", None)?));
        let kind = match node.get("distribution") {
            Some(kind) => kind.scalar("the name of a distribution")?,
            None if bounds().map(|(min, max)| is_whole(min.as_str()) && is_whole(max.as_str()))? => "int_uniform",
            None => "uniform",
        };
        let step = if kind.starts_with("q_") { format!(", {}", number("q", Some("1"))?) } else { String::new() };
        let power = |exponent: &Value, sign: f64| float(libm::exp(sign * exponent.number().unwrap_or_default()));
        let form = match kind.trim_start_matches("q_") {
            "normal" | "log_normal" => {
                let shape = kind.trim_start_matches("q_").replace('_', "");
                format!("{shape}({}, {}{step})", number("mu", Some("0"))?, number("sigma", Some("1"))?)
            }
            _ if !DISTRIBUTIONS.contains(&kind) => {
                let help = suggest(kind, DISTRIBUTIONS)
                    .map_or("list its values instead".into(), |near| format!("did you mean `{near}`?"));
                return Err(entry
                    .site
                    .error(format!("the distribution `{kind}` of `{name}` has no equivalent"))
                    .help(help));
            }
            shape => match (shape, bounds()?) {
                ("int_uniform", (min, max)) if self.is_grid => format!("{min}..{max}"),
                ("int_uniform", (min, max)) => format!("randint({min}, {max})"),
                ("log_uniform", (min, max)) => format!("loguniform({}, {}{step})", power(&min, 1.0), power(&max, 1.0)),
                ("inv_log_uniform", (min, max)) => format!("loguniform({}, {})", power(&max, -1.0), power(&min, -1.0)),
                (_, (min, max)) if min.number() == max.number() => {
                    return Ok(Choices::Listed(vec![Object::Number(min.to_string())]));
                }
                // On a grid, W&B leaves out the upper bound of `q_uniform`.
                ("uniform", (min, max)) if self.is_grid && !step.is_empty() => format!("range({min}, {max}{step})"),
                ("uniform", (min, max)) => format!("uniform({min}, {max}{step})"),
                (_, (min, max)) => format!("loguniform({min}, {max}{step})"),
            },
        };
        match Form::parse(&form) {
            Err(error) => Err(entry.site.error(format!("`{name}` would be `{form}`, but {error}"))),
            Ok(Form::Distribution(_)) if self.is_grid => {
                let error = entry.site.error(format!("`{name}` is drawn at random, which a grid cannot do"));
                Err(error.help("list its values, or use `method: random`"))
            }
            Ok(_) => Ok(Choices::Form(form)),
        }
    }
}
