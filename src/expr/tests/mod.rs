//! Tests that cross the files of the grammar.

mod ebnf;
mod expressions;
mod forms;
mod mutations;
mod templates;

use super::{Names, Value};

/// Names and their values from `name=value` pairs. A name alone is absent.
fn point(pairs: &[&str]) -> (Names, Vec<Option<Value>>) {
    let names = pairs.iter().map(|pair| pair.split('=').next().unwrap());
    let values = pairs.iter().map(|pair| pair.split_once('=').map(|(_, value)| Value::new(value)));
    (Names::new(names, pairs.len()), values.collect())
}
