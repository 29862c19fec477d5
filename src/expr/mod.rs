//! The grammar: expressions, forms of parameter values, templates and shell quoting.

mod distribution;
mod error;
mod eval;
mod form;
mod functions;
mod names;
mod number;
mod parse;
mod placeholder;
mod sequence;
mod shell;
mod small;
mod template;
#[cfg(test)]
mod tests;
mod tokens;
mod tree;
mod value;

pub use distribution::Distribution;
pub use error::{Error, suggest};
pub use form::{Form, split_list};
pub use names::{Names, Scope};
pub use sequence::Sequence;
pub use shell::{Dialect, Passage, Script, push_word};
pub use template::Template;
pub use tree::Expr;
pub use value::Value;
