//! The two halves in one process, with the test as their link and as the agent.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::facts::{AttemptId, Exit, TaskId, Usage};
use crate::protocol::{Launch, Report};
use crate::sources::Tracker;
use crate::staging::message::Piece;
use crate::staging::*;

pub struct Rig {
    pub place: tempfile::TempDir,
    pub home: Home,
    pub premises: Premises,
    pub shipper: Shipper,
    depot: Option<(Depot, mpsc::Receiver<ToEngine>)>,
    pub prefix: Option<PathBuf>,
    /// What came out of the shipper, other than messages and warnings.
    pub outs: VecDeque<Out>,
    pub warnings: Vec<String>,
    /// Bytes of files that crossed the link.
    pub sent: usize,
    pub returned: usize,
    pub held: Vec<[u8; 16]>,
    /// Changes the host's messages on their way.
    pub tamper: fn(&mut ToEngine),
}

impl Rig {
    pub fn new() -> Rig {
        Rig::with(|_, _| {})
    }

    pub fn with(adjust: impl FnOnce(&mut Home, &mut Premises)) -> Rig {
        let place = tempfile::tempdir().unwrap();
        let root = place.path().canonicalize().unwrap();
        let (folder, sweep_folder) = (root.join("project"), root.join("project/s.sweep"));
        let mut home = Home { resource: "node".into(), folder, sweep_folder, always_mirror: true, is_shared: false };
        let mut premises = Premises { cache: root.join("cache"), mirror: root.join("mirror"), cache_bytes: None };
        adjust(&mut home, &mut premises);
        fs::create_dir_all(home.sweep_folder.join("work")).unwrap();
        let (shipper, tamper) = (Shipper::new(home.clone()), |_: &mut ToEngine| {});
        let (depot, prefix, outs, warnings, sent, returned, held) = Default::default();
        let mut rig =
            Rig { place, home, premises, shipper, depot, prefix, outs, warnings, sent, returned, held, tamper };
        rig.next_sweep();
        rig
    }

    /// Both halves start afresh; only the cache stays.
    pub fn next_sweep(&mut self) {
        self.close();
        let (send, messages) = mpsc::channel();
        self.depot = Some((Depot::start(self.premises.clone(), move |message| drop(send.send(message))), messages));
        self.shipper = Shipper::new(self.home.clone());
        self.reconnect();
    }

    pub fn close(&mut self) {
        self.depot.take().into_iter().for_each(|(depot, _)| depot.close());
    }

    /// Loses what is on its way. Chunks left over from the old link still arrive, but are not counted.
    pub fn reconnect(&mut self) {
        while self.shipper.try_next().is_some() {}
        self.depot.iter().for_each(|(_, messages)| messages.try_iter().for_each(drop));
        self.held.clear();
        let sent = self.sent;
        self.shipper.connect(0.0);
        self.prefix = self.take(|out| if let Out::Sited(site) = out { Some(site.clone().unwrap()) } else { None });
        self.sent = sent;
    }

    /// Carries messages until `done`. The limit only keeps a broken test from hanging.
    #[track_caller]
    pub fn until(&mut self, done: impl Fn(&Rig) -> bool) {
        let began = Instant::now();
        while !done(self) {
            assert!(began.elapsed() < Duration::from_secs(30), "{:?} {:?}", self.outs, self.warnings);
            let (depot, messages) = self.depot.as_ref().unwrap();
            match self.shipper.try_next() {
                Some(Out::Send(message)) => {
                    self.sent += if let ToHost::Chunk { bytes, .. } = &message { bytes.0.len() } else { 0 };
                    depot.receive(over_the_wire(&message));
                }
                Some(Out::Report(Report::Trouble(warning))) => self.warnings.push(warning),
                Some(Out::Traffic { held, evicted, .. }) => {
                    self.held.retain(|hash| !evicted.contains(hash));
                    self.held.extend(held);
                }
                Some(out) => self.outs.push_back(out),
                None => {
                    if let Ok(mut message) = messages.recv_timeout(Duration::from_micros(200)) {
                        self.returned +=
                            if let ToEngine::Piece(_, Piece::Data(bytes)) = &message { bytes.0.len() } else { 0 };
                        (self.tamper)(&mut message);
                        self.shipper.receive(over_the_wire(&message));
                    }
                }
            }
        }
    }

