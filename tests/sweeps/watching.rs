//! `status --watch` on a real terminal: a tmux server of the test's own.

use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use crate::project::*;

/// A shell at 80x24, in the project's folder.
struct Terminal<'a>(&'a Project);

impl Terminal<'_> {
    fn open(project: &Project) -> Terminal<'_> {
        let terminal = Terminal(project);
        terminal.tmux(&["new-session", "-d", "-x", "80", "-y", "24", "bash --norc --noprofile"]);
        terminal
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        let mut tmux = Command::new("tmux");
        tmux.envs(self.0.command(&[]).get_envs().filter_map(|(name, value)| Some((name, value?))));
        tmux.env("SWEEPSTAKE", env!("CARGO_BIN_EXE_sweepstake")).env("HISTFILE", "/dev/null").env_remove("TMUX");
        tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(self.0.outside("tmux")).current_dir(&self.0.folder);
        String::from_utf8_lossy(&tmux.args(arguments).output().expect("tmux is installed").stdout).into_owned()
    }

    fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    fn watch(&self) {
        self.press(&[r#"sh -c 'echo $$ > pid; exec "$SWEEPSTAKE" status s.yaml --watch'; echo "status $?.""#, "Enter"]);
    }

    #[track_caller]
    fn shows(&self, words: &[&str]) {
        until(&format!("the screen shows {words:?}"), || {
            let screen = self.tmux(&["capture-pane", "-p"]);
            words.iter().all(|word| screen.contains(word))
        });
    }

    /// The main screen is back, with a cursor.
    #[track_caller]
    fn is_restored(&self) {
        assert_eq!(self.tmux(&["display", "-p", "#{alternate_on} #{cursor_flag}"]), "0 1\n");
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

#[test]
fn a_sweep_is_followed_from_before_its_run_until_after_it_with_its_logs() {
    let project = Project::new(
        r#"
parameters: {n: 1..2}
run: |
  test {{n}} = 1 || { printf 'Traceback\n\033[2Jno such mesh\n' >&2; exit 3; }
  echo warming up; until test -e go; do sleep 0.05; done; echo all warm
"#,
    );
    let terminal = Terminal::open(&project);
    terminal.watch();
    terminal.shows(&["has not run yet", "0 of 2 done"]);
    let run = project.start(&["-j", "2"]);
    terminal.shows(&["is running", "1 failed, 1 running", "> n=1", "exit code 3: \\u{1b}[2Jno such mesh"]);
    terminal.press(&["Enter"]);
    terminal.shows(&["stdout", "warming up"]);
    project.write("go", "");
    terminal.shows(&["all warm", ": won"]);
    assert_eq!(run.status(), Some(1));
    terminal.press(&["q", "Tab", "Enter"]);
    terminal.shows(&["n=2", "stderr", "Traceback"]);
    terminal.press(&["q"]);
    terminal.shows(&["is not running", "1 of 2 done, 1 failed"]);
    terminal.press(&["q"]);
    terminal.shows(&["status 0."]);
    terminal.is_restored();
}

#[test]
fn the_terminal_is_restored_however_the_view_ends() {
    let project = Project::new("run: 'true'");
    project.run(0, &[]);
    let terminal = Terminal::open(&project);
    terminal.press(&["stty -g > before", "Enter"]);
    for signal in [Signal::TERM, Signal::INT, Signal::QUIT, Signal::HUP] {
        terminal.watch();
        terminal.shows(&["is complete"]);
        let pid = Pid::from_raw(read(project.folder.join("pid")).trim().parse().unwrap()).unwrap();
        kill_process(pid, signal).unwrap();
        terminal.shows(&[&format!("status {}.", 128 + signal.as_raw())]);
        terminal.is_restored();
    }
    terminal.watch();
    terminal.shows(&["is complete"]);
    terminal.press(&["C-z"]);
    terminal.shows(&["Stopped"]);
    terminal.is_restored();
    terminal.press(&[r#"fg; stty -g | cmp before && echo "same $?.""#, "Enter"]);
    terminal.shows(&["is complete", "Resources"]);
    terminal.press(&["C-c"]);
    terminal.shows(&["same 0."]);
    terminal.is_restored();
}

#[test]
fn without_a_terminal_it_points_to_plain_status() {
    let printed = Project::new("run: 'true'").exits(2, &["status", "s.yaml", "--watch"]);
    assert_mentions(&printed.stderr, &["needs a terminal"]);
    assert_eq!(printed.stdout, "");
}
