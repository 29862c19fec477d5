//! One sweep's folder: journal, logs and results.
