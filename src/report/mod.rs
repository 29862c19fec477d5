//! What people read.

pub mod causes;
pub mod cell;
pub mod console;
pub mod export;
pub mod page;
pub mod plan;
pub mod stats;
pub mod status;
pub mod story;
pub mod summary;
pub mod tail;
pub mod watch;
