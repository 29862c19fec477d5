//! One agent in a folder of its own, and what it has reported.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use sweepstake::facts::{AttemptId, Exit, ResourceId, Share, StepId, TaskId, Trace, Usage};
use sweepstake::host::process::{Pid, Stat};
use sweepstake::protocol::pack::{self, Stream};
use sweepstake::protocol::{Launch, Report, Request, Settings, StepSettings};
use sweepstake::resource::{Arrival, ChildAgent};
use tokio::sync::mpsc;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Rig {
    pub connection: Option<ChildAgent>,
    pub settings: Settings,
    pub reports: Vec<Report>,
    pub closed: Option<String>,
    inbox: mpsc::Receiver<(ResourceId, Arrival)>,
    launched: u64,
    _root: tempfile::TempDir,
}

#[derive(Debug)]
pub struct End {
    pub exit: Exit,
    pub usage: Usage,
    pub trace: Trace,
    pub metrics: Vec<(String, String)>,
    pub log: Range<u64>,
    pub stderr_tail: String,
}

pub fn words(items: &[&str]) -> Vec<String> {
    items.iter().map(|item| item.to_string()).collect()
}

pub fn pairs(items: &[(&str, &str)]) -> Vec<(String, String)> {
    items.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

pub fn script(text: &str) -> Launch {
    Launch {
        attempt: AttemptId(0),
        task: TaskId([0xab; 16]),
        ordinal: 1,
        step: StepId(0),
        share: Share { cores: 1, ..Share::default() },
        timeout: None,
        script: Some(text.into()),
        argv: None,
        env: Vec::new(),
        out: None,
        templates: Vec::new(),
        outputs: Vec::new(),
        checkpoint: None,
    }
}

pub fn argv(items: &[&str]) -> Launch {
    Launch { script: None, argv: Some(words(items)), ..script("") }
}

pub fn alive(pid: Pid) -> bool {
    Stat::of(pid).is_some_and(|stat| !stat.is_dead())
}

impl Rig {
    pub fn new() -> Rig {
        Rig::with(|_| {})
    }

    pub fn with(adjust: impl FnOnce(&mut Settings)) -> Rig {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().canonicalize().unwrap();
        let sweep_folder = folder.join("s.sweep");
        fs::create_dir(&sweep_folder).unwrap();
        let mut settings = Settings {
            resource: "here".into(),
            capacity: Share { cores: 4, gpus: 0, memory: 1 << 40 },
            pack: sweep_folder.join("pack"),
            steps: vec![StepSettings { shell: words(&["bash", "-eo", "pipefail", "-c"]), ..StepSettings::default() }],
            folder,
            sweep_folder,
            ..Settings::default()
        };
        adjust(&mut settings);
        let (sender, inbox) = mpsc::channel(4096);
        let program = Path::new(env!("CARGO_BIN_EXE_sweepstake"));
        let connection = Some(ChildAgent::start(program, ResourceId(0), settings.clone(), sender).unwrap());
        Rig { connection, settings, reports: Vec::new(), closed: None, inbox, launched: 0, _root: root }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.settings.folder.join(name)
    }

    pub fn agent(&self) -> Pid {
        self.connection.as_ref().unwrap().pid()
    }

    pub fn send(&mut self, request: Request) {
        let connection = self.connection.as_mut().unwrap();
        connection.send(&request);
        connection.flush();
    }

    pub fn launch(&mut self, launch: Launch) -> AttemptId {
        self.launched += 1;
        let attempt = AttemptId(self.launched);
        self.send(Request::Launch(Launch { attempt, ..launch }));
        attempt
    }

    /// Takes in reports until `found` gives something.
    pub async fn until<T>(&mut self, mut found: impl FnMut(&Rig) -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            if let Some(value) = found(self) {
                return value;
            }
            assert!(start.elapsed() < PATIENCE, "closed: {:?}; last: {:?}", self.closed, self.reports.last());
            match tokio::time::timeout(Duration::from_millis(10), self.inbox.recv()).await {
                Ok(Some((_, Arrival::Reports(reports)))) => self.reports.extend(reports),
                Ok(Some((_, Arrival::Closed(reason)))) => self.closed = Some(reason),
                Ok(None) => tokio::time::sleep(Duration::from_millis(10)).await,
                Ok(Some(_)) | Err(_) => {}
            }
        }
    }

    pub fn ended(&self, id: AttemptId) -> Option<End> {
        let is_it = |report: &&Report| matches!(report, Report::Ended { attempt, .. } if *attempt == id);
        let Report::Ended { exit, usage, trace, metrics, log, stderr_tail, .. } =
            self.reports.iter().find(is_it)?.clone()
        else {
            return None;
        };
        Some(End { exit, usage, trace, metrics, log, stderr_tail })
    }

    pub async fn end(&mut self, id: AttemptId) -> End {
        self.until(|rig| rig.ended(id)).await
    }

    pub async fn run(&mut self, launch: Launch) -> End {
        let id = self.launch(launch);
        self.end(id).await
    }

    /// The stdout of an attempt that must succeed.
    pub async fn output(&mut self, launch: Launch) -> String {
        let id = self.launch(launch);
        let end = self.end(id).await;
        assert_eq!(end.exit, Exit::Code(0), "{}", end.stderr_tail);
        self.log(id, Stream::Stdout, end.log)
    }

    pub fn log(&self, id: AttemptId, stream: Stream, range: Range<u64>) -> String {
        let mut text = Vec::new();
        pack::read(&self.settings.pack, id, stream, range, &mut text).unwrap();
        String::from_utf8(text).unwrap()
    }

    /// Waits until attempts have put this many process ids into the file `pids`.
    pub async fn pids(&mut self, count: usize) -> Vec<Pid> {
        self.until(|rig| {
            let text = fs::read_to_string(rig.path("pids")).ok()?;
            Some(text.lines().map(|line| line.parse().unwrap()).collect::<Vec<_>>()).filter(|pids| pids.len() == count)
        })
        .await
    }
}
