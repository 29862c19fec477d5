//! From YAML to a checked spec, with located errors.
