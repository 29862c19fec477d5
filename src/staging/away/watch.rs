//! Tells which paths of a tree may have changed, so that a large tree is not searched after every task.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::mem::{self, MaybeUninit};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

pub struct Watch {
    root: PathBuf,
    /// `None` once the kernel's limits are reached: then the whole tree is always in doubt.
    events: Option<OwnedFd>,
    folders: FxHashMap<i32, PathBuf>,
    is_new: bool,
}

impl Watch {
    pub fn new(root: &Path) -> Watch {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        Watch { root: root.to_owned(), events, folders: FxHashMap::default(), is_new: true }
    }

    /// To be called for every folder, before it is listed.
    pub fn add(&mut self, folder: &Path) {
        let kinds = WatchFlags::CREATE | WatchFlags::CLOSE_WRITE | WatchFlags::MOVE | WatchFlags::DELETE;
        match self.events.as_ref().map(|events| inotify::add_watch(events, folder, kinds)) {
            Some(Ok(number)) => _ = self.folders.insert(number, folder.to_owned()),
            Some(Err(rustix::io::Errno::NOSPC | rustix::io::Errno::NOMEM)) => self.events = None,
            _ => {}
        }
    }

    /// The files and folders to look at again.
    pub fn doubts(&mut self) -> BTreeSet<PathBuf> {
        let everything = || BTreeSet::from([self.root.clone()]);
        let Some(events) = self.events.as_ref().filter(|_| !mem::take(&mut self.is_new)) else { return everything() };
        let mut buffer = [MaybeUninit::uninit(); 8192];
        let (mut reader, mut doubts) = (inotify::Reader::new(events, &mut buffer), BTreeSet::new());
        while let Ok(event) = reader.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                doubts.append(&mut everything());
            } else if event.events().contains(ReadFlags::IGNORED) {
                self.folders.remove(&event.wd());
            } else if let (Some(folder), Some(name)) = (self.folders.get(&event.wd()), event.file_name()) {
                doubts.insert(folder.join(OsStr::from_bytes(name.to_bytes())));
            }
        }
        doubts
    }
}
