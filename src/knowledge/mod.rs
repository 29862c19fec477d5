//! What outlives a sweep: the record of attempts across sweeps.
