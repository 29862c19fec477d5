//! What is on the screen, and what each key does to it.

use ratatui::Frame;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Constraint, Layout};
use ratatui::style::{Color, Stylize};
use ratatui::text::Line;
use ratatui::widgets::Paragraph;

use super::board;
use super::log::Log;
use super::panes::{self, Pane};
use super::scene::{Past, State};
use crate::facts::AttemptId;
use crate::store::Folder;
use crate::words::{self, printable};

const ATTEMPTS: usize = 1;

#[derive(Debug, PartialEq)]
pub enum Action {
    Stay,
    Suspend,
    Leave,
}

pub struct View {
    folder: Folder,
    has_colour: bool,
    state: State,
    past: Past,
    /// Why the state, or the past, is not up to date.
    troubles: [Option<String>; 2],
    panes: [Pane; 3],
    focus: usize,
    row: usize,
    /// The attempt that the user has moved to, which the cursor follows.
    pinned: Option<AttemptId>,
    scrolls: [usize; 3],
    page: isize,
    log: Option<Log>,
}

fn panes(state: &State, past: &Past) -> [Pane; 3] {
    [panes::resources(state, past), panes::attempts(state, past), panes::failures(past)]
}

impl View {
    pub fn new(folder: Folder, has_colour: bool) -> View {
        let (state, past) = Default::default();
        View {
            folder,
            has_colour,
            panes: panes(&state, &past),
            state,
            past,
            troubles: [None, None],
            focus: ATTEMPTS,
            row: 0,
            pinned: None,
            scrolls: [0; 3],
            page: 1,
            log: None,
        }
    }

    /// Whether anything has changed.
    pub fn hear(&mut self, state: Option<Result<State, String>>, past: Option<Result<Past, String>>) -> bool {
        let has_news = state.is_some() || past.is_some();
        if let Some(state) = state {
            self.troubles[0] = state.map(|state| self.state = state).err();
        }
        if let Some(past) = past {
            self.troubles[1] = past.map(|past| self.past = past).err();
        }
        if has_news {
            self.panes = panes(&self.state, &self.past);
            let rows = &self.panes[self.focus].rows;
            let pinned = self.pinned.and_then(|id| rows.iter().position(|row| row.id == Some(id)));
            self.row = pinned.unwrap_or(self.row).min(rows.len().saturating_sub(1));
        }
        let Some(log) = &mut self.log else { return has_news };
        let is_shown = |id| id == log.attempt.start.attempt;
        if let Some(ended) = self.past.ended.iter().find(|ended| is_shown(ended.start.attempt)) {
            log.attempt = ended.clone();
        }
        log.hear() || has_news
    }

    pub fn press(&mut self, key: KeyEvent) -> Action {
        let rows = match key.code {
            KeyCode::Up | KeyCode::Char('k') => -1,
            KeyCode::Down | KeyCode::Char('j') => 1,
            KeyCode::PageUp | KeyCode::Char('b') => -self.page,
            KeyCode::PageDown | KeyCode::Char(' ') => self.page,
            KeyCode::Home | KeyCode::Char('g') => isize::MIN,
            KeyCode::End | KeyCode::Char('G') => isize::MAX,
            _ => 0,
        };
        let with_control = key.modifiers.contains(KeyModifiers::CONTROL);
        match (key.code, &mut self.log) {
            (KeyCode::Char('c'), _) if with_control => return Action::Leave,
            (KeyCode::Char('z'), _) if with_control => return Action::Suspend,
            (KeyCode::Char('q') | KeyCode::Esc | KeyCode::Enter, Some(_)) => self.log = None,
            (KeyCode::Tab | KeyCode::BackTab, Some(log)) => log.switch(),
            (_, Some(log)) => log.scroll(rows),
            (KeyCode::Char('q'), None) => return Action::Leave,
            (KeyCode::Tab, None) => self.turn(1),
            (KeyCode::BackTab, None) => self.turn(2),
            (KeyCode::Enter | KeyCode::Char('l'), None) => {
                let attempt = self.panes[self.focus].rows.get(self.row).and_then(|row| row.attempt.clone());
                self.log = attempt.map(|attempt| Log::open(&self.folder, attempt));
            }
            (_, None) if rows != 0 => {
                let list = &self.panes[self.focus].rows;
                self.row = self.row.saturating_add_signed(rows).min(list.len().saturating_sub(1));
                // At the top it stays at the top, where the news is.
                self.pinned = list.get(self.row).filter(|_| self.row > 0).and_then(|row| row.id);
            }
            _ => {}
        }
        Action::Stay
    }

    /// To the next list that has a row.
    fn turn(&mut self, stride: usize) {
        let mut others = (1..3).map(|turns| (self.focus + turns * stride) % 3);
        if let Some(next) = others.find(|&next| !self.panes[next].rows.is_empty()) {
            (self.focus, self.row, self.pinned) = (next, 0, None);
        }
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        let [body, foot] = Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
        self.page = (body.height / 2).max(1) as isize;
        let keys = match &mut self.log {
            Some(log) => {
                log.draw(frame, body);
                [("q", "back"), ("↑↓", "scroll"), ("Tab", "other stream"), ("End", "follow")]
            }
            None => {
                let mut head = board::head(&words::path(self.folder.root()), &self.state, &self.past, body);
                let troubles = self.troubles.iter().flatten().flat_map(|trouble| trouble.lines().take(8));
                head.extend(troubles.map(|line| Line::from(printable(line).into_owned()).red()));
                let [top, rest] =
                    Layout::vertical([Constraint::Length(head.len() as u16), Constraint::Fill(1)]).areas(body);
                frame.render_widget(Paragraph::new(head), top);
                board::lists(frame, rest, &self.panes, (self.focus, self.row), &mut self.scrolls);
                [("q", "quit"), ("↑↓", "choose"), ("Tab", "next list"), ("Enter", "log")]
            }
        };
        let keys = keys.into_iter().flat_map(|(key, meaning)| [key.bold(), format!(" {meaning}   ").dim()]);
        frame.render_widget(keys.collect::<Line>(), foot);
        if !self.has_colour {
            frame.buffer_mut().content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
        }
    }
}
