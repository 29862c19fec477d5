//! The view on ratatui's test terminal.

use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use ratatui::style::Color;

use super::scene::{Cause, Past, Phase, State};
use super::view::{Action, View};
use crate::facts::{AttemptId, Kind, Span};
use crate::store::{Counts, Folder, ResourceStanding, RunningAttempt, Standing, Status};

fn attempt(id: u64, label: &str, kind: Kind, is_racing: bool) -> RunningAttempt {
    RunningAttempt {
        attempt: AttemptId(id),
        label: label.into(),
        resource: "node1".into(),
        kind,
        seconds: 42.0,
        predicted: Some(Span { low: 8.0, median: 10.0, high: 13.0 }),
        progress: Some(0.4),
        is_resumed: false,
        overdue: is_racing && kind == Kind::First,
        is_racing,
    }
}

fn running(running: Vec<RunningAttempt>) -> State {
    let resource = |index| ResourceStanding {
        name: format!("node{index}"),
        state: if index == 30 { "shut out" } else { "up" }.into(),
        busy_cores: 3,
        cores: 4,
        slowness: Some(4.0),
        crowding: 1.0,
    };
    let mut counts = Counts::all(Status::Done, 30);
    counts[Status::Pending] = 70;
    let standing = Standing {
        forecast: Some(Span { low: 50.0, median: 60.0, high: 90.0 }),
        resources: (1..=40).map(resource).collect(),
        running,
        ..Standing::default()
    };
    State {
        phase: Phase::Running { owner: "elsewhere".into(), silence: 0.0 },
        steps: vec![("s".into(), counts)],
        standing,
    }
}

fn failing(words: &str) -> Past {
    let cause = Cause { words: words.into(), count: 7, faults: "command".into(), example: None };
    Past { causes: vec![cause], ..Past::default() }
}

fn view(state: State, past: Past, has_colour: bool) -> View {
    let mut view = View::new(Folder::open(&tempfile::tempdir().unwrap().path().join("s.sweep")).unwrap(), has_colour);
    view.hear(Some(Ok(state)), Some(Ok(past)));
    view
}

fn drawn(view: &mut View, width: u16, height: u16) -> Buffer {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| view.draw(frame)).unwrap().buffer.clone()
}

fn lines(view: &mut View) -> Vec<String> {
    drawn(view, 80, 24).content.chunks(80).map(|row| row.iter().map(|cell| cell.symbol()).collect()).collect()
}

#[track_caller]
fn assert_line(view: &mut View, words: &[&str]) {
    let lines = lines(view);
    assert!(lines.iter().any(|line| words.iter().all(|word| line.contains(word))), "{words:?}:\n{}", lines.join("\n"));
}

fn many() -> Vec<RunningAttempt> {
    (1..100).map(|n| attempt(n, &format!("n={n};"), Kind::First, false)).collect()
}

#[test]
fn a_crowded_sweep_shows_its_races_troubles_and_failures_at_80_by_24() {
    let race = [attempt(200, "n=0", Kind::First, true), attempt(201, "n=0", Kind::Replica, true)];
    let view = &mut view(running(race.into_iter().chain(many()).collect()), failing("exit code 1: diverged"), true);
    assert_line(view, &["30 of 100 done"]);
    assert_line(view, &["ends in 60.0 s (50.0 s to 90.0 s)"]);
    assert_line(view, &["node30", "shut out", "3/4", "0.25x"]);
    assert_line(view, &["n=0", "42.0 s", "8.0-13.0 s", "40%", "overdue, raced"]);
    assert_line(view, &["↳ n=0", "replica"]);
    assert_line(view, &["7", "command", "exit code 1: diverged"]);
}

#[test]
fn the_cursor_stays_on_its_attempt_while_the_list_changes() {
    let view = &mut view(running(many()), Past::default(), true);
    (0..50).for_each(|_| assert_eq!(view.press(KeyCode::Down.into()), Action::Stay));
    assert_line(view, &["> n=51;"]);
    view.hear(Some(Ok(running(many().split_off(20)))), None);
    assert_line(view, &["> n=51;"]);
    assert_eq!(view.press(KeyCode::Char('q').into()), Action::Leave);
}

#[test]
fn hostile_text_is_spelled_out_and_fits_any_terminal() {
    let label = format!("v=\x1b[2J{} seed=9", "日本".repeat(200));
    let view = &mut view(running(vec![attempt(1, &label, Kind::First, false)]), failing("\x1b]0;x\x07"), true);
    assert_line(view, &["v=\\u{1b}[2J", "seed=9", "node1"]);
    assert_line(view, &["\\u{1b}]0;x\\u{7}"]);
    for (width, height) in [(0, 0), (1, 1), (10, 3), (20, 8), (40, 100), (300, 5)] {
        assert!(!drawn(view, width, height).content.iter().any(|cell| cell.symbol().contains(char::is_control)));
    }
}

#[test]
fn a_run_that_has_fallen_silent_promises_no_finish_time() {
    let state = State { phase: Phase::Running { owner: String::new(), silence: 50.0 }, ..running(many()) };
    let view = &mut view(state, Past::default(), true);
    assert_line(view, &["no word from the run for 50.0 s"]);
    assert!(!lines(view).concat().contains("ends in"));
}

#[test]
fn trouble_with_the_folder_is_shown_until_it_passes() {
    let view = &mut view(running(many()), Past::default(), true);
    view.hear(Some(Err("stale file handle".into())), None);
    assert_line(view, &["stale file handle"]);
    view.hear(Some(Ok(running(many()))), None);
    assert!(!lines(view).concat().contains("stale file handle"));
}

#[test]
fn colour_can_be_turned_off() {
    for has_colour in [true, false] {
        let screen = drawn(&mut view(running(many()), failing("diverged"), has_colour), 80, 24);
        assert_eq!(screen.content.iter().any(|cell| cell.fg != Color::Reset), has_colour);
    }
}
