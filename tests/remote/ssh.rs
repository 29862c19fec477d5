//! Real OpenSSH servers. `.ci/run` installs them and runs these tests.

use std::fs;
use std::process::Command;

use sweepstake::host::process::Signal;

use crate::project::{Project, assert_mentions, read, results, until};
use crate::sandbox::Sandbox;

const HOSTS: [&str; 3] = ["host1", "host2", "host3"];
const ALL: &str = "[host1, host2, host3]";
const GATED: &str = "run: echo >> /tmp/trail; until [ -e /tmp/gate ]; do sleep 0.05; done; hostname > {{out}}/host";

fn open_gate(sandbox: &Sandbox, host: &str) {
    fs::write(sandbox.path(host, "/tmp/gate"), "").unwrap();
}

fn processes(sandbox: &Sandbox, host: &str) -> String {
    let output = Command::new(sandbox.folder.join("bin/ssh")).args([host, "cat /proc/[0-9]*/comm"]).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs root and OpenSSH"]
fn every_host_works_over_one_connection_whatever_its_login_prints() {
    let project = Project::new(&format!("parameters: {{i: 1..6}}\n{GATED} ${{SECRET-}}"));
    let sandbox = Sandbox::start(&project, ALL, "cores: 2");
    fs::write(sandbox.path("host1", "/root/.bashrc"), "echo Welcome; printf 'no newline'; echo warning >&2").unwrap();
    let mut run = project.command(&["run", "s.yaml", "--quiet"]).env("SECRET", "--bad-option").spawn().unwrap();
    until("all hosts were full", || HOSTS.map(|host| sandbox.trail(host)) == [2; 3]);
    HOSTS.iter().for_each(|host| open_gate(&sandbox, host));
    assert!(run.wait().unwrap().success());
    let mut hosts = results(&project.rows(&[]), "host");
    hosts.sort();
    assert_eq!(hosts.concat(), "host1\nhost1\nhost2\nhost2\nhost3\nhost3\n");
    // The sandbox itself logs in once as it starts.
    assert_eq!(read(sandbox.folder.join("host1/sshd.log")).matches("Accepted publickey").count(), 2);
}

#[test]
#[ignore = "needs root and OpenSSH"]
fn a_host_whose_key_is_unknown_is_refused() {
    let project = Project::new("");
    let sandbox = Sandbox::start(&project, "[host1, host2]", "");
    let known = read(sandbox.folder.join("known_hosts"));
    fs::write(sandbox.folder.join("known_hosts"), known.lines().next().unwrap()).unwrap();
    assert_mentions(&project.exits(1, &["resources"]).stdout, &[" reachable", "lab/host2: ", "Host key verification"]);
}

#[test]
#[ignore = "needs root and OpenSSH"]
fn running_work_outlives_the_coordinator_and_the_link() {
    let project = Project::new(&format!("parameters: {{i: 1..2}}\n{GATED}"));
    let sandbox = Sandbox::start(&project, "host1", "cores: 2");
    let run = project.start(&[]);
    until("both began", || sandbox.trail("host1") == 2);
    sandbox.act("link", &["host1", "down"]);
    drop(run);
    open_gate(&sandbox, "host1");
    sandbox.act("link", &["host1", "up"]);
    project.run(0, &[]);
    assert_eq!((results(&project.rows(&[]), "host").len(), sandbox.trail("host1")), (2, 2));
}

#[test]
#[ignore = "needs root and OpenSSH"]
fn a_dead_hosts_tasks_run_elsewhere() {
    let project = Project::new(&format!("parameters: {{i: 1..2}}\n{GATED}"));
    let sandbox = Sandbox::start(&project, "[host1, host2]", "cores: 1, lease: 5s");
    let run = project.start(&[]);
    until("both began", || sandbox.trail("host1") + sandbox.trail("host2") == 2);
    sandbox.act("kill-host", &["host2"]);
    open_gate(&sandbox, "host1");
    assert_eq!(run.status(), Some(0));
    assert_eq!(results(&project.rows(&[]), "host"), ["host1\n"; 2]);
}

#[test]
#[ignore = "needs root and OpenSSH"]
fn a_flood_of_output_on_a_slow_link_holds_up_neither_heartbeats_nor_an_interrupt() {
    let project = Project::new("run: head -c 100000000 /dev/zero; sleep 7; echo >> /tmp/trail; sleep 600");
    let sandbox = Sandbox::start(&project, "host1", "");
    project.call(&["resources"]);
    sandbox.act("rate", &["host1", "2mbit"]);
    let run = project.start(&[]);
    until("the link had been full for a while", || sandbox.trail("host1") == 1);
    run.signal(Signal::INT);
    assert_eq!(run.status(), Some(130));
    let stderr = read(project.outside("stderr"));
    assert!(!stderr.contains("not answered"), "{stderr}");
    assert_mentions(&project.call(&["logs", "s.yaml", "--stderr"]), &["stopped before the rest"]);
    until("nothing was left", || {
        let processes = processes(&sandbox, "host1");
        // One `sleep` is the host's own.
        !processes.contains("sweepstake") && processes.matches("sleep").count() == 1
    });
}