    #[track_caller]
    pub fn take<T>(&mut self, pick: impl Fn(&Out) -> Option<T>) -> T {
        self.until(|rig| rig.outs.iter().any(|out| pick(out).is_some()));
        let index = self.outs.iter().position(|out| pick(out).is_some()).unwrap();
        pick(&self.outs.remove(index).unwrap()).unwrap()
    }

    /// The shipper's next message for the depot.
    pub fn withhold(&mut self) -> ToHost {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        loop {
            if let Out::Send(message) = runtime.block_on(self.shipper.next()) {
                return message;
            }
        }
    }

    pub fn deliver(&self, message: ToHost) {
        self.depot.as_ref().unwrap().0.receive(message);
    }

    pub fn here(&self, name: &str) -> PathBuf {
        self.home.folder.join(name)
    }

    pub fn there(&self, name: &str) -> PathBuf {
        mirrored(self.prefix.as_ref().unwrap(), &self.here(name))
    }

    pub fn freight(&self, inputs: &[&str]) -> Freight {
        let mut tracker = Tracker::new(&self.home.folder, &self.home.sweep_folder, Default::default());
        let patterns: Vec<_> = inputs.iter().map(|input| input.to_string()).collect();
        Freight {
            inputs: patterns.chunks(1).map(|pattern| tracker.inputs(pattern).unwrap()).collect(),
            ..Freight::default()
        }
    }

    pub fn launch(&mut self, attempt: u64, inputs: &[&str]) {
        self.shipper.launch(launch(attempt, &["true"]), self.freight(inputs));
    }

    #[track_caller]
    pub fn launched(&mut self) -> Launch {
        self.take(|out| if let Out::Launch(launch) = out { Some(launch.clone()) } else { None })
    }

    #[track_caller]
    pub fn start(&mut self, attempt: u64, inputs: &[&str]) {
        self.launch(attempt, inputs);
        assert_eq!(self.launched().attempt.0, attempt);
        let at = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        self.shipper.report(Report::Started { attempt: AttemptId(attempt), at, log_start: 0 });
    }

    pub fn report_end(&mut self, attempt: u64, code: i32) {
        let (attempt, exit, usage) =
            (AttemptId(attempt), Exit::Code(code), Usage { seconds: 60.0, ..Usage::default() });
        let (trace, metrics, stderr_tail) = Default::default();
        self.shipper.report(Report::Ended { attempt, exit, usage, trace, metrics, log: 0..0, stderr_tail });
    }

    #[track_caller]
    pub fn ended(&mut self) -> (u64, Exit) {
        self.take(|out| match out {
            Out::Report(Report::Ended { attempt, exit, .. }) => Some((attempt.0, exit.clone())),
            _ => None,
        })
    }

    #[track_caller]
    pub fn end(&mut self, attempt: u64, code: i32) -> Exit {
        self.report_end(attempt, code);
        self.ended().1
    }
}

fn over_the_wire<T: Serialize + DeserializeOwned>(message: &T) -> T {
    postcard::from_bytes(&postcard::to_stdvec(message).unwrap()).unwrap()
}

pub fn launch(attempt: u64, argv: &[&str]) -> Launch {
    let (ordinal, step, share, timeout, script, env, out, templates, outputs) = Default::default();
    let (attempt, task, argv) =
        (AttemptId(attempt), TaskId([0; 16]), Some(argv.iter().map(|word| word.to_string()).collect()));
    Launch {
        attempt,
        task,
        ordinal,
        step,
        share,
        timeout,
        script,
        argv,
        env,
        out,
        templates,
        outputs,
        checkpoint: None,
    }
}

pub fn write(path: PathBuf, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

#[track_caller]
pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

pub fn noise(seed: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
