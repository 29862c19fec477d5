//! The messages between engine and agent.
