//! Takes over the terminal, and gives it back on a return, an error, a panic, a signal or Ctrl-Z.

use std::io::{self, Write};

use ratatui::crossterm::terminal::{Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute, terminal};
use ratatui::prelude::CrosstermBackend;
use ratatui::{Frame, Terminal};
use rustix::process::{Signal, kill_current_process_group};
use tokio::signal::unix::{SignalKind, signal};

const ENDINGS: [i32; 7] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2, libc::SIGXCPU];

pub struct Screen(Terminal<CrosstermBackend<io::Stdout>>);

impl Screen {
    pub fn open() -> io::Result<Screen> {
        restore_on_signals()?;
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            // With a reader gone, the view would stand still and look live.
            leave(101, || report(panic));
        }));
        let screen = Screen(Terminal::new(CrosstermBackend::new(io::stdout()))?);
        enter()?;
        Ok(screen)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> io::Result<()> {
        let _whole_frame = io::stdout().lock();
        self.0.draw(draw).map(drop)
    }

    /// Does what Ctrl-Z would outside raw mode, and returns after `fg`.
    pub fn suspend(&mut self) -> io::Result<()> {
        restore();
        kill_current_process_group(Signal::TSTP)?;
        enter()?;
        // The screen is blank, so the next frame must be drawn whole.
        self.0.swap_buffers();
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

fn enter() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, Clear(ClearType::All))
}

/// The terminal may be gone, which is no error here.
fn restore() {
    let _ = terminal::disable_raw_mode();
    let _ = execute!(io::stdout(), LeaveAlternateScreen, cursor::Show);
}

/// Holds stdout to the end, so that no frame is drawn over the user's screen.
fn leave(status: i32, last_words: impl FnOnce()) {
    let mut stdout = io::stdout().lock();
    restore();
    let _ = stdout.flush();
    last_words();
    std::process::exit(status);
}

fn restore_on_signals() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    for number in ENDINGS {
        let mut arrivals = runtime.block_on(async { signal(SignalKind::from_raw(number)) })?;
        runtime.spawn(async move { arrivals.recv().await.map(|()| leave(128 + number, || {})) });
    }
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    Ok(())
}
