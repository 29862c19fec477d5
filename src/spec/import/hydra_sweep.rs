//! The value of one Hydra override: a single element, or a sweep over several.

use super::python::{float, is_whole};
use crate::expr::{Form, Value, split_list};

const MAX_NESTING: usize = 16;
/// A range is written out only to be cast or sorted.
const MAX_LISTED: u64 = 100_000;

pub enum Sweep {
    /// Elements as typed, quotes and brackets included: Hydra reads each one again.
    Listed(Vec<String>),
    /// Start, stop and step.
    Range([String; 3]),
    Interval {
        low: String,
        high: String,
        logarithmic: bool,
        whole: bool,
    },
}

pub struct Reader<'a> {
    pub key: &'a str,
    pub notes: &'a mut Vec<String>,
}

impl Reader<'_> {
    /// Errors are causes, to follow the override.
    pub fn read(&mut self, text: &str) -> Result<Sweep, String> {
        self.sweep(&elements(text), 0)
    }

    fn sweep(&mut self, items: &[String], depth: usize) -> Result<Sweep, String> {
        let call = match items {
            [only] => only.strip_suffix(')').and_then(|call| call.split_once('(')),
            _ => None,
        };
        let Some((name, inside)) =
            call.filter(|(name, _)| !name.is_empty() && name.trim().chars().all(|c| c.is_alphanumeric() || c == '_'))
        else {
            return Ok(Sweep::Listed(items.to_vec()));
        };
        if depth > MAX_NESTING {
            return Err(format!("it is nested more than {MAX_NESTING} deep"));
        }
        let mut arguments = elements(inside);
        let mut named = |name: &str| {
            let value = |argument: &String| {
                Some(argument.strip_prefix(name)?.trim_start().strip_prefix('=')?.trim().to_owned())
            };
            let index = arguments.iter().position(|argument| value(argument).is_some())?;
            value(&arguments.remove(index))
        };
        let (start, stop, step, reverse) =
            (named("start"), named("stop").or_else(|| named("end")), named("step"), named("reverse"));
        let subject = named("sweep").or_else(|| named("value")).or_else(|| named("list"));
        arguments.extend(start.into_iter().chain(stop).chain(subject));
        match (name.trim(), arguments.as_slice()) {
            ("choice", _) => Ok(Sweep::Listed(arguments)),
            ("range", [stop]) => self.range(["0", stop, step.as_deref().unwrap_or("1")]),
            ("range", [start, stop]) => self.range([start, stop, step.as_deref().unwrap_or("1")]),
            ("range", [start, stop, step]) => self.range([start, stop, step]),
            ("interval", [low, high]) => {
                Ok(Sweep::Interval { low: low.clone(), high: high.clone(), logarithmic: false, whole: false })
            }
            ("tag", [tags @ .., inner]) => {
                let mut sweep = self.sweep(std::slice::from_ref(inner), depth + 1)?;
                for tag in tags {
                    match &mut sweep {
                        Sweep::Interval { logarithmic, .. } if tag == "log" => *logarithmic = true,
                        _ => self.notes.push(format!("the tag `{tag}` of `{}` is left out", self.key)),
                    }
                }
                Ok(sweep)
            }
            // Given one list, these order its items, and Hydra can still do that itself.
            ("sort" | "shuffle", [list]) if list.starts_with('[') => Ok(Sweep::Listed(items.to_vec())),
            ("shuffle", _) => {
                self.notes.push(format!("`shuffle` of `{}` is left out: the scheduler chooses the order", self.key));
                self.sweep(&arguments, depth + 1)
            }
            ("sort", _) => {
                let mut items = self.sweep(&arguments, depth + 1)?.listed()?;
                let size = |item: &String| Value::new(item).number().unwrap_or_default();
                items.sort_by(|a, b| size(a).total_cmp(&size(b)).then_with(|| a.cmp(b)));
                if reverse.is_some_and(|reverse| reverse.eq_ignore_ascii_case("true")) {
                    items.reverse();
                }
                Ok(Sweep::Listed(items))
            }
            (to @ ("int" | "float" | "str" | "bool" | "json_str"), _) => match self.sweep(&arguments, depth + 1)? {
                Sweep::Interval { low, high, logarithmic, .. } => {
                    Ok(Sweep::Interval { low, high, logarithmic, whole: to == "int" })
                }
                sweep => Ok(Sweep::Listed(sweep.listed()?.iter().map(|item| cast(to, item)).collect())),
            },
            ("glob", _) => {
                Err("`glob` matches the options of a config group, which only Hydra knows; list them instead".into())
            }
            ("extend_list", _) => Ok(Sweep::Listed(items.to_vec())),
            (other, _) => Err(format!("Hydra has no function `{other}` with these arguments")),
        }
    }

    fn range(&mut self, bounds: [&str; 3]) -> Result<Sweep, String> {
        let sweep = Sweep::Range(bounds.map(str::to_owned));
        if bounds.iter().all(|bound| is_whole(bound)) {
            return Ok(sweep);
        }
        let values = sweep.listed()?;
        self.notes.push(format!(
            "the range of `{}` is exact here and has {} points; Hydra 1.3 computes it in binary floats and may add one",
            self.key,
            values.len(),
        ));
        // They stay floats for the program, so 1 is written 1.0.
        Ok(Sweep::Listed(values.iter().map(|value| cast("float", value)).collect()))
    }
}

impl Sweep {
    pub fn listed(self) -> Result<Vec<String>, String> {
        match self {
            Self::Listed(items) => Ok(items),
            Self::Interval { .. } => Err("an interval has no list of values".into()),
            Self::Range(bounds) => {
                match Form::parse(&format!("range({})", bounds.join(", "))).map_err(|error| error.message)? {
                    Form::Sequence(range) if range.len() <= MAX_LISTED => {
                        Ok((0..range.len()).map(|index| range.nth(index).to_string()).collect())
                    }
                    _ => Err(format!("its range has more than {MAX_LISTED} values to write out")),
                }
            }
        }
    }
}

/// What is not a plain number is left for Hydra to cast.
fn cast(to: &str, item: &str) -> String {
    match (to, Value::new(item).number()) {
        ("int", Some(_)) if is_whole(item) => item.to_owned(),
        ("int", Some(x)) => format!("{:.0}", x.trunc() + 0.0),
        ("float", Some(x)) => float(x),
        _ => format!("{to}({item})"),
    }
}

fn elements(text: &str) -> Vec<String> {
    let mut items: Vec<String> = Vec::new();
    for item in split_list(text) {
        match items.last_mut() {
            Some(escaped) if (escaped.len() - escaped.trim_end_matches('\\').len()) % 2 == 1 => {
                escaped.extend([",", item])
            }
            _ => items.push(item.to_owned()),
        }
    }
    items.iter().map(|item| item.trim().to_owned()).collect()
}
