//! What a step asks of a resource: `cores`, `gpus`, `memory`, `timeout`, `estimate` and `requires`.

use std::collections::BTreeSet;

use super::pipeline::Draft;
use super::pools::{BUILT_IN_ATTRIBUTES, PoolSpec};
use super::texts::{Mention, Moment, Texts};
use super::written::Written;
use super::yaml::{Kind, Node};
use super::{SpecError, keys, units};
use crate::expr::{Expr, Names, Scope, Template, Value};

type Unit<T> = fn(&str) -> Result<T, &'static str>;

#[derive(Clone, Debug)]
pub enum Amount<T> {
    Fixed(T),
    Computed(Written<Expr>, Unit<T>),
    /// As in `{{n}}GiB`.
    Rendered(Written<Template>, Unit<T>),
}

impl<T: Copy> Amount<T> {
    fn read(node: &Node, unit: Unit<T>, moment: Moment, texts: &mut Texts) -> Result<Amount<T>, SpecError> {
        let text = node.scalar("an amount or an expression")?;
        let expected = match unit(text) {
            Ok(amount) => return Ok(Amount::Fixed(amount)),
            Err(expected) => expected,
        };
        if text.contains("{{") {
            return Ok(Amount::Rendered(texts.template(node, expected, moment)?, unit));
        }
        match texts.parse(text, &node.site, moment, Expr::parse) {
            Ok(expression) => Ok(Amount::Computed(expression, unit)),
            Err(_) if !text.contains(['*', '/', '+', '(']) && !text.starts_with(char::is_alphabetic) => {
                Err(node.expected(expected))
            }
            Err(error) => Err(error.note(format!("this takes {expected}, an expression, or text with `{{{{ }}}}`"))),
        }
    }

    pub fn at(&self, scope: &impl Scope) -> Result<T, SpecError> {
        let (text, unit, origin) = match self {
            Amount::Fixed(amount) => return Ok(*amount),
            Amount::Computed(expr, unit) => (expr.apply(|expr| expr.value(scope))?, unit, &expr.origin),
            Amount::Rendered(text, unit) => (Value::new(&text.apply(|text| text.render(scope))?), unit, &text.origin),
        };
        unit(text.as_str()).map_err(|expected| origin.site.error(format!("expected {expected}, found `{text}`")))
    }
}

#[derive(Clone, Debug)]
pub struct Amounts {
    /// Of a list, the fewest.
    pub cores: Option<Amount<u32>>,
    /// The numbers of cores to choose from, ascending. Empty where there is no choice.
    pub widths: Vec<u32>,
    pub gpus: Option<Amount<u32>>,
    pub memory: Option<Amount<u64>>,
    pub timeout: Option<Amount<f64>>,
    pub estimate: Option<Amount<f64>>,
}

impl Amounts {
    pub(super) fn read(draft: &Draft, texts: &mut Texts) -> Result<Amounts, SpecError> {
        fn read<T: Copy>(
            node: Option<&Node>,
            unit: Unit<T>,
            texts: &mut Texts,
        ) -> Result<Option<Amount<T>>, SpecError> {
            node.map(|node| Amount::read(node, unit, Moment::Sizing, texts)).transpose()
        }
        let (cores, widths) = match draft.get("cores") {
            Some(list @ Node { kind: Kind::List(_), .. }) => {
                let widths = widths(list)?;
                (Some(Amount::Fixed(widths[0])), if widths.len() > 1 { widths } else { Vec::new() })
            }
            Some(node) if node.scalar("").is_ok_and(looks_like_choices) => {
                return Err(node.expected("a whole number").help("to give a choice, write a list, as in [1, 2, 4]"));
            }
            Some(node) => (Some(Amount::read(node, units::positive, Moment::Planning, texts)?), Vec::new()),
            None => (None, Vec::new()),
        };
        Ok(Amounts {
            cores,
            widths,
            gpus: read(draft.get("gpus"), units::count, texts)?,
            memory: read(draft.get("memory"), units::memory, texts)?,
            timeout: read(draft.get("timeout"), units::duration, texts)?,
            estimate: read(draft.get("estimate"), units::duration, texts)?,
        })
    }
}

/// As `1,2,4` and `1..4` do.
fn looks_like_choices(text: &str) -> bool {
    (text.contains(',') || text.contains("..")) && text.chars().all(|c| c.is_ascii_digit() || ",. ".contains(c))
}

/// Ascending, and never empty.
fn widths(list: &Node) -> Result<Vec<u32>, SpecError> {
    let width = |item| keys::value(item, units::positive);
    let widths: BTreeSet<u32> = list.items().iter().map(width).collect::<Result<_, _>>()?;
    if widths.is_empty() {
        return Err(list.error("the list of `cores` is empty").help("give numbers to choose from, as in [1, 2, 4]"));
    }
    Ok(widths.into_iter().collect())
}

/// A condition on a point's columns and, in the slots after them, a resource's attributes.
#[derive(Clone, Debug)]
pub struct Requirement {
    pub condition: Written<Expr>,
    pub attributes: Vec<String>,
}

impl Requirement {
    pub(super) fn read(node: &Node, pools: Option<&[PoolSpec]>, texts: &mut Texts) -> Result<Requirement, SpecError> {
        const MAX_UNDECLARED: usize = 100;
        let (text, columns) = (node.scalar("an expression")?, texts.vocabulary.columns());
        let declared = pools.into_iter().flatten().flat_map(|pool| &pool.attributes).map(|(name, _)| name.as_str());
        let known = BUILT_IN_ATTRIBUTES.into_iter().chain(declared);
        let mut spellings: Vec<String> = known.flat_map(|name| [name.into(), format!("resource.{name}")]).collect();
        let parse = |spellings: &[String]| Expr::parse(text, &Names::new(columns.iter().chain(spellings), 0));
        // Resources that are described elsewhere may have any attribute.
        for _ in 0..if pools.is_none() { MAX_UNDECLARED } else { 0 } {
            let Some(error) = parse(&spellings).err().filter(|error| error.message.starts_with("unknown name")) else {
                break;
            };
            spellings.extend(text.get(error.span).map(|name| name.trim_matches('`').into()));
        }
        let condition = Written::new(text, &node.site, |_| parse(&spellings))?;
        let named: Vec<usize> = condition.parsed.slots().iter().copied().filter(|&slot| slot < columns.len()).collect();
        if let Some(name) = named.iter().map(|&slot| &columns[slot]).find(|name| spellings.contains(name)) {
            let error = condition.origin.error_at_name(name, format!("`{name}` is both a parameter and an attribute"));
            return Err(
                error.help(format!("write `resource.{name}` for the one, or derive another name for the other"))
            );
        }
        texts.mentions.push(Mention {
            origin: condition.origin.clone(),
            read: named.clone(),
            named,
            computed: Vec::new(),
        });
        let attributes = spellings.iter().map(|name| name.trim_start_matches("resource.").into()).collect();
        Ok(Requirement { condition, attributes })
    }
}
