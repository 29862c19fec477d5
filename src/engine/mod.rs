//! Drives the scheduler with real processes, in real time.
