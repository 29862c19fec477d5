//! A parsed expression.

use super::error::{Error, Span};
use super::functions::Function;
use super::parse::Reader;
use super::{Names, Scope, Template, Value};

#[derive(Clone, Debug)]
pub struct Expr {
    root: Node,
    slots: Vec<usize>,
}

impl Expr {
    pub fn parse(text: &str, names: &Names) -> Result<Self, Error> {
        let reader = Reader::new(text, names);
        let root = reader.whole_expression()?;
        Ok(Self { root, slots: reader.take_slots() })
    }

    /// Text with placeholders, such as `run-{{n}}`.
    pub fn text(text: &str, names: &Names) -> Result<Self, Error> {
        let template = Template::parse(text, names)?;
        Ok(Self {
            slots: template.slots().into(),
            root: Node { kind: Kind::Text(template.into()), span: 0..text.len() },
        })
    }

    /// The slots that it reads, in order.
    pub fn slots(&self) -> &[usize] {
        &self.slots
    }

    pub fn value(&self, scope: &(impl Scope + ?Sized)) -> Result<Value, Error> {
        Ok(self.root.eval(scope).map_err(|error| *error)?.into_value())
    }

    pub fn holds(&self, scope: &(impl Scope + ?Sized)) -> Result<bool, Error> {
        self.root.truth(scope).map_err(|error| *error)
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: Kind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// A number or a boolean.
    Literal(Value),
    Quoted(Value),
    Text(Box<Template>),
    Name(usize, Box<str>),
    Defined(usize),
    /// The slot's value, or the node's where it is absent.
    Default(usize, Box<Node>),
    Negate(Box<Node>),
    Arithmetic(Operator, Box<[Node; 2]>),
    /// `a < b <= c`.
    Compare(Box<Node>, Vec<(Comparison, Node)>),
    InList(Box<Node>, Vec<Node>),
    InText(Box<[Node; 2]>),
    Not(Box<Node>),
    All(Vec<Node>),
    Any(Vec<Node>),
    /// The condition, then the two results.
    Choose(Box<[Node; 3]>),
    Call(&'static Function, Vec<Node>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}
