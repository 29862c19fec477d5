//! Every decision: what runs, where, when, and whether twice.
