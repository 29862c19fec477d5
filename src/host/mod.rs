//! What Linux tells of this machine and its processes, and the calls that start and reap them.

pub mod clock;
pub mod files;
pub mod folders;
pub mod handlers;
pub mod limits;
pub mod load;
pub mod mark;
pub mod process;
pub mod sys;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub fn name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// Takes a lock even if a thread has panicked under it: one panic is enough.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The text of a file of `/proc` or `/sys`; `None` where it is absent or forbidden, or its process has gone.
fn read(path: impl AsRef<Path>) -> Option<String> {
    // These files state no size, and `take` keeps the library from asking for it.
    let mut bytes = Vec::with_capacity(2048);
    File::open(path).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The numbers that follow `key` at the start of lines.
fn fields(text: &str, key: &str) -> impl Iterator<Item = u64> {
    text.lines().filter_map(move |line| {
        let rest = line.strip_prefix(key).filter(|rest| rest.starts_with(char::is_whitespace))?;
        rest.split_whitespace().next()?.parse().ok()
    })
}

fn field(text: &str, key: &str) -> Option<u64> {
    fields(text, key).next()
}
