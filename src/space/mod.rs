//! Points by index, the identity of tasks, and the graph of steps.
