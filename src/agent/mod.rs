//! Starts, watches and ends attempts on one machine.
