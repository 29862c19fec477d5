//! A cluster of four nodes for one project: n1 and n2 in `short`, n3 and n4 in `long`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::project::{Project, until};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/slurm/slurm-sandbox.sh");
pub const SHORT: &str = "resources:\n  short: {slurm: {partition: short, time: 5m, max: 1}, cores: 4}\n";
/// A task that says where it began, and ends when the test lets it.
pub const GATED: &str =
    r#"hostname >> $TRAIL; echo before; until [ -e "$TRAIL.gate" ]; do sleep 0.05; done; echo after"#;

/// Everything in it ends when it is dropped.
pub struct Cluster {
    folder: PathBuf,
    pub project: Project,
}

impl Cluster {
    pub fn new(spec: &str) -> Cluster {
        Cluster::with(spec, &[])
    }

    /// `settings` are the script's variables.
    pub fn with(spec: &str, settings: &[(&str, &str)]) -> Cluster {
        let mut project = Project::new(spec);
        // munged refuses a socket below a private folder.
        fs::set_permissions(project.outside(""), fs::Permissions::from_mode(0o711)).unwrap();
        let (folder, path) = (project.outside("slurm"), std::env::var("PATH").unwrap());
        project.env.push(("PATH".into(), format!("{0}/front:{0}/bin:{path}", folder.display())));
        let cluster = Cluster { folder, project };
        succeed(cluster.script("start").envs(settings.iter().copied()));
        cluster
    }

    /// One of the script's verbs.
    #[track_caller]
    pub fn act(&self, verb: &str, argument: &str) {
        succeed(self.script(verb).arg(argument));
    }

    /// Runs one of Slurm's commands where the project's would run, and gives the lines that it printed.
    #[track_caller]
    pub fn slurm(&self, program: &str, arguments: &[&str]) -> Vec<String> {
        let (mut command, ours) = (Command::new(self.folder.join("bin").join(program)), self.project.command(&[]));
        command.envs(ours.get_envs().filter_map(|(name, value)| Some((name, value?))));
        succeed(command.args(arguments).current_dir(&self.project.folder)).lines().map(String::from).collect()
    }

    /// The ids of the jobs in these states.
    pub fn jobs(&self, states: &str) -> Vec<String> {
        self.slurm("squeue", &["--noheader", "--format=%i", "--sort=i", "--states", states])
    }

    /// Takes both nodes of `short` with somebody else's job, and gives its id.
    pub fn fill_short(&self) -> String {
        let options = ["--parsable", "-pshort", "-N2", "--exclusive", "-o/dev/null", "--wrap=sleep 500"];
        let job = self.slurm("sbatch", &options).remove(0);
        until("the other job ran", || self.jobs("R").contains(&job));
        job
    }

    /// Puts a script in front of one of Slurm's commands, which is `$real` to it.
    pub fn front(&self, program: &str, script: &str) {
        let (path, real) = (self.folder.join("front").join(program), self.folder.join("bin").join(program));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, format!("#!/bin/sh\nreal={}\n{script}\n", real.display())).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn await_trail(&self, lines: usize) {
        until(&format!("{lines} attempts began"), || self.project.trail().len() >= lines);
    }

    pub fn open_gate(&self) {
        fs::write(self.project.outside("trail.gate"), "").unwrap();
    }

    #[track_caller]
    pub fn await_only(&self, jobs: &[String]) {
        until("the sweep's jobs had left the queue", || self.jobs("PD,R,CG") == jobs);
    }

    fn script(&self, verb: &str) -> Command {
        let mut command = Command::new("bash");
        command.args([SCRIPT, verb]).arg(&self.folder);
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", fs::read_to_string(self.project.outside("stderr")).unwrap_or_default());
        }
        let _ = self.script("stop").status();
    }
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
