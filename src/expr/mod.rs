//! The grammar: expressions, forms of parameter values, templates and shell quoting.
