//! Getting an agent onto a host, and what is said when that fails.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use crate::host::Host;
use crate::project::{Project, assert_mentions, results};

#[test]
fn results_logs_and_metrics_come_back_past_a_noisy_login() {
    let project = Project::new(
        "parameters: {i: 1..12}\nmetrics: {square: 'is (\\d+)'}\n\
         run: echo {{i}} > {{out}}/r; seq 30000; echo it is $(( {{i}} * {{i}} )); echo careful >&2",
    );
    let host = Host::new(&project, "far", "cores: 3");
    fs::write(host.home.join("login"), r"seq 50000; seq 50000 >&2; printf 'Welcome \377\0 with no newline'").unwrap();
    project.run(0, &[]);
    assert_eq!(results(&project.rows(&[]), "r"), (1..=12).map(|i| format!("{i}\n")).collect::<Vec<_>>());
    assert_eq!(project.column("square")[11], "144");
    let expected: String = (1..=30000).map(|line| format!("{line}\n")).collect();
    assert!(project.call(&["logs", "s.yaml", "--only", "i == 7"]) == expected + "it is 49\n");
    assert_eq!(project.call(&["logs", "s.yaml", "--only", "i == 7", "--stderr"]), "careful\n");
    host.await_tidiness();
}

#[test]
fn the_agent_is_sent_once_and_kept_private() {
    let project = Project::new("parameters: {i: [1]}\nrun: stat -c %a \"$HOME\"/it*/*/sweeps/*/socket > {{out}}/r");
    let host = Host::new(&project, "far", "");
    let agents = || -> Vec<_> {
        let files = glob::glob(&format!("{}/agents/*/*", host.scratch().display())).unwrap();
        files.map(|file| file.unwrap().metadata().unwrap().ino()).collect()
    };
    project.run(0, &[]);
    let first = agents();
    project.edit("[1]", "[1, 2]");
    project.run(0, &[]);
    assert_eq!((first.len(), agents()), (1, first));
    assert_eq!(host.scratch().metadata().unwrap().mode() & 0o777, 0o700);
    assert_eq!(results(&project.rows(&[]), "r"), ["600\n", "600\n"]);
}

#[test]
fn only_variables_that_the_spec_names_are_sent() {
    let project =
        Project::new("env: {STEP: s}\nrun: echo $STEP $POOL ${SECRET-unset} $SWEEPSTAKE_RESOURCE > {{out}}/r");
    let _host = Host::new(&project, "far", "env: {POOL: p}");
    assert!(project.command(&["run", "s.yaml"]).env("SECRET", "x").output().unwrap().status.success());
    assert_eq!(results(&project.rows(&[]), "r"), ["s p unset far\n"]);
}

#[test]
fn a_host_that_never_answers_delays_nobody() {
    let project = Project::new("parameters: {i: 1..4}\nrun: echo {{i}}");
    let (_good, mute) = (Host::new(&project, "good", "cores: 1"), Host::new(&project, "mute", "cores: 8"));
    fs::write(mute.home.join("login"), "exec sleep 600").unwrap();
    let stderr = project.run(0, &[]);
    assert_eq!(project.column("task_resource"), ["good"; 4]);
    assert!(!stderr.contains("no answer"), "{stderr}");
}

#[test]
fn a_sweep_with_no_host_to_reach_says_why() {
    let project = Project::new("run: echo");
    fs::write(Host::new(&project, "far", "").home.join("down"), "").unwrap();
    let output = project.command(&["run", "s.yaml"]).output().unwrap();
    assert!(!output.status.success());
    assert_mentions(&String::from_utf8_lossy(&output.stderr), &["far", "no route to host"]);
}

#[test]
fn an_agent_that_cannot_serve_is_explained_and_another_can_be_supplied() {
    let project = Project::new("run: echo");
    let hosts = [
        ("foreign", ""),
        ("supplied", concat!("agent: ", env!("CARGO_BIN_EXE_sweepstake"))),
        ("ancient", "agent: ../ancient/bin/agent"),
        ("older", "agent: ../older/bin/agent"),
        ("altered", "agent: ../altered/bin/agent"),
        ("absent", "agent: nothing"),
        ("linked", ""),
    ];
    let hosts = hosts.map(|(name, keys)| Host::new(&project, name, keys));
    hosts[..2].iter().for_each(|host| drop(host.install("uname", "echo Linux vax")));
    hosts[2].install("agent", "echo 'version GLIBC_2.99 not found' >&2; exit 1");
    hosts[3].install("agent", "echo sweepstake 0.0.1");
    hosts[4].install(
        "agent",
        concat!("echo sweepstake ", env!("CARGO_PKG_VERSION"), "; [ $# = 1 ] || echo @sweepstake speaks 7"),
    );
    fs::create_dir(hosts[6].scratch().parent().unwrap()).unwrap();
    symlink(&hosts[6].home, hosts[6].scratch()).unwrap();

    let rows: serde_json::Value = serde_json::from_str(&project.exits(1, &["resources", "--json"]).stdout).unwrap();
    let why_not = |index: usize| rows[index]["why_not"].as_str().unwrap();
    assert_mentions(why_not(0), &["Linux vax", "`agent` key"]);
    assert_eq!(rows[1]["reachable"], true);
    assert_mentions(why_not(2), &["GLIBC_2.99", "static build", "`agent` key"]);
    assert_mentions(why_not(3), &["versions differ", "0.0.1", env!("CARGO_PKG_VERSION")]);
    assert_mentions(why_not(4), &["versions differ", "speaks 7"]);
    assert_mentions(why_not(5), &["cannot read the agent", "nothing"]);
    assert_mentions(why_not(6), &["is a link", "`scratch` key"]);
    project.run(0, &["--on", "supplied"]);
}

#[test]
fn resources_lists_a_hosts_record_and_remembers_one_that_is_down() {
    let project = Project::new("parameters: {i: 1..3}\nretries: never\nrun: test {{i}} != 2");
    let host = Host::new(&project, "far", "cores: 5");
    assert_mentions(&project.call(&["resources", "--cached"]), &["far", "not asked", "never"]);
    project.run(1, &[]);
    assert_mentions(&project.call(&["resources", "s.yaml"]), &[" reachable", " 5 ", "2 done, 1 failure", "now"]);
    fs::write(host.home.join("down"), "").unwrap();
    assert_mentions(&project.exits(1, &["resources"]).stdout, &["unreachable", "iB", "ago", "far: no route to host"]);
}
