//! A spec in a folder of its own, with its own knowledge base.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

pub type Row = BTreeMap<String, String>;

/// Tasks may append lines to `$TRAIL`, which lies outside the spec's folder.
pub struct Project {
    place: tempfile::TempDir,
    pub folder: PathBuf,
    /// More variables for its commands.
    pub env: Vec<(String, String)>,
}

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

/// A `run` in the background, which is killed when dropped.
pub struct Background(Child);

impl Project {
    pub fn new(spec: &str) -> Project {
        let place = tempfile::tempdir().unwrap();
        let project = Project { folder: place.path().canonicalize().unwrap().join("project"), place, env: Vec::new() };
        project.write("s.yaml", spec);
        project
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn edit(&self, old: &str, new: &str) {
        let spec = read(self.folder.join("s.yaml"));
        assert!(spec.contains(old));
        self.write("s.yaml", &spec.replace(old, new));
    }

    pub fn outside(&self, name: &str) -> PathBuf {
        self.place.path().join(name)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.command_under(&[], arguments)
    }

    /// `wrapper` is the words that come before the program.
    pub fn command_under(&self, wrapper: &[&str], arguments: &[&str]) -> Command {
        let program = std::env::var("SWEEPSTAKE_UNDER_TEST").unwrap_or(env!("CARGO_BIN_EXE_sweepstake").into());
        let words = [wrapper, &[&program], arguments].concat();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(&self.folder).stdin(Stdio::null());
        command.env("TRAIL", self.outside("trail"));
        command.env("SWEEPSTAKE_KNOWLEDGE", self.outside("knowledge")).env("XDG_CONFIG_HOME", self.outside("config"));
        command.env("XDG_CACHE_HOME", self.outside("cache")).envs(self.env.clone());
        command
    }

    #[track_caller]
    pub fn exits(&self, status: i32, arguments: &[&str]) -> Printed {
        self.exits_under(&[], status, arguments)
    }

    #[track_caller]
    pub fn exits_under(&self, wrapper: &[&str], status: i32, arguments: &[&str]) -> Printed {
        let output = self.command_under(wrapper, arguments).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(output.status.code() == Some(status) && !stderr.contains("panicked"), "{}: {stderr}", output.status);
        Printed { stdout, stderr }
    }

    #[track_caller]
    pub fn call(&self, arguments: &[&str]) -> String {
        self.exits(0, arguments).stdout
    }

    /// Gives stderr.
    #[track_caller]
    pub fn run(&self, status: i32, options: &[&str]) -> String {
        self.exits(status, &[&["run", "s.yaml"], options].concat()).stderr
    }

    pub fn start(&self, options: &[&str]) -> Background {
        self.start_under(&[], options)
    }

    pub fn start_under(&self, wrapper: &[&str], options: &[&str]) -> Background {
        let mut command = self.command_under(wrapper, &[&["run", "s.yaml"], options].concat());
        let stderr = fs::File::create(self.outside("stderr")).unwrap();
        Background(command.stdout(Stdio::null()).stderr(stderr).process_group(0).spawn().unwrap())
    }

    #[track_caller]
    pub fn rows(&self, options: &[&str]) -> Vec<Row> {
        rows(&self.call(&[&["export", "s.yaml"], options].concat()))
    }

    #[track_caller]
    pub fn column(&self, name: &str) -> Vec<String> {
        column(&self.rows(&[]), name)
    }

    pub fn stats(&self) -> serde_json::Value {
        serde_json::from_str(&self.call(&["stats", "s.yaml", "--json"])).unwrap()
    }

    /// Sorted.
    pub fn trail(&self) -> Vec<String> {
        let trail = fs::read_to_string(self.outside("trail")).unwrap_or_default();
        let mut lines: Vec<_> = trail.lines().map(String::from).collect();
        lines.sort();
        lines
    }
}

impl Background {
    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.0)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process_group(self.pid(), signal).unwrap();
    }

    pub fn status(mut self) -> Option<i32> {
        until("the run has ended", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn rows(csv: &str) -> Vec<Row> {
    csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect()
}

pub fn column(rows: &[Row], name: &str) -> Vec<String> {
    rows.iter().map(|row| row[name].clone()).collect()
}

#[track_caller]
pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.as_ref().display()))
}

/// The contents of one file of each row's result.
pub fn results(rows: &[Row], name: &str) -> Vec<String> {
    rows.iter().map(|row| read(Path::new(&row["task_out"]).join(name))).collect()
}

pub fn is_alive(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

/// The limit only keeps a broken test from hanging.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in:\n{text}");
    }
}
