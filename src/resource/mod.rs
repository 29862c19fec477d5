//! Gets an agent running on a resource.
