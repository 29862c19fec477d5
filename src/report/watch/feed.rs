//! Reading on another thread, so that a long journal or a hung file system never holds up a key.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// Its thread ends after the feed is dropped.
pub struct Feed<T>(Arc<Mutex<Option<T>>>);

impl<T: Send + 'static> Feed<T> {
    /// `look` gives `None` where nothing has changed.
    pub fn start(every: Duration, mut look: impl FnMut() -> Option<T> + Send + 'static) -> Feed<T> {
        let feed = Feed(Arc::default());
        let slot = Arc::downgrade(&feed.0);
        thread::spawn(move || {
            while slot.strong_count() > 0 {
                if let (Some(news), Some(slot)) = (look(), slot.upgrade()) {
                    *slot.lock().expect("nothing panics under this lock") = Some(news);
                }
                thread::sleep(every);
            }
        });
        feed
    }

    /// `None` if nothing has come since the last call.
    pub fn latest(&self) -> Option<T> {
        self.0.lock().expect("nothing panics under this lock").take()
    }
}
