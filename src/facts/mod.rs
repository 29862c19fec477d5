//! Plain data that every layer shares.
//!
//! The journal and the knowledge base store these types with postcard, which does not describe itself: a change to a
//! field is a change of format, while a variant added at the end of an enum is not.

mod attempt;
mod decision;
mod files;
mod ids;
mod queue;
mod usage;

pub use attempt::*;
pub use decision::*;
pub use files::*;
pub use ids::*;
pub use queue::*;
pub use usage::*;
