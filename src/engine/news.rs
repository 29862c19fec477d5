//! What the engine has to tell the user. It goes through a channel, so a slow terminal never holds up dispatch.

use std::path::PathBuf;

use crate::store::Standing;

pub enum News {
    Standing(Standing),
    /// The first failure of its kind.
    Failure {
        label: String,
        resource: String,
        cause: String,
        stderr_tail: String,
        out: Option<PathBuf>,
    },
    /// A replica won, after `seconds`, against an attempt that had a start of `rival_seconds`.
    Overtaken {
        label: String,
        resource: String,
        seconds: f64,
        rival_resource: String,
        rival_seconds: f64,
    },
    Note(String),
    Warning(String),
}
