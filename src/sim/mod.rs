//! Drives the scheduler with described resources, in virtual time.
