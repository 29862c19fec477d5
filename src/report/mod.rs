//! What people read.

pub mod cell;
pub mod words;
