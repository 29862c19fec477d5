//! Three real OpenSSH hosts in private namespaces, which see nothing of a project's folder.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::project::Project;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/remote/ssh-sandbox.sh");

/// Everything in it ends when it is dropped.
pub struct Sandbox {
    pub folder: PathBuf,
}

impl Sandbox {
    /// Makes `hosts` the project's configured resource `lab`, with more `keys`.
    pub fn start(project: &Project, hosts: &str, keys: &str) -> Sandbox {
        let sandbox = Sandbox { folder: project.outside("ssh") };
        sandbox.act("start", &[]);
        let options = format!("[-F, {}/config]", sandbox.folder.display());
        project.write(
            "../config/sweepstake/resources.yaml",
            &format!("lab: {{ssh: {hosts}, ssh_options: {options}, {keys}}}"),
        );
        sandbox
    }

    /// One of the script's verbs.
    #[track_caller]
    pub fn act(&self, verb: &str, arguments: &[&str]) {
        let output = self.command(verb).args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    /// Where a path of a host is on this machine.
    pub fn path(&self, host: &str, path: &str) -> PathBuf {
        self.folder.join(format!("{host}/fs{path}"))
    }

    /// How many lines attempts have added to the host's `/tmp/trail`.
    pub fn trail(&self, host: &str) -> usize {
        fs::read_to_string(self.path(host, "/tmp/trail")).map_or(0, |text| text.lines().count())
    }

    fn command(&self, verb: &str) -> Command {
        let mut command = Command::new("bash");
        command.args([SCRIPT, verb]).arg(&self.folder);
        command
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let _ = self.command("stop").status();
    }
}
