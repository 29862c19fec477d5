//! What a step asks of a resource: `cores`, `gpus`, `memory`, `timeout`, `estimate` and `requires`.

use super::pipeline::Draft;
use super::pools::{BUILT_IN_ATTRIBUTES, PoolSpec};
use super::texts::{Mention, Moment, Texts};
use super::written::Written;
use super::yaml::{Kind, Node};
use super::{SpecError, units};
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
    pub cores: Option<Amount<u32>>,
    pub gpus: Option<Amount<u32>>,
    pub memory: Option<Amount<u64>>,
    pub timeout: Option<Amount<f64>>,
    pub estimate: Option<Amount<f64>>,
}

impl Amounts {
    pub(super) fn read(draft: &Draft, texts: &mut Texts) -> Result<Amounts, SpecError> {
        if let Some(list) = draft.get("cores").filter(|node| matches!(node.kind, Kind::List(_))) {
            return Err(list.error("this release does not support a list of `cores`").help("give one number"));
        }
        fn read<T: Copy>(
            node: Option<&Node>,
            unit: Unit<T>,
            texts: &mut Texts,
        ) -> Result<Option<Amount<T>>, SpecError> {
            node.map(|node| Amount::read(node, unit, Moment::Sizing, texts)).transpose()
        }
        let cores = draft.get("cores").map(|node| Amount::read(node, units::positive, Moment::Planning, texts));
        Ok(Amounts {
            cores: cores.transpose()?,
            gpus: read(draft.get("gpus"), units::count, texts)?,
            memory: read(draft.get("memory"), units::memory, texts)?,
            timeout: read(draft.get("timeout"), units::duration, texts)?,
            estimate: read(draft.get("estimate"), units::duration, texts)?,
        })
    }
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
