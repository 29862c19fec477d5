//! `status --watch`: a full-screen view of a sweep, made from its folder alone.

mod board;
mod feed;
mod log;
mod panes;
mod scene;
mod screen;
#[cfg(test)]
mod tests;
mod view;

use std::io;
use std::time::Duration;

use ratatui::crossterm::event::{self, Event};

use self::feed::Feed;
use self::scene::{Follower, Lookout};
use self::screen::Screen;
use self::view::{Action, View};
use crate::store::{Counts, Folder};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// The longest that news waits to be drawn.
const TICK: Duration = Duration::from_millis(100);

/// Shows the sweep until the user leaves. `count` gives the tasks of each step while no run tells of them.
pub fn watch(
    folder: Folder,
    count: impl FnMut() -> Result<Vec<(String, Counts)>, String> + Send + 'static,
) -> io::Result<()> {
    let mut screen = Screen::open()?;
    let (mut lookout, mut follower) = (Lookout::new(&folder, count), Follower::new(&folder));
    let states = Feed::start(LOOK_EVERY, move || lookout.look());
    let pasts = Feed::start(LOOK_EVERY, move || follower.read_on());
    let mut view = View::new(folder, std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()));
    let mut has_changed = true;
    loop {
        has_changed |= view.hear(states.latest(), pasts.latest());
        if std::mem::take(&mut has_changed) {
            screen.draw(|frame| view.draw(frame))?;
        }
        if event::poll(TICK)? {
            has_changed = true;
            if let Event::Key(key) = event::read()? {
                match view.press(key) {
                    Action::Stay => {}
                    Action::Suspend => screen.suspend()?,
                    Action::Leave => return Ok(()),
                }
            }
        }
    }
}
