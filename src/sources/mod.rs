//! The files that a task depends on, and whether they have changed.
